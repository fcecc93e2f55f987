"""Read requests as hashes, so that logs can be compared with one another."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from footfall.columns import Ints, Mask, encode, filtered, hash_rows, numbers, run_starts
from footfall.job import Job
from footfall.logs.removal import CONTENT, content_hashes, zones_of
from footfall.logs.zones import WIDEST_OFFSETS, wall_times_by_log
from footfall.store.data import Data
from footfall.store.manifest import Log
from footfall.store.requests import TASK_BYTES, RequestFile
from footfall.store.writer import Store

Period: TypeAlias = tuple[int, int]  # the first and the last time
_SORTED_WHOLE = 1 << 20  # hashes; more are sorted in slices, to save memory


def common_period(one: Period, other: Period) -> Period:
    return max(one[0], other[0]), min(one[1], other[1])


def shared_count(one: Ints, other: Ints) -> int:
    """How many values both have, counting repeats."""
    count, slices = 0, 16 if len(one) > _SORTED_WHOLE else 1
    for low_bits in range(slices):
        here, there = (np.sort(some[some.astype(np.uint8) % slices == low_bits]) for some in (one, other))
        repeats = np.arange(len(here)) - here.searchsorted(here)
        count += int((repeats < there.searchsorted(here, "right") - there.searchsorted(here)).sum())
    return count


@dataclass(frozen=True)
class Rows:
    """Some of a log's requests, in line order."""

    lines: Ints
    times: Ints
    hashes: Ints  # of the time and the content

    def filter(self, kept: Mask | slice) -> "Rows":
        return Rows(self.lines[kept], self.times[kept], self.hashes[kept])

    def between(self, first: int, last: int) -> "Rows":
        return self if (inside := (self.times >= first) & (self.times <= last)).all() else self.filter(inside)


@dataclass(frozen=True)
class HashReader:
    store: Store
    job: Job
    zones: dict[str, list[int]]  # the logs whose times are compared as they are written, and not in UTC
    paths_only: bool = False  # a hash is of the path alone

    @classmethod
    def comparing(
        cls, old: Sequence[Log], new: Sequence[Log], zoneless: Collection[int], store: Store, job: Job
    ) -> tuple["HashReader", dict[int, Period]]:
        """A reader, and the period of each log as that gives it.

        Times that state no zone are the same only as written, if they were read with different zones.
        """
        spans = {log.number: log.span for log in (*old, *new) if log.request_count}
        formats = {name for log in new if log.number in zoneless for name in log.formats}
        alike = [log for log in (*old, *new) if log.request_count and formats.intersection(log.formats)]
        if len({log.options.get("timezone") for log in alike}) < 2:
            return cls(store, job, {}), spans
        reader = cls(store, job, zones_of(alike))
        times = [time for log in new if log.request_count for time in log.span]
        nearby = min(times, default=0) - 2 * WIDEST_OFFSETS, max(times, default=0) + 2 * WIDEST_OFFSETS
        rows = reader.rows(dict.fromkeys(spans, nearby))
        return reader, {
            number: (int(some.times.min()), int(some.times.max())) for number, some in rows.items()
        }

    def rows(self, periods: Mapping[int, Period], moments: Ints | None = None) -> dict[int, Rows]:
        """Each log's requests within its period, or only those at the given moments."""
        if not periods:
            return {}
        limits = np.tile([1, 0], (max(periods) + 2, 1))  # an empty period for any other log
        limits[list(periods)] = list(periods.values())
        firsts, lasts = limits[list(periods)].T if moments is None else (moments, moments)
        slack = WIDEST_OFFSETS if self.zones else 0
        files = [
            file
            for file in self.store.request_files
            if ((firsts <= file.latest + slack) & (lasts >= file.earliest - slack)).any()
        ]
        found: dict[int, tuple[list[Ints], ...]] = defaultdict(lambda: ([], [], []))
        read = partial(_read, self.store.data, self.zones, self.paths_only, limits, moments)
        for of_file in self.job.distribute(read, files, TASK_BYTES):
            for log, stacked in of_file.items():
                for parts, part in zip(found[log], stacked, strict=True):
                    parts.append(part.copy())
        return {log: _in_line_order(*columns) for log, columns in found.items()}


def _in_line_order(*columns: list[Ints]) -> Rows:
    """Join each column's parts, and empty the lists on the way so that no row is held twice."""
    order = np.argsort(np.concatenate(columns[0]), kind="stable")
    whole = []
    for parts in columns:
        joined = np.concatenate(parts)
        parts.clear()
        whole.append(joined[order])
    return Rows(*whole)


def _read(
    data: Data,
    zones: dict[str, list[int]],
    paths_only: bool,
    limits: Ints,
    moments: Ints | None,
    file: RequestFile,
) -> dict[int, Ints]:
    """For each log, the lines, times and hashes of its wanted requests in the file."""
    table = data.read(file.name, ["log", "line", "time", *CONTENT])
    logs = numbers(table["log"])
    times = wall_times_by_log(numbers(table["time"]), logs, zones)
    first, last = limits.take(logs, axis=0, mode="clip").T
    is_wanted = (times >= first) & (times <= last) & (moments is None or np.isin(times, moments))
    table, logs, times = filtered(table, is_wanted), logs[is_wanted], times[is_wanted]
    order = np.argsort(logs, kind="stable")
    starts = np.flatnonzero(run_starts(logs[order]))
    hashed = [encode(table["path"])] if paths_only else [pa.array(times), pa.array(content_hashes(table))]
    stacked = np.stack([numbers(table["line"]), times, hash_rows(*hashed)])[:, order]
    return dict(zip(logs[order[starts]].tolist(), np.split(stacked, starts, axis=1)[1:], strict=True))
