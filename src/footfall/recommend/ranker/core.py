"""The array layouts, constants and subroutines that the kernels of model.py and ranking.py share.

numba renews a cached kernel only when the kernel's own file changes. So compiled code takes nothing from
any other file than this one, and those two files each carry this one's checksum, which a test keeps current.
"""

from typing import Any, NamedTuple

import numpy as np

from footfall.columns import Floats, Ints
from footfall.compiled import subroutine

# Kinds of link: in a page's menus, in its text, or only a mention of the target's title.
IN_MENU, IN_TEXT, MENTION = range(3)

# Features of a page and one of its neighbours. Each is from 0 to 1, and shrunk where it rests on few views.
NEXT = 0  # the neighbour was opened straight after the page
NEXT_LATELY = 1  # the same, with the last few dozen views counting most
LATER = 2  # was opened a few steps after it
BACK = 3  # was opened just before it, so it may link back
AFTER_SIMILAR = 4  # comes next after the pages that are SIMILAR
LINKED = 5  # the page links to it
FOLDER = 6  # its share of the views of their common folder
TOPIC = 7  # its share of the views of their common topic
NEXT_BY_NAME = 8  # follows it closely in order of name, as chapters do
MENTIONED = 9  # the page's text has its title
SIMILAR = 10  # has the same pages before and after it
PAIR_FEATURES = 11
# Their fixed weights in the retrieval score, which picks the candidates that the learned weights rank.
RETRIEVAL_WEIGHTS = np.array([1, 0.3, 0.25, 0.15, 0.4, 0.4, 0.05, 0.15, 0.03, 0.4, 0.03], np.float32)

# Features of a page alone: its shares of the very latest views, of recent views, of all views, of clicks,
# and of distinct transitions.
PAGE_FEATURES = 5
TRENDING, IN_DEGREE = 0, 4  # the first and the last of those

MAX_NEIGHBOURS = 80  # of an often viewed page; with the next, it bounds the work of one query
TOP_OF_PROFILE = 24  # a profile's most viewed pages, which are always retrieved
TOP_TRENDING = 24  # as are the pages that are most viewed just now


class ViewIndex(NamedTuple):
    """Page views in order of visit, with an inverted index from each page to its views."""

    views: Ints  # the page of each view
    visit: Ints  # the visit of each view
    by_page: Ints  # the views' positions, sorted by page and then by time
    bounds: Ints  # where each page starts in `by_page`


class Neighbours(NamedTuple):
    """A sparse matrix of the pages that may follow each page. Each row is sorted by retrieval score."""

    starts: Ints
    stops: Ints
    pages: Ints
    scores: Floats
    features: Floats  # entries × PAIR_FEATURES


class Model(NamedTuple):
    """All the counts that ranking reads. Profile 0 stands for the visits that fit no profile."""

    neighbours: Neighbours
    view_index: ViewIndex
    log_priors: Floats  # the logarithm of each profile's size
    likelihoods: Floats  # P(page | profile), as pages × profiles
    log_likelihoods: Floats
    top_of_profile: Ints  # profiles × their most viewed pages
    page_features: Floats  # pages × PAGE_FEATURES
    hosts: Ints  # of each page, or -1 if it is never offered
    trending: Ints  # the offered pages with the highest TRENDING
    popular: Ints  # the offered pages, the most visited first


@subroutine
def top_k(values: Any, count: int, best: Any, k: int) -> int:
    """Put in `best` the indices of the `k` largest positive `values[:count]`, in order. Returns how many.

    Ties keep their order. NumPy's sorts would allocate on each call.
    """
    size = 0
    for at in range(count):
        if values[at] > (values[best[k - 1]] if size == k else 0):
            size = min(size + 1, k)
            rank = size - 1
            while rank > 0 and values[best[rank - 1]] < values[at]:
                best[rank] = best[rank - 1]
                rank -= 1
            best[rank] = at
    return size


@subroutine
def slot_of(page: int, slots: Any, touched: Any) -> int:
    """Add a page to a sparse accumulator if it is new there, and return its slot, from 1.

    `slots` maps pages to slots and `touched` slots to pages. `touched[0]` counts the slots in use.
    """
    if slots[page] == 0:
        touched[0] += 1
        slots[page], touched[touched[0]] = touched[0], page
    return slots[page]  # type: ignore[no-any-return]
