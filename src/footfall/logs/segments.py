"""Cut sources into segments that have one header, and put small ones together, so that tasks are even."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from isal.isal_zlib import crc32

from footfall.columns import Ints
from footfall.logs import blocks
from footfall.logs.blocks import Blocks
from footfall.logs.formats.tables import TableFormat, headed_parts
from footfall.logs.parsing.scanner import lines_of
from footfall.logs.sources import Refusal, Source, fetched
from footfall.store.manifest import Log

_NOT_PUNCTUATION = bytes(set(range(256)) - set(b'"[]{}#\t'))  # a line's punctuation hints at its format


@dataclass(frozen=True)
class Reject:
    line: int
    reason: str
    text: str


@dataclass
class Reading:
    """How one source fared."""

    source: Source
    log: Log
    # By their `head`, the ascending text sizes of stored logs that this one may turn out to begin with.
    checkpoints: Mapping[int, Ints] = field(default_factory=dict)
    checksums: dict[int, int] = field(default_factory=dict)  # of the text up to each of those sizes
    first_reject: Reject | None = None
    zoneless: bool = False
    has_status: bool = False
    damage: str | None = None
    refusal: Refusal | None = None
    is_hopeless: bool = False  # it began with so many unreadable lines that the rest is not read
    bytes_read: int = 0


@dataclass(frozen=True)
class Segment:
    reading: Reading
    lines: pa.Array
    first_line: int
    declared: TableFormat | None
    is_first: bool  # but for a header
    last_is_cut: bool


def batches(readings: Sequence[Reading]) -> Iterator[list[Segment]]:
    """Group like segments into tasks, as finding a format costs as much as reading thousands of lines."""
    waiting: dict[Any, list[Segment]] = {}
    size = 0
    for reading, source in zip(readings, fetched([reading.source for reading in readings]), strict=True):
        for segment in _segments(reading, source):
            punctuation = segment.lines[0].as_buffer().to_pybytes().translate(None, _NOT_PUNCTUATION)[:8]
            waiting.setdefault((segment.declared, punctuation), []).append(segment)
            if (size := size + segment.lines.nbytes) >= blocks.BLOCK_BYTES:
                yield from waiting.values()
                waiting, size = {}, 0
    yield from waiting.values()


def _segments(reading: Reading, source: Source) -> Iterable[Segment]:
    text, log, line, declared = Blocks(source), reading.log, 1, None
    try:
        for block in text:
            if reading.is_hopeless:
                break
            last_is_cut, reading.bytes_read, whole_lines = False, text.bytes_read, block
            if block[-1] != ord("\n"):
                last_is_cut = bool(text.damage) or _looks_cut(block)
                whole_lines = block[: bytes(block).rfind(b"\n") + 1]
                block, log.unfinished = blocks.joined([block, b"\n"]), True
            parts = [part for part in headed_parts(block, declared, line == 1) if part[0]]
            for count, (data, declared, is_header) in enumerate(parts, 1):
                lines = lines_of(data)
                if is_header:
                    log.skipped_count += len(lines)
                else:
                    if is_first := line == log.skipped_count + 1:
                        log.head = crc32(lines[0].as_buffer())
                    yield Segment(
                        reading, lines, line, declared, is_first, last_is_cut and count == len(parts)
                    )
                line += len(lines)
            _add_to_checksum(reading, whole_lines)
    except Refusal as refusal:
        reading.refusal = refusal
    reading.damage = text.damage


def _add_to_checksum(reading: Reading, text: memoryview) -> None:
    log, start = reading.log, reading.log.text_size
    sizes, end = reading.checkpoints.get(log.head, np.zeros(0, int)), start + len(text)
    sizes = sizes[slice(*sizes.searchsorted([start, end], "right"))]
    # Many logs may share a first line, but a text can end only where a line does.
    for size in (*sizes[np.frombuffer(text, np.uint8)[sizes - start - 1] == ord("\n")].tolist(), end):
        log.checksum = crc32(text[log.text_size - start : size - start], log.checksum)
        log.text_size, reading.checksums[size] = size, log.checksum


def _looks_cut(block: memoryview) -> bool:
    """Whether an unfinished last line has lost a quoted field, and so would be misread."""
    *whole, last = bytes(block[-(1 << 16) :]).split(b"\n")
    counts = [count for line in whole[-50:] if (count := line.replace(b'\\"', b"").count(b'"'))]
    quotes = last.replace(b'\\"', b"").count(b'"')
    return quotes % 2 == 1 or (bool(quotes) and quotes < min(counts, default=0) and not last.endswith(b"}"))
