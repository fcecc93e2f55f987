"""How far each profile depends on the sessions that happened to be logged."""

import numpy as np

from footfall.columns import Floats, totals
from footfall.job import Job
from footfall.profiles.journeys import Journeys
from footfall.profiles.model import LEAST_SESSIONS, NONE, Found

_RESAMPLES = 4
_RESAMPLED = 3000  # sessions in all, shared equally among the profiles


def stability(journeys: Journeys, found: Found, job: Job) -> Floats:
    """How well each profile comes back when at most three quarters of the sessions are clustered afresh.

    This is the mean Jaccard index of its sessions and those of the most similar new cluster. It is NaN
    for a profile of single-page visits, which is counted and not clustered.
    """
    sessions = np.flatnonzero(journeys.sets.lengths[journeys.rows] >= found.shortest)
    labels, count = found.labels[journeys.rows[sessions]], found.model.count
    sizes = totals(labels + 1, size=count + 1)
    chance = np.minimum(0.75, _RESAMPLED / (count + 1) / np.maximum(sizes, 1))[labels + 1]

    def resample(random: np.random.Generator) -> Floats:
        drawn = np.flatnonzero(random.random(len(labels)) < chance)
        if len(drawn) < LEAST_SESSIONS:
            return np.zeros(count)
        again = found.recluster(journeys.take(sessions[drawn]), random)
        both = np.zeros((count + 1, again.max() + 2))
        np.add.at(both, (labels[drawn] + 1, again + 1), 1)
        either = both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both
        both[:, NONE + 1] = 0
        return np.asarray((both / np.maximum(either, 1)).max(axis=1)[1:])

    randoms = np.random.default_rng([job.settings.seed, 1]).spawn(_RESAMPLES)
    return np.where(
        sizes[1:] > 0, np.mean(list(job.map(resample, randoms, journeys.fitting_bytes)), axis=0), np.nan
    )
