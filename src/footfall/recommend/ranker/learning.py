"""Learn the ranker's weights, and evaluate it, on visits that are held out by time.

The latest visits are cut into periods. The clicks of each are predicted by a model of only the visits
before it. The last period is first a test of the weights that the others gave, and then adds to them.
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np

from footfall.columns import Floats, Ints, Mask
from footfall.job import Job
from footfall.recommend.ranker import ranking
from footfall.recommend.ranker.model import Traffic, fit
from footfall.recommend.ranker.ranking import CANDIDATES, CONTEXTS, FEATURES, MRR_DEPTH, Examples
from footfall.store.manifest import Evaluation

_HIT_DEPTH = 5  # the ranks that count for the hit rate: as many as are offered by default
_PERIOD_SHARE = 0.15  # of the clicks, so that over half are left to count the first model from
_MIN_PERIOD_CLICKS, _MAX_PERIOD_CLICKS = 30, 6000  # fewer teach nothing, and more cost time and memory
# Adam's settings. Its moments have short memories, since it takes only a few hundred steps.
_EPOCHS, _MIN_STEPS, _BATCH_SIZE, _LEARNING_RATE = 3, 80, 128, 0.02
_BETA1, _BETA2, _EPSILON = 0.8, 0.98, 1e-4
# Towards the prior, in clicks' worth. The weights that depend on the context need more evidence.
_L2_PENALTY = np.array([100] + [300] * (CONTEXTS - 1), np.float32)


def prior_weights() -> Floats:
    """The weights that rank by the retrieval score alone."""
    weights = np.zeros((CONTEXTS, FEATURES), np.float32)
    weights[0, ranking.RETRIEVAL_SCORE] = 1
    return weights


def learn(
    traffic: Traffic, started: Ints, offered: Callable[[int], Mask], job: Job
) -> tuple[Floats, Evaluation | None]:
    """The weights, and their evaluation if there are enough clicks.

    `started` has each visit's time, and `offered` gives the pages that could be offered before a visit.
    """
    prior = prior_weights()
    _, is_click = traffic.index_views()
    is_click[traffic.bounds[:-1]] = False
    clicks = np.flatnonzero(is_click)
    visits = np.searchsorted(traffic.bounds, clicks, "right") - 1
    period_clicks = min(_MAX_PERIOD_CLICKS, int(_PERIOD_SHARE * len(clicks)))
    if period_clicks < _MIN_PERIOD_CLICKS:
        return prior, None
    period_count = 2 if period_clicks == _MAX_PERIOD_CLICKS else 3
    first_visits = np.unique(visits[-period_count * period_clicks :: period_clicks]).tolist()
    cuts = [*first_visits, len(started)]

    def examples_of(period: tuple[int, int]) -> Examples:
        start, stop = np.searchsorted(visits, period)
        rows = slice(start, min(stop, start + 2 * _MAX_PERIOD_CLICKS))  # one visit may be very long
        model, count = fit(traffic.before(period[0]), offered(period[0])), len(clicks[rows])
        examples = Examples(
            np.zeros((count, CANDIDATES, FEATURES), np.float32),
            np.zeros((count, CONTEXTS), np.float32),
            *np.zeros((4, count), np.int32),
        )
        queries = traffic.views, traffic.hosts.astype(np.int32), traffic.bounds[visits[rows]], clicks[rows]
        ranking.replay(model, ranking.scratch_for(model), *queries, examples)
        return examples

    *earlier, last = job.map(examples_of, pairwise(cuts))
    tested, final = job.map(lambda periods: _train(periods, prior), [earlier, [*earlier, last]])
    scores = {
        "footfall": metrics(_ranks(last, tested)),
        "popularity": metrics(last.popularity_ranks),
        "profiles": metrics(last.profile_ranks),
    }
    since = datetime.fromtimestamp(started[cuts[-2]] // 10**6, UTC).isoformat()
    return final, Evaluation(visits=cuts[-1] - cuts[-2], clicks=len(last.sizes), since=since, scores=scores)


def metrics(ranks: Ints) -> dict[str, float]:
    """The hit rate and the mean reciprocal rank, given each clicked page's rank from 1."""
    hit_rate = np.count_nonzero(ranks <= _HIT_DEPTH) / len(ranks)
    mrr = np.where(ranks <= MRR_DEPTH, 1 / ranks, 0).mean()
    return {"hit_rate": round(float(hit_rate), 4), "mrr": round(float(mrr), 4)}


def _train(periods: Sequence[Examples], prior: Floats) -> Floats:
    """Maximise the penalised likelihood of the clicked pages, by Adam with a linearly falling rate."""
    weights, (mean, mean_square) = prior.copy(), np.zeros((2, *prior.shape), np.float32)
    buffers = np.zeros(FEATURES, np.float32), np.zeros(CANDIDATES, np.float32)
    random = np.random.default_rng(0)
    labelled = [np.flatnonzero(period.labels >= 0) for period in periods]
    batch_count = -(-max(1, sum(map(len, labelled))) // _BATCH_SIZE)
    steps = max(_EPOCHS * batch_count, _MIN_STEPS)
    batches = [np.array_split(random.permutation(rows), batch_count) for rows in labelled]
    for step in range(1, steps + 1):
        gradient = _L2_PENALTY[:, None] / batch_count * (weights - prior)
        for period, its_batches in zip(periods, batches, strict=True):
            ranking.add_gradient(period, its_batches[step % batch_count], weights, *buffers, gradient)
        mean += (1 - _BETA1) * (gradient - mean)
        mean_square += (1 - _BETA2) * (gradient**2 - mean_square)
        rate = _LEARNING_RATE * (1 - step / steps) * (1 - _BETA2**step) ** 0.5 / (1 - _BETA1**step)
        weights -= rate * mean / np.sqrt(mean_square + _EPSILON)
    return weights


def _ranks(examples: Examples, weights: Floats) -> Ints:
    """Each clicked page's rank under these weights. Ties count against it."""
    logits = np.einsum(
        "ecf,ef->ec", examples.log_features, np.einsum("et,tf->ef", examples.contexts, weights)
    )
    clicked = np.take_along_axis(logits, examples.labels[:, None], 1)
    is_ahead = (logits >= clicked) & (np.arange(CANDIDATES) < examples.sizes[:, None])
    return np.where(examples.labels < 0, MRR_DEPTH + 1, np.count_nonzero(is_ahead, axis=1))
