from collections import Counter
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from footfall.rules.surrogates import tails_swapped


def known(lengths, pages):
    """Each visit's entry page and length, and how often each move is made."""
    visits = [visit.tolist() for visit in np.split(pages, lengths.cumsum()[:-1])]
    return [(visit[0], len(visit)) for visit in visits], Counter(
        move for visit in visits for move in pairwise(visit)
    )


@given(st.lists(st.lists(st.integers(0, 4), min_size=1, max_size=6), min_size=1, max_size=20))
def test_swapping_tails_keeps_entries_lengths_and_moves(visits):
    lengths, pages = np.array([len(visit) for visit in visits]), np.concatenate(visits)
    swapped = tails_swapped(lengths, pages)
    copies = len(swapped[0]) // len(lengths)
    assert known(*swapped) == known(np.tile(lengths, copies), np.tile(pages, copies))


def test_swapping_tails_forgets_where_a_visit_came_from():
    _, pages = tails_swapped(np.full(200, 3), np.array([0, 2, 3, 1, 2, 4] * 100))
    visits = pages.reshape(-1, 3)
    assert 0.45 < np.mean(visits[visits[:, 0] == 0, 2] == 3) < 0.55
