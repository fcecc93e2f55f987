"""Test the clusters on visits that they were not fitted on.

Any search finds clusters in noise, and links are local, so even aimless people see pages in clumps. There are
two null hypotheses. Each cluster must beat *shuffled* pages: visitors move within its pages more than chance
allows. And the log must beat a *first-order Markov chain*, in which the present page says all that can be
said of the next. It does so if one cluster, or all together, have *memory* (having been on its pages predicts
the next page, given the present one) or are *closed* (visitors hardly leave, so there is nothing to predict).
"""

from dataclasses import astuple, dataclass

import numpy as np
from scipy.special import betainc, ndtr

from footfall.columns import Floats, Ints, Mask, run_starts, totals
from footfall.profiles.mixture.em import BACKGROUND
from footfall.profiles.sessions import SessionSequences
from footfall.vectors import sums

ERROR_RATE = 0.02  # at most, by Bonferroni's bound, of finding anything under a null hypothesis
UNKNOWN = -1  # in place of a page's cluster: its views are passed over
_CLOSED = 0.85  # the stay rate beyond which a section is a profile, whoever visits it
_FEW_MOVES = 10  # between two clusters, that may be chance
_CLEAR_MEMORY = 0.15  # a slope; other profiles' strays give an aimless clump up to about this
# Traffic plainly has an aim if so much of it has this onward stay rate plus memory.
_AIMED_SHARE, _AIMED = 1 / 3, 0.95
# A profile then has at most so much less of that stay rate, or this share of that memory.
_LOOSER, _WEAKER = 0.2, 0.5
_SLACK = 0.15  # of the stay rate, that a profile with such memory may lack as well


@dataclass(frozen=True)
class Evidence:
    """Sums for each cluster, which add up over folds and over clusters."""

    moves: Floats  # from its pages
    stays: Floats  # of those, to its pages
    chance: Floats  # the stays that shuffled pages would give
    onward: Floats  # the moves that follow a stay, and so are seldom a passer-by's
    onward_stays: Floats
    product: Floats  # of the past and the next page, once the present page's means are taken from both
    variance: Floats  # of that, in a Markov chain
    spread: Floats  # the past's sum of squares, so that product / spread is the slope of the memory

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(*np.add(astuple(self), astuple(other)))

    def pooled(self, clusters: Mask) -> "Evidence":
        return Evidence(*np.sum(astuple(self), axis=1, where=clusters, keepdims=True))

    def p_of_staying(self, rate: Floats | float) -> Floats:
        return _binomial_tail(self.stays, self.moves, rate)

    def p_of_staying_on(self, rate: float) -> Floats:
        return _binomial_tail(self.onward_stays, self.onward, rate)

    def p_of_memory(self, slope: float = 0) -> Floats:
        return np.asarray(ndtr((slope * self.spread - self.product) / np.sqrt(self.variance + 1e-9)))


def _binomial_tail(hits: Floats, trials: Floats, rate: Floats | float) -> Floats:
    return np.where(hits > 0, betainc(hits, trials - hits + 1, rate), 1)


def evidence_of(sequences: SessionSequences, cluster_of: Ints, count: int) -> Evidence:
    """What the moves of these sessions show. `cluster_of` has each page's cluster, or UNKNOWN."""
    kept = np.flatnonzero(cluster_of[sequences.pages] != UNKNOWN)
    kept = kept[run_starts(sequences.sessions[kept], sequences.pages[kept])]
    session, page = sequences.sessions[kept], sequences.pages[kept]
    cluster, is_first = cluster_of[page], run_starts(session)
    start, to = np.flatnonzero(is_first)[is_first.cumsum() - 1], np.flatnonzero(~is_first)
    moves, arrivals = (totals(cluster[at], size=count) for at in (to - 1, to))
    stays, chance = (
        totals(cluster[to], cluster[to] == cluster[to - 1], count),
        moves * arrivals / max(1, len(to)),
    )
    if not len(to := to[to - 1 > start[to]]):
        return Evidence(moves, stays, chance, *np.zeros((5, count)))
    after_stay = to[cluster[to - 1] == cluster[to - 2]]
    onward, onward_stays = [
        totals(cluster[after_stay - 1], some, count)
        for some in (None, cluster[after_stay] == cluster[after_stay - 1])
    ]

    # Moves × clusters: the cluster's share of the pages before the present one, and whether it has the next.
    seen = np.eye(count, dtype=np.float32)[cluster]
    before, steps = seen.cumsum(axis=0) - seen, (to - 1 - start[to]).astype(np.float32)
    past, future = (before[to - 1] - before[start[to]]) / steps[:, None], seen[to]
    _, present, repeats = np.unique(page[to - 1], return_inverse=True, return_counts=True)
    for values in (past, future):
        values -= (sums(present, values) / repeats[:, None].astype(np.float32))[present]
    # One visitor's moves are not independent. With few moves, the variance under permutation is the safer.
    by_visitor = sums(np.unique(sequences.visitors[session[to]], return_inverse=True)[1], past * future)
    spreads = sums(present, past**2)
    by_page = spreads * sums(present, future**2) / np.maximum(repeats - 1, 1)[:, None]
    variance = np.maximum((by_visitor**2).sum(axis=0), by_page.sum(axis=0))
    return Evidence(
        moves, stays, chance, onward, onward_stays, by_visitor.sum(axis=0), variance, spreads.sum(axis=0)
    )


def parts_of_one(sequences: SessionSequences, cluster_of: Ints, count: int) -> Mask:
    """Clusters × clusters: where people often leave one, mostly for the other, with no memory of which.

    Links alone then cut one kind of visit into these parts. `cluster_of` is as for `evidence_of`.
    """
    is_kept = cluster_of[sequences.pages] != UNKNOWN
    cluster, to = (
        cluster_of[sequences.pages[is_kept]],
        np.flatnonzero(~run_starts(sequences.sessions[is_kept])),
    )
    flows = totals(cluster[to - 1] * count + cluster[to], size=count**2).reshape(count, count)
    exits = flows * ~np.eye(count, dtype=bool)
    least = np.maximum(exits.sum(axis=1) / 2, (1 - _CLOSED) * flows.sum(axis=1))
    pairs: Mask = exits > np.maximum(least, _FEW_MOVES)[:, None]
    pairs[BACKGROUND] = pairs[:, BACKGROUND] = False
    for one, other in np.argwhere(pairs):
        between = evidence_of(
            sequences, np.select([cluster_of == one, cluster_of == other], [0, 1], UNKNOWN), 2
        )
        pairs[one, other] = between.product[0] < _CLEAR_MEMORY * between.spread[0]
    return pairs


def proven(evidence: Evidence) -> Mask:
    """The clusters that beat both null hypotheses."""
    tested = max(1, int(np.count_nonzero(evidence.moves)))
    is_clump: Mask = (
        evidence.p_of_staying(evidence.chance / np.maximum(evidence.moves, 1)) < ERROR_RATE / tested
    )
    is_clump[BACKGROUND] = False
    each, together = (
        np.minimum(some.p_of_memory(), some.p_of_staying(_CLOSED))
        for some in (evidence, evidence.pooled(is_clump))
    )
    if 2 * min(tested * each.min(where=is_clump, initial=1), together[0]) >= ERROR_RATE:
        return np.zeros_like(is_clump)
    return is_clump & _aimed(evidence, is_clump)


def _aimed(evidence: Evidence, is_clump: Mask) -> Mask:
    """Where much of the traffic plainly has an aim, the clumps that are like it, and not wanderers among it.

    Elsewhere nothing tells two kinds of clump apart, so all count: on many real sites, memory is faint.
    """
    is_closed = (evidence.stays >= _CLOSED * evidence.moves) | (
        evidence.p_of_staying_on(_CLOSED) < ERROR_RATE
    )
    aimed = evidence.pooled(is_clump & (is_closed | (evidence.p_of_memory(_CLEAR_MEMORY) < ERROR_RATE)))
    stay_rate = aimed.onward_stays[0] / max(1, aimed.onward[0])
    memory = max(0, aimed.product[0] / max(1, aimed.spread[0]))
    if aimed.moves[0] < _AIMED_SHARE * evidence.moves[is_clump].sum() or stay_rate + memory < _AIMED:
        return is_clump
    least, p_of_memory = max(0, stay_rate - _LOOSER), evidence.p_of_memory(_WEAKER * memory)
    is_tight = np.minimum(evidence.p_of_staying(least), evidence.p_of_staying_on(least)) < ERROR_RATE
    has_memory = (p_of_memory < ERROR_RATE) & (evidence.onward_stays >= (least - _SLACK) * evidence.onward)
    return np.asarray(has_memory | (is_tight & (is_closed | (p_of_memory < 1 - ERROR_RATE))))
