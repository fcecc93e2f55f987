"""Parse one batch of segments, and write its requests and rejected lines as data files."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Ints
from footfall.errors import FootfallError
from footfall.logs.blocks import MAX_LINE_BYTES
from footfall.logs.parsing.parser import CUT, ERROR_LOG, Parsed, Parser
from footfall.logs.segments import Reject, Segment
from footfall.store.data import Data
from footfall.store.manifest import Log
from footfall.store.requests import RequestFile, spill_requests

# A file that begins with so much that is no request is no log.
_LINES_BEFORE_GIVING_UP, _BYTES_BEFORE_GIVING_UP = 10_000, 8 << 20
_LONG = "the line is longer than 1 MiB"
_LONG_LINE_KEPT = 1000  # characters, which are enough to show what it was


@dataclass
class SegmentResult:
    """What one segment adds to its log."""

    log: Log
    first_line: int
    first_reject: Reject | None = None
    zoneless: bool = False
    has_status: bool = False
    is_hopeless: bool = False


@dataclass
class BatchResult:
    """What each segment of some batches adds, and the spill files of their requests."""

    segments: list[SegmentResult] = field(default_factory=list)
    files: list[RequestFile] = field(default_factory=list)

    def add(self, other: "BatchResult") -> None:
        self.segments += other.segments
        self.files += other.files


def read_batch(parser: Parser, data: Data, batch: Sequence[Segment]) -> BatchResult:
    lines = pa.concat_arrays([segment.lines for segment in batch]) if batch[1:] else batch[0].lines
    bounds = np.cumsum([0, *(len(segment.lines) for segment in batch)])
    try:
        parsed, rejects = _parse(parser, lines, bounds, batch)
    except FootfallError as error:
        if len(batch) == 1:
            raise FootfallError(f"{batch[0].reading.log.file}: {error}") from None
        return _read_apart(parser, data, [[segment] for segment in batch])
    requests = parsed.table()
    read, unread = (table["line"].to_numpy().searchsorted(bounds) for table in (requests, rejects))
    # Formats are found from a sample, which can miss a small file that is unlike the others.
    unknown = rejects["line"].filter(pc.not_equal(rejects["reason"], ERROR_LOG)).to_numpy()
    if len(batch) > 1 and (is_odd := np.diff(unknown.searchsorted(bounds)) > np.diff(read)).any():
        singles = ([segment] for segment in compress(batch, is_odd))
        return _read_apart(parser, data, [list(compress(batch, ~is_odd)), *singles])

    positions, times = requests["line"].to_numpy(), columns.numbers(requests["time"])
    formats = {name: _held(found, bounds) for name, found in parsed.formats.items()}
    zoneless = _held(parsed.zoneless, bounds)
    requests, rejects = _numbered(requests, read, bounds, batch), _numbered(rejects, unread, bounds, batch)
    result = BatchResult(files=spill_requests(data, requests))
    for at, segment in enumerate(batch):
        log = Log(file=segment.reading.log.file, number=segment.reading.log.number)
        added = SegmentResult(log, segment.first_line, zoneless=bool(zoneless[at]))
        if len(own := times[read[at] : read[at + 1]]):
            log.request_count, log.earliest, log.latest = len(own), int(own.min()), int(own.max())
            added.has_status = requests["status"][read[at] : read[at + 1]].null_count < len(own)
            log.formats = [name for name, held in formats.items() if held[at]]
            log.opening, log.closing = (
                hashlib.blake2b(lines[positions[row]].as_buffer(), digest_size=16).hexdigest()
                for row in (read[at], read[at + 1] - 1)
            )
        if count := int(unread[at + 1] - unread[at]):
            table = columns.compacted(rejects.slice(unread[at], count).drop_columns("log"))
            log.rejects, log.reject_count = [data.write("rejects", table)], count
            added.first_reject = Reject(**table[:1].drop_columns("file").to_pylist()[0])
            is_much = count >= _LINES_BEFORE_GIVING_UP or segment.lines.nbytes >= _BYTES_BEFORE_GIVING_UP
            added.is_hopeless = segment.is_first and not len(own) and count > 1 and is_much
        log.skipped_count = len(segment.lines) - log.request_count - log.reject_count
        result.segments.append(added)
    return result


def _read_apart(parser: Parser, data: Data, batches: Sequence[Sequence[Segment]]) -> BatchResult:
    result = BatchResult()
    for batch in filter(None, batches):
        result.add(read_batch(parser, data, batch))
    return result


def _parse(
    parser: Parser, lines: pa.Array, bounds: Ints, batch: Sequence[Segment]
) -> tuple[Parsed, pa.Table]:
    """The requests and the rejected lines, both numbered by their position in the batch."""
    declared, cut = batch[0].declared, bounds[1:][[segment.last_is_cut for segment in batch]] - 1
    long = np.flatnonzero(np.diff(columns.raw(lines)[1]) > MAX_LINE_BYTES + 1)  # with its line end
    whole, parsed = np.delete(np.arange(len(lines)), unfit := np.union1d(cut, long)), Parsed(bounds)
    left = np.union1d(
        parser.parse(lines.take(whole) if len(unfit) else lines, whole, declared, parsed), unfit
    )
    is_long = np.isin(left, long)
    unread = columns.replace_where(
        lines.take(left),
        is_long,
        lambda texts: columns.join(pc.utf8_slice_codeunits(texts, 0, _LONG_LINE_KEPT), "\n"),
    )
    plain = columns.from_codes(np.select([is_long, np.isin(left, cut)], [0, 1], -1), [_LONG, CUT])
    why = columns.coalesce(plain, parser.reasons(unread, declared))
    return parsed, pa.table({"line": left, "reason": why, "text": pc.ascii_rtrim(unread, "\n")}).drop_null()


def _held(row_sets: Sequence[Ints], bounds: Ints) -> Ints:
    """How many of these rows of the batch each segment has."""
    return sum((np.diff(rows.searchsorted(bounds)) for rows in row_sets), np.zeros(len(bounds) - 1, int))


def _numbered(table: pa.Table, rows: Ints, bounds: Ints, batch: Sequence[Segment]) -> pa.Table:
    """The table with each row's log, file and line in that file. `rows` are where each segment's start."""
    counts, logs = np.diff(rows), [segment.reading.log for segment in batch]
    first_lines = [segment.first_line for segment in batch]
    lines = table["line"].to_numpy() + np.repeat(first_lines - bounds[:-1], counts)
    files = columns.encode(pa.array([log.file for log in logs]))
    numbers = np.array([log.number for log in logs], np.int32)
    return (
        table.set_column(0, "line", pa.array(lines))
        .add_column(0, "file", columns.from_codes(np.repeat(columns.codes(files), counts), files.dictionary))
        .add_column(0, "log", pa.array(np.repeat(numbers, counts)))
    )
