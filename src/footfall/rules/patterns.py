"""Frequent itemsets and sequences, counted exactly.

One depth-first search by prefix projection, as in PrefixSpan, serves both. A pattern grows by the items that
follow it in each row, so rows in a fixed order give itemsets, and rows in the visit's order give sequences.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from footfall.columns import Floats, Ints
from footfall.compiled import kernel

MOST_PATTERNS = 1_000_000
_MOST_STEPS = 1_500_000_000
LONGEST = 32
_MEASURES = 2  # at most


@dataclass(frozen=True)
class Transactions:
    """Weighted transactions, as the rows of a CSR matrix. No item comes twice in a row.

    Items of one family, which must be neighbours, never share a pattern.
    """

    bounds: Ints
    items: Ints
    weights: Floats  # rows × measures. The first measure decides what is frequent.
    family: Ints  # of each item
    last: int = -1  # a family that no other follows, so its patterns need not grow


@dataclass(frozen=True)
class Patterns:
    """The frequent patterns, as a trie. Pattern 0 is the empty one."""

    parent: Ints
    item: Ints
    size: Ints
    totals: Floats  # patterns × measures
    longest: int  # no longer pattern was sought
    least: float

    def items(self, patterns: Ints, size: int) -> Ints:
        """The items of patterns that all have this size, as a matrix."""
        found = np.empty((len(patterns), size), np.int64)
        for position in reversed(range(size)):
            found[:, position], patterns = self.item[patterns], self.parent[patterns]
        return found

    @cached_property
    def index(self) -> tuple[Ints, Ints]:
        """The keys of parent and item in rising order, and their patterns."""
        keys = self.parent.astype(np.int64) << 32 | self.item
        keys[0] = -1
        order = np.argsort(keys)
        return keys[order], order

    def find(self, items: Ints) -> Ints:
        """The pattern of each row of items, or -1 if it is not frequent."""
        (keys, order), found = self.index, np.zeros(len(items), np.int64)
        for item in items.T:
            wanted = found << 32 | item
            position = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
            found = np.where((keys[position] == wanted) & (found >= 0), order[position], -1)
        return found


def least_count(support: float, total: float) -> float:
    """The minimum count for a support, allowing for rounding: 0.07 × 100 exceeds 7 in floating point."""
    return max(1.0, float(np.ceil(support * total - 1e-9 * max(1, support * total))))


def frequent(rows: Transactions, least: float, longest: int = LONGEST, most: int = MOST_PATTERNS) -> Patterns:
    """Mine the frequent patterns. If there are over `most`, lower the size, and at last raise the count."""
    found = _search(rows, least, longest, most)
    while found is None:
        for size in range(2, longest):
            if (longer := _search(rows, least, size, most)) is None:
                break
            found = longer
        if found is None:
            least, longest = 2 * least, 3
    return found


def count(rows: Transactions, patterns: Patterns) -> Floats:
    """Count known patterns in other rows, by their first measure."""
    keys, order = patterns.index
    trie, totals = _run_kernel(rows, 0, patterns.longest, len(keys), keys, order)
    counts = np.zeros(len(keys))
    counts[trie[:, 3]] = totals[:, 0]
    return counts


def _search(rows: Transactions, least: float, longest: int, most: int) -> Patterns | None:
    trie, totals = _run_kernel(rows, least, longest, most, *np.zeros((2, 0), np.int64))
    parent, item, size, _ = trie.T.copy()
    return Patterns(parent, item, size, totals.copy(), longest, least) if len(trie) else None


def _run_kernel(
    rows: Transactions, least: float, longest: int, most: int, keys: Ints, numbers: Ints
) -> tuple[Ints, Floats]:
    items, bounds = rows.items.astype(np.int32, copy=False), rows.bounds
    measures, width = rows.weights.shape[1], len(rows.family)
    weights = np.zeros((len(rows.weights), _MEASURES))
    weights[:, :measures] = rows.weights
    trie, totals = np.zeros((most + 1, 4), np.int32), np.zeros((most + 1, _MEASURES))
    totals[0, :measures] = rows.weights.sum(axis=0)
    # Pages of memory that are never touched cost nothing.
    stack = np.empty((len(bounds) + (longest - 1) * len(items), 3), np.uint32)
    np.stack([np.arange(len(weights)), bounds[:-1], bounds[1:]], 1, stack[: len(weights)], casting="unsafe")
    scratch = (np.zeros((width, _MEASURES + 1)), *np.zeros((2, width), np.uint32))
    pending = np.zeros((longest * width + 1, 4), np.int64)
    data = (items.view(np.uint32), weights, rows.family.astype(np.int32), rows.last)
    found = _grow(*data, float(least), longest, keys, numbers, trie, totals, stack, pending, *scratch)
    return trie[:found], totals[:found, :measures]


@kernel
def _grow(
    items: Any, weights: Any, family: Any, last: int, least: float, longest: int, keys: Any, numbers: Any,
    trie: Any, totals: Any, stack: Any, pending: Any, sums: Any, touched: Any, slots: Any,
) -> int:  # fmt: skip
    """Grow the trie by prefix projection. Returns its size, or 0 if it overflows or takes too long.

    Given an index of `keys` and `numbers`, it seeks those patterns alone, and the trie notes their numbers.
    `stack` holds where patterns occur: the row, the position after their last item, and the row's end.
    `pending` holds the patterns yet to grow: each with its part of the stack, and where the free part
    starts. For each item that is `touched` after a pattern, `sums` has the measures and the occurrences, and
    `slots` the next position for one. Unsigned indices spare the test for negative ones.
    """
    count, waiting, steps = 1, 1, 0
    pending[0, 2] = pending[0, 3] = len(weights)
    while waiting:
        waiting -= 1
        pattern, start = pending[waiting, 0], pending[waiting, 1]
        stop, free = pending[waiting, 2], pending[waiting, 3]
        last_family, size, distinct = family[trie[pattern, 1]] if pattern else -1, trie[pattern, 2] + 1, 0
        for at in range(start, stop):
            row, after, end = stack[at, 0], stack[at, 1], stack[at, 2]
            first, second = weights[row, 0], weights[row, 1]
            steps += int(end) - int(after)
            for position in range(after, end):
                item = items[position]
                if sums[item, 2] == 0:
                    touched[distinct] = item
                    distinct += 1
                sums[item, 0] += first
                sums[item, 1] += second
                sums[item, 2] += 1
        children = waiting
        for index in range(distinct):
            item = touched[index]
            slots[item] = 0
            is_wanted = sums[item, 0] >= least and family[item] != last_family
            if len(keys):
                key = np.int64(trie[pattern, 3]) << 32 | np.int64(item)
                low, high = 0, len(keys) - 1
                while low < high:
                    middle = (low + high) // 2
                    if keys[middle] < key:
                        low = middle + 1
                    else:
                        high = middle
                is_wanted, trie[count, 3] = keys[low] == key, numbers[low]
            elif is_wanted and (count == len(trie) or steps > _MOST_STEPS):
                return 0
            if is_wanted:
                trie[count, 0], trie[count, 1], trie[count, 2] = pattern, item, size
                for measure in range(_MEASURES):
                    totals[count, measure] = sums[item, measure]
                if size < longest and family[item] != last:
                    slots[item], pending[waiting, 0], pending[waiting, 1] = free, count, free
                    free += int(sums[item, 2])
                    pending[waiting, 2] = free
                    waiting += 1
                count += 1
            sums[item, 0] = sums[item, 1] = sums[item, 2] = 0.0
        for child in range(children, waiting):
            pending[child, 3] = free
        for at in range(start, stop if waiting > children else start):
            row, after, end = stack[at, 0], stack[at, 1], stack[at, 2]
            for position in range(after, end):
                slot = slots[items[position]]
                if slot:
                    stack[slot, 0], stack[slot, 1], stack[slot, 2] = row, position + 1, end
                    slots[items[position]] = slot + 1
    return count
