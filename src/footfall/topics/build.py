"""Derive the topic tables from the pages that people viewed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from footfall.columns import Ints
from footfall.job import Job
from footfall.store.manifest import Stage
from footfall.store.schema import CACHE
from footfall.store.writer import Store
from footfall.topics import clusters, corpus, published, terms
from footfall.topics.corpus import Page
from footfall.topics.describe import Description, describe
from footfall.topics.fetched import OUTCOMES
from footfall.visits.people import People

_LEAST_PAGES = 4
_LOW_COVERAGE = 0.5


@dataclass(frozen=True)
class Topics:
    labels: Ints  # of each page, the largest topic first; -1 for a page with no word that another has
    topics: list[Description]
    group_of: Ints
    groups: list[Description]
    comparison: list[dict[str, Any]]


def build_topics(store: Store, people: People, job: Job) -> Stage:
    before = store.manifest.stages.get("topics")
    views = np.bincount(people.pages, minlength=len(people.urls))
    order = np.argsort(-views, kind="stable")
    urls, safe_urls = (it.take(order).to_pylist() for it in (people.urls, people.safe_urls))
    source = corpus.source_of(job.settings.site) or (before.facts["source"] if before else "")
    cached = {}
    if before and before.facts["source"] == source and CACHE in before.tables:
        cached = {it["url"]: Page(**it) for it in store.data.read_all(before.tables[CACHE]).to_pylist()}
    pages, warnings = corpus.gather(urls, set(urls) - set(safe_urls), cached, job) if urls else ([], [])
    # Pages outside today's selection stay cached for another.
    tables = {CACHE: corpus.to_table(list((cached | {it.url: it for it in pages}).values()))}

    pages = corpus.own_text(pages)
    url_ids, read = people.url_ids[order], np.flatnonzero([it.outcome == "read" for it in pages])
    tables["pages"] = (
        corpus.to_table(pages)
        .select(["outcome", "title", "language", "text"])
        .add_column(0, "url_id", [url_ids])
    )
    outcomes = Counter(it.outcome for it in pages)
    coverage = float(views[order][read].sum() / max(1, views.sum()))
    job.progress.step("Finding topics")
    with threadpool_limits(1):
        if found := find_topics([pages[it] for it in read], job):
            tables |= _tables(found, url_ids[read])
    facts = {"source": source, "outcomes": dict(outcomes.most_common()), "coverage": coverage}
    warnings += _warnings(outcomes, coverage, found, job)
    return Stage(store.data.write_all(tables), facts, warnings, store.manifest.stages["visits"].inputs)


def find_topics(pages: Sequence[Page], job: Job) -> Topics | None:
    settings = job.settings
    if len(pages) < _LEAST_PAGES:
        return None
    chunks = terms.count_chunks([f"{it.title}\n{it.text}" for it in pages])
    stems = terms.stems(terms.words(chunks), [it.language for it in pages])
    vectors, kept = clusters.weighted(stems.matrix)
    rows = np.flatnonzero(np.diff(vectors.indptr))
    if len(rows) < _LEAST_PAGES:
        return None
    vectors, comparison = vectors[rows], []
    is_published = settings.topic_method == "published"
    grams = terms.ngrams(chunks).matrix[rows] if is_published or settings.terms == "ngrams" else None
    clustered = vectors if settings.terms == "words" else clusters.weighted(grams)[0]
    points = clusters.embed(clustered, np.random.default_rng(settings.seed))
    if is_published:
        counts = tuple(
            {
                min(it, len(rows)): None
                for it in ([settings.topics] if settings.topics else published.COMPARED_COUNTS)
            }
        )
        tried = list(published.compare({"words": stems.matrix[rows], "ngrams": grams}, counts, settings.seed))
        comparison = [row for row, _ in tried]
        labels = max((it for it in tried if it[0]["terms"] == settings.terms), key=lambda it: it[0]["ei"])[1]
    else:
        labels = clusters.cluster(points, settings.topics, job)

    labels = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
    group_of, every = clusters.broader(points, labels), np.full(len(pages), -1)
    every[rows] = labels
    shown, names = [pages[it] for it in rows.tolist()], [stems.terms[it] for it in kept]
    topics, groups = (describe(shown, vectors, names, it) for it in (labels, group_of[labels]))
    return Topics(every, topics, group_of, groups, comparison)


def _tables(found: Topics, url_ids: Ints) -> dict[str, pa.Table]:
    url_ids, labels = url_ids[found.labels >= 0], found.labels[found.labels >= 0]
    topics = found.topics
    is_alone = np.bincount(found.group_of)[found.group_of] == 1
    tables = {
        "topics": {
            "topic_id": np.arange(1, len(topics) + 1, dtype=np.int32),
            "name": [it.name for it in topics],
            "summary": [it.summary for it in topics],
            "phrases": pa.array([it.phrases for it in topics], pa.list_(pa.string())),
            "typical_url_ids": pa.array([url_ids[it.typical] for it in topics], pa.list_(pa.int32())),
            "group_id": found.group_of.astype(np.int32) + 1,
            "group_name": [
                it.name if alone else found.groups[group].name
                for it, group, alone in zip(topics, found.group_of, is_alone, strict=True)
            ],
        },
        "url_topics": {"url_id": url_ids, "topic_id": labels.astype(np.int32) + 1},
    }
    comparison = {"topic_comparison": pa.Table.from_pylist(found.comparison)} if found.comparison else {}
    return {name: pa.table(it) for name, it in tables.items()} | comparison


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
