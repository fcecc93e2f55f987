"""The site's clock, which turns the dates that people give into times, and stored times into dates.

It follows `--timezone`, or else the offsets from UTC that the log states. Times are microseconds since 1970
in UTC, and wall times are `datetime`s without a zone.
"""

import re
import time
from bisect import bisect_left
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise
from zoneinfo import ZoneInfo

from footfall.errors import FootfallError
from footfall.settings import END_OF_TIME, Settings, values
from footfall.store.manifest import Manifest

SECOND, MINUTE, DAY = 10**6, 60 * 10**6, 86400 * 10**6
_EPOCH, _TICK = datetime(1970, 1, 1), timedelta(microseconds=1)


@dataclass(frozen=True)
class Clock:
    zone: str | None = None
    logged: tuple[tuple[int, int], ...] = ((0, 0),)  # from each time on, the minutes ahead of UTC

    @classmethod
    def of(cls, settings: Settings, manifest: Manifest) -> "Clock":
        changes = (change for partition in manifest.partitions for change in partition.utc_offsets)
        logged = tuple(next(run) for _, run in groupby(changes, lambda change: change[1]))
        return cls(settings.timezone, logged or cls.logged)

    def _offset(self, at: int) -> int:
        if self.zone:
            offset = datetime.fromtimestamp(at // SECOND, ZoneInfo(self.zone)).utcoffset()
            return (offset or timedelta()) // timedelta(minutes=1)
        return next((minutes for start, minutes in reversed(self.logged) if start <= at), self.logged[0][1])

    def wall(self, at: int) -> datetime:
        return _EPOCH + _TICK * (at + self._offset(at) * MINUTE)

    def time(self, wall: datetime) -> int:
        """When the clock first shows this. A `wall` that has a zone of its own keeps it."""
        if wall.tzinfo or self.zone:
            zoned = wall if wall.tzinfo else wall.replace(tzinfo=ZoneInfo(self.zone or "UTC"))
            return (zoned - _EPOCH.replace(tzinfo=UTC)) // _TICK
        shown, start = (wall - _EPOCH) // _TICK, -END_OF_TIME
        for (_, minutes), (end, _) in pairwise([*self.logged, (END_OF_TIME, 0)]):
            if (at := shown - minutes * MINUTE) < end:
                break
            start = end
        return max(at, start)

    def now(self) -> int:
        return int(time.time()) * SECOND

    def period(self, settings: Settings) -> tuple[int, int]:
        """From the start of `since` up to the end of `until`."""
        today = self.wall(self.now())
        start = self.time(_span(settings.since, today)[0]) if settings.since else 0
        end = self.time(_span(settings.until, today)[1]) if settings.until else END_OF_TIME
        if settings.since and start >= end:
            raise FootfallError(f"since ({settings.since}) must come before until ({settings.until})")
        return start, end

    def wall_sql(self, column: str, first: int, last: int) -> str:
        """SQL for the wall time of a column whose times lie between these two.

        It spells out the few changes of offset, since DuckDB takes a microsecond to convert each time.
        """
        starts = [start for start, _ in self.logged[1:]]
        if self.zone:
            days = pairwise(range(first - first % DAY, last + DAY + 1, DAY))
            starts = [self._change(*day) for day in days if self._offset(day[0]) != self._offset(day[1])]
        cases = (f"when epoch_us({column}) >= {start} then {self._offset(start)}" for start in starts[::-1])
        offset = f"case {' '.join(cases)} else {self._offset(first)} end" if starts else self._offset(first)
        return f"make_timestamp(epoch_us({column}) + {MINUTE}::bigint * ({offset}))"

    def _change(self, before: int, after: int) -> int:
        """The minute between these times at which the offset changes."""
        minutes, old = range(before, after + 1, MINUTE), self._offset(before)
        return minutes[bisect_left(minutes, True, key=lambda at: self._offset(at) != old)]


def midnight(wall: datetime) -> datetime:
    return wall.replace(hour=0, minute=0, second=0, microsecond=0)


def months_later(wall: datetime, months: int) -> datetime:
    """The start of the month that is so many after this one."""
    year, month = divmod(12 * wall.year + wall.month - 1 + months, 12)
    return datetime(year, month + 1, 1)


def _span(moment: str, now: datetime) -> tuple[datetime, datetime]:
    """The start and end of what `values.moment` has accepted. A time has no length."""
    if ago := re.fullmatch(values.AGO, moment):
        at = now - timedelta(**{values.UNITS[ago[2]]: int(ago[1])})
        return at, at
    if moment in values.NAMED_PERIODS:
        unit, back = values.NAMED_PERIODS[moment]
        if unit == "months":
            return months_later(now, -back), months_later(now, 1 - back)
        length = timedelta(**{unit: 1})
        start = midnight(now) - timedelta(days=now.weekday() if unit == "weeks" else 0) - back * length
        return start, start + length
    at = datetime.fromisoformat(moment)
    return at, at if "T" in moment else min(at, datetime.max - timedelta(days=1)) + timedelta(days=1)
