"""Rules over the pages of a visit: those seen together, and those seen in order."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cache
from math import log

import numpy as np

from footfall.columns import Floats, Ints, Mask, order_by, run_starts
from footfall.rules import sentences
from footfall.rules.integrated import IntegratedLog
from footfall.rules.patterns import Patterns, Transactions, count
from footfall.rules.pruning import (
    COUNT,
    LEAST_LIFT,
    LEVEL,
    VISITORS,
    Candidates,
    Interest,
    Rule,
    fisher,
    tested,
    visitor_weights,
)
from footfall.rules.surrogates import Surrogate, shuffled, tails_swapped
from footfall.settings import Settings
from footfall.visits.sample import SessionSample


@dataclass(frozen=True)
class PageItems:
    """The items for page rules: the frequent pages, the rarest first, which shortens the search."""

    item_of: Ints  # each page's item, or -1
    items: list[tuple[str, str]]
    is_ordered: bool
    is_pruned: bool
    keeps_links: bool  # the rules that links explain, which someone who sets a threshold expects
    counts_visits = True

    @classmethod
    def of(cls, sample: SessionSample, least: float, is_ordered: bool, settings: Settings) -> "PageItems":
        views = np.where(sample.is_named, np.bincount(sample.pages, minlength=len(sample.urls)), 0)
        item_of, pages = frequent_pages(views, least)
        items = [("page", url) for url in sample.safe_urls.take(pages).to_pylist()]
        keeps_links = (settings.min_support, settings.min_confidence) != (None, None)
        return cls(item_of, items, is_ordered, settings.rules == "auto", keeps_links)

    @property
    def kind(self) -> str:
        return "sequence" if self.is_ordered else "pages"

    def rows(self, log: IntegratedLog, clients: Ints | None = None) -> Transactions:
        """A transaction for each session. Given their clients, visitors are measured too."""
        weights = None if clients is None else visitor_weights(clients)
        return page_transactions(log.lengths, log.pages, self.item_of, self.is_ordered, weights)

    def rules(self, patterns: Patterns, log: IntegratedLog, confidence: float) -> list[Rule]:
        """If pruned, the rules that the site's links do not explain, and pairs of pages that act as one."""

        @cache
        def recounted(surrogate: Surrogate) -> Patterns:
            rows = page_transactions(*surrogate(log.lengths, log.pages), self.item_of, self.is_ordered)
            return replace(patterns, totals=count(rows, patterns)[:, None])

        rules = []
        for batch, p_values in tested(patterns, self.is_ordered, confidence, self.is_pruned):
            if not self.is_pruned:
                rules += batch.rules(p_values)
                continue
            can_stay = _is_one_way(batch) if self.is_ordered else np.ones(len(p_values), bool)
            by_links, link_p_values = _against(batch, recounted(tails_swapped))
            is_news = can_stay & (link_p_values <= LEVEL)
            worst = np.maximum(p_values, link_p_values)
            rules += batch.take(is_news).rules(worst[is_news], by_links[is_news])

            is_pair = _is_inseparable(batch)
            if (is_link := can_stay & ~is_news & (is_pair | self.keeps_links)).any():
                by_length, length_p_values = _against(batch, recounted(shuffled))
                is_pair &= _confidence(batch) >= LEAST_LIFT * by_length
                is_link &= is_pair | (length_p_values <= LEVEL)
                rules += batch.take(is_link).rules(p_values[is_link])
        return rules

    def sentence(self, rule: Rule) -> str:
        return sentences.page_sentence(rule, self.items, self.is_ordered)

    def holds(self, item: int, log: IntegratedLog) -> Mask:
        """Which requests are in a visit that sees the page."""
        views = np.flatnonzero(log.pages == np.argmax(self.item_of == item))
        return np.isin(log.session, log.lengths.cumsum().searchsorted(views, "right"))

    def subjects(self, rule: Rule) -> list[Hashable]:
        """A rule can repeat another that has one of its pages, but one that links explain needs them all."""
        return [*rule.items] if rule.by_links else [frozenset(rule.items)]

    def interest(self, rule: Rule) -> Interest:
        return Interest.NEWS if rule.by_links else Interest.OBVIOUS


def frequent_pages(views: Ints, least: float) -> tuple[Ints, Ints]:
    """Number the frequent pages from the rarest. Returns each page's item or -1, and each item's page."""
    pages = np.flatnonzero(views >= least)
    pages, item_of = pages[np.argsort(views[pages], kind="stable")], np.full(len(views), -1, np.int32)
    item_of[pages] = np.arange(len(pages))
    return item_of, pages


def page_transactions(
    lengths: Ints, pages: Ints, item_of: Ints, is_ordered: bool, visitors: Floats | None = None
) -> Transactions:
    """Transactions of each session's distinct items, by first view if `is_ordered` and else by number."""
    session, size = np.repeat(np.arange(len(lengths)), lengths), int(item_of.max(initial=-1)) + 1
    keys = session * (size + len(item_of))
    keys += np.where(item_of >= 0, item_of, size + np.arange(len(item_of)))[pages]
    order = order_by(keys)
    firsts = order[run_starts(keys[order])]
    measures = [np.ones(len(lengths)), *([] if visitors is None else [visitors])]
    firsts = firsts[item_of[pages[firsts]] >= 0]
    firsts = np.sort(firsts) if is_ordered else firsts
    bounds = np.append(0, np.bincount(session[firsts], minlength=len(lengths)).cumsum())
    return Transactions(bounds, item_of[pages[firsts]], np.column_stack(measures), np.arange(size))


def _confidence(rules: Candidates) -> Floats:
    """The lower of the confidences by visits and by visitors."""
    return np.asarray(np.divide(*rules.counts(rules.antecedent)).min(axis=1))


def _against(rules: Candidates, surrogate: Patterns) -> tuple[Floats, Floats]:
    """Each rule's confidence in surrogate visits, and the corrected p-value of the real one against that."""
    hits, trials = (sums[:, COUNT] for sums in replace(rules, patterns=surrogate).counts(rules.antecedent))
    expected, confidence = (hits + 0.5) / (trials + 1), _confidence(rules)  # Jeffreys' estimate is never 0
    given = rules.totals(rules.antecedent, False)[:, VISITORS]
    p_values = fisher(confidence * given, given, confidence * given + hits, given + trials)
    return expected, np.where(confidence >= LEAST_LIFT * expected, p_values * rules.test_count, 1)


def _is_one_way(rules: Candidates) -> Mask:
    """Which sequences are twice as common as their reverse. Otherwise the rule of pages says it all."""
    patterns, (*start, last) = rules.patterns, rules.antecedent.T
    reverse = patterns.find(np.column_stack([*start, rules.consequent, last]))
    forward = rules.totals(rules.antecedent, True)[:, COUNT]
    return np.asarray(np.where(reverse >= 0, patterns.totals[reverse, COUNT], 0) <= forward / 2)


def _is_inseparable(rules: Candidates) -> Mask:
    """Which rules are of two pages that most visitors to either see together, as no choice of links gives.

    It is a sign test at the universal threshold, which the luckiest of all the pages is unlikely to pass.
    """
    both, given = (sums[:, VISITORS] for sums in rules.counts(rules.antecedent))
    either = np.maximum(given, rules.totals(rules.antecedent[:, :0], True)[:, VISITORS])
    margin = np.minimum(either, np.sqrt(2 * either * log(np.count_nonzero(rules.patterns.size == 1))))
    return np.asarray((both - (either - both) >= margin) & (rules.antecedent.shape[1] == 1))
