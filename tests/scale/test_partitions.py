"""A log that is cut into partitions gives the sessions of the whole, and a day is added at a day's cost."""

import random
from itertools import groupby
from pathlib import Path

import pytest
from helpers import FIREFOX, PEOPLE, address, column, line, paths, rows, visit_lines
from hypothesis import given, settings
from hypothesis import strategies as st

import footfall
from footfall.store.manifest import Manifest
from footfall.store.writer import Store
from footfall.visits.reader import parts_of, urls_of

DAY = 86400
SESSIONS = """select client, list(epoch(time)::int - 1773136800 order by position), list(position order by position)
    from page_views join sessions using (session_id) group by session_id, client order by session_id"""


@settings(max_examples=12)
@given(st.integers(0, 99), st.sampled_from([60, 1800, 3 * DAY]))
def test_sessions_are_those_of_a_plain_loop(tmp_path_factory, shrink, seed, gap):
    shrink(8, margin=2)
    draw, folder = random.Random(seed), tmp_path_factory.mktemp("loop")
    seconds = draw.sample(range(0, 12 * gap, 5), 70)
    views = [(address(draw.randint(1, 6)), it) for it in seconds]
    (folder / "log").write_text("".join(line(f"/{it}", it, who) for who, it in views))
    expected = []
    for who, own in groupby(sorted(views), lambda it: it[0]):
        for place, (_, second) in enumerate(own):
            if not place or second - expected[-1][1][-1] > gap:
                expected.append((who, []))
            expected[-1][1].append(second)
    expected.sort(key=lambda it: it[1])

    result = footfall.ingest(folder / "log", store=folder / "store", session_gap=f"{gap}s")
    assert rows(result, SESSIONS) == [(who, it, list(range(1, len(it) + 1))) for who, it in expected]
    query = "select session_id, views, epoch(ended - started) from sessions order by 1"
    assert rows(result, "select session_id, time from requests order by 2") == rows(
        result, "select session_id, time from page_views order by 2"
    )
    ends = "select entry_page[2:]::int, exit_page[2:]::int, is_returning from sessions order by session_id"
    earlier = [{who for who, _ in expected[:count]} for count in range(len(expected))]
    assert rows(result, ends) == [
        (own[0], own[-1], who in seen) for (who, own), seen in zip(expected, earlier, strict=True)
    ]
    assert rows(result, query) == [(n, len(it), it[-1] - it[0]) for n, (_, it) in enumerate(expected, 1)]

    store, found = Store(result.store, Manifest.read(result.store)), {}
    names = urls_of(store)["url"].to_pylist()
    assert len(parts_of(store)) > 3
    for part in parts_of(store):
        sessions, seen = part.read(["session_id", "views"], ["url_id"])
        pages = iter(seen["url_id"].to_pylist())
        for it in sessions.to_pylist():
            found[it["session_id"]] = [int(names[next(pages) - 1][1:]) for _ in range(it["views"])]
    assert found == {n: it for n, (_, it) in enumerate(expected, 1)}


def test_partitions_find_the_same_people_and_robots(days, ingest, shrink):
    query = "select client, started, views, robot from sessions order by session_id"
    whole = ingest(b"".join(days))
    shrink(1200)
    cut = ingest(b"".join(days))
    assert len(Manifest.read(cut.store).partitions) > 3
    assert (rows(cut, query), cut.accounting) == (rows(whole, query), whole.accounting)


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5], [4, 0, 5, 2]])
def test_day_by_day_equals_one_run(order, days, write, shrink, tables):
    shrink(1500)
    logs = [write(days[it]) for it in order]
    for log in logs:
        daily = footfall.ingest(log, store="daily")
    once = footfall.ingest(logs, store="once")
    assert tables(daily) == tables(once)
    assert daily.accounting == once.accounting


def test_a_new_day_reads_and_rewrites_nothing_of_the_early_ones(days, write, shrink):
    shrink(1000)
    footfall.ingest([write(it) for it in days[:5]], store="store")
    before = Manifest.read(Path("store")).partitions
    assert len(before) >= 5
    for partition in before[:-3]:
        for name in (partition.requests, *map(partition.derived.get, ("labels", "sessions", "page_views"))):
            (file := Path("store/data", name)).write_bytes(bytes(file.stat().st_size))
    footfall.ingest(write(days[5]), store="store")
    assert Manifest.read(Path("store")).partitions[: len(before) - 2] == before[:-2]


def test_lines_in_any_order_give_the_same_visits(days, ingest, shrink, monkeypatch):
    shrink(1000)
    monkeypatch.setattr("footfall.logs.blocks.BLOCK_BYTES", 1 << 18)
    lines = b"".join(days).splitlines(keepends=True)
    ordered = ingest(b"".join(lines))
    random.Random(0).shuffle(lines)
    shuffled = ingest(b"".join(lines))
    sessions = "select * exclude (entry_page, exit_page) from sessions order by all"  # views of one second have no other order
    for query in (sessions, "from urls order by all", "select count(*) from requests"):
        assert shuffled.sql(query) == ordered.sql(query)


def test_forgetting_leaves_what_a_run_without_those_lines_gives(days, write, shrink, tables):
    shrink(1500)
    logs = [write(it) for it in days]
    footfall.ingest(logs, store="store")
    footfall.forget(store="store", since="2026-03-05", until="2026-03-05")
    assert tables(footfall.load("store")) == tables(footfall.ingest(logs[:3], logs[4:], store="without"))


def filler(day):
    return [line(f"/{n}", DAY * day + 60 * n, address(500 + n)) for n in range(30)]


def test_a_long_session_stays_whole_though_its_later_part_looks_like_a_robots(ingest, shrink):
    shrink(100)
    others = [line(it, 30 * n, address(n + 1)) for n in range(150) for it in ("/a", "/site.css")]
    result = ingest([*others, line("/site.css"), *(line(f"/{n}", 10 * n + n % 7) for n in range(450))])
    assert rows(result, "select views, robot from sessions where views > 1") == [(450, None)]
    assert (
        result.accounting["page"]
        == column(result, "select count(*) from requests where kind = 'page'")[0]
        == 600
    )


def test_an_error_after_a_cut_belongs_to_the_visit_before_it(ingest, shrink):
    shrink(30)
    lines = [*filler(0), line("/a", DAY - 30), line("/gone", DAY + 30, status=404), *filler(1)]
    result = ingest(lines)
    assert len(Manifest.read(result.store).partitions) == 2
    assert column(result, "select session_id from requests where path in ('/a', '/gone')") == [31, 31]
    parts = parts_of(Store(result.store, Manifest.read(result.store)))
    assert [path for part in parts for path in part.errors()["path"].to_pylist()] == ["/gone"]


def test_whole_seconds_and_fractions_lie_side_by_side(write, shrink):
    shrink(30)
    exact = write("ip,time,url\n198.51.100.7,2026-03-13T10:00:00.000123Z,/a\n")
    result = footfall.ingest(write([*filler(0), *filler(1), *filler(2)]), exact, store="store")
    for table in ("requests", "page_views"):
        query = f"select microsecond(time), count(*) from {table} where time > '2026-03-11 10:15' group by 1 order by 1"
        assert rows(result, query) == [(0, 44), (123, 1)]


def test_a_parameter_keeps_its_verdict_where_there_is_little_to_go_by(ingest, shrink):
    shrink(30)
    busy = [line(f"/view?leaf={it}", n, address(n + 1)) for n, it in enumerate(["oak", "elm", "ash"] * 10)]
    result = ingest(
        [*busy, *filler(1), line("/view?leaf=oak", DAY + 5000), line("/view?leaf=yew", DAY + 5060)]
    )
    assert paths(result)[-1] == "/view?leaf=oak /view?leaf=yew"


def test_a_page_keeps_its_first_spelling(ingest, shrink):
    shrink(30)
    result = ingest([line("/?id=7"), *filler(0), *filler(1), line("/index.php?id=7", DAY + 5000)])
    assert column(result, f"select url from {PEOPLE} and url like '%id=7'") == ["/?id=7"] * 2


def test_a_second_site_on_a_later_day_changes_only_the_labels(write, shrink):
    shrink(30)
    for day, host in enumerate(["www", "www", "www", "shop"]):
        result = footfall.ingest(write(f"{host}.example.com {it}" for it in filler(day)), store="store")
    assert paths(result)[::90] == ["example.com/0", "shop.example.com/0"]


@pytest.mark.parametrize(("people", "shown"), [([1, 2, 3], "/d/0123456789abcdef"), ([1, 2, 1], "/…")])
def test_a_private_link_is_public_after_three_people_on_any_days(people, shown, write, shrink):
    shrink(30)
    for day, who in enumerate(people):
        lines = [line("/d/0123456789abcdef", DAY * day, address(who), agent=f"{FIREFOX} {day}"), *filler(day)]
        result = footfall.ingest(write(lines), store="store")
    assert column(result, "select safe_url from urls where url like '/d/%'") == [shown]
    assert shown in urls_of(Store(result.store, Manifest.read(result.store)))["safe_url"].to_pylist()


def test_errors_belong_to_the_session_that_they_are_in_or_near(ingest):
    failed = [("/in", 20), ("/before", -800), ("/far", 1900), ("/a.png", 20)]
    lines = [*visit_lines([["/a", "/b"]]), *(line(*it, address(1), 404) for it in failed), line(status=404)]
    result = ingest(lines)
    (part,) = parts_of(Store(result.store, Manifest.read(result.store)))
    assert part.errors().select(["session_id", "path"]).to_pydict() == {
        "session_id": [1, 1],
        "path": ["/in", "/before"],
    }


def test_conditions_funnels_and_their_rules_reach_across_partitions(shrink, write):
    lines = []
    for n in range(200):
        who = {"client": f"{20 + n % 2}.0.{n}.4"}
        lines.append((60 * n, line(f"/{n % 2}/form", 60 * n, **who)))
        lines.append(
            (60 * n + 400, line("/send", 60 * n + 400, method="POST", status=200 + n % 2 * 222, **who))
        )
        lines.append((60 * n + 800, line("/thanks", 60 * n + 800, **who)))
    shrink(100)
    log, named = write(text for _, text in sorted(lines)), {"goal": "sent=POST /send", "person": "0.0.0.0/0"}
    result = footfall.mine(
        log, store="store", report=None, since="2026-03-10T10:40", where="page=*/form", **named
    )
    assert len(Manifest.read(result.store).partitions) > 2
    assert result.funnel(["*/form", "sent", "/thanks"])["visits"].to_pylist() == [160, 80, 80]
    assert column(result, "select max(count) from rules") == [80]
