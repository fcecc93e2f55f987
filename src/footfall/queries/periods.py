"""The two periods that a comparison is between."""

from dataclasses import dataclass
from datetime import timedelta
from math import ceil

from footfall.errors import FootfallError
from footfall.queries.dimensions import log_span
from footfall.settings import END_OF_TIME
from footfall.store.clock import SECOND, Clock, midnight, months_later
from footfall.store.manifest import Manifest
from footfall.store.selection import Selection

_DAY, _WEEK = timedelta(days=1), timedelta(weeks=1)


@dataclass(frozen=True)
class Period:
    """From `start` up to `end`, in microseconds since 1970."""

    start: int
    end: int
    clock: Clock

    @property
    def since(self) -> str:
        """What `--since` takes to select this period."""
        return self._written(self.start, timedelta())

    @property
    def until(self) -> str:
        """What `--until` takes to select this period: its last day, or else the time at which it ends."""
        return self._written(self.end, _DAY)

    def _written(self, at: int, back: timedelta) -> str:
        wall = self.clock.wall(at)
        return (wall - back).date().isoformat() if wall == midnight(wall) else wall.isoformat()

    def __str__(self) -> str:
        ends = dict.fromkeys(end.replace("T", " ") for end in (self.since, self.until))
        return " to ".join(ends)


@dataclass(frozen=True)
class Periods:
    current: Period
    previous: Period
    is_logged: bool  # whether the store goes back to the first day of the previous period
    is_complete: bool = True  # and whether it goes on to the last day of the current one


def compared_periods(manifest: Manifest, selection: Selection) -> Periods:
    """The selection's period and the one before, by the site's clock. With no start, it is a week long.

    Whole months are compared with whole months, and anything else with as many whole days before. If the
    period is not over, or is open and the log ends in it, the previous one stops at the same point.
    """
    clock, (first, last) = selection.clock, log_span(manifest)
    is_open = selection.end == END_OF_TIME
    try:
        end = clock.wall(last - last % SECOND + SECOND if is_open else selection.end)
        start = (
            clock.wall(selection.start)
            if selection.start
            else midnight(end - _WEEK + _DAY - timedelta.resolution)
        )
        if end <= start:  # the log ends before the period begins
            end = max(clock.wall(clock.now()), start + _DAY)
        earlier = start - ceil((end - start) / _DAY) * _DAY
        is_monthly = not is_open and all(wall == months_later(wall, 0) for wall in (start, end))
        if is_monthly:
            earlier = months_later(start, 12 * (start.year - end.year) + start.month - end.month)
        is_over = not start < (now := clock.wall(clock.now())) < end or last > clock.now()
        end = end if is_over else now
        earlier_end = start if is_monthly and is_over else min(start, earlier + (end - start))
        previous = Period(clock.time(earlier), clock.time(earlier_end), clock)
        current = Period(clock.time(start), clock.time(end), clock)
        return Periods(current, previous, clock.wall(first) < earlier + _DAY, clock.wall(last) >= end - _DAY)
    except (OverflowError, ValueError):
        raise FootfallError(
            "this period is too long to have one before it. Give --since and --until."
        ) from None
