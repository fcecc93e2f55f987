"""The default clustering of documents: sublinear TF-IDF, truncated SVD and k-means, with k from the data."""

import numpy as np
from scipy import sparse

from footfall.columns import Floats, Ints
from footfall.job import Job
from footfall.vectors import k_means, right_vectors, sums, unit

MOST_TOPICS = 30
_DIMENSIONS = 70
_MOST_TERMS = 30_000
_SAMPLE = 3000
_NEIGHBOURS = 12
_STARTS = 8


def useful_terms(counts: sparse.csr_array) -> tuple[Ints, Floats]:
    """The terms that are on some pages but not on nearly all, and their inverse document frequencies."""
    total, documents = counts.shape[0], np.bincount(counts.indices, minlength=counts.shape[1])
    useful = np.flatnonzero((documents >= min(2, total // 4)) & (documents <= max(1, 0.9 * total)))
    kept = np.sort(useful[np.argsort(-documents[useful], kind="stable")[:_MOST_TERMS]])
    return kept, (1 + np.log((1 + total) / documents[kept])).astype(np.float32)


def weighted(counts: sparse.csr_array, rarity: Floats) -> sparse.csr_array:
    """Unit rows of sublinear TF-IDF, in place."""
    counts.data = (1 + np.log(counts.data)) * rarity[counts.indices]
    squares = sparse.csr_array((counts.data**2, counts.indices, counts.indptr), counts.shape)
    counts.data /= np.repeat(np.sqrt(squares.sum(axis=1)), np.diff(counts.indptr))
    return counts


def embed(vectors: sparse.csr_array, random: np.random.Generator) -> Floats:
    """How each document differs from the average, drawn a little towards its nearest neighbours."""
    dimensions = int(np.clip(vectors.shape[0] // 3, 6, _DIMENSIONS))
    points = unit(right_vectors(sparse.csr_array(vectors.T), dimensions, 3, random))
    points = unit(points - points.mean(axis=0)) if points.std(axis=0).max() > 1e-4 else points
    pool = points[np.sort(random.permutation(len(points))[:_SAMPLE])]
    count = min(_NEIGHBOURS, len(points) // 20)
    for at in range(0, len(points) if count else 0, 1000):
        nearest = np.argpartition(points[at : at + 1000] @ pool.T, -count - 1, axis=1)[:, -count - 1 :]
        points[at : at + 1000] += pool[nearest].mean(axis=1) / 2
    return unit(points)


def cluster(points: Floats, count: int | None, job: Job) -> Ints:
    """The count and the start come from a sample."""
    seed, weights = job.settings.seed, np.ones(len(points))
    sample = points[np.sort(np.random.default_rng(seed).permutation(len(points))[:_SAMPLE])]

    def start(task: tuple[int, int]) -> Ints:
        return k_means(sample, weights[: len(sample)], task[0], np.random.default_rng([seed, *task]), tries=5)

    if count is None:
        most = int(np.clip(len(points) // 4, 2, MOST_TOPICS))
        counts = [it for it in range(2, most + 1) if it <= 16 or it % 3 == 0]
        tried = job.map(
            lambda it: max((start((it, n)) for n in range(2)), key=lambda labels: _cohesion(sample, labels)),
            counts,
        )
        count = int(max(tried, key=lambda it: _silhouette(sample, it)).max()) + 1
    best = max(job.map(start, [(count, it) for it in range(_STARTS)]), key=lambda it: _cohesion(sample, it))
    centres = unit(sums(best, sample))
    return k_means(points, weights, count, None, centres)


def _cohesion(points: Floats, labels: Ints) -> float:
    return float(np.linalg.norm(sums(labels, points), axis=1).sum())


def _silhouette(points: Floats, labels: Ints) -> float:
    """By the cosine distance, whose mean to a cluster needs only the cluster's sum."""
    sizes, rows = np.bincount(labels), np.arange(len(labels))
    if len(sizes) < 2:
        return -1.0
    distances = sizes - points @ sums(labels, points).T
    within = distances[rows, labels] / np.maximum(sizes[labels] - 1, 1)
    distances /= sizes
    distances[rows, labels] = np.inf
    between = distances.min(axis=1)
    return float(
        np.mean((between - within) / np.maximum(np.maximum(between, within), 1e-9) * (sizes[labels] > 1))
    )


def broader(points: Floats, labels: Ints) -> Ints:
    """Each topic's group. Ward's criterion joins topics, down to about the square root of their number."""
    count = int(labels.max()) + 1
    centres, sizes, groups = (
        unit(sums(labels, points)).astype(float),
        np.ones(count),
        np.arange(count),
    )
    while count >= 4 and len(alive := np.unique(groups)) > round(1.2 * count**0.5):
        gaps = ((centres[alive, None] - centres[alive]) ** 2).sum(axis=2) / (
            1 / sizes[alive, None] + 1 / sizes[alive]
        )
        np.fill_diagonal(gaps, np.inf)
        kept, gone = alive[list(np.unravel_index(gaps.argmin(), gaps.shape))]
        centres[kept] = np.average(centres[[kept, gone]], axis=0, weights=sizes[[kept, gone]])
        sizes[kept], groups[groups == gone] = sizes[kept] + sizes[gone], kept
    return np.unique(groups, return_inverse=True)[1]
