"""Dates by the site's clock, relative dates, and the period before."""

import json
from datetime import UTC, datetime

import pytest
from helpers import address, line

import footfall
from footfall.queries.periods import compared_periods
from footfall.settings import Settings
from footfall.store.clock import Clock
from footfall.store.manifest import FORMAT_VERSION, Manifest, Partition
from footfall.store.selection import Selection


def micros(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()) * 10**6


@pytest.fixture(autouse=True)
def on_a_wednesday(monkeypatch):
    """It is 15:00 in Paris, three days after the clocks went forward."""
    monkeypatch.setattr(Clock, "now", lambda _: micros("2026-04-01T13:00"))


@pytest.mark.parametrize(
    ("since", "until", "current", "previous"),
    [
        ("last-week", "last-week", "2026-03-23 to 2026-03-29", "2026-03-16 to 2026-03-22"),
        ("last-month", "last-month", "2026-03-01 to 2026-03-31", "2026-02-01 to 2026-02-28"),
        ("yesterday", "yesterday", "2026-03-31", "2026-03-30"),
        ("this-week", "this-week", "2026-03-30 to 2026-04-01 15:00:00", "2026-03-23 to 2026-03-25 15:00:00"),
        (
            "this-month",
            "this-month",
            "2026-04-01 to 2026-04-01 15:00:00",
            "2026-03-01 to 2026-03-01 15:00:00",
        ),
        (
            "7d",
            None,
            "2026-03-25 15:00:00 to 2026-04-01 06:00:00",
            "2026-03-18 15:00:00 to 2026-03-25 06:00:00",
        ),
        (None, None, "2026-03-26 to 2026-04-01 06:00:00", "2026-03-19 to 2026-03-25 06:00:00"),
        (None, "2026-03-15", "2026-03-09 to 2026-03-15", "2026-03-02 to 2026-03-08"),
    ],
)
def test_the_period_before(since, until, current, previous):
    span = {"earliest": micros("2026-03-01T09:00"), "latest": micros("2026-04-01T03:59:59")}
    manifest = Manifest(
        format_version=FORMAT_VERSION, partitions=[Partition(start=0, end=0, settled=0, rows=2, **span)]
    )
    settings = Settings.read({"since": since, "until": until, "timezone": "Europe/Paris"})
    periods = compared_periods(manifest, Selection.of(settings, manifest))
    assert (str(periods.current), str(periods.previous)) == (current, previous)
    assert periods.is_logged == (since != "last-month")


TIMES = [
    "28/Mar/2026:00:10:00 +0100",
    "28/Mar/2026:23:50:00 +0100",
    "29/Mar/2026:23:50:00 +0200",
    "30/Mar/2026:00:10:00 +0200",
]


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_days_and_selections_agree_across_a_change_of_the_clocks(ingest, zone):
    lines = [
        line(client=address(n + 1)).replace("10/Mar/2026:10:00:00 +0000", time)
        for n, time in enumerate(TIMES)
    ]
    result = ingest(lines, timezone=zone)
    days = {row["day"].isoformat(): row["visits"] for row in result.stats("day").to_pylist()}
    assert days == {"2026-03-28": 2, "2026-03-29": 1, "2026-03-30": 1}
    assert {day: result.stats(since=day, until=day)["visits"][0].as_py() for day in days} == days
    assert result.stats("hour")["hour"].to_pylist() == [0, 23]
    assert footfall.forget(store=result.store, until="2026-03-29") == 3


def test_a_comparison_has_the_groups_of_either_period(ingest, run):
    visits = [("/old", 0), ("/both", 1), ("/both", 7), ("/both", 8), ("/new", 8)]
    result = ingest(line(page, 86400 * day, address(n + 1)) for n, (page, day) in enumerate(visits))
    week = ["--store", result.store, "--since", "2026-03-16", "--until", "2026-03-22", "--compare"]

    def counts(by):
        rows = json.loads(run("stats", *week, "--by", by, "--format", "json")[1])
        return [(row[by], row["visits"], row["previous_visits"]) for row in rows]

    assert counts("page") == [("/both", 2, 1), ("/new", 1, 0), ("/old", 0, 1)]
    assert counts("day") == [("2026-03-17", 1, 1), ("2026-03-18", 2, 1)]
    _, table, warnings = run("stats", *week)
    assert table.startswith("2026-03-16 to 2026-03-22, against 2026-03-09 to 2026-03-15") and "+50%" in table
    assert "does not cover" in warnings and "ends before" in warnings
