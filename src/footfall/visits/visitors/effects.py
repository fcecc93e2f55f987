"""A two-class mixture whose prior odds are a sum of group effects, fitted on each day's past alone.

Row i is of the first class with the prior probability p = logistic(sum of its groups' effects), and what it
did is `ratio` times as likely in that class as in the other. The effects maximise

    sum of log(p × ratio + 1 - p)  -  sum of (effect - its prior mean)² / (2 × its prior variance)

by Fisher scoring with backfitting. A row's effects come from the other rows of its own and the earlier days
in a window, so no row vouches for itself, and no later day changes a verdict.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from footfall.columns import Floats, Ints, Mask, totals

WINDOW_DAYS = 28
_PASSES = 8
_LEAST_CURVATURE, _LONGEST_STEP = 0.02, 1.0  # keep the steps short where a probability is near 0 or 1


class Window:
    """Sums over the rows that share a row's key and flags, on its day and those before it."""

    def __init__(self, day: Ints, key: Ints | Mask | None = None, *flags: Mask) -> None:
        """A key has at most 32 bits."""
        self._day, self._key, self._flags = day, key, flags

    @cached_property
    def _cells(self) -> tuple[Ints, Ints]:
        """Each row's cell, which is its group on its day, and the first cell in each cell's window."""
        key = np.zeros(len(self._day), np.int64) if self._key is None else self._key.astype(np.int64)
        for flag in self._flags:
            key = 2 * key + flag
        day = self._day - self._day.min(initial=np.iinfo(np.int32).max)
        cells, of_row = np.unique(key * (int(day.max(initial=0)) + WINDOW_DAYS) + day, return_inverse=True)
        return of_row, cells.searchsorted(cells - WINDOW_DAYS, "right")

    def sums(self, values: Floats | Mask | None = None) -> Floats:
        if values is not None and not values.any():
            return np.zeros(len(values))
        of_row, first = self._cells
        running = np.append(0, totals(of_row, values).cumsum())
        return np.asarray((running[1:] - running[first])[of_row])


@dataclass(frozen=True)
class Observations:
    """What each row did."""

    log_ratio: Floats
    information: Floats  # the chance that a row of the first class would have shown so, from 0 to 1


@dataclass(frozen=True)
class Factor:
    """A way of grouping the rows, with a normal prior on each group's effect."""

    window: Window
    deviation: float
    mean: Floats | float = 0.0
    applies: Mask | bool = True  # the other rows are in no group
    observed: Observations | None = None  # what it is fitted on, if not the same as the other factors


def logistic(log_odds: Floats | float) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(log_odds, -30, 30))))


def fit_effects(factors: Mapping[str, Factor], observed: Observations, weight: Floats) -> dict[str, Floats]:
    """Each factor's effect on each row, with its prior mean. A row counts for others by its weight."""
    shifts = {name: np.zeros(len(weight)) for name in factors}
    log_odds = sum((factor.mean * factor.applies for factor in factors.values()), np.zeros(len(weight)))
    seen = {name: factor.observed or observed for name, factor in factors.items()}
    informed = [name for name in factors if (weight * seen[name].log_ratio * factors[name].applies).any()]
    for name in informed * _PASSES:
        factor, prior, counts = factors[name], logistic(log_odds), weight * factors[name].applies
        curvature = counts * seen[name].information * np.maximum(prior * (1 - prior), _LEAST_CURVATURE)
        target = curvature * shifts[name] + counts * (logistic(log_odds + seen[name].log_ratio) - prior)
        precision = factor.window.sums(curvature) - curvature + factor.deviation**-2
        shift = factor.applies * (factor.window.sums(target) - target) / precision
        step = np.clip(shift - shifts[name], -_LONGEST_STEP, _LONGEST_STEP)
        log_odds, shifts[name] = log_odds + step, shifts[name] + step
    return {name: shifts[name] + factor.mean * factor.applies for name, factor in factors.items()}
