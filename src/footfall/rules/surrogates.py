"""Surrogate visits: the real ones, randomised to keep what an owner knows already and lose the rest.

Each function takes the visits' lengths and their pages, and returns the same for about 300,000 views: of
several copies of a small log, so that expected counts are precise, or of some visits of a large one.
"""

from collections.abc import Callable

import numpy as np

from footfall.columns import Ints, group, order_by

Surrogate = Callable[[Ints, Ints], tuple[Ints, Ints]]
_ENOUGH_VIEWS, _MOST_COPIES = 300_000, 20


def tails_swapped(lengths: Ints, pages: Ints) -> tuple[Ints, Ints]:
    """Visits that are at the same page, with as many views to go, swap the rest of their paths at random.

    That keeps every entry page, length and move from page to page. If the next page depends only on the
    present one, as in any walk on links, the result is distributed as the real visits are.
    """
    lengths, pages = _resized(lengths, pages)
    ends = lengths.cumsum()
    to_go = np.repeat(ends, lengths) - np.arange(1, len(pages) + 1)
    moves = np.flatnonzero(to_go)
    states, _ = group(pages[moves], to_go[moves])
    mixed = np.random.default_rng(0).permutation(len(moves))
    following = np.zeros(len(pages), np.int64)
    following[moves[order_by(states)]] = moves[mixed[order_by(states[mixed])]] + 1

    swapped = np.empty_like(pages)
    places = views = ends - lengths
    while len(views):
        swapped[places] = pages[views]
        goes_on = to_go[views] > 0
        places, views = places[goes_on] + 1, following[views[goes_on]]
    return lengths, swapped


def shuffled(lengths: Ints, pages: Ints) -> tuple[Ints, Ints]:
    """The pages are dealt out anew. That keeps their popularity, and that long visits have more of each."""
    lengths, pages = _resized(lengths, pages)
    return lengths, np.random.default_rng(0).permutation(pages)


def _resized(lengths: Ints, pages: Ints) -> tuple[Ints, Ints]:
    is_kept = np.arange(len(lengths)) % max(1, len(pages) // _ENOUGH_VIEWS) == 0
    copies = np.clip(_ENOUGH_VIEWS // len(pages), 1, _MOST_COPIES)
    return np.tile(lengths[is_kept], copies), np.tile(pages[np.repeat(is_kept, lengths)], copies)
