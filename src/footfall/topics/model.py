"""Find the topics of some pages, and the centroids that give other pages theirs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from footfall.columns import Floats, Ints
from footfall.job import Job
from footfall.topics import clusters, published, terms
from footfall.topics.describe import Description, describe
from footfall.topics.pages.corpus import Page
from footfall.vectors import by_size, sums, unit

NO_TOPIC = -1  # of a page with no word that another has
_LEAST_PAGES = 4  # two topics of two
_MOST_TOPICS, _MOST_SUBTOPICS = 30, 6  # nobody reads more, of a site and of one topic
_DIMENSIONS, _SUBTOPIC_DIMENSIONS = 70, 12  # at most; twice the clusters or more
_READ_OF_SUBTOPIC = 5  # pages; reading as many as of a topic would take longer than finding the topics
_PAGES_PER_SUBTOPIC = 15  # on average; fewer are as quickly read one by one


@dataclass(frozen=True)
class Centroids:
    """A nearest-centroid classifier on TF-IDF vectors of stems."""

    stems: pa.Array
    idf: Floats  # of each stem
    directions: sparse.csr_array  # stems × subtopics

    def nearest(self, pages: Sequence[Page]) -> Ints:
        """The subtopic of each page."""
        words = terms.words(_tokens(pages))
        counts = terms.stems(words, terms.languages(words, [page.language for page in pages]), self.stems)
        similarity = (clusters.tf_idf(counts.matrix, self.idf) @ self.directions).toarray()
        return np.where(similarity.any(axis=1), similarity.argmax(axis=1), NO_TOPIC)


@dataclass(frozen=True)
class Topics:
    """Three levels: groups, topics and subtopics. A topic that does not divide is its own one subtopic."""

    labels: Ints  # each page's subtopic
    subtopics: list[Description]
    topic_of: Ints  # each subtopic's
    topics: list[Description]  # the largest first
    group_of: Ints  # each topic's
    groups: list[Description]
    centroids: Centroids
    comparison: list[dict[str, Any]]


def find_topics(pages: Sequence[Page], job: Job) -> Topics | None:
    """Cluster the pages, then group and divide the clusters. None if the pages fall into no subjects."""
    settings = job.settings
    if len(pages) < _LEAST_PAGES:
        return None
    words = terms.words(tokens := _tokens(pages))
    languages = terms.languages(words, [page.language for page in pages])
    stems = terms.stems(words, languages)
    kept, idf = clusters.useful_terms(stems.matrix)
    vectors = clusters.tf_idf(stems.matrix[:, kept], idf)
    rows = np.flatnonzero(np.diff(vectors.indptr))
    if len(rows) < _LEAST_PAGES:
        return None
    vectors, counts = vectors[rows], {"words": stems.matrix[rows]}
    is_published = settings.topic_method == "published"
    if is_published or settings.terms == "ngrams":
        counts["ngrams"] = terms.ngrams(tokens).matrix[rows]
    clustered = vectors if settings.terms == "words" else clusters.weighted(counts["ngrams"])
    if not clustered.nnz:
        return None
    embedding = clusters.embed(clustered, _DIMENSIONS, min(settings.topics or 0, _DIMENSIONS), settings.seed)
    if is_published:
        labels, comparison = _published(counts, job)
    else:
        labels, comparison = clusters.cluster(embedding, settings.topics, _MOST_TOPICS, job), []
        if not labels.any() and not settings.topics:
            return None

    labels, names = by_size(labels), stems.terms.take(kept)
    shown = [replace(pages[row], language=languages[row]) for row in rows.tolist()]
    topics = describe(shown, vectors, names, labels)
    group_of = clusters.group_topics(embedding.points, labels)
    groups = describe(shown, vectors, names, group_of[labels])
    every, subtopics, topic_of = np.full(len(pages), NO_TOPIC), list[Description](), list[int]()
    for topic, description in enumerate(topics):
        own, found = np.flatnonzero(labels == topic), [description]
        parts = _divide(1 if is_published else _MOST_SUBTOPICS, job, counts[settings.terms][own])
        if parts.any():
            taken = {earlier.name for earlier in (*topics, *subtopics)}
            found = describe(
                [shown[row] for row in own], vectors[own], names, parts, taken, _READ_OF_SUBTOPIC
            )
        every[rows[own]] = len(subtopics) + parts
        subtopics += found
        topic_of += [topic] * len(found)
    centroids = Centroids(names, idf, sparse.csr_array(unit(sums(every[rows], vectors)).T))
    return Topics(every, subtopics, np.array(topic_of), topics, group_of, groups, centroids, comparison)


def _divide(most: int, job: Job, counts: sparse.csr_array) -> Ints:
    """The subtopic of each of one topic's pages, found as the topics were."""
    most = min(most, counts.shape[0] // _PAGES_PER_SUBTOPIC)
    if most < 2 or not (vectors := clusters.weighted(counts)).nnz:
        return np.zeros(counts.shape[0], int)
    embedding = clusters.embed(vectors, _SUBTOPIC_DIMENSIONS, 0, job.settings.seed)
    return by_size(clusters.cluster(embedding, None, most, job))


def _tokens(pages: Sequence[Page]) -> terms.Counts:
    return terms.count_tokens([f"{page.title}\n{page.text}" for page in pages])


def _published(counts: dict[str, sparse.csr_array], job: Job) -> tuple[Ints, list[dict[str, Any]]]:
    """The clustering of the chosen terms that has the best EI, and all that were compared."""
    settings, pages = job.settings, counts["words"].shape[0]
    wanted = [settings.topics] if settings.topics else published.COMPARED_COUNTS
    tried = list(published.compare(counts, sorted({min(count, pages) for count in wanted}), settings.seed))
    _, labels = max(
        (trial for trial in tried if trial[0]["terms"] == settings.terms), key=lambda trial: trial[0]["ei"]
    )
    return labels, [row for row, _ in tried]
