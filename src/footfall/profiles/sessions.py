"""Sessions as the models take them: sequences of pages, and sets of pages with duplicates as weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from footfall.columns import Floats, Ints, run_starts, take_runs, totals
from footfall.profiles.tree import PageTree

_FEW_VISITORS = 30
_FIT_BYTES, _FIT_BYTES_PER_PAGE = 80 << 20, 2500  # a model has a row for each page


@dataclass(frozen=True)
class PageSets:
    """Weighted sets of pages, as the rows of a binary CSR matrix."""

    bounds: Ints
    pages: Ints
    weights: Floats
    page_count: int

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.bounds)

    @cached_property
    def rows(self) -> Ints:
        """The row of each entry of `pages`."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @cached_property
    def page_totals(self) -> Floats:
        """How many sessions saw each page."""
        return totals(self.pages, self.weights[self.rows], self.page_count)

    def matrix(self, values: Floats | None = None) -> sparse.csr_array:
        """Sets × pages, with a value for each entry of `pages`, or else ones."""
        values = np.ones(len(self.pages)) if values is None else values
        return sparse.csr_array((values, self.pages, self.bounds), (len(self), self.page_count))

    def take(self, rows: Ints, weights: Floats | None = None) -> "PageSets":
        bounds, pages = take_runs(self.bounds, self.pages, rows)
        return PageSets(bounds, pages, self.weights[rows] if weights is None else weights, self.page_count)

    def sample(self, size: int, random: np.random.Generator) -> tuple[Ints, "PageSets"]:
        """Draw about `size` sessions, or all if there are no more rows. Returns their rows and sets."""
        if len(self) <= size:
            return np.arange(len(self)), self
        drawn = random.binomial(self.weights.astype(int), size / self.weights.sum())
        rows = np.flatnonzero(drawn)
        return rows, self.take(rows, drawn[rows].astype(float))

    def as_nodes(self, tree: PageTree) -> "PageSets":
        """The same sessions as sets of tree nodes: their pages and the folders above."""
        nodes = self.matrix() @ tree.lies_under()
        return PageSets(nodes.indptr, nodes.indices, self.weights, len(tree.parent))

    def sizes(self, labels: Ints, clusters: int) -> Floats:
        """The number of sessions in each cluster. The label -1 is no cluster."""
        return totals(labels + 1, self.weights, clusters + 1)[1:]

    def counts(self, labels: Ints, clusters: int) -> sparse.csr_array:
        """Clusters × pages: how many of a cluster's sessions saw each page. The label -1 is no cluster."""
        rows = np.flatnonzero(labels >= 0)
        members = sparse.csr_array((self.weights[rows], (labels[rows], rows)), (clusters, len(self)))
        return members @ self.matrix()


def page_sets(session: Ints, page: Ints, session_count: int, page_count: int) -> tuple[PageSets, Ints]:
    """Deduplicate sessions as sets of pages. Returns the sets, ordered by a hash, and each session's row."""
    pairs = np.sort(session.astype(np.int64) << 32 | page)
    pairs = pairs[run_starts(pairs)]
    pages = (pairs & 0xFFFFFFFF).astype(np.int32)
    bounds = np.searchsorted(pairs >> 32, np.arange(session_count + 1))
    # A set's hash is the sum of a random 64-bit number for each of its pages.
    hashes = np.random.default_rng(0).bit_generator.random_raw(page_count)
    sums = np.concatenate([np.zeros(1, np.uint64), hashes[pages].cumsum()])
    _, first, row, weights = np.unique(np.diff(sums[bounds]), True, True, True)
    every = PageSets(bounds, pages, np.ones(session_count), page_count)
    return every.take(first, weights.astype(float)), row


@dataclass(frozen=True)
class SessionSequences:
    """Sessions with their pages in the order viewed, in CSR form, and their distinct sets of pages."""

    bounds: Ints
    pages: Ints
    sets: PageSets
    rows: Ints  # each session's row of `sets`
    visitors: Ints  # of each session

    @classmethod
    def of(cls, bounds: Ints, pages: Ints, page_count: int, visitors: Ints | None = None) -> Self:
        """A session is its own visitor if those are unknown, or so few that one's habit is a profile."""
        if visitors is None or visitors.max(initial=0) < _FEW_VISITORS:
            visitors = np.arange(len(bounds) - 1)
        return cls(bounds, pages, *page_sets(_sessions(bounds), pages, len(bounds) - 1, page_count), visitors)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def fitting_bytes(self) -> int:
        """About the memory that one fit on some of these sessions needs."""
        return _FIT_BYTES + _FIT_BYTES_PER_PAGE * self.sets.page_count

    @property
    def set_lengths(self) -> Ints:
        """The number of distinct pages in each session."""
        return self.sets.lengths[self.rows]

    @cached_property
    def sessions(self) -> Ints:
        """The session of each entry of `pages`."""
        return _sessions(self.bounds)

    def take(self, sessions: Ints) -> "SessionSequences":
        kept, rows, weights = np.unique(self.rows[sessions], return_inverse=True, return_counts=True)
        sets = self.sets.take(kept, weights.astype(float))
        return SessionSequences(
            *take_runs(self.bounds, self.pages, sessions), sets, rows, self.visitors[sessions]
        )

    def sample(self, size: int, random: np.random.Generator) -> "SessionSequences":
        if len(self) <= size:
            return self
        return self.take(np.sort(random.choice(len(self), size, replace=False)))

    def halves(self, random: np.random.Generator) -> list[Ints]:
        """Split the sessions at random, so that no visitor is in both halves."""
        visitors, of_session = np.unique(self.visitors, return_inverse=True)
        side = (random.permutation(len(visitors)) % 2)[of_session]
        return [np.flatnonzero(side == half) for half in (0, 1)]


def _sessions(bounds: Ints) -> Ints:
    return np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))
