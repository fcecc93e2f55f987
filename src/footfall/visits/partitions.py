"""Cut time into partitions, each with few enough requests to hold in memory and enough to classify by.

The cuts follow from the requests' times alone, and are made from the first on. So they are the same however
the logs were divided, and a later day moves only the last of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Ints, arrays, broadcast, compacted, filtered, numbers, run_starts
from footfall.job import Job
from footfall.logs.zones import DAY, HOUR
from footfall.settings import END_OF_TIME
from footfall.store.data import Data
from footfall.store.manifest import Partition
from footfall.store.requests import TASK_BYTES, RequestFile, during, keys_of, line_keys, spill_requests
from footfall.store.writer import Store

# A partition ends at the first midnight, in UTC, after it has LEAST requests, or else before
# their weight is over MOST.
# A plain request weighs 1. Long addresses and query parameters take more memory, and so weigh more.
LEAST, MOST = 1 << 18, 3 << 18
MARGIN = 1 << 16  # the weight of the requests, within an hour on each side, that are looked at with it
_CHARACTERS_OF_WEIGHT_1 = 128
_TICK = 10 * 10**6  # cuts fall on a multiple of ten seconds
_FILES_AT_ONCE = 256  # whose histograms are held before they are added up
_MOST_CUTS = 2  # within one request file, before it is worth dividing


@dataclass(frozen=True)
class Window:
    """A partition with its margins, and where its requests are."""

    partition: Partition
    start: int
    end: int
    weight: int
    files: Sequence[RequestFile] = ()
    old_file: str | None = None  # of an earlier partition that seems to have just the same requests


def plan(kept: Sequence[Partition], log_ranks: Ints, store: Store, job: Job) -> list[Window]:
    """The windows that follow the partitions that are kept. A log that does not count has the rank -1."""
    start = kept[-1].end if kept else 0
    files = during(store.request_files, start - HOUR, END_OF_TIME)
    histogram = np.zeros((0, 3), np.int64)
    histograms = job.distribute(partial(_histogram, store.data, log_ranks), files, TASK_BYTES)
    while some := list(islice(histograms, _FILES_AT_ONCE)):
        histogram = _summed(np.concatenate([histogram, *some]))
    counts, weights = np.pad(histogram[:, 1:].cumsum(axis=0), ((1, 0), (0, 0))).T.copy()
    windows = list(_cut(histogram[:, 0] * _TICK, counts, weights, start))
    files = _regrouped(files, windows, store.data, job)
    old = {
        (partition.earliest, partition.rows): partition.requests for partition in store.manifest.partitions
    }
    return [
        replace(
            window,
            files=during(files, window.start, window.end - 1),
            old_file=old.get((window.partition.earliest, window.partition.rows)),
        )
        for window in windows
    ]


def _histogram(data: Data, log_ranks: Ints, file: RequestFile) -> Ints:
    """A row for each tick of time: its number, its requests and their weight."""
    found = arrays(data.read(file.name, ["log", "time", "path", "referrer", "query"]))
    texts = path, _, query = found["path"], found["referrer"], found["query"]
    length = sum(broadcast(text, numbers(pc.binary_length(text.dictionary)), 0) for text in texts)
    parameters = broadcast(query, numbers(pc.count_substring(query.dictionary, "&")) + 1, 0)
    weights = 1 + parameters + length // _CHARACTERS_OF_WEIGHT_1
    rows = np.column_stack([numbers(found["time"]) // _TICK, np.ones(len(path), int), weights])
    is_listed = log_ranks.take(found["log"], mode="clip") >= 0
    return _summed(rows if is_listed.all() else rows[is_listed])


def _summed(histogram: Ints) -> Ints:
    if (histogram[1:, 0] < histogram[:-1, 0]).any():
        histogram = histogram.take(np.argsort(histogram[:, 0], kind="stable"), axis=0)
    ticks, *sizes = histogram.T
    starts = np.flatnonzero(run_starts(ticks))
    return np.column_stack([ticks[starts], *(np.add.reduceat(size, starts) for size in sizes)])


def _cut(ticks: Ints, counts: Ints, weights: Ints, start: int) -> Iterator[Window]:
    """`counts` and `weights` are of the requests before each tick, and then of all."""

    def reaching(totals: Ints, tick: int, more: int) -> int:
        return int(totals.searchsorted(totals[tick] + more))

    times, first = np.append(ticks, END_OF_TIME), int(ticks.searchsorted(start))
    while first < len(ticks):
        enough = min(reaching(counts, first, LEAST), len(ticks))
        midnight = (times[enough - 1] // DAY + 1) * DAY  # so that a day is judged whole
        enough = int(times.searchsorted(midnight))
        stop = max(first + 1, min(enough, reaching(weights, first, MOST + 1) - 1))
        # Too few requests to classify by themselves stay with those before them.
        ahead = min(reaching(counts, stop, LEAST // 2), reaching(weights, stop, MOST // 4))
        if ahead > len(ticks):
            stop, end, settled = len(ticks), END_OF_TIME, END_OF_TIME
        else:
            end, settled = int(times[stop]), int(times[ahead - 1]) + _TICK
        low = max(int(times.searchsorted(start - HOUR)), reaching(weights, first, -MARGIN))
        high = min(reaching(times, stop, HOUR), reaching(weights, stop, MARGIN + 1) - 1)
        partition = Partition(
            start=start,
            end=end,
            settled=settled,
            earliest=int(times[first]),
            latest=int(times[stop - 1]) + _TICK - 1,
            rows=int(counts[stop] - counts[first]),
        )
        yield Window(partition, int(times[low]), int(times[high]), int(weights[high] - weights[low]))
        first, start = stop, end


def _regrouped(
    files: Sequence[RequestFile], windows: Sequence[Window], data: Data, job: Job
) -> list[RequestFile]:
    """Divide the files that span many partitions, as they would be read again for each.

    They come of logs that are out of order, or that run side by side for long.
    """
    cuts = np.array([window.partition.start for window in windows], np.int64)
    wide = {
        file
        for file in files
        if np.ptp(cuts.searchsorted([file.earliest, file.latest], "right")) > _MOST_CUTS
    }
    ordered = sorted((file for file in files if file in wide), key=lambda file: file.earliest)
    task_of = dict(zip(ordered, np.cumsum([file.rows for file in ordered]) // MOST, strict=True))
    tasks = (list(some) for _, some in groupby(ordered, task_of.get))
    divided = job.distribute(partial(_divide, data, cuts), tasks, TASK_BYTES)
    return [file for file in files if file not in wide] + [file for some in divided for file in some]


def _divide(data: Data, cuts: Ints, files: Sequence[RequestFile]) -> list[RequestFile]:
    table = data.read_all([file.name for file in files]).combine_chunks()
    partition = cuts.searchsorted(numbers(table["time"]), "right")
    order = np.argsort(partition, kind="stable")
    runs = np.split(order, np.flatnonzero(run_starts(partition[order]))[1:])
    return [file for rows in runs for file in spill_requests(data, compacted(table.take(rows)))]


def gather(window: Window, log_ranks: Ints, data: Data, columns: list[str] | None = None) -> pa.Table:
    """The window's requests, in the order of their logs and lines."""
    tables = []
    for file in window.files:
        table = data.read(file.name, columns)
        times, is_listed = numbers(table["time"]), log_ranks.take(table["log"], mode="clip") >= 0
        is_inside = (times >= window.start) & (times < window.end) & is_listed
        tables.append(table if is_inside.all() else compacted(filtered(table, is_inside)))
    table = pa.concat_tables(tables).combine_chunks()
    del tables
    keys = line_keys(log_ranks.take(table["log"]), numbers(table["line"]))
    return table if (keys[1:] > keys[:-1]).all() else table.take(np.argsort(keys, kind="stable"))


def store_requests(requests: pa.Table, window: Window, data: Data) -> str:
    """The data file of a partition's requests. It is written only if they are not stored just so already."""
    if window.old_file and np.array_equal(
        keys_of(requests), keys_of(data.read(window.old_file, ["log", "line"]))
    ):
        return window.old_file
    return data.write("requests", compacted(requests))
