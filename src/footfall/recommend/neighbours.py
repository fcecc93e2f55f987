"""For each page, the few pages that may come after it, and the signs that speak for each.

Every sign is a share between 0 and 1, which is shrunk where it rests on few views.
"""

from typing import Any, NamedTuple

import numpy as np

from footfall.columns import Floats, Ints, Mask, order_by, totals
from footfall.compiled import kernel
from footfall.recommend.traffic import Traffic

NEXT = 0  # was opened straight after the page
LATELY = 1  # the same, with the last few dozen views counting most
LATER = 2  # was opened a few steps after it
BACK = 3  # led to it, so it may link back
EARLIER = 4  # was opened a few steps before it
ONWARD = 5  # comes next after what comes next
ALIKE = 6  # has the same pages before and after it
INSTEAD = 7  # comes next after the pages that are alike
LINKED = 8  # the page links to it
FOLDER = 9  # its share of their common folder
TOPIC = 10  # its share of their common topic
NAMED = 11  # follows it closely in order of name, as chapters do
SIGNS = 12
# A rough blend, which only chooses the pages that the learned one ranks.
ROUGH = np.array([1, 0.3, 0.25, 0.15, 0.05, 0.2, 0.03, 0.4, 0.4, 0.05, 0.15, 0.03], np.float32)

_LATEST = 1000  # views of each page
_STEPS = 5
_BANDS = 128
_FOLLOWED = 16  # neighbours whose own neighbours count
_KIN = 12  # the most viewed of a folder or topic
_WIDEST, _USUAL, _ROOM = 96, 40, 400_000


class Neighbours(NamedTuple):
    """A run for each page, the roughly best first."""

    starts: Ints
    stops: Ints
    pages: Ints
    signs: Floats


def find_neighbours(
    traffic: Traffic, seen_at: Ints, seen_bounds: Ints, visit: Ints, is_new: Mask,
    popularity: Floats, offered: Mask,
) -> Neighbours:  # fmt: skip
    """`seen_at` has the views of each page, between its `seen_bounds`. Only offered pages are listed."""
    seen = np.diff(seen_bounds)
    spare = int(np.clip(_ROOM // max(1, len(seen)), 8, _USUAL))
    direct, found = (
        _empty(np.minimum(2 * _STEPS * seen, np.minimum(spare + seen, _WIDEST))),
        _empty(np.minimum(spare + seen, _WIDEST)),
    )
    _count(traffic.views, visit, is_new, seen_at, seen_bounds, direct)
    groups = np.stack([traffic.folders, traffic.topics]).astype(np.int32)
    shares = np.stack([popularity / totals(it, popularity)[it] for it in groups]).astype(np.float32)
    shares[1, traffic.topics == 0] = 0
    kin = np.stack([_most_viewed(it, groups.max() + 1, popularity, offered) for it in groups])
    links = traffic.link_bounds, traffic.link_targets, traffic.link_in_text
    _widen(direct, *links, groups, shares, kin, offered, found)
    return found


def _empty(widths: Ints) -> Neighbours:
    """`stops` are limits until the runs are filled."""
    stops, size = widths.cumsum(), int(widths.sum())
    return Neighbours(stops - widths, stops, np.zeros(size, np.int32), np.zeros((size, SIGNS), np.float32))


def _most_viewed(groups: Ints, count: int, popularity: Floats, offered: Mask) -> Ints:
    """A row for each group, filled up with -1."""
    pages = np.flatnonzero(offered)
    pages = pages[np.argsort(-popularity[pages], kind="stable")]
    pages = pages[order_by(groups[pages])]
    rank = np.arange(len(pages)) - np.searchsorted(groups[pages], groups[pages])
    table = np.full((count, _KIN), -1, np.int32)
    table[groups[pages[rank < _KIN]], rank[rank < _KIN]] = pages[rank < _KIN]
    return table


@kernel
def best_of(values: Any, count: int, best: Any) -> int:
    """Fill `best` with the places of the largest positive values, the largest first. Returns how many."""
    # A counting sort on the floats' leading bits leaves little for an insertion sort to do.
    bits, starts, size = values.view(np.int32), np.zeros(_BANDS + 1, np.int32), 0
    for at in range(count):
        starts[_band(bits[at]) + 1] += values[at] > 0
    for band in range(_BANDS):
        starts[band + 1] += starts[band]
    order = np.zeros(starts[_BANDS] + 1, np.int32)
    for at in range(count):
        if values[at] > 0:
            order[starts[_band(bits[at])]] = at
            starts[_band(bits[at])] += 1
    for rank in range(len(order) - 1 if len(best) else 0):
        at, place = order[rank], size
        if size < len(best):
            size += 1
        elif values[at] > values[best[size - 1]]:
            place -= 1
        else:
            continue
        while place > 0 and values[best[place - 1]] < values[at]:
            best[place] = best[place - 1]
            place -= 1
        best[place] = at
    return size


@kernel
def _band(bits: int) -> int:
    return min(max((0x3F800000 - bits) >> 20, 0), _BANDS - 1)


@kernel
def slot_of(page: int, slots: Any, pages: Any) -> int:
    """The page's place among those that were met, from 1. `pages[0]` counts them."""
    if slots[page] == 0:
        pages[0] += 1
        slots[page], pages[pages[0]] = pages[0], page
    return int(slots[page])


@kernel
def _keep(page: int, slots: Any, met: Any, signs: Any, rough: Any, best: Any, into: Any) -> None:
    """Make the best of what was met the page's run, and clear the rest."""
    count, start = met[0] + 1, into.starts[page]
    for slot in range(1, count):
        total = np.float32(0)
        for sign in range(SIGNS):
            total += ROUGH[sign] * signs[slot, sign]
        rough[slot] = total if met[slot] != page and slots[met[slot]] > 0 else 0
    size = best_of(rough, count, best[: into.stops[page] - start])
    into.stops[page] = start + size
    for rank in range(size):
        into.pages[start + rank] = met[best[rank]]
        for sign in range(SIGNS):
            into.signs[start + rank, sign] = signs[best[rank], sign]
    for slot in range(1, count):
        slots[met[slot]] = 0
        for sign in range(SIGNS):
            signs[slot, sign] = 0
    met[0] = 0


@kernel
def _scratch(count: int) -> tuple[Any, Any, Any, Any, Any]:
    slots, met, best = np.zeros(count, np.int32), np.zeros(count + 1, np.int32), np.zeros(_WIDEST, np.int32)
    return slots, met, np.zeros((count + 1, SIGNS), np.float32), np.zeros(count + 1, np.float32), best


@kernel
def _count(views: Any, visit: Any, is_new: Any, seen_at: Any, seen_bounds: Any, into: Any) -> None:
    """The signs that visits show directly."""
    slots, met, signs, rough, best = _scratch(len(into.starts))
    for page in range(len(into.starts)):
        sums, fresh = np.ones(EARLIER + 1, np.float32), 1.0
        for at in seen_at[max(seen_bounds[page], seen_bounds[page + 1] - _LATEST) : seen_bounds[page + 1]][
            ::-1
        ]:
            for other in range(max(at - _STEPS, 0), min(at + _STEPS + 1, len(views))):
                step = other - at
                if visit[other] != visit[at] or step == 0 or (step > 0 and not is_new[other]):
                    continue
                sign = NEXT if step == 1 else LATER if step > 0 else BACK if step == -1 else EARLIER
                slot, weight = slot_of(views[other], slots, met), 1 / max(abs(step) - 1, 1)
                signs[slot, sign] += weight
                sums[sign] += weight
                if step == 1:
                    signs[slot, LATELY] += fresh
                    sums[LATELY] += fresh
                    fresh *= 0.97
        for slot in range(1, met[0] + 1):
            for sign in range(len(sums)):
                signs[slot, sign] /= sums[sign]
        _keep(page, slots, met, signs, rough, best, into)


@kernel
def _follow(
    direct: Any, page: int, weight: float, by: int, sign: int, slots: Any, met: Any, signs: Any
) -> None:
    """Add the page's own sign `by` to `sign`."""
    if weight > 0:
        for at in range(direct.starts[page], min(direct.stops[page], direct.starts[page] + 32)):
            if direct.signs[at, by] > 0:
                signs[slot_of(direct.pages[at], slots, met), sign] += weight * direct.signs[at, by]


@kernel
def _widen(
    direct: Any, link_bounds: Any, targets: Any, in_text: Any,
    groups: Any, shares: Any, kin: Any, offered: Any, into: Any,
) -> None:  # fmt: skip
    """Add the signs that come by way of other pages, and those that need no visit at all."""
    slots, met, signs, rough, best = _scratch(len(offered))
    for page in range(len(offered)):
        for at in range(direct.starts[page], direct.stops[page]):
            other, own = direct.pages[at], direct.signs[at]
            slot = slot_of(other, slots, met)
            for sign in range(EARLIER + 1):
                signs[slot, sign] = own[sign]
            if at - direct.starts[page] < _FOLLOWED:
                _follow(direct, other, own[NEXT], NEXT, ONWARD, slots, met, signs)
                _follow(direct, other, own[NEXT], BACK, ALIKE, slots, met, signs)
                _follow(direct, other, own[BACK], NEXT, ALIKE, slots, met, signs)
        for slot in range(1, met[0] + 1):
            rough[slot] = signs[slot, ALIKE] if met[slot] != page else 0
        for slot in best[: best_of(rough, met[0] + 1, best[:_FOLLOWED])]:
            _follow(direct, met[slot], signs[slot, ALIKE], NEXT, INSTEAD, slots, met, signs)

        total = 2.0
        for at in range(link_bounds[page], link_bounds[page + 1]):
            total += 1.0 if in_text[at] else 0.25
        for at in range(link_bounds[page], link_bounds[page + 1]):
            signs[slot_of(targets[at], slots, met), LINKED] = (1.0 if in_text[at] else 0.25) / total
        for other in range(page + 1, min(page + 5, len(offered))):
            signs[slot_of(other, slots, met), NAMED] = 0.5 / (other - page)
        for kind in range(2):
            for other in kin[kind, groups[kind, page]]:
                if other >= 0:
                    slot_of(other, slots, met)
        for slot in range(1, met[0] + 1):
            other = met[slot]
            for kind in range(2):
                signs[slot, FOLDER + kind] = shares[kind, other] * (groups[kind, other] == groups[kind, page])
            slots[other] *= offered[other]
        _keep(page, slots, met, signs, rough, best, into)
