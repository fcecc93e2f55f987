"""Derive the rule tables from the sessions, topics and profiles in a store."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from footfall.columns import Ints
from footfall.job import Job
from footfall.rules.attributes import PUBLISHED, AttributeItems
from footfall.rules.integrated import Dimensions, IntegratedLog, Task
from footfall.rules.outcomes import outcome_rules
from footfall.rules.pages import PageItems
from footfall.rules.patterns import LONGEST, least_count
from footfall.rules.pruning import COUNT, candidates
from footfall.rules.ranking import Ranked, by_j_measure, by_surprise
from footfall.rules.search import Search, Threshold, recounted
from footfall.store.manifest import RuleCount, Rules
from footfall.store.writer import Store
from footfall.visits.sample import SessionSample

TABLE_3 = ((0.02, 0.3), (0.02, 0.5), (0.01, 0.5), (0.01, 0.6))  # support and confidence
_MOST_RULES = {True: 2000, False: 500_000}  # of one search, pruned and plain
_LEAST_ROWS = 3
_BYTES_PER_ROW = 250
_TOPIC_ATTRIBUTES = ("topic", "topic_group")
_SCHEMA = pa.schema(
    {
        "kind": pa.string(),
        "antecedent": pa.list_(pa.string()),
        "consequent": pa.string(),
        **dict.fromkeys(("support", "confidence", "lift", "p_value"), pa.float64()),
        "needs_content": pa.bool_(),
        "sentence": pa.string(),
        "base_rate": pa.float64(),
        **dict.fromkeys(("count", "rank", "repeats"), pa.int64()),
        "surprise": pa.float64(),
    }
)
_COUNTS_SCHEMA = pa.schema(
    dict.fromkeys(("support", "confidence"), pa.float64())
    | dict.fromkeys(("without_topics", "with_topics"), pa.int64())
)


def find_rules(store: Store, sample: SessionSample, job: Job) -> tuple[Rules, dict[str, pa.Table]]:
    """The rules of the sample's sessions: their record, and the tables `rules` and `rule_counts`."""
    model, settings = Rules(), job.settings
    if settings.rules == "none" or not len(sample.session_ids):
        return model, {"rules": _SCHEMA.empty_table(), "rule_counts": _COUNTS_SCHEMA.empty_table()}
    job.progress.step("Finding rules")
    dimensions, files = Dimensions.of(store, sample, job), store.manifest.tables().get("assignments")
    tasks = [Task(dimensions, draw, files[at] if files else None) for at, draw in enumerate(sample.draws)]
    log, is_pruned = IntegratedLog.of(tasks, job), settings.rules == "auto"
    searches = _searches(log, sample, job)
    *searches, published = recounted(searches, tasks, job) if sample.share < 1 else searches

    confidence = settings.min_confidence if settings.min_confidence is not None else 0.2 if is_pruned else 0.5
    found = job.map(lambda search: search.items.rules(search.patterns, log, confidence), searches)
    ranked, cut = list[Ranked](), Counter[str]()
    for search, rules in zip(searches, found, strict=True):
        kind = search.items.kind
        ranked += by_j_measure(search.items, rules)[: _MOST_RULES[is_pruned]]
        cut[kind] += max(0, len(rules) - _MOST_RULES[is_pruned])
        # Automatic thresholds are raised without a warning.
        if search.is_capped and (settings.min_support or not is_pruned):
            patterns = search.patterns
            model.warnings.append(
                f"Rules of the kind “{kind}” were capped: of too many patterns, only those of up to "
                f"{patterns.longest} items and a support of {patterns.least / patterns.totals[0, COUNT]:.3g} "
                "were used."
            )
    if is_pruned:  # what the owner has named as a goal comes first
        first = outcome_rules(store, sample, log, job, model.warnings)
        rest = by_surprise(ranked, log)
        ranked = first + [
            replace(entry, repeats=entry.repeats and entry.repeats + len(first)) for entry in rest
        ]
    kept = Counter(entry.items.kind for entry in ranked)
    model.counts = {kind: RuleCount(found=kept[kind] + cut[kind], kept=kept[kind]) for kind in cut}
    rows = [_row(entry, rank) for rank, entry in enumerate(ranked, 1)]
    return model, {"rules": pa.Table.from_pylist(rows, _SCHEMA), "rule_counts": _rule_counts(published)}


def _searches(log: IntegratedLog, sample: SessionSample, job: Job) -> list[Search]:
    """Mine patterns for requests, pages, sequences, visits and Table 3. Plain rules default to 1%."""
    min_support, is_pruned, is_sampled = (
        job.settings.min_support,
        job.settings.rules == "auto",
        sample.share < 1,
    )
    is_automatic = is_pruned and not min_support
    clients = sample.clients[np.concatenate([draw.places for draw in sample.draws])]

    def threshold(automatic: float) -> Threshold:
        return Threshold(
            automatic if is_automatic else min_support or 0.01, _LEAST_ROWS if is_automatic else 1, is_sampled
        )

    def search_attributes(
        threshold: Threshold, is_pruned: bool, clients: Ints | None, counts_visits: bool = False
    ) -> Search:
        least = threshold.in_sample(len(log.lengths if counts_visits else log.session))
        items = AttributeItems.of(log, least, is_pruned, counts_visits)
        return Search.run(items, threshold, 3 if is_pruned else len(PUBLISHED), log, clients)

    def search_pages(is_ordered: bool) -> Search:
        items = PageItems.of(sample, threshold(0.002).in_sample(len(clients)), is_ordered, job.settings)
        return Search.run(items, threshold(0.002), 3 if is_automatic else LONGEST, log, clients)

    searches: list[Callable[[], Search]] = [
        lambda: search_pages(False),
        lambda: search_attributes(threshold(0.004), is_pruned, clients),
        lambda: search_pages(True),
        *([lambda: search_attributes(threshold(0.004), True, clients, True)] if is_pruned else []),
        lambda: search_attributes(
            Threshold(min(support for support, _ in TABLE_3), 1, is_sampled), False, None
        ),
    ]
    # Results are awaited in order, so the longest search must not be the first.
    pages, attributes, *rest = job.map(lambda search: search(), searches, _BYTES_PER_ROW * len(log.session))
    return [attributes, pages, *rest]


def _row(entry: Ranked, rank: int) -> dict[str, Any]:
    items, rule = entry.items, entry.rule
    *antecedent, consequent = named = entry.named

    def label(attribute: str, value: str) -> str:
        return f"{'path' if attribute == 'folder' else attribute}={value}"

    return vars(rule) | {
        "kind": items.kind,
        "antecedent": [label(*item) for item in antecedent],
        "consequent": label(*consequent),
        "lift": rule.confidence / rule.base_rate,
        "needs_content": any(attribute in _TOPIC_ATTRIBUTES for attribute, _ in named),
        "sentence": items.sentence(rule),
        "count": round(rule.count),
        "rank": rank,
        "repeats": entry.repeats,
        "surprise": entry.surprise,
    }


def _rule_counts(search: Search) -> pa.Table:
    """The second paper's Table 3: how many plain rules there are without topics, and with them."""
    is_topic, table = np.array([name in _TOPIC_ATTRIBUTES for name, _ in search.items.items], bool), []
    for support, confidence in TABLE_3:
        patterns = replace(search.patterns, least=least_count(support, search.patterns.totals[0, COUNT]))
        batches = candidates(patterns, False, confidence)
        has_topic = [is_topic[rules.antecedent].any(axis=1) | is_topic[rules.consequent] for rules in batches]
        total = sum(map(len, has_topic))
        counts = {"without_topics": total - sum(map(np.count_nonzero, has_topic)), "with_topics": total}
        table.append({"support": support, "confidence": confidence} | counts)
    return pa.Table.from_pylist(table, _COUNTS_SCHEMA)
