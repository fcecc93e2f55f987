"""Mine patterns in the sample of sessions at a lowered support, then count them in all sessions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from footfall.columns import Floats, Ints
from footfall.job import Job
from footfall.rules.attributes import AttributeItems
from footfall.rules.integrated import IntegratedLog, Task, integrate
from footfall.rules.pages import PageItems
from footfall.rules.patterns import Patterns, count, frequent, least_count
from footfall.rules.pruning import COUNT
from footfall.visits.sample import PART_BYTES

_MOST_PATTERNS = 150_000
_MARGIN = 0.85  # a pattern that is frequent in all sessions may be a little less so in the sample


@dataclass(frozen=True)
class Threshold:
    support: float
    floor: int  # rows
    is_sampled: bool

    def least(self, total: float) -> float:
        return max(self.floor, least_count(self.support, total))

    def in_sample(self, total: float) -> float:
        return self.least(total * _MARGIN if self.is_sampled else total)


@dataclass(frozen=True)
class Search:
    items: AttributeItems | PageItems
    threshold: Threshold
    patterns: Patterns
    is_capped: bool

    @classmethod
    def run(
        cls,
        items: AttributeItems | PageItems,
        threshold: Threshold,
        longest: int,
        log: IntegratedLog,
        clients: Ints | None,
    ) -> "Search":
        rows = items.rows(log, clients)
        least = threshold.in_sample(rows.weights[:, COUNT].sum())
        patterns = frequent(rows, least, longest, _MOST_PATTERNS)
        return cls(items, threshold, patterns, (patterns.longest, patterns.least) != (longest, least))

    def with_counts(self, counts: Floats) -> "Search":
        """The search with the whole log's counts. Visitors stay the sample's, so p-values err high."""
        sample = self.patterns.totals
        raised = self.patterns.least / self.threshold.in_sample(sample[0, COUNT])
        totals, least = np.column_stack([counts, sample[:, 1:]]), raised * self.threshold.least(counts[0])
        return replace(self, patterns=replace(self.patterns, totals=totals, least=least))


def recounted(searches: Sequence[Search], tasks: Sequence[Task], job: Job) -> list[Search]:
    """Count the sample's patterns in all sessions, part by part."""
    patterns = [(search.items, search.patterns) for search in searches]
    sums = [np.zeros(len(search.patterns.size)) for search in searches]
    for done, counts in enumerate(job.distribute(_count_part, zip(tasks, repeat(patterns)), PART_BYTES), 1):
        sums = list(map(np.add, sums, counts))
        job.progress.reach(done / len(tasks))
    return list(map(Search.with_counts, searches, sums))


def _count_part(task: tuple[Task, list[tuple[AttributeItems | PageItems, Patterns]]]) -> list[Floats]:
    log = integrate(task[0], is_whole=True)
    return [count(items.rows(log), patterns) for items, patterns in task[1]]
