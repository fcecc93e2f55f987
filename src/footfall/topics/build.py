"""Derive the topic tables from the pages that people viewed, and from the pages that those link to."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from footfall.columns import from_codes, mask
from footfall.job import Job
from footfall.store.data import Data
from footfall.store.manifest import Stage
from footfall.store.schema import CACHE
from footfall.store.writer import Store
from footfall.topics import boilerplate, corpus, links, placing
from footfall.topics.corpus import Batch, Page
from footfall.topics.fetched import OUTCOMES
from footfall.topics.fitting import Topics, find_topics
from footfall.visits.sample import People, sample_room
from footfall.visits.secrets import masked_names

FITTED_PAGES, _FITTED_CHARACTERS = 10_000, 30_000_000
_LOW_COVERAGE = 0.5


def build_topics(store: Store, people: People, job: Job) -> Stage:
    visits, before = store.manifest.stages["visits"], store.manifest.stages.get("topics")
    source = corpus.source_of(job.settings.site) or (before.facts["source"] if before else "")
    cache = before.tables.get(CACHE, []) if before and before.facts["source"] == source else []
    url_id = _public_pages(people)
    own_hosts = [*visits.facts["own_hosts"], *corpus.host_of(job.settings.site)]

    def targets(batches: Sequence[Batch]) -> pa.Table:
        pages = sum(mark.outcome == "read" for it in batches for mark in it.marks)
        return links.targets([it.linked for it in batches], pages, people.urls, own_hosts, job.settings)

    job.progress.step("Reading pages")
    hosts = list(dict.fromkeys(it.partition("/")[0] for it in url_id))
    with corpus.reading(store.data, cache, hosts, job) as reader:
        viewed = reader.read(list(url_id))
        linked = targets(viewed)
        # Where rare pages have stand-ins, a page without a name may well have been viewed.
        unviewed = reader.read(_unviewed(linked, people.urls)) if people.url_ids.all() else []
        batches = viewed + unviewed
        files = defaultdict(list, {CACHE: [it.file for it in batches] + reader.carry_over()})
    linked = targets(batches) if unviewed else linked
    outcomes = _outcomes(batches) | _outcomes(viewed)  # unviewed pages change nothing for the viewed

    job.progress.step("Finding topics")
    fitted = _fitted_pages(store.data, viewed, [it for it in url_id if outcomes.get(it) == "read"], job)
    common = boilerplate.common_lines([it.text for it in fitted])
    fitted = [own for it in fitted if (own := placing.with_own_text(it, "read", common)).text]
    with threadpool_limits(1):  # sums in another order could break a tie another way
        found = find_topics(fitted, job)
    labels = dict(zip((it.url for it in fitted), found.labels.tolist(), strict=True)) if found else {}
    tasks = (
        placing.Task(
            store.data,
            it.file,
            pa.array([url_id.get(url) for url in it.urls], pa.int32()),
            [outcomes[url] for url in it.urls],
            {url: labels[url] for url in it.urls if url in labels},
            found.centres if found else None,
            common,
            linked,
        )
        for it in batches
    )
    placed = list(job.spread(placing.place, tasks, corpus.BATCH_BYTES))

    pages = pa.concat_tables([placing.SUMMARY.empty_table(), *(it.pages for it in placed)])
    unread, facts = _coverage(pages, people)
    tables = {
        "pages": unread,
        "site_pages": pages.filter(pc.field("outcome").isin(placing.REAL)).drop_columns("outcome"),
        "url_topics": pages.select(["url_id", "topic_id"]).drop_null(),
    } | (_topic_tables(found, [url_id[it.url] for it in fitted]) if found else {})
    for written in (
        *(it.files for it in placed),
        store.data.write_all({k: v for k, v in tables.items() if len(v)}),
    ):
        for name, some in written.items():
            files[name] += some
    warnings = reader.warnings + _warnings(Counter(facts["outcomes"]), facts["coverage"], found, job)
    return Stage(
        {name: it for name, it in files.items() if it}, facts | {"source": source}, warnings, visits.inputs
    )


def _public_pages(people: People) -> dict[str, int]:
    """The url_id of each page that is no private link, the most viewed first. Ties favour no folder."""
    urls = people.urls.to_pylist()
    order = np.lexsort((np.array([zlib.crc32(it.encode()) for it in urls]), -people.views))
    is_public, url_ids = (
        mask(pc.equal(people.urls, people.safe_urls)) & (people.url_ids > 0),
        people.url_ids.tolist(),
    )
    return {urls[it]: url_ids[it] for it in order[is_public[order]].tolist()}


def _unviewed(targets: pa.Table, viewed: pa.Array) -> list[str]:
    """The most linked first."""
    new = targets.filter(~pc.field("name").isin(viewed)).sort_by(
        [("links", "descending"), ("name", "ascending")]
    )
    names = pc.unique(new["name"])
    return list(names.filter(masked_names(names, np.zeros(len(names))).is_null()).to_pylist())


def _outcomes(batches: Sequence[Batch]) -> dict[str, str]:
    verdicts = boilerplate.outcomes([mark for it in batches for mark in it.marks])
    return dict(zip((url for it in batches for url in it.urls), verdicts, strict=True))


def _fitted_pages(data: Data, batches: Sequence[Batch], urls: Sequence[str], job: Job) -> list[Page]:
    """The first of these pages, as many as topics are found from."""
    size = {url: mark.size for it in batches for url, mark in zip(it.urls, it.marks, strict=True)}
    sizes = np.cumsum([size[it] for it in urls[:FITTED_PAGES]])
    chosen = set(urls[: int(sizes.searchsorted(_FITTED_CHARACTERS * sample_room(job)))])
    tasks = ((data, it.file, some) for it in batches if (some := [url for url in it.urls if url in chosen]))
    pages = {page.url: page for some in job.spread(corpus.texts, tasks) for page in some}
    return [pages[it] for it in sorted(chosen)]


def _coverage(pages: pa.Table, people: People) -> tuple[pa.Table, dict[str, Any]]:
    """The rows of `pages` for viewed pages that were never asked for, and how much of the site has text."""
    pages = pages.filter(pages["url_id"].is_valid())
    left = np.setdiff1d(np.flatnonzero(people.page_of >= 0), pages["url_id"], assume_unique=True).astype(
        np.int32
    )
    is_private = np.isin(left, people.url_ids[mask(pc.not_equal(people.urls, people.safe_urls))])
    blank = from_codes(np.zeros(len(left), np.int32), [""])
    outcome = from_codes(is_private.astype(np.int32), ["not tried", "unsafe"])
    unread = pa.table({"url_id": left, "outcome": outcome, "title": blank, "language": blank, "text": blank})
    counts = Counter(pages["outcome"].to_pylist())
    counts += Counter({"not tried": int((~is_private).sum()), "unsafe": int(is_private.sum())})
    read = pages.filter(pc.field("outcome") == "read")["url_id"].to_numpy()
    return unread, {
        "outcomes": dict(counts.most_common()),
        "coverage": float(people.views[people.page_of[read]].sum() / max(1, people.views.sum())),
    }


def _topic_tables(found: Topics, url_ids: Sequence[int]) -> dict[str, pa.Table]:
    topics, with_topic = found.topics, np.array(url_ids)[found.labels >= 0]
    is_alone = np.bincount(found.group_of)[found.group_of] == 1
    table = {
        "topic_id": np.arange(1, len(topics) + 1, dtype=np.int32),
        "name": [it.name for it in topics],
        "summary": [it.summary for it in topics],
        "phrases": pa.array([it.phrases for it in topics], pa.list_(pa.string())),
        "typical_url_ids": pa.array([with_topic[it.typical] for it in topics], pa.list_(pa.int32())),
        "group_id": found.group_of.astype(np.int32) + 1,
        "group_name": [
            it.name if alone else found.groups[group].name
            for it, group, alone in zip(topics, found.group_of, is_alone, strict=True)
        ],
    }
    return {"topics": pa.table(table), "topic_comparison": pa.Table.from_pylist(found.comparison)}


def _warnings(outcomes: Counter[str], coverage: float, found: Topics | None, job: Job) -> list[str]:
    warnings = []
    if outcomes["alike"] > 0.2 * (outcomes["alike"] + outcomes["read"]):
        warnings.append(
            f"{outcomes['alike']:,} addresses gave the same page, such as a bot check, a login or an app's "
            "empty shell. They have no topic. If you have the site's files, give their folder as --site."
        )
    elif coverage < _LOW_COVERAGE and outcomes:
        cause = next(it for it, _ in outcomes.most_common() if it != "read")
        warnings.append(
            f"Only {coverage:.0%} of page views have text for topics. Most often, {OUTCOMES[cause]}."
        )
    if found and job.settings.topics and len(found.topics) < job.settings.topics:
        warnings.append(
            f"{job.settings.topics} topics were asked for, but the pages gave only {len(found.topics)}."
        )
    return warnings
