"""Document clustering as Guo, Kešelj and Gao do it (their section 3.2)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from footfall.columns import Ints
from footfall.vectors import sums, unit

COMPARED_COUNTS = (8, 10, 12, 14)
_MOST_ITERATIONS = 100


def tf_idf(counts: sparse.csr_array) -> sparse.csr_array:
    """tf × (1 + log(N / df))."""
    documents = np.maximum(np.bincount(counts.indices, minlength=counts.shape[1]), 1)
    return sparse.csr_array(counts * (1 + np.log(counts.shape[0] / documents)).astype(np.float32))


def k_means(vectors: sparse.csr_array, count: int, random: np.random.Generator) -> Ints:
    """Algorithm 1: from a random partition to a fixed point, by the sine distance to each mean.

    No weight is negative, so the least sine is the greatest cosine. A cluster that empties stays empty.
    """
    labels = random.permutation(vectors.shape[0]) % count
    for _ in range(_MOST_ITERATIONS):
        centres = unit(sums(labels, vectors))
        before, labels = labels, (vectors @ centres.T).argmax(axis=1)
        if np.array_equal(before, labels):
            break
    return np.unique(labels, return_inverse=True)[1]


def entropy_measure(counts: sparse.csr_array, labels: Ints) -> float:
    """EI, their equation 1. N counts terms, and a term's mean is over the documents that have it."""
    clusters = int(labels.max()) + 1
    within, spread = np.zeros(counts.shape[1]), np.zeros(counts.shape[1])
    for cluster in range(clusters):
        own = counts[labels == cluster]
        documents = np.bincount(own.indices, minlength=counts.shape[1])
        mean, most = own.sum(axis=0) / np.maximum(documents, 1), np.maximum(own.max(axis=0).toarray(), 1)
        within += np.maximum(documents - 1, 0) / max(1, own.shape[0] - 1) * np.log1p(mean) / np.log1p(most)
        spread += documents > 0
    seen = within > 0
    between = 1 - (spread[seen] - 1) / max(1, clusters - 1) * np.log(within[seen]) / np.log(max(2, clusters))
    return float(between @ within[seen] / (clusters * max(1, counts.shape[1])))


def compare(
    representations: Mapping[str, sparse.csr_array], counts: Sequence[int], seed: int
) -> Iterator[tuple[dict[str, Any], Ints]]:
    """Their Table 2. EI rewards dense features, so each value stands beside that of shuffled labels."""
    for name, matrix in representations.items():
        vectors = tf_idf(matrix)
        for count in counts:
            random = np.random.default_rng([seed, count])
            labels = k_means(vectors, count, random)
            values = (entropy_measure(matrix, it) for it in (labels, random.permutation(labels)))
            yield dict(zip(("terms", "k", "ei", "shuffled_ei"), (name, count, *values), strict=True)), labels
