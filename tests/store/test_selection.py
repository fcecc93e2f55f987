"""A selection narrows one run's report and result, and changes nothing that is stored."""

import shutil
from pathlib import Path

import pytest
from helpers import PEOPLE, column, line, paths, rows

import footfall


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({"since": "2026-03-11"}, ["/1", "/2"]),
        ({"until": "2026-03-11"}, ["/0", "/1"]),
        ({"since": "2026-03-11T10:00", "until": "2026-03-12T10:00"}, ["/1"]),
        ({"until": "2026-03-11", "timezone": "Pacific/Kiritimati"}, ["/0"]),
        ({"host": "https://Shop.example.com/"}, ["/2"]),
        ({"host": "www.example.com"}, ["/0", "/1"]),
    ],
)
@pytest.mark.parametrize("store", ["store", None])
def test_what_is_selected(selection, expected, store, write):
    hosts = ["www.example.com", "example.com", "shop.example.com"]
    log = write(f"{host} {line(f'/{day}', 86400 * day)}" for day, host in enumerate(hosts))
    result = footfall.mine(log, store=store, report=None, **selection)
    assert [path[-2:] for path in paths(result)] == expected
    assert result.accounting == {"page": len(expected), "unselected": 3 - len(expected), "rejected": 0}
    assert not store or footfall.load(store).accounting["page"] == 3


def test_a_store_is_left_byte_for_byte_and_its_profiles_and_topics_are_shown(demo):
    shutil.copytree(demo.store, "store")
    before = contents("store")
    week = footfall.mine(store="store", since="2026-03-09")
    assert contents("store") == before
    late = f"select count(distinct session_id) from {PEOPLE} and time >= '2026-03-09'"
    [count] = column(demo, late)
    assert 0 < count < len(demo.sessions) and f"{count:,} sessions by people" in str(week)
    assert f"{count:,}" in Path(week.report).read_text()
    names = "select profile_id, name from profiles order by 1"
    assert rows(week, names) == rows(demo, names)
    assert sum(week.profiles["sessions"].to_pylist()) <= count
    assert set(week.topics["name"].to_pylist()) == set(demo.topics["name"].to_pylist())
    rules = "select max(count / support)::int from rules where sentence like 'Of the visits%'"
    assert (column(week, rules), column(footfall.load("store"), rules)) == ([count], column(demo, rules))


def test_new_logs_with_a_selection_leave_the_models_of_the_whole(demo_logs):
    footfall.mine(demo_logs, store="narrow", until="2026-03-03", report=None)
    narrow, whole = footfall.load("narrow"), footfall.mine(demo_logs, store="whole", report=None)
    assert (narrow.profiles, narrow.rules) == (whole.profiles, whole.rules)
    assert narrow.recommend(["/library/"]) == whole.recommend(["/library/"])


def test_without_a_store_the_models_are_of_the_selection(write):
    lines = [
        f"{site}.example.com {line(f'/{site}/{group}/{page}', 99 * visit + 30 * page, f'192.0.2.{visit + 1}')}"
        for site in ("docs", "shop")
        for visit in range(60)
        for group in ["ab"[visit % 2]]
        for page in range(3)
    ]
    result = footfall.mine(write(lines), host="shop.example.com")
    assert result.profiles["sessions"].to_pylist() == [30, 30]
    assert {url[:6] for url in result.profile_urls["url"].to_pylist()} == {"/shop/"}
    assert result.recommend(["/shop/a/0"]).pages[0].url == "/shop/a/1"


def test_a_session_keeps_only_its_selected_views(ingest):
    result = ingest(
        [line(f"/{n}", 600 * n) for n in range(4)], since="2026-03-10T10:05", until="2026-03-10T10:25"
    )
    assert rows(result, "select views, duration, entry_page, exit_page from sessions") == [
        (2, 600, "/1", "/2")
    ]
    assert column(result, "select position from page_views order by time") == [1, 2]


def test_an_empty_selection_says_so(mine):
    result = mine([line()], host="example.com", report="report.html")
    assert result.warnings == [
        "No request is within --since, --until and --host. Not every log records hosts."
    ]
