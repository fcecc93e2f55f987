"""Count no line twice, and lose none.

Equal lines prove nothing: a visitor can ask twice in a second, and two servers can log the same health
check. So a log repeats another only as files do: it lies wholly within the other (an early copy, or
the same log renamed or compressed), or one begins with the lines that the other ends with.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from heapq import nsmallest
from itertools import product

import numpy as np

from footfall.columns import Ints, run_starts
from footfall.job import Job
from footfall.logs.hashes import HashReader, Period, Rows, common_period, shared_count
from footfall.logs.removal import forgotten_lines, have_key, have_line, remove_rejects, remove_requests
from footfall.store.manifest import Log
from footfall.store.requests import line_keys
from footfall.store.writer import Store

# Of the logs that share a request, such as a health check, each is compared with so many of the longest.
_MOST_COMPARED = 4


@dataclass
class _Comparison:
    """What a new log has in common with the others."""

    covered_by: Log | None = None  # a log that has all its requests
    covers: list[Log] = field(default_factory=list)  # the logs of which it has all the requests
    repeated: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # its lines that other logs have


def add_without_repeats(
    logs: Sequence[Log],
    reread: Mapping[int, Sequence[Log]],
    zoneless: Collection[int],
    store: Store,
    job: Job,
) -> None:
    """List the new logs in the manifest. Each replaces the stored logs that `reread` gives for it."""
    kept = {log.number: log for log in store.manifest.logs}

    def drop(old: Log, new: Log) -> None:
        if kept.pop(old.number, None):
            new.signatures += old.signatures if old.options == new.options else []
            store.mark_changed(old.earliest)

    # A log that was caught before its first whole line says nothing but its name.
    empty = {log.file: log for log in kept.values() if not log.request_count and not log.forgotten}
    for new in logs:
        for old in [*reread.get(new.number, ()), *filter(None, [empty.get(new.file)])]:
            drop(old, new)
    reader, spans = HashReader.comparing(list(kept.values()), logs, zoneless, store, job)
    # Longer logs first, so that a log's pieces meet the whole.
    ranked = sorted(
        [*kept.values(), *logs], key=lambda log: (-log.request_count, -log.line_count, log.unfinished)
    )
    ranks, new_numbers = {log.number: rank for rank, log in enumerate(ranked)}, {log.number for log in logs}
    suspects, rows = _suspects(spans, new_numbers, ranks, reader)

    repeated: dict[int, Ints] = {}
    for new in sorted(logs, key=lambda log: ranks[log.number]):
        others = [kept[number] for number in sorted(suspects.get(new.number, ())) if number in kept]
        found = _compare(new, others, spans, rows, store)
        if found.covered_by:
            found.covered_by.signatures += new.signatures
            continue
        for old in found.covers:
            drop(old, new)
        kept[new.number] = new
        if len(found.repeated):  # the logs that are yet to be compared must not see those lines here
            repeated[new.number], before = found.repeated, rows[new.number]
            rows[new.number] = before.filter(~np.isin(before.lines, found.repeated))
            new.request_count -= len(before.lines) - len(rows[new.number].lines)

    if joined := [kept[number] for number in repeated if number in kept]:
        keys = np.concatenate([line_keys(np.array(number), lines) for number, lines in repeated.items()])
        for log in joined:
            remove_rejects(log, partial(have_line, repeated[log.number]), store.data)
        remove_requests(joined, partial(have_key, keys), store, job)
    for log in logs:
        store.mark_changed(log.earliest if log.number in kept else None)
    store.manifest.logs = list(kept.values())
    store.manifest.sort_logs()


def _compare(
    new: Log, others: Sequence[Log], spans: Mapping[int, Period], rows: Mapping[int, Rows], store: Store
) -> _Comparison:
    found, brief = _Comparison(), []
    for old in others:
        period = common_period(spans[old.number], spans[new.number])
        olds, news = rows[old.number].between(*period), rows[new.number].between(*period)
        shared = shared_count(olds.hashes, news.hashes)
        is_better = (new.line_count, old.unfinished, old.options != new.options) > (
            old.line_count,
            new.unfinished,
            False,
        )
        if _lies_within(old, olds, news, shared) and (is_better or shared < new.request_count):
            found.covers.append(old)
        elif _lies_within(new, news, olds, shared):
            return _Comparison(covered_by=old)
        elif shared and (joint := _joint(olds, news, shared)):
            lines = np.arange(joint.lines[0], joint.lines[-1] + 1)
            if np.ptp(joint.times):
                found.repeated = np.append(found.repeated, lines)
            else:
                brief.append(lines)
    # Equal lines within one second can fall on both sides of a rotation. They are a copy only if a line
    # beside them is one too.
    for lines in brief:
        copied = np.append(found.repeated, forgotten_lines(new, store.data))
        if np.isin([lines[0] - 1, lines[-1] + 1], copied).any():
            found.repeated = np.append(found.repeated, lines)
    return found


def _hull(spans: Mapping[int, Period], log: int, others: Collection[int]) -> Period:
    """The period from the start of the first to the end of the last that a log shares with the others."""
    starts, ends = zip(*(common_period(spans[log], spans[other]) for other in others), strict=True)
    return min(starts), max(ends)


def _suspects(
    spans: Mapping[int, Period], new: set[int], ranks: Mapping[int, int], reader: HashReader
) -> tuple[dict[int, set[int]], dict[int, Rows]]:
    """For each log, those that it may repeat, and its requests of the time that it shares with them.

    Two such logs share a request where one starts or ends. If many logs have that one, a rarer one must tell.
    """
    ends = np.array(list(spans.values()), np.int64).reshape(-1, 2)
    moments = np.unique(ends)

    def covering(some: Ints) -> Ints:
        return np.sort(some[:, 0]).searchsorted(moments, "right") - np.sort(some[:, 1]).searchsorted(moments)

    moments = moments[(covering(ends) > 1) & (covering(ends[np.isin(list(spans), list(new))]) > 0)]
    suspects: dict[int, set[int]] = defaultdict(set)
    crowded: set[int] = set()

    def pair(groups: Iterable[frozenset[int]]) -> None:
        for sharing in (sharing for sharing in groups if not sharing.isdisjoint(new)):
            crowded.update(sharing if len(sharing) > _MOST_COMPARED else ())
            for one, other in product(sharing, nsmallest(_MOST_COMPARED, sharing, key=ranks.__getitem__)):
                if one != other and (one in new or other in new):
                    suspects[one].add(other)
                    suspects[other].add(one)

    pair(_sharing(reader.rows(spans, moments) if len(moments) else {}))
    periods = {number: _hull(spans, number, others) for number, others in suspects.items()}
    rows = reader.rows(periods | {number: spans[number] for number in crowded})
    pair(_sharing({number: rows[number] for number in crowded}))
    return suspects, rows


def _sharing(rows: Mapping[int, Rows]) -> set[frozenset[int]]:
    """Each set of logs that have some request in common."""
    if not rows:
        return set()
    hashes = np.concatenate([some.hashes for some in rows.values()])
    logs = np.repeat(list(rows), [len(some.hashes) for some in rows.values()])
    order = np.lexsort((logs, hashes))
    order = order[run_starts(hashes[order], logs[order])]
    bounds = np.append(np.flatnonzero(run_starts(hashes[order])), len(order))
    several = np.flatnonzero(np.diff(bounds) > 1)
    return {frozenset(logs[order[bounds[run] : bounds[run + 1]]].tolist()) for run in several}


def _lies_within(log: Log, own: Rows, other: Rows, shared: int) -> bool:
    if shared == log.request_count:
        return True
    # A last line that was still being written may differ from its finished self in all but its time.
    if not (log.unfinished and 0 < shared == log.request_count - 1 == len(own.hashes) - 1):
        return False
    owns, others = (rows.hashes[rows.times == own.times[-1]] for rows in (own, other))
    return owns[-1] not in others and not np.isin(others, owns).all()


def _joint(olds: Rows, news: Rows, shared: int) -> Rows | None:
    """The new requests that continue the old log's end, or lead into its start."""
    head, tail = slice(shared), slice(-shared, None)
    for old, new in ((tail, head), (head, tail)):
        if np.array_equal(olds.hashes[old], news.hashes[new]):
            return news.filter(new)
    return None
