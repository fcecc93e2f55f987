"""The bars of the time chart. Each is an hour, a day, a week or a month of the site's clock."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any

from footfall.dashboard.snapshot import Scope, Snapshot
from footfall.queries.lists import visits_in_time
from footfall.queries.periods import Period
from footfall.queries.stats import stats
from footfall.store.clock import midnight, months_later

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
# The longest period for each, so that a bar stays wide enough to click.
_GRAINS = {"hour": 3 * _DAY, "day": 100 * _DAY, "week": 700 * _DAY, "month": timedelta.max}
_MOST_BARS = 120  # the latest; a few lines from a wrong clock must not squeeze all the others


@dataclass(frozen=True)
class Bar:
    start: datetime
    period: Period  # what a click selects
    value: float | None
    previous: float | None


@dataclass(frozen=True)
class Chart:
    grain: str
    bars: list[Bar]

    @property
    def top(self) -> float:
        return max((value or 0 for bar in self.bars for value in (bar.value, bar.previous)), default=0)


def chart(snapshot: Snapshot, figure: str, drawn: Period, scope: Scope, earlier: Scope | None) -> Chart:
    """A figure over the `drawn` period. The bars of the `earlier` scope are matched to them in order."""
    clock = drawn.clock
    first, end = clock.wall(drawn.start), clock.wall(drawn.end)
    grain = next(name for name, longest in _GRAINS.items() if end - first <= longest)
    values = _values(snapshot, figure, grain, scope)
    before = _values(snapshot, figure, grain, earlier) if earlier else {}
    earlier_starts = _starts(clock.wall(earlier.start if earlier else drawn.start), grain)
    bars = []
    for start, earlier_start in zip(_starts(first, grain), earlier_starts, strict=False):
        if start >= end:
            break
        edges = max(clock.time(start), scope.start), min(clock.time(_next(start, grain)), scope.end)
        bars.append(Bar(start, Period(*edges, clock), values.get(start), before.get(earlier_start)))
    return Chart(grain, bars[-_MOST_BARS:])


def _values(snapshot: Snapshot, figure: str, grain: str, scope: Scope) -> dict[datetime, Any]:
    names = ("day", "hour") if grain == "hour" else (grain,)
    rows = snapshot.ask(visits_in_time if figure == "visits" else stats, scope, names).to_pylist()
    return {datetime.combine(row[names[0]], time(row.get("hour", 0))): row[figure] for row in rows}


def _starts(first: datetime, grain: str) -> Iterator[datetime]:
    """The starts of the bars, from the one that `first` is in."""
    day = midnight(first)
    start = {
        "hour": day + first.hour * _HOUR,
        "day": day,
        "week": day - first.weekday() * _DAY,
        "month": day.replace(day=1),
    }[grain]
    while True:
        yield start
        start = _next(start, grain)


def _next(start: datetime, grain: str) -> datetime:
    return months_later(start, 1) if grain == "month" else start + timedelta(**{f"{grain}s": 1})
