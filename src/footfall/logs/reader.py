"""Read files on all cores, and write their requests and rejected lines as data files."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.errors import FootfallError
from footfall.job import Job
from footfall.logs.blocks import Blocks, PastLimit
from footfall.logs.formats.catalogue import formats_for
from footfall.logs.formats.tables import TableFormat, headed_parts
from footfall.logs.parser import CUT, Parser
from footfall.logs.scanner import lines_of
from footfall.logs.sources import Source
from footfall.store.manifest import Log
from footfall.store.writer import Store

_LINES_BEFORE_GIVING_UP = 10_000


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
    first_reject: Reject | None = None
    zoneless: bool = False
    damage: str | None = None
    refusal: PastLimit | None = None
    is_hopeless: bool = False  # it began with so many unreadable lines that the rest is not read


@dataclass(frozen=True)
class _Task:
    reading: Reading
    data: bytes
    first_line: int
    declared: TableFormat | None
    is_header: bool
    last_is_cut: bool


@dataclass
class _Outcome:
    reading: Reading
    log: Log
    first_reject: Reject | None = None
    zoneless: bool = False
    span: list[int] = field(default_factory=list)


def read_sources(sources: Sequence[Source], store: Store, job: Job) -> list[Reading]:
    parser = Parser(formats_for(job.settings.log_format), job.settings)
    options = job.settings.of("logs")
    readings = [Reading(it, Log(it.name, options=options)) for it in sources]
    for outcome in job.map(lambda task: _read(task, parser, store), _tasks(readings, job)):
        _add(outcome)
    return readings


def _tasks(readings: Sequence[Reading], job: Job) -> Iterator[_Task]:
    total, done = sum(it.source.size for it in readings), 0
    for reading in readings:
        blocks, line, declared = Blocks(reading.source), 1, None
        try:
            for block in blocks:
                if reading.is_hopeless:
                    break
                last_is_cut = False
                if not block.endswith(b"\n"):
                    last_is_cut = bool(blocks.damage) or _looks_cut(block)
                    block, reading.log.unfinished = block + b"\n", True
                parts = [it for it in headed_parts(block, declared, line == 1) if it[0]]
                for place, (data, declared, is_header) in enumerate(parts, 1):
                    yield _Task(reading, data, line, declared, is_header, last_is_cut and place == len(parts))
                    line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
                if total:
                    job.progress.reach(min(1, (done + blocks.bytes_read) / total))
        except PastLimit as refusal:
            reading.refusal = refusal
        reading.damage, done = blocks.damage, done + reading.source.size


def _looks_cut(block: bytes) -> bool:
    """Whether an unfinished last line has lost a quoted field, and so would be misread."""
    *whole, last = block[-(1 << 16) :].split(b"\n")
    counts = [count for line in whole[-50:] if (count := line.replace(b'\\"', b"").count(b'"'))]
    quotes = last.replace(b'\\"', b"").count(b'"')
    return quotes % 2 == 1 or (bool(quotes) and quotes < min(counts, default=0) and not last.endswith(b"}"))


def _read(task: _Task, parser: Parser, store: Store) -> _Outcome:
    lines = lines_of(task.data)
    log = Log(task.reading.log.file, skipped_count=len(lines))
    outcome = _Outcome(task.reading, log)
    if task.is_header:
        return outcome
    whole = len(lines) - task.last_is_cut
    try:
        parsed, left = parser.parse(lines[:whole], task.declared)
    except FootfallError as error:
        raise FootfallError(f"{log.file}: {error}") from None

    def write(name: str, table: pa.Table) -> list[str]:
        numbered = table.set_column(0, "line", pc.add(table["line"], task.first_line))
        file = columns.from_codes(np.zeros(len(table), np.int32), [log.file])
        return [store.data.write(name, numbered.add_column(0, "file", file))]

    if len(requests := parsed.table()):
        log.requests, log.request_count = write("parsed", requests), len(requests)
        log.formats, outcome.zoneless = list(parsed.formats), parsed.zoneless
        log.opening = hashlib.blake2b(
            lines[requests["line"][0].as_py()].as_buffer(), digest_size=16
        ).hexdigest()
        outcome.span = [it.value for it in pc.min_max(requests["time"]).values()]

    left = np.concatenate([left, np.arange(whole, len(lines))])
    texts = pc.ascii_rtrim(lines.take(left), "\n")
    cut = columns.from_codes(np.zeros(len(left), np.int32), [CUT])
    why = columns.choose(left >= whole, cut, parser.reasons(lines.take(left), task.declared))
    if len(rejects := pa.table({"line": left, "reason": why, "text": texts}).drop_null()):
        log.rejects, log.reject_count = write("rejects", rejects), len(rejects)
        first = rejects[:1].to_pylist()[0]
        outcome.first_reject = Reject(first["line"] + task.first_line, first["reason"], first["text"])
    log.skipped_count -= log.request_count + log.reject_count
    return outcome


def _add(outcome: _Outcome) -> None:
    reading, log, part = outcome.reading, outcome.reading.log, outcome.log
    if reading.is_hopeless:  # how many more blocks were under way depends on the thread count
        return
    log.requests += part.requests
    log.rejects += part.rejects
    log.request_count += part.request_count
    log.reject_count += part.reject_count
    log.skipped_count += part.skipped_count
    log.formats = list(dict.fromkeys(log.formats + part.formats))
    log.opening = log.opening or part.opening
    if outcome.span:
        span = [it for it in (*outcome.span, log.earliest, log.latest) if it is not None]
        log.earliest, log.latest = min(span), max(span)
    reading.first_reject = reading.first_reject or outcome.first_reject
    reading.zoneless |= outcome.zoneless
    reading.is_hopeless = not log.request_count and log.reject_count >= _LINES_BEFORE_GIVING_UP
