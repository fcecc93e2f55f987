"""Learn the weights of the blend, and measure it, on visits that are held out by time.

The latest visits are cut into periods. The clicks of each are predicted by a model of only the visits
before it. The last period is first a test of the weights that the others gave, and then adds to them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from footfall.columns import Floats, Ints, Mask
from footfall.compiled import kernel
from footfall.job import Job
from footfall.recommend import ranking
from footfall.recommend.model import fit
from footfall.recommend.ranking import BLENDED, FEATURES, SHORTLIST, SITUATIONS
from footfall.recommend.traffic import Traffic

HIT, DEPTH = 5, 20  # the ranks that count for the hit rate, and for the mean reciprocal rank
_PERIODS, _PERIOD = 3, 0.15  # how many, and the most of the visits that each takes
_CLICKS = 6000  # and the most clicks
_LEAST_CLICKS = 30
_LONGEST = 200  # views of a visit's past
_EPOCHS, _BATCH, _RATE = 4, 32, 0.01
_PULL = np.array([20] + [60] * (SITUATIONS - 1), np.float32)  # towards the rough blend, in clicks


@dataclass(frozen=True)
class Evaluation:
    first_visit: int
    clicks: int
    scores: dict[str, dict[str, float]]


@dataclass(frozen=True)
class _Period:
    """A row for each click."""

    logs: Floats  # clicks × shortlist × features
    situations: Floats
    sizes: Ints
    answers: Ints  # the place on the shortlist of the page that came next, or -1
    others: Ints  # its rank by popularity and by profiles alone


def learn(traffic: Traffic, offered: Callable[[int], Mask], job: Job) -> tuple[Floats, Evaluation | None]:
    """`offered` gives the pages that could be offered before a visit."""
    weights = np.zeros((SITUATIONS, FEATURES), np.float32)
    weights[0, BLENDED] = 1
    is_click = traffic.by_page()[1]
    is_click[traffic.bounds[:-1]] = False
    clicks = np.flatnonzero(is_click)
    visits = np.searchsorted(traffic.bounds, clicks, "right") - 1
    each = min(_CLICKS, int(_PERIOD * len(clicks)))
    if each < _LEAST_CLICKS:
        return weights, None
    cuts = [*np.unique(visits[-_PERIODS * each :: each]).tolist(), len(traffic.profiles)]

    def predict(period: tuple[int, int]) -> _Period:
        start, stop = np.searchsorted(visits, period)
        some = slice(start, min(stop, start + 2 * _CLICKS))
        model = fit(traffic.before(period[0]), offered(period[0]))
        return _Period(
            *_predict(model, traffic.views, traffic.hosts, traffic.bounds[visits[some]], clicks[some])
        )

    *earlier, last = job.map(predict, pairwise(cuts))
    tested, final = job.map(lambda it: _train(it, weights), [earlier, [*earlier, last]])
    ranks = {"footfall": _ranks(last.logs, last.situations, last.sizes, last.answers, tested)}
    ranks |= {"popularity": last.others[:, 0], "profiles": last.others[:, 1]}
    return final, Evaluation(cuts[-2], len(last.sizes), {name: scores(it) for name, it in ranks.items()})


def scores(ranks: Ints) -> dict[str, float]:
    """Ranks count from 1."""
    found = {"hit_rate": ranks <= HIT, "mrr": (ranks <= DEPTH) / ranks}
    return {name: round(float(it.mean()), 4) for name, it in found.items()}


def _train(periods: Sequence[_Period], prior: Floats) -> Floats:
    """Raise the likelihood of the pages that came next, by Adam."""
    weights, moments = prior.copy(), np.zeros((2, *prior.shape), np.float32)
    rows = [np.flatnonzero(it.answers >= 0) for it in periods]
    count, random, step = sum(map(len, rows)), np.random.default_rng(0), 0
    epochs = max(_EPOCHS, min(20, 30_000 // max(count, 1)))
    steps = epochs * sum(-(-len(it) // _BATCH) for it in rows)
    for _ in range(epochs):
        for it, known in zip(periods, rows, strict=True):
            clicks = it.logs, it.situations, it.sizes, it.answers, random.permutation(known)
            step = _descend(*clicks, prior, _PULL / max(count, 1), weights, moments, step, steps)
    return weights


@kernel
def _descend(
    logs: Any, situations: Any, sizes: Any, answers: Any, order: Any,
    prior: Any, pull: Any, weights: Any, moments: Any, step: int, steps: int,
) -> int:  # fmt: skip
    now, chances, slope = (
        np.empty(FEATURES, np.float32),
        np.empty(SHORTLIST, np.float32),
        np.empty_like(prior),
    )
    for start in range(0, len(order), _BATCH):
        for row in range(SITUATIONS):
            for feature in range(FEATURES):
                slope[row, feature] = _BATCH * pull[row] * (weights[row, feature] - prior[row, feature])
        for click in order[start : start + _BATCH]:
            mine = logs[click]
            ranking.weigh(mine, sizes[click], situations[click], weights, now, chances)
            chances[answers[click]] -= 1
            for feature in range(FEATURES):
                now[feature] = 0
            for rank in range(sizes[click]):
                for feature in range(FEATURES):
                    now[feature] += chances[rank] * mine[rank, feature]
            for row in range(SITUATIONS):
                for feature in range(FEATURES):
                    slope[row, feature] += situations[click, row] * now[feature]
        step += 1
        rate = _RATE * (1 - (step - 1) / steps) * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        for row in range(SITUATIONS):
            for feature in range(FEATURES):
                value = slope[row, feature]
                moments[0, row, feature] += 0.1 * (value - moments[0, row, feature])
                moments[1, row, feature] += 0.01 * (value * value - moments[1, row, feature])
                weights[row, feature] -= (
                    rate * moments[0, row, feature] / np.sqrt(moments[1, row, feature] + 1e-4)
                )
    return step


@kernel
def _predict(model: Any, views: Any, hosts: Any, starts: Any, clicks: Any) -> Any:
    count, work = len(clicks), ranking.workspace(model)
    logs = np.empty((count, SHORTLIST, FEATURES), np.float32)
    situations, sizes = np.empty((count, SITUATIONS), np.float32), np.empty(count, np.int32)
    answers, others = np.full(count, -1, np.int32), np.full((count, 2), DEPTH + 1, np.int32)
    pages, features = np.empty(SHORTLIST, np.int32), np.empty((SHORTLIST, FEATURES), np.float32)
    chances = np.empty(len(model.sizes), np.float32)
    for row in range(count):
        seen, page = views[max(starts[row], clicks[row] - _LONGEST) : clicks[row]], views[clicks[row]]
        host = hosts[seen[-1]]
        sizes[row] = ranking.shortlist(model, seen, host, work, chances, pages, features, situations[row])
        ranking.take_logarithms(features, sizes[row], logs[row])
        for rank in range(sizes[row]):
            if pages[rank] == page:
                answers[row] = rank
        others[row, 0] = _rank_in(model.popular, page, seen, model.hosts, host)
        others[row, 1] = _rank_in(
            model.favourites[ranking.place(model, seen, chances)], page, seen, model.hosts, host
        )
    return logs, situations, sizes, answers, others


@kernel
def _rank_in(ranked: Any, page: int, seen: Any, hosts: Any, host: int) -> int:
    rank = 1
    for other in ranked:
        if rank > DEPTH or other == page:
            return rank
        rank += hosts[other] == host and other not in seen
    return DEPTH + 1


@kernel
def _ranks(logs: Any, situations: Any, sizes: Any, answers: Any, weights: Any) -> Any:
    now, chances = np.empty(FEATURES, np.float32), np.empty(SHORTLIST, np.float32)
    ranks = np.full(len(sizes), DEPTH + 1)
    for click in range(len(sizes)):
        if answers[click] >= 0:
            ranking.weigh(logs[click], sizes[click], situations[click], weights, now, chances)
            ranks[click] = 0
            for rank in range(sizes[click]):
                ranks[click] += chances[rank] >= chances[answers[click]]
    return ranks
