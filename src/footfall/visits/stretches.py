"""Cut time into stretches, each with few enough requests to hold in memory and enough to judge visitors by.

The cuts follow from the requests' times alone, and are made from the first on. So they are the same however
the logs were divided, and a later day moves only the last of them.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np
import pyarrow as pa

from footfall.columns import Ints, compacted, filtered, numbers, run_starts
from footfall.job import Job
from footfall.logs import fields
from footfall.logs.removal import PIECE_BYTES
from footfall.store.data import Data
from footfall.store.manifest import Stretch
from footfall.store.pieces import Piece, during, line_keys, write_piece
from footfall.store.writer import Store

# A stretch ends once it has both LEAST requests and a whole day, or else before it has MOST.
LEAST, MOST = 1 << 18, 3 << 18
MARGIN = 1 << 16  # the requests, within an hour on each side, that are looked at with it
END = 1 << 62
_TICK, _HOUR, _DAY = 10 * 10**6, 3600 * 10**6, 86400 * 10**6
_COLUMNS = ["log", "file", "line", *fields.SCHEMA.names]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Window:
    """A stretch with its margins, and where its requests are."""

    stretch: Stretch
    start: int
    end: int
    rows: int
    pieces: Sequence[Piece] = ()


def plan(kept: Sequence[Stretch], ranks: Ints, store: Store, job: Job) -> list[Window]:
    """The windows that follow the stretches that are kept. `ranks` orders the logs, and is -1 for none."""
    start = kept[-1].end if kept else 0
    pieces = during(store.pieces, start - _HOUR, END)
    ticks, counts = np.zeros(0, np.int64), np.zeros(0, np.int64)
    for some in _batched(job.spread(partial(_count, store.data, ranks), pieces), 256):
        ticks, counts = _summed(*map(np.concatenate, zip((ticks, counts), *some, strict=True)))
    windows = list(_cut(ticks * _TICK, np.append(0, counts.cumsum()), start))
    pieces = _regrouped(pieces, windows, store.data, job)
    return [replace(it, pieces=during(pieces, it.start, it.end - 1)) for it in windows]


def _batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def _count(data: Data, ranks: Ints, piece: Piece) -> tuple[Ints, Ints]:
    table = data.read(piece.file, ["log", "time"])
    ticks = numbers(table["time"])[ranks.take(table["log"], mode="clip") >= 0] // _TICK
    return _summed(ticks, np.ones(len(ticks), np.int64))


def _summed(ticks: Ints, counts: Ints) -> tuple[Ints, Ints]:
    order = np.argsort(ticks, kind="stable")
    starts = np.flatnonzero(run_starts(ticks[order]))
    return ticks[order[starts]], np.add.reduceat(counts[order], starts)


def _cut(ticks: Ints, before: Ints, start: int) -> Iterator[Window]:
    """`before` counts the requests before each tick, and then all."""
    times, first = np.append(ticks, END), int(ticks.searchsorted(start))
    while first < len(ticks):
        enough = max(before.searchsorted(before[first] + LEAST), times.searchsorted(times[first] + _DAY))
        stop = max(first + 1, min(enough, before.searchsorted(before[first] + MOST, "right") - 1))
        # Too few requests to judge by themselves stay with those before them.
        ahead = before.searchsorted(before[stop] + LEAST // 2)
        if ahead > len(ticks):
            stop, end, settled = len(ticks), END, END
        else:
            end, settled = int(times[stop]), int(times[ahead - 1]) + _TICK
        low = max(times.searchsorted(start - _HOUR), before.searchsorted(before[first] - MARGIN))
        high = min(times.searchsorted(end + _HOUR), before.searchsorted(before[stop] + MARGIN, "right") - 1)
        stretch = Stretch(start, end, settled, int(times[first]), int(times[stop - 1]) + _TICK - 1)
        yield Window(stretch, int(times[low]), int(times[high]), int(before[high] - before[low]))
        first, start = int(stop), end


def _regrouped(pieces: Sequence[Piece], windows: Sequence[Window], data: Data, job: Job) -> list[Piece]:
    """Logs that are out of order, or that run side by side for long, would be read again for each stretch."""
    cuts = np.array([it.stretch.start for it in windows], np.int64)
    spans = [np.diff(cuts.searchsorted([it.earliest, it.latest], "right"))[0] for it in pieces]
    wide = sorted(
        (it for it, span in zip(pieces, spans, strict=True) if span > 2), key=lambda it: it.earliest
    )
    narrow = [it for it, span in zip(pieces, spans, strict=True) if span <= 2]
    divided = job.spread(partial(_divide, data, cuts), _batched(wide, 8), 2 * PIECE_BYTES)
    return narrow + [it for some in divided for it in some]


def _divide(data: Data, cuts: Ints, pieces: Sequence[Piece]) -> list[Piece]:
    table = data.read_all([it.file for it in pieces], _COLUMNS).combine_chunks()
    place = cuts.searchsorted(numbers(table["time"]), "right")
    order = np.argsort(place, kind="stable")
    runs = np.split(order, np.flatnonzero(run_starts(place[order]))[1:])
    return [it for rows in runs for it in write_piece(data, compacted(table.take(rows)))]


def gather(window: Window, ranks: Ints, data: Data) -> pa.Table:
    """The window's requests, in the order of their logs and lines."""
    tables = []
    for piece in window.pieces:
        table = data.read(piece.file, _COLUMNS)
        times = numbers(table["time"])
        inside = (times >= window.start) & (times < window.end) & (ranks.take(table["log"], mode="clip") >= 0)
        tables.append(table if inside.all() else compacted(filtered(table, inside)))
    table = pa.concat_tables(tables).combine_chunks()
    del tables
    keys = line_keys(ranks.take(table["log"]), numbers(table["line"]))
    return table if (keys[1:] > keys[:-1]).all() else table.take(np.argsort(keys, kind="stable"))
