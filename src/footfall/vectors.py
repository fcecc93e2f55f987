"""Truncated SVD and k-means, for pages by their use and by their text."""

import numpy as np
from scipy import sparse
from scipy.cluster import vq

from footfall.columns import Floats, Ints

_NEGLIGIBLE = 1e-6  # of the largest eigenvalue; a smaller one is float32's rounding
_CONVERGED = 1e-3  # a smaller fall in the mean distance ends k-means
_SEEDING_POINTS = 4000  # bounds the time of k-means++
_DECIMALS = 2  # unit vectors that agree so far are one point


def unit(points: Floats) -> Floats:
    """The rows scaled to unit length. A row of zeros stays so."""
    return np.asarray(points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12))


def sums(labels: Ints, rows: Floats | sparse.csr_array) -> Floats:
    """The sum of each cluster's rows."""
    values = np.ones(len(labels), np.float32)
    members = sparse.csc_array((values, labels, np.arange(len(labels) + 1)), (labels.max() + 1, len(labels)))
    return np.asarray(members @ rows if isinstance(rows, np.ndarray) else (members.tocsr() @ rows).toarray())


def by_size(labels: Ints, weights: Floats | None = None) -> Ints:
    """The labels renumbered from 0 for the largest cluster. Ties keep their order."""
    return np.argsort(np.argsort(-np.bincount(labels, weights), kind="stable"))[labels]


def right_vectors(
    matrix: sparse.csr_array, count: int, iterations: int, random: np.random.Generator
) -> Floats:
    """The leading right singular vectors as columns, scaled by their values, by subspace iteration.

    This makes `mine` on a small log a fifth faster than scikit-learn's, which is slow to import. SciPy's
    `svds` is no slower, but with ARPACK tied singular values give another result in each run whatever
    the seed, PROPACK fails on a matrix of low rank, and LOBPCG warns.
    """
    basis = random.standard_normal((matrix.shape[1], count), np.float32)
    for _ in range(iterations):
        basis = matrix.T @ (matrix @ basis)
        values, rotation = np.linalg.eigh((basis.T @ basis).astype(float))
        kept = values > _NEGLIGIBLE * values[-1]
        basis = basis @ (rotation[:, kept] / np.sqrt(values[kept])).astype(np.float32)
    return np.asarray(basis * (values[kept] ** 0.25).astype(np.float32))


def k_means_start(points: Floats, count: int, random: np.random.Generator) -> Floats:
    """At most `count` centroids by k-means++. SciPy's needs distinct points, hence the random projection."""
    pool = random.permutation(points)[:_SEEDING_POINTS].round(_DECIMALS)
    pool = pool[np.unique((pool * random.random(pool.shape[1])).sum(axis=1), return_index=True)[1]]
    return np.asarray(vq.kmeans2(pool, min(count, len(pool)), 1, minit="++", rng=random)[0], points.dtype)


def k_means(points: Floats, centroids: Floats) -> Ints:
    """Label the points by Lloyd's algorithm from these centroids. No cluster is left empty."""
    if len(centroids) == 1:  # SciPy would take a lone number for a count
        return np.zeros(len(points), int)
    labels = vq.vq(points, vq.kmeans(points, centroids, thresh=_CONVERGED)[0])[0]
    return np.unique(labels, return_inverse=True)[1]
