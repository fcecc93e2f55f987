"""Derive the session layer from a store's requests, partition by partition.

Workers classify each partition, name its pages and write its tables. In between, the driver goes through the
partitions in order, and carries from each to the next only what they must agree on: the open sessions, the
numbers of pages and visitors, the default site, and the decisions on query parameters. Since nothing passes
backwards, a run can take up from any partition and end as a run from the first would.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from math import inf
from typing import TypeVar

import numpy as np
import pyarrow as pa
from msgspec.structs import asdict

from footfall.columns import Ints, numbers
from footfall.errors import FootfallError
from footfall.job import RESIDENT_BYTES, Job
from footfall.privacy import PERSON_KEYS, is_trial
from footfall.store.attributes import STORED_ATTRIBUTES
from footfall.store.data import Data
from footfall.store.manifest import Counts, Partition, Sessions, Sites, digest_of
from footfall.store.writer import Store
from footfall.version import __version__
from footfall.visits.boundaries import Boundary, merge
from footfall.visits.classify import BYTES_FOR_A_REQUEST, Classified, classify
from footfall.visits.files.series import IIS, index_logs
from footfall.visits.files.sites import name_sites
from footfall.visits.files.survey import LOGGED, survey
from footfall.visits.finish import Names, Numbering, finish, name_pages
from footfall.visits.hash_index import HashIndex
from footfall.visits.pages import parameters, public
from footfall.visits.pages.names import identities
from footfall.visits.partitions import plan
from footfall.visits.verdicts import add_verdicts, with_history
from footfall.visits.visitors import proxies

Item = TypeVar("Item")
_CLASSIFYING = 0.7  # of the time, for the progress bar
_STRAY = 0.05  # of page views; so few under other host names do not change the default site's labels


def update_sessions(store: Store, job: Job) -> bool:
    """Rebuild what the run's changes touch. Returns whether there were any."""
    settings, manifest, data = job.settings, store.manifest, store.data
    attributes = [attribute.name for attribute in STORED_ATTRIBUTES]
    ignores_case = all(IIS in log.formats for log in manifest.logs if log.request_count)
    inputs = digest_of(__version__, attributes, PERSON_KEYS, ignores_case, settings.of("visits"))
    if manifest.sessions.inputs != inputs:
        store.mark_changed(-1)
    if store.changed_from == inf:
        return False
    job.progress.step("Building sessions")
    kept = list(takewhile(lambda partition: partition.settled <= store.changed_from, manifest.partitions))
    kept, classified, task_bytes = _classify(kept, store, job)
    default = _default_site(kept, classified)
    has_hosts = any(partition.counts.hosted_requests for partition in kept)
    if has_hosts and default != manifest.sessions.sites.default:
        kept, classified, task_bytes = _classify([], store, job)  # their stored names would be wrong
        _default_site(kept, classified)
    gap = settings.session_gap * 1e6
    classified = list(
        job.distribute(partial(add_verdicts, data, gap), with_history(kept, classified), task_bytes)
    )

    # Naming and finishing run side by side, so each has half of the memory.
    with_decisions = _with_prior_decisions(kept, classified, data, job)
    names = job.distribute(
        partial(name_pages, data, default, ignores_case, settings), with_decisions, 2 * task_bytes
    )
    numbered = _numbered(kept, classified, names, ignores_case, data, job)
    finished = job.distribute(partial(finish, data, gap), numbered, 2 * task_bytes)
    manifest.partitions = [*kept, *_with_progress(finished, len(classified), _CLASSIFYING, 1, job)]
    store.mark_settled()

    counts = _summed([partition.counts for partition in manifest.partitions])
    is_one_site = counts.other_site_views <= _STRAY * counts.kinds.get("page", 0)
    manifest.sessions = Sessions(
        inputs=inputs,
        digest=digest_of(inputs, _files(manifest.partitions, "labels")),
        counts=counts,
        own_hosts=sorted({host for partition in manifest.partitions for host in partition.own_hosts}),
        sites=Sites(default=default, unlabelled=default if is_one_site else None),
        series_sites=manifest.sessions.series_sites,
        warnings=_warnings(counts),
    )
    if (urls := _files(manifest.partitions, "urls")) and not is_trial(manifest):
        readers = job.map(data.read, _files(manifest.partitions, "readers"))
        manifest.sessions.tables = data.write_all(
            {"safe_urls": public.safe_names(data.read_all(urls), readers)}
        )
    return True


def _with_progress(items: Iterable[Item], count: int, start: float, end: float, job: Job) -> Iterator[Item]:
    for done, item in enumerate(items, 1):
        job.progress.reach(start + (end - start) * done / count)
        yield item


def _classify(kept: list[Partition], store: Store, job: Job) -> tuple[list[Partition], list[Classified], int]:
    """The partitions that can be kept, those after them, and the memory that the largest takes."""
    logs, names = index_logs(store.manifest.logs)
    known = set(names)
    if any(not _is_surveyed(partition, known) for partition in kept):
        kept = []
    windows = plan(kept, logs.ranks, store, job)
    task_bytes = BYTES_FOR_A_REQUEST * max((window.weight for window in windows), default=1)
    if len(names) > 1:
        surveys = job.distribute(partial(survey, store.data, logs, names, job.settings), windows, task_bytes)
        for window, found in zip(windows, surveys, strict=True):
            window.partition.series = found
    partitions = [*kept, *(window.partition for window in windows)]
    sites, before = (
        name_sites(partition.series or {} for partition in partitions),
        store.manifest.sessions.series_sites,
    )
    store.manifest.sessions.series_sites = sites
    if any(sites.get(name) != before.get(name) for partition in kept for name in partition.series or ()):
        return _classify([], store, job)
    logs = replace(logs, sites={number: sites[name] for number, name in enumerate(names) if name in sites})
    least = task_bytes + RESIDENT_BYTES // 2  # as no library for mining is loaded yet
    if job.executor is None and least > job.settings.memory_limit:
        job.progress.warn(f"These logs may need {least >> 20:,} MiB, which is more than --memory-limit.")
    classified = job.distribute(partial(classify, store.data, logs, job.settings), windows, task_bytes)
    return kept, list(_with_progress(classified, len(windows), 0, _CLASSIFYING, job)), task_bytes


def _is_surveyed(partition: Partition, names: Collection[str]) -> bool:
    """Whether the partition has the evidence that a run on these series of logs would gather."""
    if partition.series is None:
        return len(names) < 2
    return len(names) > 1 and all(name in names or name.startswith(LOGGED) for name in partition.series)


def _files(partitions: Sequence[Partition], table: str) -> list[str]:
    return [partition.derived[table] for partition in partitions if table in partition.derived]


def _with_prior_decisions(
    kept: Sequence[Partition], partitions: Sequence[Classified], data: Data, job: Job
) -> Iterator[tuple[Classified, HashIndex]]:
    """Each partition with the best-founded decisions on parameters, among its own and the earlier ones."""
    prior = HashIndex()
    for decisions in job.map(data.read, _files(kept, "decisions")):
        prior = prior.updated(*map(numbers, decisions.columns))
    for classified in partitions:
        if len(decisions := parameters.better_founded(data.read(classified.spills["decisions"]), prior)):
            prior = prior.updated(*map(numbers, decisions.columns))
            classified.partition.derived["decisions"] = data.write("decisions", decisions)
        yield classified, prior


def _numbered(
    kept: Sequence[Partition],
    partitions: Sequence[Classified],
    named: Iterable[Names],
    ignores_case: bool,
    data: Data,
    job: Job,
) -> Iterator[tuple[Classified, Numbering, Boundary]]:
    """Number pages, visitors and sessions as they first appear. Within a partition, pages go by name."""

    def index_of(table: str) -> HashIndex:
        hashes = job.distribute(partial(_stored_hashes, data, table, ignores_case), _files(kept, table))
        return HashIndex().numbered(np.concatenate([np.zeros(0, np.int64), *hashes]))

    urls, visitors, gap = index_of("urls"), index_of("visitors"), job.settings.session_gap * 1e6
    session_id = 1 + sum(partition.counts.people + partition.counts.robots for partition in kept)
    still_open = next(map(data.read, _files(kept[-1:], "open_sessions")), None)
    for classified, names in zip(partitions, named, strict=True):
        owners = numbers(data.read(classified.spills["sessions"], ["visitor"])["visitor"])
        first_url_id, last_visitor_id = len(urls) + 1, len(visitors)
        urls, visitors = urls.including(names.identities), visitors.including(owners)
        visitor_ids = visitors.get(owners)
        is_returning = visitor_ids <= np.maximum.accumulate(np.append(last_visitor_id, visitor_ids))[:-1]
        numbering = Numbering(names, urls.get(names.identities), first_url_id, visitor_ids, is_returning)

        edges = data.read(classified.spills["edges"])
        edges = numbering.applied_to(edges, numbers(edges["index"]))
        boundary = merge(still_open, edges, session_id, classified.partition.end, gap)
        still_open, session_id = boundary.open, session_id + len(owners) - len(boundary.continuing)
        if session_id >= 1 << 31:
            raise FootfallError(
                "a store holds at most 2.1 billion sessions. Forget the oldest, with --until."
            )
        yield classified, numbering, boundary


def _stored_hashes(data: Data, table: str, ignores_case: bool, file: str) -> Ints:
    if table == "visitors":
        return numbers(data.read(file)["hash"])
    return identities(data.read(file, ["url"])["url"].cast(pa.string()).combine_chunks(), ignores_case)


def _default_site(kept: Sequence[Partition], partitions: Sequence[Classified]) -> str | None:
    """The busiest site of the first partition in which that has a name. No later day changes it."""
    default = kept[-1].default_site if kept else None
    for classified in partitions:
        if default is None and (views := classified.site_views):
            default = max(sorted(views, key=lambda site: (site is None, site)), key=views.__getitem__)
        classified.partition.default_site = default
    return default


def _summed(parts: Sequence[Counts]) -> Counts:
    sums = [name for name, value in asdict(Counts()).items() if isinstance(value, int)]
    return Counts(
        kinds=dict(sum((Counter(part.kinds) for part in parts), Counter())),
        sites=dict(sum((Counter(part.sites) for part in parts), Counter())),
        hidden_views=list(map(sum, zip(*(part.hidden_views for part in parts), strict=True))),
        **{name: sum(getattr(part, name) for part in parts) for name in sums},
    )


def _warnings(counts: Counts) -> list[str]:
    views = sum(counts.hidden_views)
    found = [
        f"Visitors are hidden, so no visits were built from {hidden / views:.0%} of page views. They {cause}."
        for cause, hidden in zip(proxies.CAUSES, counts.hidden_views[1:], strict=False)
        if hidden and hidden >= proxies.NOTABLE * views
    ]
    if counts.clients > 1 and counts.masked_clients >= 0.9 * counts.clients:
        found.append(
            "Addresses are masked (anonymised). Neighbours with the same browser count as one visitor, "
            "so visits are fewer and longer than they really were."
        )
    if counts.agentless_page_requests > 0.5 * counts.page_requests:
        found.append(
            "The log has no user agents. Robots are known only by behaviour, "
            "and people who share an address count as one visitor."
        )
    if counts.overwritten_page_requests > proxies.NOTABLE * counts.page_requests:
        found.append(
            "A CDN or proxy overwrites the user agent, so robots are known only by behaviour. Have it pass "
            "on User-Agent and Referer: in CloudFront, with the origin request policy AllViewer. If the "
            "logged addresses are its own, also log X-Forwarded-For and name them with --trusted-proxy."
        )
    if "prefetch" in counts.kinds:
        found.append(
            "Prefetches were set aside. A prefetched page counts only if the log shows "
            "that it was opened, so some page views may be missing."
        )
    return found
