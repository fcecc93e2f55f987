"""Read sources on all cores, or on an executor's workers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from footfall.job import Job
from footfall.logs import blocks
from footfall.logs.batch import BatchResult, SegmentResult, read_batch
from footfall.logs.formats.catalogue import formats_for
from footfall.logs.parsing.parser import Parser
from footfall.logs.segments import Reading, Segment, batches
from footfall.logs.sources import Source
from footfall.settings import Settings
from footfall.store.data import Data
from footfall.store.manifest import Log
from footfall.store.writer import Store

_BATCH_BYTES = 160 << 20  # what parsing one takes
_MOST_FILES = 2000  # in a group
_MOST_WORKERS = 4  # on one file; with more, reading it from the start would be most of their work


@dataclass(frozen=True)
class _Shard:
    """A worker's part of a group of sources: every `step`th batch, from the one at `first`.

    Only a read from the start gives line numbers and headers, or unpacks an archive. That is much
    quicker than parsing, so a few workers each read all of a large file, and parse its batches in turn.
    """

    readings: list[Reading]
    first: int
    step: int


def read_sources(sources: Sequence[Source], earlier: Sequence[Log], store: Store, job: Job) -> list[Reading]:
    """Add the requests to the store's request files, where they count once their log is listed.

    Each reading has the checksums that show whether it begins with the text of one of the `earlier` logs.
    """
    sizes = defaultdict(set)
    for log in earlier:
        sizes[log.head].add(log.text_size)
    checkpoints = {head: np.array(sorted(of_head)) for head, of_head in sizes.items()}
    options, first = job.settings.of("logs"), max((log.number for log in store.manifest.logs), default=0) + 1
    readings = {
        number: Reading(source, Log(file=source.name, number=number, options=options), checkpoints)
        for number, source in enumerate(sources, first)
    }
    local, shards = [], []
    for group in _groups(list(readings.values())):
        if job.executor is None or any(reading.source.is_pipe for reading in group):
            local.append(group)
        else:
            workers = min(_MOST_WORKERS, 1 + group[0].source.size // blocks.BLOCK_BYTES)
            shards += [_Shard(group, worker, workers) for worker in range(workers)]

    result = _read_locally(local, store.data, job)
    found = job.distribute(partial(_read_shard, job.settings, store.data), shards)
    for done, (shard, (group, more)) in enumerate(zip(shards, found, strict=True), 1):
        result.add(more)
        readings |= {reading.log.number: reading for reading in group if shard.first == 0}
        job.progress.reach(done / len(shards))
    store.request_files += result.files
    stopped = set()
    for segment in sorted(result.segments, key=lambda segment: segment.first_line):
        # How much more of a hopeless file was under way depends on the threads.
        if (number := segment.log.number) not in stopped:
            _add(segment, readings[number])
        if segment.is_hopeless:
            stopped.add(number)
    return list(readings.values())


def _groups(readings: Sequence[Reading]) -> Iterator[list[Reading]]:
    """Group small files together, and each large one alone."""
    group: list[Reading] = []
    size = 0
    for reading in readings:
        size += reading.source.size
        if group and (size > blocks.BLOCK_BYTES or len(group) == _MOST_FILES):
            yield group
            group, size = [], reading.source.size
        group.append(reading)
    if group:
        yield group


def _read_locally(groups: Sequence[Sequence[Reading]], data: Data, job: Job) -> BatchResult:
    readings = {reading.log.number: reading for group in groups for reading in group}
    total, result = sum(reading.source.size for reading in readings.values()), BatchResult()

    def tasks() -> Iterator[list[Segment]]:
        done = 0
        for group in groups:
            for batch in batches(group):
                yield batch
                if total:
                    job.progress.reach(min(1, (done + sum(reading.bytes_read for reading in group)) / total))
            done += sum(reading.source.size for reading in group)

    for more in job.map(partial(read_batch, _parser(job.settings), data), tasks(), _BATCH_BYTES):
        _collect(more, result, readings)
    return result


def _read_shard(settings: Settings, data: Data, shard: _Shard) -> tuple[list[Reading], BatchResult]:
    # Copies, as a pool of threads would give all shards the same ones.
    readings = {
        reading.log.number: Reading(reading.source, copy(reading.log), reading.checkpoints)
        for reading in shard.readings
    }
    parser, result = _parser(settings), BatchResult()
    for batch in islice(batches(list(readings.values())), shard.first, None, shard.step):
        _collect(read_batch(parser, data, batch), result, readings)
    return list(readings.values()), result


def _parser(settings: Settings) -> Parser:
    return Parser(formats_for(settings.log_format), settings)


def _collect(more: BatchResult, result: BatchResult, readings: dict[int, Reading]) -> None:
    result.add(more)
    for segment in more.segments:
        readings[segment.log.number].is_hopeless |= segment.is_hopeless


def _add(segment: SegmentResult, reading: Reading) -> None:
    log, part = reading.log, segment.log
    log.rejects = log.rejects + part.rejects
    log.reject_count += part.reject_count
    log.skipped_count += part.skipped_count
    log.add_requests(part.request_count, *part.span)
    log.formats = list(dict.fromkeys(log.formats + part.formats))
    log.opening, log.closing = log.opening or part.opening, part.closing or log.closing
    reading.first_reject = reading.first_reject or segment.first_reject
    reading.zoneless |= segment.zoneless
    reading.has_status |= segment.has_status
