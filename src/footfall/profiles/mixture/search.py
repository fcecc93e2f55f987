"""Search for the clusters among sessions of two pages or more.

FCTMdd on a page tree proposes more clusters than there can be. EM then moves sessions between them,
and they are merged until the evidence supports each one that is left.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components

from footfall.columns import Floats, Ints, Mask
from footfall.profiles.medoids.clustering import MembershipModel, Method, fit_medoids, greedy_medoids
from footfall.profiles.medoids.dissimilarity import SessionDissimilarity
from footfall.profiles.mixture.em import BACKGROUND, Mixture, merge_by_evidence
from footfall.profiles.model import LEAST_SESSIONS, closest
from footfall.profiles.sessions import PageSets, SessionSequences
from footfall.profiles.tree import PageTree, group_tree
from footfall.vectors import k_means, right_vectors, unit

# FCTMdd gives only a start for EM, so a rough fit on a sample is enough.
_FCTMDD = Method(MembershipModel("fuzzy", m=1.5), trim=0.1, candidates=7, max_iterations=2)
_MEDOID_SAMPLE = 3000
_SESSIONS_EACH = 10  # for each proposed cluster; a smaller one has too little to learn from
_GROUP_PAGES = 3  # the fewest siblings that smooth one another
_PASSES, QUICK_PASSES = 6, 2  # of EM: after a new start, and after a small change
_LEFT_BY_ROUND = 0.8  # of the clusters, after a round of forced merges; sessions move between rounds
_LEAST_HALF = 2 * LEAST_SESSIONS  # leaves a margin, since EM then moves sessions again
_DIMENSIONS, _GROUPS = (4, 40), (2, 120)  # the bounds of a learned tree's SVD and k-means
_PAGES_EACH = 4  # for each dimension and each group; with fewer, they would fit noise
_SVD_PASSES, _LARGE_MATRIX = 15, 500_000  # with more entries, a third of the passes bounds the time
_SAME_POINT = 1e-4  # a cosine distance
_RARE_PAGE = 5  # sessions added to each page's, so that rare pages are not scaled up the most


@dataclass(frozen=True)
class Fit:
    """A mixture, with the sessions and responsibilities that it was fitted on."""

    sequences: SessionSequences
    responsibilities: Floats  # the sequences' sets × clusters
    model: Mixture

    @property
    def count(self) -> int:
        """The number of clusters, without cluster 0."""
        return int(self.responsibilities.shape[1]) - 1

    @cached_property
    def labels(self) -> Ints:
        return np.asarray(self.responsibilities.argmax(axis=1))

    @cached_property
    def owners(self) -> Ints:
        """The likeliest cluster of a visit to each page alone."""
        return np.asarray(self.model.of_pages().argmax(axis=1))

    @cached_property
    def page_counts(self) -> Floats:
        """Clusters × pages: the sessions that saw it."""
        return np.asarray(self.sequences.sets.counts(self.labels, self.count + 1).toarray())

    def merged(self, target: Ints) -> Floats:
        """The responsibilities once each cluster has joined its target, and the numbers have closed up."""
        kept, target = np.unique(target, return_inverse=True)
        return self.responsibilities @ one_hot(target, len(kept))

    def hard_model(self) -> Mixture:
        """The mixture with each session wholly in its likeliest cluster."""
        return Mixture.of(self.sequences.sets, one_hot(self.labels, self.count + 1), self.model.group)


def one_hot(labels: Ints, count: int) -> Floats:
    return np.eye(count, dtype=np.float32)[labels]


def cooccurrence_tree(sets: PageSets, random: np.random.Generator) -> PageTree:
    """Learn a tree whose siblings are visited together: truncated SVD of sessions × pages, then k-means."""
    seen = np.flatnonzero(sets.page_totals)
    # Long sessions and popular pages would otherwise set every direction.
    values = np.sqrt((sets.weights / sets.lengths)[sets.rows] / (sets.page_totals[sets.pages] + _RARE_PAGE))
    matrix = sets.matrix(values.astype(np.float32))[:, seen]
    dimensions = int(np.clip(min(matrix.shape) // _PAGES_EACH, *_DIMENSIONS))
    iterations = _SVD_PASSES if matrix.nnz < _LARGE_MATRIX else _SVD_PASSES // 3
    points = unit(right_vectors(matrix, dimensions, iterations, random))
    groups = np.full(sets.page_count, -1)
    # A page seen once would only be put beside the rest of that one session.
    if (known := sets.page_totals[seen] > 1).any():
        count = int(np.clip(known.sum() // _PAGES_EACH, *_GROUPS))
        groups[seen[known]] = k_means(
            points[known], _far_apart(points[known], sets.page_totals[seen[known]], count)
        )
    return group_tree(groups).deepened()  # k-means may have put the pages of two profiles together


def _far_apart(points: Floats, weights: Floats, count: int) -> Floats:
    """Start k-means as k-means++ does, but with no draw, so that a few more visits change little."""
    distances, chosen = np.ones(len(points)), list[int]()
    while len(chosen) < count and distances.max() > _SAME_POINT:
        chosen.append(int((distances**2 * np.sqrt(weights)).argmax()))
        distances = np.minimum(distances, ((points - points[chosen[-1]]) ** 2).sum(axis=1) / 2)
    return points[chosen]


def run_em(sequences: SessionSequences, responsibilities: Floats, group: Ints, passes: int) -> Fit:
    """Fit a mixture from these responsibilities, which are updated in place."""
    model = Mixture.of(sequences.sets, responsibilities, group)
    for _ in range(passes):
        model.em_pass(sequences.sets, responsibilities)
    return Fit(sequences, responsibilities, model)


def extend(fit: Fit, sequences: SessionSequences) -> Fit:
    """Carry a sample's clusters over to all sessions."""
    start, _ = fit.model.e_step(sequences.sets)
    return run_em(sequences, start, fit.model.group, passes=1)


def propose(
    sequences: SessionSequences, tree: PageTree, count: int, random: np.random.Generator, pool: int = 0
) -> Fit:
    """Fit at most `count` clusters, by EM from FCTMdd. `pool` is as for `greedy_medoids`."""
    count = min(count, max(len(sequences) // _SESSIONS_EACH, _SESSIONS_EACH))
    labels = _medoid_labels(sequences.sets, tree, count, random, pool) + 1
    return _refine(sequences, one_hot(labels, labels.max() + 1), tree.groups(_GROUP_PAGES))


def _medoid_labels(
    sets: PageSets, tree: PageTree, count: int, random: np.random.Generator, pool: int = 0
) -> Ints:
    """Each set's cluster by FCTMdd, fitted on a sample from a greedy start."""
    _, sample = sets.sample(_MEDOID_SAMPLE, random)
    measure = SessionDissimilarity(sample, tree)
    start = greedy_medoids(measure, sample.weights, count, _FCTMDD.trim, random, pool)
    medoids = fit_medoids(measure, sample.weights, start, _FCTMDD).medoids
    return closest(measure.among(sets).to_sets(sample.take(medoids)))


def _refine(sequences: SessionSequences, responsibilities: Floats, group: Ints, passes: int = _PASSES) -> Fit:
    """Run EM, and drop the clusters that it leaves nearly empty."""
    fit = run_em(sequences, responsibilities, group, passes)
    is_small = sequences.sets.sizes(fit.labels, fit.count + 1) < LEAST_SESSIONS
    if is_small[1:].any():
        target = np.where(is_small, BACKGROUND, np.arange(len(is_small)))
        return _refine(sequences, fit.merged(target), group, min(passes, QUICK_PASSES))
    return fit


def merge(fit: Fit, most: int, fewest: int = 0, passes: int = _PASSES) -> Fit:
    """Merge clusters by evidence, in rounds with EM between them."""
    while fit.count > fewest:
        bounds = max(most, int(_LEFT_BY_ROUND * fit.count)), max(fewest, fit.count // 2)
        target = merge_by_evidence(fit.hard_model(), *bounds)
        if len(np.unique(target)) == len(target):
            break
        fit = _refine(fit.sequences, fit.merged(target), fit.model.group, passes)
    return fit


def join(fit: Fit, pairs: Mask) -> Fit:
    """Merge the clusters that are marked in a matrix of clusters × clusters."""
    _, target = connected_components(pairs, directed=False)
    return run_em(fit.sequences, fit.merged(target), fit.model.group, QUICK_PASSES)


def resize(fit: Fit, is_profile: Mask, wanted: int, random: np.random.Generator) -> tuple[Fit, Mask]:
    """Reach `wanted` profiles, by merging the most alike or bisecting the largest. The background stays."""
    if is_profile.sum() > wanted:
        target = merge_by_evidence(fit.hard_model(), wanted, wanted, is_profile)
        merged = run_em(fit.sequences, fit.merged(target), fit.model.group, QUICK_PASSES)
        return merged, is_profile[np.unique(target)]

    sets, labels = fit.sequences.sets, fit.labels.copy()
    divisible = np.flatnonzero(is_profile).tolist()
    while divisible and is_profile.sum() < wanted:
        largest = max(divisible, key=sets.sizes(labels, len(is_profile)).__getitem__)
        rows = np.flatnonzero(labels == largest)
        members = sets.take(rows)
        # Within one profile the finest tree there is comes from its own sessions.
        is_moved = _medoid_labels(members, cooccurrence_tree(members, random), 2, random) == 1
        if min(members.weights[is_moved].sum(), members.weights[~is_moved].sum()) < _LEAST_HALF:
            divisible.remove(largest)
        else:
            labels[rows[is_moved]] = len(is_profile)
            divisible.append(len(is_profile))
            is_profile = np.append(is_profile, True)
    if len(is_profile) > fit.count + 1:
        fit = run_em(fit.sequences, one_hot(labels, len(is_profile)), fit.model.group, passes=1)
    return fit, is_profile
