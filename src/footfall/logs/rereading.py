"""Know a stored log again by its text, where reading it anew may give other requests."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from footfall.job import Job
from footfall.logs.hashes import HashReader, Rows
from footfall.logs.segments import Reading
from footfall.store.manifest import Log
from footfall.store.writer import Store


def continued(readings: Sequence[Reading], earlier: Sequence[Log]) -> dict[int, list[Log]]:
    """For each new log's number, the earlier logs that it replaces, as it begins with their text."""
    by_text: dict[object, list[Log]] = defaultdict(list)
    for log in earlier:
        # Format 1 kept no checksums, so its logs are known only as the same file.
        for key in [(log.head, log.text_size, log.checksum)] if log.text_size else log.signatures[:1]:
            by_text[key].append(log)
    found = {}
    for reading in readings:
        keys = [(reading.log.head, size, checksum) for size, checksum in reading.checksums.items()]
        logs = [log for key in (*keys, *reading.log.signatures) for log in by_text.get(key, ())]
        if logs := [log for log in logs if _is_replaced(log, reading.log)]:
            found[reading.log.number] = logs
    return found


def _is_replaced(old: Log, new: Log) -> bool:
    """Whether a new log takes the place of one whose text it begins with."""
    if old.options != new.options or old.forgotten:
        return old.line_count <= new.line_count
    # A mere copy must change nothing, and an unfinished last line is not in the checksum.
    return 0 < old.text_size < new.text_size and not old.unfinished


def parts(logs: Sequence[Log], stored: Sequence[Log], store: Store, job: Job) -> Iterator[tuple[Log, Log]]:
    """Each log that is the start or the end of one that was read in another format, and that longer one.

    Such logs share their first or last line. Their times and clients may differ, so paths are compared.
    """
    by_end: dict[tuple[int, str], list[Log]] = defaultdict(list)
    for old in stored:
        if any(
            old.options.get(name) != getattr(job.settings, name) for name in ("log_format", "time_format")
        ):
            by_end[0, old.opening].append(old)
            by_end[-1, old.closing].append(old)
    pairs = [
        (end, new, old) if new.line_count <= old.line_count else (end, old, new)
        for new in logs
        for end, digest in ((0, new.opening), (-1, new.closing))
        for old in by_end.get((end, digest), ())
        if new.request_count and old.request_count
    ]
    spans = {log.number: log.span for _, part, whole in pairs for log in (part, whole)}
    rows = HashReader(store, job, {}, paths_only=True).rows(spans)
    return ((part, whole) for end, part, whole in pairs if _agree(rows[part.number], rows[whole.number], end))


def _agree(part: Rows, whole: Rows, end: int) -> bool:
    """Whether most of the part's lines are requests in the whole too, and all of those have the same path."""
    lines = part.lines - part.lines[end] + whole.lines[end]
    _, here, there = np.intersect1d(lines, whole.lines, assume_unique=True, return_indices=True)
    return 2 * len(here) > len(lines) and np.array_equal(part.hashes[here], whole.hashes[there])
