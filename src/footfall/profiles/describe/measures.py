"""Measures of each profile: its usual path, its medoid, its distance from the others, and its stability."""

import numpy as np

from footfall.columns import Floats, Ints, run_starts, totals
from footfall.job import Job
from footfall.profiles.medoids.dissimilarity import SessionDissimilarity
from footfall.profiles.model import LEAST_SESSIONS, NONE, Profiles
from footfall.profiles.sessions import SessionSequences

_LONGEST_PATH = 6  # pages; what fits on a line of the report
_COMPARED, _LEAST_COMPARED = 2400, 10  # sessions in all, since the cost is quadratic, and of each profile
_USUAL_LENGTHS = 0.4, 0.8  # quantiles that bound a medoid's; under a tree, a lone page is near everything
_RESAMPLES, _RESAMPLED = 4, 3000  # bound the time: fits, and sessions in each, shared among the profiles
_MOST_RESAMPLED = 0.75  # of a profile's sessions, so that the resamples differ


def usual_path(sequences: SessionSequences) -> tuple[int, list[int], int]:
    """The commonest entry, the greedy path by the commonest move to a new page, and the commonest exit."""
    pages, bounds = sequences.pages, sequences.bounds
    entry, exit = (int(np.bincount(pages[at]).argmax()) for at in (bounds[:-1], bounds[1:] - 1))
    moves = np.flatnonzero(~run_starts(sequences.sessions))
    before, after, path = pages[moves - 1], pages[moves], [entry]
    while len(path) < min(_LONGEST_PATH, np.median(sequences.set_lengths)):
        onward = np.bincount(after[before == path[-1]], minlength=sequences.sets.page_count)
        onward[path] = 0
        if onward.max() <= 1:
            break
        path.append(int(onward.argmax()))
    return entry, path, exit


def distances_and_medoids(
    measure: SessionDissimilarity, members: list[Ints], random: np.random.Generator
) -> tuple[Floats, Ints]:
    """The mean dissimilarity within and between profiles, and each one's medoid.

    `members` and the medoids are rows of the measure. A large profile is sampled.
    """
    most = max(_LEAST_COMPARED, _COMPARED // len(members))
    drawn = [rows if len(rows) <= most else random.choice(rows, most, replace=False) for rows in members]
    sets, counts = measure.sets.take(np.concatenate(drawn)), np.array([len(rows) for rows in drawn])
    starts, medoids = counts.cumsum() - counts, []
    sums = np.add.reduceat(measure.among(sets).to_sets(sets), starts, axis=1)
    for profile, (start, rows) in enumerate(zip(starts, drawn, strict=True)):
        lengths, costs = measure.sets.lengths[rows], sums[start : start + len(rows), profile].round(9)
        is_unusual = lengths < np.quantile(lengths, _USUAL_LENGTHS[0], method="lower")
        is_unusual |= lengths > np.quantile(lengths, _USUAL_LENGTHS[1], method="higher")
        medoids.append(rows[np.lexsort((-measure.sets.weights[rows], costs, is_unusual))[0]])
    pairs = np.outer(counts, counts) - np.diag(counts)
    return np.add.reduceat(sums, starts, axis=0) / np.maximum(pairs, 1), np.array(medoids)


def stability(sequences: SessionSequences, found: Profiles, job: Job) -> Floats:
    """Each profile's mean Jaccard index with the most similar cluster of a fresh fit on a subsample.

    It is NaN for a subject, whose visits are not clustered.
    """
    sessions = np.flatnonzero(sequences.set_lengths >= found.shortest)
    labels, count = found.placement.labels[sequences.rows[sessions]], found.model.count
    sizes, is_clustered = (
        totals(labels + 1, size=count + 1),
        np.isin(np.arange(count), found.model.of_cluster),
    )
    if not is_clustered.any():
        return np.full(count, np.nan)
    probability = np.minimum(_MOST_RESAMPLED, _RESAMPLED / (count + 1) / np.maximum(sizes, 1))[labels + 1]

    def resample(random: np.random.Generator) -> Floats:
        drawn = np.flatnonzero(random.random(len(labels)) < probability)
        if len(drawn) < LEAST_SESSIONS:
            return np.zeros(count)
        again = found.recluster(sequences.take(sessions[drawn]), random)
        both = np.zeros((count + 1, again.max() + 2))
        np.add.at(both, (labels[drawn] + 1, again + 1), 1)
        either = both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both
        both[:, NONE + 1] = 0
        return np.asarray((both / np.maximum(either, 1)).max(axis=1)[1:])

    randoms = np.random.default_rng([job.settings.seed, 1]).spawn(_RESAMPLES)
    indices = list(job.map(resample, randoms, sequences.fitting_bytes))
    return np.where(is_clustered, np.mean(indices, axis=0), np.nan)
