import csv
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import polars
import pyarrow.parquet as pq
import pytest
from helpers import FIREFOX, address, line, visit_lines

import footfall
from footfall.exports.tables import TABLES


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def count_in(connect):
    def count(table):
        with closing(connect()) as database:
            return database.execute(f"select count(*) from {table}").fetchone()[0]

    return count


COUNTS = {
    "out": lambda it: len(read_csv(Path("out", f"{it}.csv"))),
    "out --format parquet": lambda it: len(pq.read_table(f"out/{it}.parquet")),
    "out --format json": lambda it: len(json.loads(Path("out", f"{it}.json").read_bytes())),
    "it's.duckdb": count_in(lambda: duckdb.connect("it's.duckdb")),
    "out.sqlite": count_in(lambda: sqlite3.connect("out.sqlite")),
}


@pytest.mark.parametrize("arguments", COUNTS)
def test_every_format_has_every_row(run, demo, arguments):
    assert run("export", "--store", demo.store, *arguments.split())[0] == 0
    sizes = demo.sql(
        "select " + ", ".join(f"(select count(*) from {it}) as {it}" for it in TABLES[1:])
    ).to_pylist()[0]
    assert {it: COUNTS[arguments](it) for it in TABLES} == sizes | {"events": demo.accounting["page"]}
    assert len(list(Path().iterdir())) == 1


def test_events_are_peoples_page_views_with_numbered_visitors(ingest):
    lines = [
        line("/b", 0, address(9)),
        line("/c", 30, address(9)),
        line("/a", 60, address(1)),
        line("/d", 9000, address(9)),
    ]
    result = ingest([*lines, line(second=9999, agent="Googlebot/2.1")])
    [file] = footfall.export("events.csv", store=result.store)
    expected = [
        ("1", "/b", "10:00:00"),
        ("1", "/c", "10:00:30"),
        ("2", "/a", "10:01:00"),
        ("1", "/d", "12:30:00"),
    ]
    assert [(it["user_id"], it["event"], it["timestamp"][11:]) for it in read_csv(file)] == expected
    assert result.events["event"].to_pylist() == ["/b", "/c", "/a", "/d"]


def test_every_request_has_its_visitors_number(ingest):
    store = ingest(
        [line("/a.png", 0, address(1)), line("/a", 1, address(2)), line("/a.png", 2, address(2))]
    ).store
    [file] = footfall.export("out.csv", store=store, table="requests")
    assert [it["visitor"] for it in read_csv(file)] == ["2", "1", "1"]


def test_addresses_and_secrets_go_only_when_asked_for(ingest):
    client = "198.51.100.77"
    lines = [
        line(f"/a?id=7&access_token=opensesame&to=reader%40example.org&from={client}", client=client),
        line(
            f"/ip/{client}",
            9,
            client,
            agent=f"{FIREFOX} ({client})",
            referrer="https://u:opensesame@example.net/?key=opensesame",
        ),
        f"{client} - jdoe [broken\n",
    ]
    store = ingest(lines).store
    for addresses in (False, True):
        text = "".join(
            it.read_text(encoding="utf-8")
            for it in footfall.export("out", store=store, addresses=addresses, overwrite=True)
            if it.stem in ("requests", "sessions", "page_views", "rejects") or not addresses
        )
        assert [it in text for it in (client, "opensesame", "reader", "jdoe")] == [addresses] * 4
        assert "id=7" in text


def test_a_spreadsheet_runs_nothing(ingest):
    agents = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =1", "a;=1", "\t=1", "a\x1b[2Jb", "a; +b"]
    store = ingest([line(second=place, agent=it) for place, it in enumerate(agents)]).store
    [file] = footfall.export("requests.csv", store=store, table="requests")
    assert [it["agent"] for it in read_csv(file)] == [
        "'=1+1",
        "'+cmd",
        "'-2+3",
        "'@SUM(A1)",
        "' =1",
        "a;'=1",
        "\\t=1",
        "a\\x1b[2Jb",
        "a; +b",
    ]


def test_sqlite_has_numbers_times_and_lists(demo):
    footfall.export("out.db", store=demo.store, table=["rules", "events"])
    with closing(sqlite3.connect("out.db")) as database:
        first = database.execute("select antecedent ->> 0, lift from rules order by rank").fetchone()
        assert database.execute("select min(date(timestamp)) from events").fetchone() == ("2026-03-02",)
    assert first == (demo.rules["antecedent"][0][0].as_py(), demo.rules["lift"][0].as_py())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mine.csv", "--overwrite"),
        ("out.xlsx", "cannot tell a format"),
        ("out --table session", "Did you mean sessions?"),
        ("out.csv --table rules --table urls", "holds one table"),
        ("out.csv --format json", "Change one"),
        ("mine.csv/inside", "cannot write to"),
    ],
)
def test_a_refusal_names_its_cause_and_loses_nothing(run, demo, write, arguments, message):
    file = write("my own", "mine.csv")
    status, _, error = run("export", "--store", demo.store, *arguments.split())
    assert (status, message in error) == (1, True)
    assert (file.read_text(), list(Path().iterdir())) == ("my own", [Path("mine.csv")])


def test_tables_go_into_pandas_and_polars(demo):
    for table in (demo.profiles, demo.topics, demo.rules, demo.sessions, demo.events, demo.memberships):
        assert table.to_pandas().shape == polars.from_arrow(table).shape == table.shape


def test_a_notebook_shows_a_result_as_text(mine):
    html = mine(visit_lines([["/%3Cb%3Ex/1", "/%3Cb%3Ex/2"]] * 20 + [["/y/1", "/y/2"]] * 20))._repr_html_()
    assert "/&lt;b&gt;x/1" in html
    assert "40 sessions by people" in html
