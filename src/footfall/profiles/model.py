"""The fitted models. Each places any set of pages among the profiles, which are numbered from 0."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from footfall.columns import Floats, Ints, Mask
from footfall.profiles.medoids.clustering import MembershipModel
from footfall.profiles.medoids.dissimilarity import SessionDissimilarity
from footfall.profiles.mixture.em import Mixture
from footfall.profiles.sessions import PageSets, SessionSequences
from footfall.profiles.tree import PageTree

NONE = -1
LEAST_SESSIONS = 3  # the paper's least size of a valid profile
_LEAST_MEMBERSHIP = 0.001  # smaller ones are not stored
LEAST_RESPONSIBILITY = 0.3  # with less from the profiles, a session or a page is background


@dataclass(frozen=True)
class Placement:
    """The profile, or NONE, and the fuzzy memberships of each of some sessions."""

    labels: Ints
    memberships: sparse.csr_array  # sessions × profiles

    def take(self, rows: Ints) -> "Placement":
        return Placement(self.labels[rows], self.memberships[rows])

    def profile_ids(self, ids: Ints) -> pa.Array:
        """The labels as the profiles' lasting `ids`, with NULL for NONE."""
        return pa.array(ids[self.labels], mask=self.labels == NONE)


@dataclass(frozen=True)
class MixtureModel:
    """The default method's model: a mixture, and the profile that each page belongs to."""

    mixture: Mixture
    of_cluster: Ints  # each cluster's profile, or NONE
    of_page: Ints  # the profile of a visit to that page alone, or NONE

    @property
    def count(self) -> int:
        return int(max(self.of_cluster.max(), self.of_page.max(initial=NONE))) + 1

    def place(self, sets: PageSets, fitted: Floats | None = None) -> Placement:
        """Give each set the profile of its largest mixture weight. `fitted` is as for `Mixture.posterior`.

        One that the mixture leaves, or that has one page, is in the profile that half of its pages belong to.
        """
        posterior, is_profile = self.mixture.posterior(sets, fitted), self.of_cluster != NONE
        is_placed = posterior.responsibilities.sum(axis=1, where=is_profile) >= LEAST_RESPONSIBILITY
        is_placed &= sets.lengths > 1
        weights = posterior.mixture_weights
        rows, clusters = np.nonzero((weights >= _LEAST_MEMBERSHIP) & is_profile & is_placed[:, None])
        owners = self.of_page[sets.pages]
        voting = np.flatnonzero((owners != NONE) & ~is_placed[sets.rows])
        values = np.append(weights[rows, clusters], 1 / sets.lengths[sets.rows[voting]])
        cells = np.append(rows, sets.rows[voting]), np.append(self.of_cluster[clusters], owners[voting])
        memberships = sparse.csr_array((values, cells), (len(sets), self.count))
        if not self.count:
            return Placement(np.full(len(sets), NONE), memberships)
        is_placed |= memberships.max(axis=1).toarray() >= 0.5
        return Placement(np.where(is_placed, memberships.argmax(axis=1), NONE), memberships)


@dataclass(frozen=True)
class MedoidModel:
    """The published methods' model: a medoid for each cluster, and one of equations 6 to 9."""

    medoids: PageSets
    tree: PageTree
    membership: MembershipModel
    scales: Floats
    of_cluster: Ints  # each cluster's profile, or NONE

    @property
    def count(self) -> int:
        return int(self.of_cluster.max()) + 1

    def place(self, sets: PageSets) -> Placement:
        """Give each set the profile of its nearest medoid."""
        distances = SessionDissimilarity(sets, self.tree).to_sets(self.medoids)
        memberships = self.membership(distances, self.scales)[:, self.of_cluster != NONE]
        memberships[memberships < _LEAST_MEMBERSHIP] = 0
        return Placement(np.append(self.of_cluster, NONE)[closest(distances)], sparse.csr_array(memberships))


Model = MixtureModel | MedoidModel


def closest(distances: Floats) -> Ints:
    """Each session's nearest medoid, or NONE if it has nothing in common with any."""
    return np.where(distances.min(axis=1) < 1, distances.argmin(axis=1), NONE)


def renumbered(is_kept: Mask) -> Ints:
    """Consecutive numbers for the kept clusters, and NONE for the others."""
    return np.where(is_kept, is_kept.cumsum() - 1, NONE)


@dataclass(frozen=True)
class Profiles:
    """The result of either method."""

    model: Model
    placement: Placement  # of each row of the fitted sessions' `sets`
    tree_name: str
    tree: PageTree
    is_hub: Mask  # for each page
    recluster: Callable[[SessionSequences, np.random.Generator], Ints]  # labels by a fresh fit of this size
    shortest: int = 1  # sessions of fewer pages took no part in the clustering
    medoids: Ints | None = None  # each profile's, as a row of `sets`, if the method has medoids
    is_sure: bool = True  # False if the profiles are there only because a number was asked for
    names: Sequence[str] = ()  # of each profile, if finding it gave it one
