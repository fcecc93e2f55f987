"""The default clustering of documents: sublinear TF-IDF, truncated SVD and k-means, with k from the data."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.special import entr

from footfall.columns import Floats, Ints
from footfall.job import Job
from footfall.vectors import k_means, k_means_start, right_vectors, sums, unit

_EVERY_COUNT_UP_TO, _COUNT_STEP = 16, 3  # beyond, neighbouring counts differ little
_PAGES_PER_DIMENSION, _PAGES_PER_NEIGHBOUR = 3, 20  # the least; a small site gets fewer
_SVD_PASSES, _NEIGHBOURS = 3, 12  # enough for clusters, which need no exact vectors
_MOST_TERMS, _SAMPLE, _ROWS_AT_ONCE = 30_000, 2500, 1000  # bound the time and memory
_EVERYWHERE = 0.9  # a term on more of the pages is a stop word of this site
_STARTS, _TRIAL_STARTS = 8, 3  # random ones of k-means: for the chosen count, and for each that is tried
# The powers of stability, eigengap and count in a level's score. They decide between levels of like
# tightness, and were chosen on sites made of known subjects.
_POWERS = np.array([0.1, 0.04, 0.01])
_WIDEST_GAP = 2  # a wider one says no more
_HALVING = 0.03  # what two clusters lose of their tightness, since nearly any site falls neatly in two
_SEPARATE = 0.9  # the mean share; overlapping subjects reach about 0.7
_DISTINCT, _FINE = 0.79, 12  # with less tightness, fewer clusters than this only lump subjects together
_GROUPS_PER_ROOT, _FEWEST_GROUPED = 1.2, 4  # groups over the root of the topics; fewer topics need none


@dataclass(frozen=True)
class Embedding:
    points: Floats  # of unit length
    rank: int  # how many dimensions stand out from noise; k subjects give at least k


def useful_terms(counts: sparse.csr_array) -> tuple[Ints, Floats]:
    """The terms that are on some pages but not on nearly all, and their inverse document frequencies."""
    total, documents = counts.shape[0], np.bincount(counts.indices, minlength=counts.shape[1])
    useful = np.flatnonzero((documents >= min(2, total // 4)) & (documents <= max(1, _EVERYWHERE * total)))
    kept = np.sort(useful[np.argsort(-documents[useful], kind="stable")[:_MOST_TERMS]])
    return kept, (1 + np.log((1 + total) / documents[kept])).astype(np.float32)


def tf_idf(counts: sparse.csr_array, idf: Floats) -> sparse.csr_array:
    """Unit rows of sublinear TF-IDF, in place.

    This makes `mine --site` on a small site a fifth faster than scikit-learn's, which is slow to import.
    """
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    squares = sparse.csr_array((counts.data**2, counts.indices, counts.indptr), counts.shape)
    counts.data /= np.repeat(np.sqrt(squares.sum(axis=1)), np.diff(counts.indptr))
    return counts


def weighted(counts: sparse.csr_array) -> sparse.csr_array:
    """TF-IDF vectors of the terms that tell these documents apart."""
    kept, idf = useful_terms(counts)
    return tf_idf(counts[:, kept], idf)


def embed(vectors: sparse.csr_array, most: int, least: int, seed: int) -> Embedding:
    """Embed documents by latent semantic analysis, centred and smoothed over their nearest neighbours.

    Parallel analysis chooses the dimensions: one counts while its singular value exceeds that of the same
    matrix with random signs, in which no terms go together.
    """
    random, matrix = np.random.default_rng(seed), sparse.csr_array(vectors.T)
    dimensions = max(least, min(most, vectors.shape[0] // _PAGES_PER_DIMENSION), 2)
    points = right_vectors(matrix, dimensions, _SVD_PASSES, random)[:, ::-1]
    signs = random.choice(np.array([-1, 1], np.float32), matrix.nnz)
    flipped = sparse.csr_array((matrix.data * signs, matrix.indices, matrix.indptr), matrix.shape)
    noise = right_vectors(flipped, dimensions, _SVD_PASSES, random)[:, ::-1]
    values = zip(np.linalg.norm(points, axis=0), np.linalg.norm(noise, axis=0), strict=False)
    rank = int(np.cumprod([value > chance for value, chance in values]).sum())

    points = unit(points[:, : max(rank, least, 2)])
    points = unit(points - points.mean(axis=0)) if points.std(axis=0).max() > 1e-4 else points
    pool = _sample(points, seed)
    count = min(_NEIGHBOURS, len(points) // _PAGES_PER_NEIGHBOUR)
    for at in range(0, len(points) if count else 0, _ROWS_AT_ONCE):
        some = points[at : at + _ROWS_AT_ONCE]
        some += pool[np.argpartition(some @ pool.T, -count - 1, axis=1)[:, -count - 1 :]].mean(axis=1) / 2
    return Embedding(unit(points), rank)


def _sample(points: Floats, seed: int) -> Floats:
    return points[np.sort(np.random.default_rng(seed).permutation(len(points))[:_SAMPLE])]


def cluster(embedding: Embedding, count: int | None, most: int, job: Job) -> Ints:
    """Each document's cluster. With no `count` it is the natural one, which is 1 where all is noise."""
    if (count or embedding.rank) < 2:
        return np.zeros(len(embedding.points), int)
    levels = _Levels(embedding.points, job.settings.seed)
    return levels.labels(count or levels.natural_count(min(most, embedding.rank), job))


class _Levels:
    """The clusterings of some points at any count, by k-means on a sample of them."""

    def __init__(self, points: Floats, seed: int) -> None:
        self._points, self._seed = points, seed
        self._sample = _sample(points, seed)
        centred = self._sample - self._sample.mean(axis=0)
        variances, axes = np.linalg.eigh(centred.T @ centred)
        self._variances, self._components = np.maximum(variances[::-1], 1e-9), centred @ axes[:, ::-1]
        self._merges = hierarchy.ward(self._sample)

    def labels(self, count: int) -> Ints:
        """The cluster of each point."""
        return k_means(self._points, _means(self._tried(count, _STARTS)[0], self._sample))

    def natural_count(self, most: int, job: Job) -> int:
        """The count, from 2 to `most`, at which the clusters are tightest and most stable.

        It is `most` if those clusters explain nearly all of each principal component, however small.
        """
        counts = [k for k in range(2, most + 1) if k <= _EVERY_COUNT_UP_TO or (most - k) % _COUNT_STEP == 0]
        tried = dict(
            zip(counts, job.map(lambda count: self._tried(count, _TRIAL_STARTS), counts), strict=True)
        )
        if (self._between(tried[most][0]) / self._variances)[: most - 1].mean() >= _SEPARATE:
            return most
        return max(counts, key=lambda count: self._score(count, tried[count], count >= min(_FINE, most)))

    def _score(self, count: int, tried: list[Ints], is_fine: bool) -> float:
        """A level's tightness, weighed by how well k-means' starts agree and by the eigengap after it.

        Tightness is what k clusters explain, as a share of what k - 1 principal components do, which is its
        bound. It is 1 if the points gather at k places along those, and less if they spread between.
        """
        best, *others = tried
        tightness = self._between(best).sum() / self._variances[: count - 1].sum() - (
            _HALVING if count == 2 else 0
        )
        if tightness < _DISTINCT and not is_fine:
            return 0
        stability = np.mean([_mutual_information(best, other) for other in others])
        gap = min(self._variances[count - 2] / self._variances[count - 1], _WIDEST_GAP)
        return float(tightness * np.prod(np.array([stability, gap, count]) ** _POWERS))

    def _tried(self, count: int, starts: int) -> list[Ints]:
        """k-means from Ward's clusters, and from random ones in the leading components. The best is first."""
        random, leading = np.random.default_rng([self._seed, count]), unit(self._components[:, :count])
        first = [np.unique(hierarchy.fcluster(self._merges, count, "maxclust"), return_inverse=True)[1]]
        first += [k_means(leading, k_means_start(leading, count, random)) for _ in range(starts)]
        found = [k_means(self._sample, _means(labels, self._sample)) for labels in first]
        return sorted(found, key=lambda labels: self._between(labels).sum(), reverse=True)

    def _between(self, labels: Ints) -> Floats:
        """The sum of squares between the clusters along each component. k-means maximises their total."""
        return np.asarray((sums(labels, self._components) ** 2 / np.bincount(labels)[:, None]).sum(axis=0))


def _mutual_information(one: Ints, other: Ints) -> float:
    """The normalised mutual information of two clusterings. scikit-learn's is slow to import."""

    def entropy(labels: Ints) -> float:
        return float(entr(np.bincount(labels) / len(labels)).sum())

    apart = entropy(one) + entropy(other)
    return max(0, 2 - 2 * entropy(one * (other.max() + 1) + other) / apart) if apart else 1


def _means(labels: Ints, points: Floats) -> Floats:
    return np.asarray(sums(labels, points) / np.bincount(labels)[:, None], points.dtype)


def group_topics(points: Floats, labels: Ints) -> Ints:
    """Each topic's broader group, by Ward's linkage of their centroids."""
    if (count := int(labels.max()) + 1) < _FEWEST_GROUPED:
        return np.arange(count)
    merges = hierarchy.ward(unit(sums(labels, points)))
    return np.asarray(hierarchy.cut_tree(merges, round(_GROUPS_PER_ROOT * count**0.5))[:, 0])
