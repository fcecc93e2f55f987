"""Rules over the attributes of the integrated log."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Floats, Ints, Mask, broadcast, codes, group, mask, totals
from footfall.rules import sentences
from footfall.rules.integrated import IntegratedLog
from footfall.rules.patterns import Patterns, Transactions
from footfall.rules.pruning import Interest, Rule, tested, visitor_weights
from footfall.store.attributes import STORED_ATTRIBUTES

PUBLISHED = ("network", "time", "weekday", "path", "topic", "error")
OUTCOME = "outcome"  # an attribute only while a goal or a step of a funnel is judged
_OF_A_PAGE = ("error", "path", "folder", "topic_group", "topic")
_OF_A_VISIT = ("bounce", "profile", "host", "entry_page", "exit_page")
# The attributes of one family follow from one another by definition, so a pruned rule has at most one.
# Of two rules that are equally surprising, the one with the earlier attribute is ranked.
_FAMILIES = {
    "arrival": ("campaign", "source", "channel"),
    "client": ("device", "browser", "os"),
    "origin": ("network_owner", "network", "country"),
    "time": ("time",),
    "day": ("days", "weekday"),
    "bounce": ("bounce",),
    "error": ("error",),
    OUTCOME: (OUTCOME,),
    "content": ("profile", "host", "entry_page", "exit_page", "path", "folder", "topic_group", "topic"),
}
_FAMILY = {name: family for family, names in _FAMILIES.items() for name in names}
_FAMILY = {own.name: own.name for own in STORED_ATTRIBUTES if own.name not in _FAMILY} | _FAMILY
_WIDER = {"weekday": "days", "folder": "path", "topic": "topic_group"}  # the level above in a hierarchy
_CYCLE_HOURS = {"time": 24, "days": 7 * 24, "weekday": 7 * 24}
_HOME = re.compile(r"[^/]*/(index\.\w+)?")
_NUMBER = re.compile(r"[\d.]+|.*:.*")  # of a network


@dataclass(frozen=True)
class AttributeItems:
    """The items for attribute rules: each frequent value, numbered from one attribute to the next."""

    values: dict[str, pa.Array]
    is_pruned: bool
    counts_visits: bool  # and not requests
    kind = "attribute"

    @classmethod
    def of(
        cls, log: IntegratedLog, least: float, is_pruned: bool, counts_visits: bool, among: Mask | None = None
    ) -> "AttributeItems":
        """The values that `least` rows have, or so many of the rows `among` which they are sought."""

        def common(column: pa.DictionaryArray) -> pa.Array:
            count = partial(np.bincount, codes(column) + 1, minlength=len(column.dictionary) + 1)
            counts = count()[1:]
            sought = counts if among is None else count(among)[1:]
            return column.dictionary.filter(
                (sought >= least) & (counts < len(column) + (not is_pruned))
            ).sort()

        wanted = _FAMILY.keys() - (_OF_A_PAGE if counts_visits else _OF_A_VISIT) if is_pruned else PUBLISHED
        names = [name for name in _FAMILY if name in wanted and name in log.of_visits | log.of_requests]
        if is_pruned and len(log.column("network_owner", True).dictionary):
            names.remove("network")  # its owner's name says more than its number
        return cls(
            {name: common(log.column(name, counts_visits)) for name in names}, is_pruned, counts_visits
        )

    @cached_property
    def items(self) -> list[tuple[str, str]]:
        return [(name, value) for name, values in self.values.items() for value in values.to_pylist()]

    def rows(self, log: IntegratedLog, clients: Ints | None = None) -> Transactions:
        """A transaction for each request or visit. Given each session's client, visitors are measured too."""
        size = len(log.lengths if self.counts_visits else log.session)
        weights: list[Floats] = [np.ones(size)]
        if clients is not None:
            weights.append(visitor_weights(clients if self.counts_visits else clients[log.session]))
        return self.rows_of(lambda name: log.column(name, self.counts_visits), weights)

    def rows_of(
        self, column_of: Callable[[str], pa.DictionaryArray], weights: Sequence[Floats]
    ) -> Transactions:
        """Transactions without the infrequent values. Those that are then equal merge, with their weights."""
        numbers, starts, start = [np.full(len(weights[0]), -1, np.int8)], [0], 0
        for name, values in self.values.items():
            if len(values):
                column = column_of(name)
                item_of = pc.index_in(column.dictionary, values).fill_null(-1).to_numpy()
                numbers.append(broadcast(column, item_of.astype(np.min_scalar_type(-len(values) - 1)), -1))
                starts.append(start)
                start += len(values)
        groups, first = group(*numbers)
        table = np.column_stack([column[first] for column in numbers])
        is_item = table >= 0
        family = _FAMILY if self.is_pruned else {name: name for name in PUBLISHED}
        number_of = list(family.values()).index
        return Transactions(
            np.append(0, is_item.sum(axis=1).cumsum()),
            (table + np.array(starts, np.int32))[is_item],
            np.column_stack([totals(groups, weight) for weight in weights]),
            np.array([number_of(family[name]) for name, _ in self.items], int),
            number_of(family["topic"]),
        )

    def rules(self, patterns: Patterns, _: IntegratedLog, confidence: float) -> list[Rule]:
        batches = tested(patterns, False, confidence, self.is_pruned)
        rules = [rule for batch, p_values in batches for rule in batch.rules(p_values)]
        return [rule for rule in rules if not self.is_pruned or self._is_a_claim(self.names(rule))]

    def _is_a_claim(self, names: set[str]) -> bool:
        if not self.counts_visits:  # the others are counted on visits
            return not names.isdisjoint(_OF_A_PAGE)
        if "bounce" in names:  # a profile and an exit page depend on how many pages a visit has
            return names.isdisjoint(("profile", "exit_page"))
        return not names <= _CYCLE_HOURS.keys()  # times alone say when the log starts and ends

    def names(self, rule: Rule) -> set[str]:
        return {self.items[item][0] for item in rule.items}

    def names_bare_network(self, rule: Rule) -> bool:
        return bool(_NUMBER.fullmatch(dict(self.items[item] for item in rule.items).get("network", "")))

    def sentence(self, rule: Rule) -> str:
        return sentences.attribute_sentence(rule, self.items, self.counts_visits)

    def holds(self, item: int, log: IntegratedLog) -> Mask:
        """Which requests have the item."""
        name, value = self.items[item]
        column = log.column(name)
        return broadcast(column, mask(pc.equal(column.dictionary, value)), False)

    def subjects(self, rule: Rule) -> list[Hashable]:
        """A rule can repeat another that relates two of the same families."""
        return list(combinations(sorted(_FAMILY[name] for name in self.names(rule)), 2))

    def interest(self, rule: Rule) -> Interest:
        """An owner can act on a part of the site, an error or a bounce, and not on a bare network number."""
        items = dict(self.items[item] for item in rule.items)
        content = next((value for name, value in items.items() if _FAMILY[name] == "content"), "")
        is_fault = "error" in items or items.get("bounce") == "yes"
        # Visits begin at the home page for want of a deeper link, and then go on.
        if self.names_bare_network(rule) or (_HOME.fullmatch(content) and not is_fault):
            return Interest.OBVIOUS
        return Interest.NEWS if content or is_fault or "bounce" in items else Interest.MINOR


def cycle_hours(attributes: Iterable[str]) -> int:
    """The time after which a rule of these attributes should hold again, or 0 if it names no time."""
    return max(_CYCLE_HOURS.get(name, 0) for name in attributes)


def is_variant(items: Iterable[tuple[str, str]], others: Sequence[tuple[str, str]]) -> bool:
    """Whether one of the items is another value or level of an attribute among the others."""
    hierarchies = {_WIDER.get(name, name) for name, _ in others} & _FAMILY.keys()
    return any(_WIDER.get(name, name) in hierarchies for name, value in items if (name, value) not in others)
