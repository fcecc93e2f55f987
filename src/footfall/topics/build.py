"""Derive the topic tables from the pages that people viewed, and from the pages that those link to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from footfall.columns import hash_rows, mask
from footfall.job import Job
from footfall.privacy.names import masked_names
from footfall.store import manifest
from footfall.store.data import Data
from footfall.store.manifest import PAGE_CACHE
from footfall.store.query import connect
from footfall.store.schema import site_of
from footfall.store.writer import Store
from footfall.topics import assignment
from footfall.topics.coverage import Coverage
from footfall.topics.describe import Description
from footfall.topics.model import Topics, find_topics
from footfall.topics.pages import boilerplate, corpus, links
from footfall.topics.pages.corpus import Batch, Page
from footfall.urls import INDEX
from footfall.visits.sample import SessionSample, sample_room

FITTED_PAGES, _FITTED_CHARACTERS = 10_000, 30_000_000  # bound the time and memory of the fit
_FOLDER_ENDING = f"/$|{INDEX}"
_SERVED_FOLDERS = """
    select distinct regexp_replace(path, $1, '') as folder from stored.requests
    where status in (200, 304) and regexp_matches(path, $1) and folder in (select unnest($2::text[]))"""


@dataclass(frozen=True)
class _Corpus:
    """The pages that were read, with their outcomes and links."""

    url_id: dict[str, int]  # of each page that may be read, the most viewed first
    batches: list[Batch]
    outcomes: dict[str, str]
    targets: pa.Table  # as `links.targets` gives them
    cache: list[str]
    warnings: list[str]


def build_topics(store: Store, sample: SessionSample, job: Job) -> manifest.Topics:
    before = store.manifest.topics or manifest.Topics()
    source = corpus.source_of(job.settings.site) or before.source
    cache = before.tables.get(PAGE_CACHE, []) if before.source == source else []
    job.progress.step("Reading pages")
    site = _read(store, sample, cache, job)

    job.progress.step("Finding topics")
    fitted = _fitted_pages(store.data, site, job)
    common = boilerplate.common_lines([page.text for page in fitted])
    fitted = [own for page in fitted if (own := assignment.with_own_text(page, "read", common)).text]
    with threadpool_limits(1):  # sums in another order could break a tie another way
        found = find_topics(_with_listing(fitted, site, sample), job)
    tasks = _tasks(store.data, site, fitted, found, common)
    assigned = list(job.distribute(assignment.write_batch, tasks, corpus.BATCH_BYTES))

    pages = pa.concat_tables([assignment.SUMMARY.empty_table(), *(batch.pages for batch in assigned)])
    coverage = Coverage(pages, sample)
    topic_of = pa.array([None, *(found.topic_of + 1 if found else ())], pa.int32())
    pages = pages.add_column(3, "topic_id", topic_of.take(pages["subtopic_id"].fill_null(0)))
    real = pages.filter(pc.field("outcome").isin(assignment.REAL))
    tables = {
        "pages": coverage.unread,
        "site_pages": real.drop_columns(["subtopic_id", "outcome"]),
        "url_topics": pages.select(["url_id", "topic_id"]).drop_null(),
        "url_subtopics": pages.select(["url_id", "subtopic_id"]).drop_null(),
    } | (_topic_tables(found, site.url_id) if found else {})
    written = store.data.write_all({name: table for name, table in tables.items() if len(table)})
    warnings, wanted = site.warnings + coverage.warnings(), job.settings.topics
    if found and wanted and len(found.topics) < wanted:
        warnings.append(f"{wanted} topics were asked for, but the pages gave only {len(found.topics)}.")
    return manifest.Topics(
        tables=_merged([{PAGE_CACHE: site.cache}, written, *(batch.files for batch in assigned)]),
        warnings=warnings,
        source=source,
        outcomes=dict(coverage.outcomes.most_common()),
        coverage=float(coverage.share),
    )


def _read(store: Store, sample: SessionSample, cache: Sequence[str], job: Job) -> _Corpus:
    """Read the viewed pages, the most viewed first, and then the pages that they link to."""
    data, sessions = store.data, store.manifest.sessions
    order = np.lexsort((hash_rows(sample.urls), -sample.views))  # so that ties favour no folder
    order = order[sample.is_readable[order]]
    url_id = dict(zip(sample.urls.take(order).to_pylist(), sample.url_ids[order].tolist(), strict=True))
    own_hosts = [*(sample.selection.sites or sessions.own_hosts), *corpus.host_of(job.settings.site)]

    def targets(batches: Sequence[Batch]) -> pa.Table:
        pages = [page.outcome for batch in batches for page in batch.fingerprints].count("read")
        return links.targets([batch.linked for batch in batches], pages, sample.urls, own_hosts, job.settings)

    # --site is of the site that --host names, or else of the default site, or else of the busiest.
    hosts = list(dict.fromkeys(url.partition("/")[0] for url in url_id))
    named = [site_of(host) for host in job.settings.host]
    hosts.sort(key=lambda host: ((host or sessions.sites.unlabelled) not in named, host != ""))
    with corpus.reading(data, cache, hosts, sessions.sites.unlabelled, job) as reader:
        if reader.is_live:
            reader.folders |= _served_folders(store, list(url_id)[: reader.allowance], job)
        viewed = reader.read(list(url_id))
        linked = targets(viewed)
        if reader.is_live:
            names = linked["name"].filter(pc.match_substring_regex(linked["address"], _FOLDER_ENDING))
            reader.folders |= {_path(name) for name in names.to_pylist() if name not in url_id}
        # Where rare pages have buckets, a page without a name may well have been viewed.
        unviewed = reader.read(_unviewed(linked, sample.urls)) if sample.url_ids.all() else []
        batches = viewed + unviewed
        files = [batch.file for batch in batches] + reader.carry_over()
    outcomes = _outcomes(viewed) | _outcomes(unviewed, viewed)
    return _Corpus(
        url_id, batches, outcomes, targets(batches) if unviewed else linked, files, reader.warnings
    )


def _served_folders(store: Store, urls: Sequence[str], job: Job) -> set[str]:
    """The paths of those pages that the log shows with a final slash or an index file, which names lose."""
    with connect(store.folder, store.manifest, job.settings) as database:
        rows = database.execute(_SERVED_FOLDERS, [_FOLDER_ENDING, list(map(_path, urls))]).fetchall()
    return {path for (path,) in rows}


def _path(name: str) -> str:
    return "/" + name.partition("?")[0].partition("/")[2]


def _unviewed(targets: pa.Table, viewed: pa.Array) -> list[str]:
    """The linked pages that nobody viewed, the most linked first, without any that look private."""
    new = targets.filter(~pc.field("name").isin(viewed))
    names = pc.unique(new.sort_by([("links", "descending"), ("name", "ascending")])["name"])
    return list(names.filter(masked_names(names).is_null()).to_pylist())


def _outcomes(batches: Sequence[Batch], earlier: Sequence[Batch] = ()) -> dict[str, str]:
    new, known = ([page for batch in some for page in batch.fingerprints] for some in (batches, earlier))
    verdicts = boilerplate.outcomes(new, known)
    return dict(zip((url for batch in batches for url in batch.urls), verdicts, strict=True))


def _fitted_pages(data: Data, site: _Corpus, job: Job) -> list[Page]:
    """The most viewed pages, as many as topics are found from, in order of name."""
    urls = [url for url in site.url_id if site.outcomes.get(url) == "read"][:FITTED_PAGES]
    size = {
        url: page.size
        for batch in site.batches
        for url, page in zip(batch.urls, batch.fingerprints, strict=True)
    }
    count = np.cumsum([size[url] for url in urls]).searchsorted(_FITTED_CHARACTERS * sample_room(job))
    chosen = set(urls[: int(count)])
    tasks = (
        (data, batch.file, some) for batch in site.batches if (some := list(chosen.intersection(batch.urls)))
    )
    return sorted(
        (page for some in job.distribute(corpus.texts, tasks) for page in some), key=lambda page: page.url
    )


def _with_listing(pages: Sequence[Page], site: _Corpus, sample: SessionSample) -> list[Page]:
    """Mark a page as listed if enough people saw it or a page links to it, and all if none is."""
    urls = pa.array([page.url for page in pages], pa.string())
    is_listed = mask(pc.is_in(urls, sample.urls.filter(sample.is_named))) | mask(
        pc.is_in(urls, site.targets["name"])
    )
    is_listed |= not is_listed.any()
    return [replace(page, is_listed=flag) for page, flag in zip(pages, is_listed.tolist(), strict=True)]


def _tasks(
    data: Data, site: _Corpus, fitted: Sequence[Page], found: Topics | None, common: set[str]
) -> Iterator[assignment.Task]:
    labels = dict(zip((page.url for page in fitted), found.labels.tolist(), strict=True)) if found else {}
    for batch in site.batches:
        yield assignment.Task(
            data,
            batch.file,
            pa.array([site.url_id.get(url) for url in batch.urls], pa.int32()),
            [site.outcomes[url] for url in batch.urls],
            {url: labels[url] for url in batch.urls if url in labels},
            found.centroids if found else None,
            common,
            site.targets.filter(pc.is_in(site.targets["address"], batch.linked["address"])),
        )


def _merged(written: Sequence[Mapping[str, list[str]]]) -> dict[str, list[str]]:
    files = defaultdict[str, list[str]](list)
    for tables in written:
        for name, some in tables.items():
            files[name] += some
    return {name: paths for name, paths in files.items() if paths}


def _topic_tables(found: Topics, url_id: Mapping[str, int]) -> dict[str, pa.Table]:
    def described(key: str, topics: Sequence[Description]) -> dict[str, Any]:
        typical = [[url_id[url] for url in topic.typical] for topic in topics]
        return {
            key: np.arange(1, len(topics) + 1, dtype=np.int32),
            "name": [topic.name for topic in topics],
            "summary": [topic.summary for topic in topics],
            "phrases": pa.array([topic.phrases for topic in topics], pa.list_(pa.string())),
            "typical_url_ids": pa.array(typical, pa.list_(pa.int32())),
        }

    is_alone = np.bincount(found.group_of)[found.group_of] == 1
    groups = {
        "group_id": found.group_of.astype(np.int32) + 1,
        "group_name": [
            topic.name if alone else found.groups[group].name
            for topic, group, alone in zip(found.topics, found.group_of, is_alone, strict=True)
        ],
    }
    parents = {"topic_id": found.topic_of.astype(np.int32) + 1}
    return {
        "topics": pa.table(described("topic_id", found.topics) | groups),
        "subtopics": pa.table(described("subtopic_id", found.subtopics) | parents),
        "topic_comparison": pa.Table.from_pylist(found.comparison),
    }
