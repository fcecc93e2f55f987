"""Rank rules by their surprise, given what is known: base rates, the site's links and the rules before them.

A rule's surprise is its J-measure on visitors, in bits, against the expected confidence. Ranking is by
sequential covering: once a rule is ranked, its cases are set aside for all later rules on the same subject.
"""

import heapq
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import log

import numpy as np

from footfall.columns import Ints, Mask
from footfall.rules.attributes import AttributeItems, cycle_hours, is_variant
from footfall.rules.integrated import IntegratedLog
from footfall.rules.pages import PageItems
from footfall.rules.pruning import LEAST_LIFT, Interest, Rule, divergence

_COMPARED_ROWS = 50_000  # enough to tell how far two rules overlap
_LEAST_BITS = 10  # chance gives so many less than once in a thousand times
_LEAST_KEPT = 1 / 4  # of its surprise, that a rule must keep when some requests are set aside


@dataclass(frozen=True)
class Ranked:
    items: AttributeItems | PageItems
    rule: Rule
    surprise: float | None = None
    repeats: int | None = None  # the rank of an earlier rule

    @property
    def named(self) -> list[tuple[str, str]]:
        """The attribute and value of each item, with the consequent last."""
        return [self.items.items[item] for item in self.rule.items]


def by_j_measure(items: AttributeItems | PageItems, rules: Sequence[Rule]) -> list[Ranked]:
    ordered = sorted(rules, key=lambda rule: (-rule.j_measure, rule.antecedent, rule.consequent))
    return [Ranked(items, rule) for rule in ordered]


def by_surprise(entries: Sequence[Ranked], log: IntegratedLog) -> list[Ranked]:
    """The surprising rules, then minor and obvious ones with a surprise of 0, and last the repeats.

    A repeat that only changes a value or a level of another, such as Sundays for weekends, is left out.
    """
    cover = _Cover(log.thinned(len(log.session) // _COMPARED_ROWS + 1))
    wholes = [_bits(entry.rule) for entry in entries]
    queue = sorted((-whole, number) for number, whole in enumerate(wholes))
    originals, interests, repeats = list[Ranked](), list[Interest](), list[tuple[Ranked, int]]()
    said = list[list[list[tuple[str, str]]]]()  # for each original, its items and those of its repeats
    while queue:  # lazily: a rule's surprise is measured again only when it comes to the front
        stale, number = heapq.heappop(queue)
        entry, least = entries[number], _LEAST_KEPT * wholes[number]
        known = cover.known(entry)
        surprise, earlier = cover.surprise(entry, known > 0), known[cover.cases(entry)]
        if earlier.any() and surprise < max(_LEAST_BITS, least):
            original = int(np.bincount(earlier)[1:].argmax())
            if not any(is_variant(entry.named, named) for named in said[original]):
                repeats.append((entry, original))
                said[original].append(entry.named)
        elif surprise < -stale:
            heapq.heappush(queue, (-surprise, number))
        else:
            interest = entry.items.interest(entry.rule)
            if -stale < _LEAST_BITS or cover.surprise(entry, cover.passing(entry)) < least:
                interest = max(interest, Interest.MINOR)
            interests.append(interest)
            said.append([entry.named])
            originals.append(replace(entry, surprise=-stale if interest is Interest.NEWS else 0.0))
            cover.add(entry, len(originals))

    order = np.argsort(interests, kind="stable")
    ranks = (np.argsort(order) + 1).tolist()
    return [
        *(originals[original] for original in order),
        *(replace(entry, surprise=0.0, repeats=ranks[original]) for entry, original in repeats),
    ]


def _bits(rule: Rule, of_given: float = 1, of_both: float = 1, base_change: float = 1) -> float:
    """A rule's surprise, if these shares of its rows with the antecedent and with both sides are left."""
    confidence = min(1, rule.confidence * of_both / of_given)
    expected = max(rule.by_links, rule.base_rate * base_change)
    if confidence < LEAST_LIFT * expected:
        return 0.0
    return rule.visitors * of_given * divergence(confidence, expected) / log(2)


class _Cover:
    """Which requests the ranked rules account for, by subject. A visit is counted at its first request."""

    def __init__(self, log: IntegratedLog) -> None:
        self.log, self.firsts = log, np.flatnonzero(log.is_first)
        self.middle = np.median(log.hours)
        self.none = np.zeros(len(log.session), np.int16)
        self.masks = dict[tuple[str, str], Mask]()
        self.covering = dict[Hashable, Ints]()  # for each request, the first rule to cover it, from 1

    def having(self, entry: Ranked, items: Sequence[int]) -> Mask:
        for item in items:
            if entry.items.items[item] not in self.masks:
                self.masks[entry.items.items[item]] = entry.items.holds(item, self.log)
        return reduce(np.logical_and, (self.masks[entry.items.items[item]] for item in items))

    def cases(self, entry: Ranked) -> Mask:
        return self.having(entry, entry.rule.items)

    def known(self, entry: Ranked) -> Ints:
        subjects = entry.items.subjects(entry.rule)
        return reduce(np.maximum, (self.covering.get(key, self.none) for key in subjects), self.none)

    def add(self, entry: Ranked, number: int) -> None:
        cases = self.cases(entry)
        cases[self.firsts[self.log.session[cases]]] = True
        for subject in entry.items.subjects(entry.rule):
            earlier = self.covering.get(subject, self.none)
            self.covering[subject] = np.where(cases & (earlier == 0), np.int16(number), earlier)

    def passing(self, entry: Ranked) -> Mask:
        """The requests on which a rule must not depend, since they will not come again.

        For a rule about a time, that is the day or week around its busiest hour: one event is no habit.
        For one about returning visitors, it is the first half of the log, at whose start everyone is new.
        """
        names, hours = [name for name, _ in entry.named], self.log.hours
        aside = hours < (self.middle if "is_returning" in names else hours.min())
        if (cycle := cycle_hours(names)) and len(own := hours[self.cases(entry)]):
            busiest = own.min() + np.bincount(own - own.min()).argmax()
            aside |= abs(hours - busiest) <= cycle // 2
        return np.asarray(aside)

    def surprise(self, entry: Ranked, aside: Mask) -> float:
        """The rule's surprise without these requests. Its figures shrink as their counts here do."""
        if not aside.any():
            return _bits(entry.rule)
        rule, rows = entry.rule, self.log.is_first if entry.items.counts_visits else self.none == 0
        given = self.having(entry, rule.antecedent) & rows
        outcome = self.having(entry, [rule.consequent]) & rows
        of_given, of_both, of_outcome, of_all = (
            1 - int(np.count_nonzero(some & aside)) / max(1, int(np.count_nonzero(some)))
            for some in (given, given & outcome, outcome, rows)
        )
        return _bits(rule, of_given, of_both, of_outcome / of_all) if of_both else 0.0
