"""The time that a report covers, in the site's own zone: its bars, and the two periods that it compares."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from footfall.store.query import Database

_DAY = timedelta(days=1)
_GRAINS = {"hour": 3 * _DAY, "day": 200 * _DAY, "week": 1400 * _DAY, "month": timedelta.max}
_HITS = """
    create table hit_count as
    select local(quarter(first), utc_offset) as time, *
    from (
        select utc_offset, kind, status, count(*) as count, sum(bytes) as bytes,
            min(time) as first, max(time) as last
        from requests where kind not in ('unselected', 'duplicate')
        group by quarter(time), utc_offset, kind, status)"""
# A few lines from a wrong clock must not squeeze all the others into one bar.
_SPAN = """
    with running as (
        select *, sum(count) over (order by first) as so_far, sum(count) over () as total from hit_count
    ), core as (
        select min(first) as low, max(last) as high, greatest(high - low, interval 30 day) as reach
        from running where so_far > 0.002 * total and so_far - count < 0.998 * total
    )
    select min(first), max(last),
        local(min(first), arg_min(utc_offset, first)), local(max(last), arg_max(utc_offset, last)),
        list(distinct utc_offset order by utc_offset)
    from hit_count, core where first between low - reach and high + reach"""


@dataclass(frozen=True)
class Calendar:
    """The report's time axis, in local time. `first` and `last` are None if there is no request."""

    first: datetime | None
    last: datetime | None
    zone: str
    grain: str
    bars: list[datetime]
    period_days: int  # the length of the two latest periods, or 0 if the log is too short to compare

    def series(self, rows: Iterable[Mapping[str, Any]]) -> list[int]:
        """A value for each bar, from rows with its start as `name`, and a `count`."""
        counts = {row["name"]: row["count"] for row in rows}
        return [counts.get(bar, 0) for bar in self.bars]


def read_calendar(database: Database, zone: str | None) -> Calendar:
    """Find the time axis, and create the table `hit_count` and these macros.

    `quarter(time)` rounds down to where a zone's offset can change, so that few times need converting.
    `local(time, utc_offset)` converts one, and `bar(local)` gives its bar. `period(time)` is 0 for the
    latest period, 1 for the one before, and otherwise NULL.
    """
    local = f"timezone('{zone}', utc::timestamptz)" if zone else "utc + to_minutes(coalesce(minutes, 0))"
    database.execute(
        f"""create macro quarter(utc) as make_timestamp(epoch_us(utc) // 900000000 * 900000000);
        create macro local(utc, minutes) as {local}; {_HITS}"""
    )
    start, end, first, last, offsets = database.execute(_SPAN).fetchall()[0]
    span = end - start if start else timedelta()
    grain = next(name for name, longest in _GRAINS.items() if span <= longest)
    # A log of two whole weeks falls a little short of them.
    half = 1.005 * span / _DAY / 2
    days = 28 if half >= 28 else 7 if half >= 7 else int(half)
    period = f"((epoch_us(timestamp '{end}') - epoch_us(utc)) / {days * 86400e6}).floor()" if days else "null"
    database.execute(
        f"""create macro bar(wall) as date_trunc('{grain}', wall)::timestamp;
        create macro period(utc) as case {period} when 0 then 0 when 1 then 1 end"""
    )
    bars = database.execute(
        f"from generate_series(bar(?::timestamp), ?::timestamp, interval 1 {grain}) limit 2000", [first, last]
    ).fetchall()
    return Calendar(first, last, zone or _zone_name(offsets or [0]), grain, [bar for (bar,) in bars], days)


def _zone_name(offsets: list[int | None]) -> str:
    def name(offset: int) -> str:
        hours, minutes = divmod(abs(offset), 60)
        return f"UTC{'-' if offset < 0 else '+'}{hours}:{minutes:02}".removesuffix(":00")

    names = [name(offset) if offset else "UTC" for offset in offsets]
    return " or ".join(names) if len(names) < 3 else "as logged"
