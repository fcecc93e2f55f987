"""Make rules from frequent patterns, and test each against its simpler forms."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from math import copysign, log

import numpy as np
from scipy.special import gammaln

from footfall.columns import Floats, Ints, Mask, totals
from footfall.privacy import LEAST_VISITORS
from footfall.rules.patterns import Patterns

COUNT, VISITORS = range(2)  # the measures of a row
# Rules of two items get this level and those of three half of it. So in two searches, as there are for pages
# and for attributes, the chance of any false rule is under 5%.
LEVEL = 0.015
LEAST_LIFT = 1.25  # over what is expected
_LEAST_GAIN = 1.1  # over a simpler rule
_HANDFUL, _HANDFUL_SHARE = 10, 0.05  # a rule needs so many visitors, or on a small log this share of them


def visitor_weights(clients: Ints) -> Floats:
    """Each visitor's rows share a weight of 1, as they are not independent."""
    return np.asarray((1 / np.maximum(totals(clients), 1))[clients])


def divergence(share: float, expected: float) -> float:
    """The Kullback-Leibler divergence of two shares in nats, negative if the first is the lower."""
    hits = share * log(share / max(expected, 1e-12)) if share else 0
    misses = (1 - share) * log((1 - share) / max(1 - expected, 1e-12)) if share < 1 else 0
    return copysign(hits + misses, share - expected)


class Interest(IntEnum):
    """How much a true rule can tell an owner. Rules are ranked by this first."""

    NEWS = 0
    MINOR = 1
    OBVIOUS = 2


@dataclass(frozen=True)
class Rule:
    antecedent: tuple[int, ...]
    consequent: int
    count: float
    support: float
    confidence: float
    base_rate: float
    p_value: float
    visitors: float  # with the antecedent
    by_links: float  # the confidence that the site's links would give, or 0 if it was not tested against that

    @property
    def items(self) -> tuple[int, ...]:
        return (*self.antecedent, self.consequent)

    @property
    def j_measure(self) -> float:
        """The J-measure times all rows: the nats saved over the base rate. Negative for a lift under 1."""
        return self.count / self.confidence * divergence(self.confidence, self.base_rate)


@dataclass(frozen=True)
class Candidates:
    """Rules of one size."""

    patterns: Patterns
    is_ordered: bool
    antecedent: Ints  # rules × items
    consequent: Ints

    def take(self, kept: Mask) -> "Candidates":
        return Candidates(self.patterns, self.is_ordered, self.antecedent[kept], self.consequent[kept])

    def totals(self, antecedent: Ints, with_consequent: bool) -> Floats:
        items = np.column_stack([antecedent, self.consequent]) if with_consequent else antecedent
        return self.patterns.totals[self.patterns.find(items if self.is_ordered else np.sort(items, axis=1))]

    def counts(self, antecedent: Ints) -> tuple[Floats, Floats]:
        """The totals of the antecedent with the consequent, and of the antecedent alone."""
        return self.totals(antecedent, True), self.totals(antecedent, False)

    def simpler(self) -> Iterator[Ints]:
        """The antecedents with each item left out in turn, and with none left."""
        size = self.antecedent.shape[1]
        yield from (np.delete(self.antecedent, position, axis=1) for position in range(size) if size > 1)
        yield self.antecedent[:, :0]

    @property
    def test_count(self) -> float:
        """Bonferroni's factor: the possible rules of this size. Each size gets half the level of the last."""
        patterns, size = self.patterns, self.antecedent.shape[1]
        can_differ = patterns.totals[:, COUNT] < patterns.totals[0, COUNT]
        items, shorter = (int((can_differ & (patterns.size == length)).sum()) for length in (1, size))
        both_ways = 2 if size == 1 and not self.is_ordered else 1  # a ⇒ b and b ⇒ a are one test
        return max(1.0, shorter * (items - 1) * 2.0 ** (size - 1) / both_ways)

    def p_values(self, is_pruned: bool) -> Floats:
        """Each rule's worst p-value against any simpler form, on visitors and with Bonferroni's correction.

        If `is_pruned`, it is 1 where the confidence gains too little or the visitors are a handful.
        """
        both, given = self.counts(self.antecedent)
        handful = np.clip(_HANDFUL_SHARE * self.patterns.totals[0, VISITORS], LEAST_VISITORS, _HANDFUL)
        p_values = np.where(is_pruned & (both[:, VISITORS] < handful), 1.0, 0.0)
        for antecedent in self.simpler():
            gain = 0 if not is_pruned else _LEAST_GAIN if antecedent.shape[1] else LEAST_LIFT
            simpler_both, simpler = self.counts(antecedent)
            gains = (both * simpler >= gain * simpler_both * given).all(axis=1)
            tail = fisher(*(sums[:, VISITORS] for sums in (both, given, simpler_both, simpler)))
            p_values = np.maximum(p_values, np.where(gains, tail, 1.0))
        return np.minimum(1, p_values * self.test_count)

    def rules(self, p_values: Floats, by_links: Floats | float = 0.0) -> list[Rule]:
        both, given = self.counts(self.antecedent)
        counts, everyone = both[:, COUNT], self.patterns.totals[0, COUNT]
        base = self.totals(self.antecedent[:, :0], True)[:, COUNT] / everyone
        figures = counts, counts / everyone, counts / given[:, COUNT], base, p_values, given[:, VISITORS]
        columns = self.antecedent, self.consequent, *figures, np.broadcast_to(by_links, len(counts))
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [Rule(tuple(items), *rest) for items, *rest in rows]


def candidates(patterns: Patterns, is_ordered: bool, min_confidence: float) -> Iterator[Candidates]:
    """The confident rules, in batches. Any item of an itemset is a consequent, but only a sequence's last."""
    is_frequent = patterns.totals[:, COUNT] >= patterns.least
    for size in range(2, int(patterns.size.max()) + 1):
        items = patterns.items(np.flatnonzero(is_frequent & (patterns.size == size)), size)
        for position in range(size - 1 if is_ordered else 0, size):
            rules = Candidates(patterns, is_ordered, np.delete(items, position, axis=1), items[:, position])
            both, given = rules.counts(rules.antecedent)
            yield rules.take(both[:, COUNT] >= min_confidence * given[:, COUNT] - 1e-9)


def fisher(both: Floats, given: Floats, all_with: Floats, everyone: Floats) -> Floats:
    """Fisher's exact test, one-sided. A geometric series bounds the tail, and allows fractional counts."""
    cells = np.maximum([both, given - both, all_with - both, everyone - given - all_with + both], 0)
    margins = np.maximum([given, everyone - given, all_with, everyone - all_with], 0)
    log_pmf = gammaln(margins + 1).sum(axis=0) - gammaln(cells + 1).sum(axis=0) - gammaln(everyone + 1)
    ratio = cells[1] * cells[2] / ((cells[0] + 1) * (cells[3] + 1))
    bound = np.exp(np.minimum(log_pmf, 0)) / np.maximum(1 - ratio, 1e-12)
    return np.where(ratio < 1, np.minimum(1, bound), 1.0)


def tested(
    patterns: Patterns, is_ordered: bool, min_confidence: float, is_pruned: bool
) -> Iterator[tuple[Candidates, Floats]]:
    """The confident rules with their p-values, in batches. If `is_pruned`, only the significant ones."""
    for batch in candidates(patterns, is_ordered, min_confidence):
        p_values = batch.p_values(is_pruned)
        is_kept = p_values <= (LEVEL if is_pruned else 1)
        if is_kept.any():
            yield batch.take(is_kept), p_values[is_kept]
