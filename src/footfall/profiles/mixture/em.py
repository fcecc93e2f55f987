"""A mixture of multinomials over pages, fitted by incremental EM, and merged by Bayesian evidence.

A cluster is a distribution over pages: its own counts, smoothed towards how much it uses each group
of siblings in the page tree, and towards the whole site. Cluster 0 is the background: the whole site's
distribution, which learns nothing and takes the sessions that fit no other. Scoring is leave-one-out,
so a cluster gains nothing by memorising its members.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from footfall.columns import Floats, Ints, Mask
from footfall.compiled import kernel
from footfall.profiles.sessions import PageSets

BACKGROUND = 0
_SMOOTHING = 0.5, 550.0  # the bounds of the prior's strength, in page views
_VIEWS_PER_PSEUDOCOUNT, _PAGES_PER_PSEUDOCOUNT = 60, 7  # a small log or site would drown in more
_BY_GROUP = 0.7  # the fraction of the smoothing that follows the tree
_UNSEEN_COUNT = 1e-3  # so that no page has probability zero
# The pages of one visit are not independent: n of them count as n^0.5 in fitting, and n^0.7 in scoring.
_FITTING_POWER, _SCORING_POWER = 0.5, 0.7
_SIZE_POWER = 0.75  # below 1, so that large clusters do not take the doubtful sessions of small ones
_BACKGROUND_SIZE = 0.02  # fixed, or it would swallow a profile that is most of the site
_FACTORS = 16  # probabilities multiplied before a logarithm is taken; more could underflow
_NEGLIGIBLE = 16  # nats below the best cluster, where a responsibility is lost in float32
_BLEND_PAGES, _BLEND_PASSES = 64, 5  # bound the work on one session's mixture weights
# The merging prior, in page views. A stronger one merges small profiles that differ.
_MERGE_PRIOR, _PAGES_PER_MERGE_PSEUDOCOUNT = 200.0, 25
_LABEL_COST = 0.7  # below 1, since the cluster of a short session is often in doubt and need not be said
_NO_WEIGHTS = np.zeros((0, 0), np.float32)  # in place of mixture weights that are not wanted
_LEAST_COUNT = 0.3  # a smaller one is the blur of soft responsibilities


class Posterior(NamedTuple):
    responsibilities: Floats  # sets × clusters: the probability that the whole session is of that cluster
    mixture_weights: Floats  # sets × clusters: the fraction of the session's pages that each one explains


@dataclass
class Mixture:
    """The sufficient statistics of the mixture."""

    counts: Floats  # pages × clusters
    sizes: Floats  # sessions in each cluster
    group: Ints  # of each page
    frequency: Floats  # of each page, on the whole site
    count_scale: float  # makes the sessions' discounted counts add up to the page views

    def __post_init__(self) -> None:
        pages = np.arange(len(self.group))
        self.grouped = np.asarray(sparse.csr_array((np.ones(len(pages)), (self.group, pages))) @ self.counts)
        self.totals = self.counts.sum(axis=0)

    @classmethod
    def of(cls, sets: PageSets, responsibilities: Floats, group: Ints) -> "Mixture":
        """The M step: the model that follows from the sets' responsibilities."""
        discounted = sets.weights * sets.lengths ** (_FITTING_POWER - 1)
        scale = float(sets.weights @ sets.lengths / (discounted @ sets.lengths))
        matrix = sets.matrix((scale * discounted).astype(np.float32)[sets.rows])
        frequency = matrix.sum(axis=0).astype(float) + _UNSEEN_COUNT
        sizes = np.einsum("i,ij->j", sets.weights, responsibilities)
        counts = (matrix.T @ responsibilities).astype(float)
        counts[:, BACKGROUND] = 0
        return cls(counts, sizes, group, frequency / frequency.sum(), scale)

    @property
    def smoothing(self) -> float:
        strength = min(self.totals.sum() / _VIEWS_PER_PSEUDOCOUNT, len(self.group) / _PAGES_PER_PSEUDOCOUNT)
        return float(np.clip(strength, *_SMOOTHING))

    def em_pass(self, sets: PageSets, responsibilities: Floats) -> None:
        """Update, in place, the responsibilities that the model is fitted on. It follows each change."""
        self._score(sets, Posterior(responsibilities, _NO_WEIGHTS), leave_out=True, learn=True)

    def e_step(self, new: PageSets) -> tuple[Floats, float]:
        """The responsibilities for sets that the model has not counted, and their mean log-likelihood."""
        out = Posterior(np.zeros((len(new), len(self.sizes)), np.float32), _NO_WEIGHTS)
        return out.responsibilities, self._score(new, out, leave_out=False, learn=False)

    def of_pages(self) -> Floats:
        """Pages × clusters: the responsibilities for a visit to each page alone."""
        count = len(self.group)
        alone = PageSets(np.arange(count + 1), np.arange(count, dtype=np.int32), np.ones(count), count)
        return self.e_step(alone)[0]

    def posterior(self, sets: PageSets, fitted: Floats | None) -> Posterior:
        """Score the sets. `fitted` are the responsibilities that the model has counted, or None if new."""
        start = np.zeros((len(sets), len(self.sizes)), np.float32) if fitted is None else fitted.copy()
        out = Posterior(start, np.empty_like(start))
        self._score(sets, out, leave_out=fitted is not None, learn=False)
        return out

    def _score(self, sets: PageSets, out: Posterior, leave_out: bool, learn: bool) -> float:
        in_group = self.frequency / np.bincount(self.group, self.frequency)[self.group]
        priors = self.smoothing * np.column_stack([(1 - _BY_GROUP) * self.frequency, _BY_GROUP * in_group])
        model = (self.counts, self.grouped, self.totals, self.sizes, self.group.astype(np.int32), priors)
        rows = (sets.bounds.astype(np.int64, copy=False), sets.pages, sets.weights)
        total = _score_sets(*rows, *out, *model, self.smoothing, self.count_scale, leave_out, learn)
        return float(total / max(1, sets.weights.sum()))


@kernel
def _score_sets(
    bounds: Any, pages: Any, weights: Any, responsibilities: Any, mixture_weights: Any,
    counts: Any, grouped: Any, totals: Any, sizes: Any, group: Any, priors: Any,
    smoothing: float, count_scale: float, leave_out: bool, learn: bool,
) -> float:  # fmt: skip
    """The E step for each set in turn, and with `learn` its M step at once. Mixture weights may be empty."""
    count = len(sizes)
    own, change, per_count, per_total = np.zeros(count), np.zeros(count), np.zeros(count), np.zeros(count)
    product, score, prior = np.zeros(count), np.zeros(count), np.zeros(count)
    probabilities, siblings = np.zeros((_BLEND_PAGES, count)), np.zeros(len(grouped))
    everyone, total = sizes.sum(), 0.0
    for k in range(count):
        size = _BACKGROUND_SIZE if k == BACKGROUND else max(sizes[k] / everyone, 1e-12)
        prior[k] = _SIZE_POWER * np.log(size)
    for row in range(len(weights)):
        start, stop = bounds[row], bounds[row + 1]
        length = stop - start
        per_page = count_scale * max(length, 1) ** (_FITTING_POWER - 1.0)
        for k in range(count):
            own[k] = per_page * responsibilities[row, k] if leave_out else 0.0
            others = max(totals[k] - own[k] * length, 0.0)
            per_count[k], per_total[k] = 1 / (others + smoothing), 1 / (others + 1)
            product[k], score[k] = 1.0, 0.0
        for at in range(start, stop):
            siblings[group[pages[at]]] += 1
        for at in range(start, stop):
            page = pages[at]
            of_page, of_group, repeats = counts[page], grouped[group[page]], siblings[group[page]]
            probability = probabilities[(at - start) % _BLEND_PAGES]
            site_prior, group_prior = priors[page, 0], priors[page, 1]
            fallback = site_prior * _BY_GROUP / (1 - _BY_GROUP)
            for k in range(count):
                by_tree = (group_prior * max(of_group[k] - own[k] * repeats, 0.0) + fallback) * per_total[k]
                probability[k] = (max(of_page[k] - own[k], 0.0) + site_prior + by_tree) * per_count[k]
                product[k] *= probability[k]
            if (at - start + 1) % _FACTORS == 0 or at == stop - 1:
                for k in range(count):
                    score[k] += np.log(product[k])
                    product[k] = 1.0
        for at in range(start, stop):
            siblings[group[pages[at]]] = 0

        best, mass, power = -np.inf, 0.0, max(length, 1) ** (_SCORING_POWER - 1.0)
        for k in range(count):
            score[k] = power * score[k] + prior[k]
            best = max(best, score[k])
        for k in range(count):
            score[k] = np.exp(score[k] - best) if score[k] > best - _NEGLIGIBLE else 0.0
            mass += score[k]
        total += weights[row] * (best + np.log(mass))
        for k in range(count):
            score[k] /= mass
            change[k] = weights[row] * (score[k] - responsibilities[row, k])
            responsibilities[row, k] = score[k]
        if learn:
            for k in range(count):
                sizes[k] += change[k]
                change[k] *= 0.0 if k == BACKGROUND else per_page
                totals[k] += change[k] * length
            for at in range(start, stop):
                of_page, of_group = counts[pages[at]], grouped[group[pages[at]]]
                for k in range(count):
                    of_page[k] += change[k]
                    of_group[k] += change[k]
        if len(mixture_weights):
            _blend(probabilities[:length], score, product, change, mixture_weights[row])
    return total


@kernel
def _blend(probabilities: Any, responsibilities: Any, weights: Any, expected: Any, out: Any) -> None:
    """Fit one session's mixture weights by EM, in two scratch arrays. Responsibilities count as a page."""
    length, count = probabilities.shape
    for k in range(count):
        weights[k] = 0.5 * responsibilities[k] + 0.5 / count
    for _ in range(_BLEND_PASSES):
        for k in range(count):
            expected[k] = responsibilities[k]
        for at in range(length):
            mass = 0.0
            for k in range(count):
                mass += weights[k] * probabilities[at, k]
            per_mass = 1 / mass
            for k in range(count):
                expected[k] += weights[k] * probabilities[at, k] * per_mass
        for k in range(count):
            weights[k] = expected[k] / (length + 1)
    for k in range(count):
        out[k] = weights[k]


def merge_by_evidence(model: Mixture, most: int, fewest: int, among: Mask | None = None) -> Ints:
    """Merge clusters greedily while the evidence rises, or there are too many. Returns where each one goes.

    The evidence is the Dirichlet-multinomial likelihood of the counts of pages, with the cost of saying
    which session is in which cluster. Only the clusters `among` take part.
    """
    pages_seen = model.counts.any(axis=1).sum()
    strength = max(min(model.smoothing, _MERGE_PRIOR), pages_seen / _PAGES_PER_MERGE_PSEUDOCOUNT)
    count, prior = len(model.sizes), strength * model.frequency
    table = np.ascontiguousarray(np.where(model.counts >= _LEAST_COUNT, model.counts, 0).T)
    totals, sizes = model.totals.copy(), model.sizes.copy()

    def gains(one: int, others: Ints) -> Floats:
        # Only what both clusters have seen changes the sum over pages.
        seen = np.flatnonzero(table[one])
        theirs = sparse.coo_array(table[np.ix_(others, seen)])
        own, alpha, page = table[one, seen], prior[seen], theirs.col
        alone = (gammaln(own + alpha) - gammaln(alpha))[page]
        terms = gammaln((own + alpha)[page] + theirs.data) - gammaln(alpha[page] + theirs.data) - alone
        of_pages = np.bincount(theirs.row, terms, len(others))
        of_totals = _pooling_gain(totals[one], totals[others], strength)
        return np.asarray(of_pages - of_totals + _LABEL_COST * _pooling_gain(sizes[one], sizes[others], 1.0))

    target, gain = np.arange(count), np.full((count, count), -np.inf)
    alive = target != BACKGROUND if among is None else among.copy()
    for one in np.flatnonzero(alive)[1:]:
        others = np.flatnonzero(alive[:one])
        gain[one, others] = gains(int(one), others)
    while (left := alive.sum()) > max(1, fewest) and (left > most or gain.max() > 0):
        gone, kept = np.unravel_index(gain.argmax(), gain.shape)
        for values in (table, totals, sizes):
            values[kept] += values[gone]
        target[target == gone], alive[gone] = kept, False
        gain[gone] = gain[:, gone] = -np.inf
        others = np.flatnonzero(alive & (np.arange(count) != kept))
        gain[np.maximum(kept, others), np.minimum(kept, others)] = gains(int(kept), others)
    return target


def _pooling_gain(one: float, others: Floats, prior: float) -> Floats:
    """The change in log Γ(count + prior) / Γ(prior) when two counts become one."""
    pooled = gammaln(one + others + prior)
    return np.asarray(pooled - gammaln(one + prior) - gammaln(others + prior) + gammaln(prior))
