"""The default method: the page tree, the number of profiles and the background all come from the data.

Sessions of two pages or more are clustered, and each cluster is tested on sessions that it was not fitted on.
A visit of one page joins the profile that its page belongs to, or else those of the same subject.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from footfall.columns import Floats, Ints, Mask, count_distinct, matches, totals
from footfall.job import Job
from footfall.profiles.mixture import search, validation
from footfall.profiles.mixture.em import BACKGROUND, Mixture
from footfall.profiles.model import (
    LEAST_RESPONSIBILITY,
    LEAST_SESSIONS,
    NONE,
    MixtureModel,
    Profiles,
    renumbered,
)
from footfall.profiles.sessions import SessionSequences
from footfall.profiles.subjects import Content, Subject, find_subjects
from footfall.profiles.tree import PageTree, group_tree

MOST_CLUSTERS, SEARCH_SAMPLE = 80, 25_000  # bound the time of the search: clusters proposed, and sessions
_MANY = 30  # clusters; and no more subjects than this are added
_HOME = r"^[^/]*/?$|^[^/]*/[a-z]{2}([-_][a-zA-Z]{2})?$|/Main_Page$"
_HUB_SHARE = 0.05  # of the sessions, that see a hub
_HUB_SHORTFALL = 3  # three clusters in four see a hub at least 1/this as often as everyone does
_KNOWN = 2  # sessions of a half; a page that fewer saw is rare
_BREADTH, _OVERLAP, _WIDER = 20, 0.1, 4  # the least of each that makes a cluster background: see `_broadest`
_RECLUSTER_POOL = 200  # candidate medoids; few, since stability fits several times


@dataclass(frozen=True)
class _Clusters:
    """The result of the search among sessions of two pages or more."""

    tree_name: str
    tree: PageTree
    mixture: Mixture
    responsibilities: Floats
    is_profile: Mask
    is_hub: Mask
    is_sure: bool = True


def find_profiles(
    sequences: SessionSequences, urls: pa.Array, paths: PageTree, content: Content, job: Job
) -> Profiles:
    """Cluster the longer sessions, add the subjects of the rest, and drop the profiles that are too small."""
    sets, wanted = sequences.sets, job.settings.profiles
    is_home = matches(urls, _HOME) & (
        sets.page_totals >= min(sets.page_totals.max(), _HUB_SHARE * len(sequences))
    )
    found = _cluster(sequences, paths, content, is_home, job)
    mixture, of_cluster = found.mixture, renumbered(found.is_profile)
    fitted = np.zeros((len(sets), len(of_cluster)), np.float32)
    fitted[sets.lengths > 1] = found.responsibilities  # both are in the order of their sets' hashes
    alone = mixture.of_pages() * found.is_profile
    of_page = np.where(
        (alone.max(axis=1) >= LEAST_RESPONSIBILITY) & ~found.is_hub, of_cluster[alone.argmax(axis=1)], NONE
    )
    model = MixtureModel(mixture, of_cluster, of_page)

    subjects = find_subjects(sequences, of_page != NONE, found.is_hub, urls, paths, content)
    names = [""] * model.count + _add_subjects(subjects, model, sets.page_totals, wanted)
    placed = model.place(sets, fitted)
    while (is_small := _too_small(sequences, placed.labels, model.count)).any():
        numbers, names = np.append(renumbered(~is_small), NONE), np.compress(~is_small, names).tolist()
        model = MixtureModel(mixture, numbers[model.of_cluster], numbers[model.of_page])
        placed = model.place(sets, fitted)
    count = len(of_cluster) - 1

    def recluster(some: SessionSequences, random: np.random.Generator) -> Ints:
        fit = search.propose(some, found.tree, count + count // 2 + 2, random, _RECLUSTER_POOL)
        return search.merge(fit, count, count, search.QUICK_PASSES).labels[some.rows] - 1

    return Profiles(
        model,
        placed,
        found.tree_name,
        found.tree,
        found.is_hub,
        recluster,
        2,
        is_sure=found.is_sure,
        names=names,
    )


def _add_subjects(
    subjects: list[Subject], model: MixtureModel, views: Floats, wanted: int | None
) -> list[str]:
    """Give a subject's free pages to the profile that has most of it, or a new one. Returns new names."""
    names = list[str]()
    for subject in subjects:
        owners = model.of_page[subject.pages]
        profile = int(totals(owners + 1, views[subject.pages]).argmax()) - 1
        if profile == NONE and len(names) < _MANY and model.count < (wanted or np.inf):
            profile = model.count
            names.append(subject.name)
        model.of_page[subject.pages[owners == NONE]] = profile
    return names


def _cluster(
    everyone: SessionSequences, paths: PageTree, content: Content, is_home: Mask, job: Job
) -> _Clusters:
    """Choose the tree on held-out sessions, fit on all and on each half, and test across the halves."""
    longer = everyone.take(np.flatnonzero(everyone.set_lengths > 1))
    wanted, random = job.settings.profiles, np.random.default_rng(job.settings.seed)
    searched = longer.sample(SEARCH_SAMPLE, random)
    if len(longer) < LEAST_SESSIONS:
        mixture = Mixture.of(everyone.sets, np.ones((len(everyone.sets), 1), np.float32), paths.groups(1))
        return _Clusters("path", paths, mixture, np.zeros((len(longer.sets), 1)), np.zeros(1, bool), is_home)
    if min(map(len, sides := searched.halves(random))) < LEAST_SESSIONS:
        sides = [np.arange(len(searched))] * 2  # too few for two clusters, so only --profiles gives one
    halves, most = [searched.take(side) for side in sides], max(MOST_CLUSTERS, wanted or 0)
    trees = {"path": paths, "together": None}  # the latter is learned from the sessions of each fit
    if content.topic_of is not None:
        trees["topics"] = group_tree(content.topic_of)

    def fit_on(task: tuple[SessionSequences, str, np.random.Generator]) -> tuple[search.Fit, PageTree]:
        some, name, own_random = task
        tree = trees[name] or search.cooccurrence_tree(
            (longer if some is searched else some).sets, own_random
        )
        return search.merge(search.propose(some, tree, most, own_random), most), tree

    fits = partial(job.map, fit_on, task_bytes=searched.fitting_bytes)
    tried = dict(zip(trees, fits((halves[0], name, random.spawn(1)[0]) for name in trees), strict=True))
    name = max(tried, key=lambda name: tried[name][0].model.e_step(halves[1].sets)[1])
    job.progress.reach(0.3)
    (fit, tree), (second, _) = fits((some, name, random.spawn(1)[0]) for some in (searched, halves[1]))
    # Of many clusters, those that a half cannot tell apart would come and go from run to run.
    fit = search.merge(fit, max(_MANY, min(tried[name][0].count, second.count), wanted or 0))
    job.progress.reach(0.6)

    is_hub = is_home | _hubs(fit)
    while (
        parts := validation.parts_of_one(
            searched, np.where(is_hub, validation.UNKNOWN, fit.owners), fit.count + 1
        )
    ).any():
        fit = search.join(fit, parts)
    is_profile = _proven(fit, (tried[name][0], second), sides, is_hub)
    is_profile &= ~_broadest(fit, is_profile, is_hub)
    is_sure = not wanted or bool(is_profile.any())
    if wanted:
        is_profile = is_profile if is_sure else np.arange(fit.count + 1) != BACKGROUND
        fit, is_profile = search.resize(fit, is_profile, wanted, random)
    if searched is not longer:
        fit = search.extend(fit, longer)
    return _Clusters(name, tree, fit.model, fit.responsibilities, is_profile, is_hub, is_sure)


def _proven(fit: search.Fit, folds: Sequence[search.Fit], sides: Sequence[Ints], is_hub: Mask) -> Mask:
    """Test each half's clusters on the other half. `sides` are the halves' sessions in the whole fit.

    Rare pages are first passed over, as strays blur the evidence. But a large site may have no others.
    """
    labels = fit.labels[fit.sequences.rows]
    owners = [_clusters_of_pages(fold, labels[side]) for fold, side in zip(folds, sides, strict=True)]
    for least in (_KNOWN, 0):
        first, second = (
            validation.evidence_of(
                other.sequences,
                np.where(is_hub | (fold.sequences.sets.page_totals < least), validation.UNKNOWN, clusters),
                fit.count + 1,
            )
            for fold, other, clusters in zip(folds, folds[::-1], owners, strict=True)
        )
        if (is_proven := validation.proven(first + second)).any():
            break
    return is_proven


def _clusters_of_pages(fold: search.Fit, labels: Ints) -> Ints:
    """Each page's cluster in a half's fit, numbered as the one in `labels` with the most similar sessions."""
    both = np.zeros((fold.count + 1, labels.max() + 1))
    np.add.at(both, (fold.labels[fold.sequences.rows], labels), 1)
    both[BACKGROUND] = 0
    nearest = (both**2 / np.maximum(totals(labels), 1)).argmax(axis=1)
    return np.asarray(nearest[fold.owners])


def _hubs(fit: search.Fit) -> Mask:
    """Popular pages that most clusters pass through."""
    counts, sizes = fit.page_counts, fit.sequences.sets.sizes(fit.labels, fit.count + 1)
    overall, is_voting = counts.sum(axis=0) / sizes.sum(), sizes >= LEAST_SESSIONS
    is_hub = (overall >= _HUB_SHARE) & (is_voting.sum() > 1)
    if is_hub.any():
        rates = counts[np.ix_(is_voting, is_hub)] / sizes[is_voting, None]
        is_hub[is_hub] = np.quantile(rates, 0.25, axis=0, method="lower") >= overall[is_hub] / _HUB_SHORTFALL
    return np.asarray(is_hub)


def _broadest(fit: search.Fit, is_profile: Mask, is_hub: Mask) -> Mask:
    """Marks the profile of the most pages, if it ranges over the others' pages too, and so is background.

    Breadth is the Hill number of order ½, in pages. Overlap is the share of its views that are of another
    profile's pages, over those pages' share of the site, in the median. Their product must stand out.
    """
    is_broadest, profiles = np.zeros_like(is_profile), np.flatnonzero(is_profile)
    if len(profiles) > 1:
        counts = fit.page_counts[profiles] * ~is_hub
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        owns = (fit.owners == profiles[:, None]).astype(np.float32)
        overlaps = shares @ owns.T / np.maximum(owns.mean(axis=1), 1e-9)
        np.fill_diagonal(overlaps, np.nan)
        breadth, overlap = np.sqrt(shares).sum(axis=1) ** 2, np.nanmedian(overlaps, axis=1)
        cover, widest = breadth * overlap, breadth.argmax()
        is_wider = cover[widest] >= _WIDER * np.median(np.delete(cover, widest))
        is_broadest[profiles[widest]] = (
            is_wider and overlap[widest] >= _OVERLAP and breadth[widest] >= _BREADTH
        )
    return is_broadest


def _too_small(sequences: SessionSequences, labels: Ints, count: int) -> Mask:
    return count_distinct(labels[sequences.rows] + 1, sequences.visitors, count + 1)[1:] < LEAST_SESSIONS
