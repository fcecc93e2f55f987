"""Derive the rule tables from the sessions, topics and profiles in a store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import log
from typing import Any

import numpy as np
import pyarrow as pa

from footfall.columns import Floats, Ints, order_by, run_starts, totals
from footfall.job import Job
from footfall.rules import selection, sentences
from footfall.rules.attributes import PUBLISHED, attribute_rows
from footfall.rules.hierarchy import most_telling
from footfall.rules.integrated import IntegratedLog, integrate
from footfall.rules.patterns import LONGEST, Patterns, Rows, frequent, least_count
from footfall.rules.selection import COUNT, Candidates, Rule, candidates, rules_of
from footfall.settings import Settings
from footfall.store.manifest import Stage
from footfall.store.writer import Store
from footfall.visits.people import People

TABLE_3 = ((0.02, 0.3), (0.02, 0.5), (0.01, 0.5), (0.01, 0.6))  # support and confidence
_MOST_RULES = {True: 2000, False: 500_000}  # of one kind, pruned and plain
_MOST_PATTERNS = 150_000
_LEAST_ROWS = 3
_CONTENT = ("topic", "topic_group")
_SCHEMA = pa.schema(
    {
        "kind": pa.string(),
        "antecedent": pa.list_(pa.string()),
        "consequent": pa.string(),
        **dict.fromkeys(("support", "confidence", "lift", "p_value"), pa.float64()),
        "needs_content": pa.bool_(),
        "sentence": pa.string(),
        "base_rate": pa.float64(),
        "count": pa.int64(),
    }
)


@dataclass(frozen=True)
class _Mined:
    kind: str
    rules: list[Rule]
    items: Sequence[tuple[str, str]]
    say: Callable[[Rule, Sequence[tuple[str, str]]], str]
    capped: str | None


def build_rules(store: Store, people: People, job: Job) -> Stage:
    stage, settings = Stage(inputs=store.manifest.stages["visits"].inputs), job.settings
    if settings.rules == "none" or not len(people.session_ids):
        return stage
    job.progress.step("Finding rules")
    integrated = integrate(store, people, settings)
    tasks: list[Callable[[], Any]] = [
        partial(attribute_rules, integrated, settings),
        partial(page_rules, people, settings, False),
        partial(page_rules, people, settings, True),
        partial(rule_counts, integrated),
    ]
    *mined, counts = job.map(lambda task: task(), tasks)
    rows, most = [], _MOST_RULES[settings.rules == "auto"]
    for found in mined:
        # The surest and most surprising first: the nats that a rule saves.
        rules = sorted(
            found.rules,
            key=lambda it: (-it.count * log(it.confidence / it.base_rate), it.antecedent, it.consequent),
        )
        rows += [_row(found, it) for it in rules[:most]]
        stage.warnings += [f"Rules of the kind “{found.kind}” were capped: {found.capped}."] * bool(
            found.capped
        )
        stage.facts[found.kind] = {"found": len(rules), "kept": min(most, len(rules))}
    table = pa.Table.from_pylist(rows, _SCHEMA).append_column(
        "rank", pa.array(range(1, len(rows) + 1), pa.int64())
    )
    stage.tables = store.data.write_all({"rules": table, "rule_counts": counts})
    return stage


def _row(found: _Mined, rule: Rule) -> dict[str, Any]:
    *antecedent, consequent = named = [found.items[it] for it in (*rule.antecedent, rule.consequent)]

    def written(attribute: str, value: str) -> str:
        return f"{'path' if attribute == 'folder' else attribute}={value}"

    return vars(rule) | {
        "kind": found.kind,
        "antecedent": [written(*it) for it in antecedent],
        "consequent": written(*consequent),
        "lift": rule.confidence / rule.base_rate,
        "needs_content": any(attribute in _CONTENT for attribute, _ in named),
        "sentence": found.say(rule, found.items),
        "count": round(rule.count),
    }


def _thresholds(settings: Settings, total: int, support: float) -> tuple[float, float]:
    """The least count and confidence. Plain rules default to the paper's 1% and 50%."""
    is_plain = settings.rules == "plain"
    least = least_count(settings.min_support or (0.01 if is_plain else support), total)
    confidence = settings.min_confidence if settings.min_confidence is not None else 0.5 if is_plain else 0.2
    return least if settings.min_support or is_plain else max(least, _LEAST_ROWS), confidence


def _patterns(rows: Rows, least: float, longest: int, settings: Settings) -> tuple[Patterns, str | None]:
    """Thresholds that footfall chose give way without a word."""
    patterns = frequent(rows, least, longest, _MOST_PATTERNS)
    if not (settings.min_support or settings.rules == "plain") or (patterns.longest, patterns.least) == (
        longest,
        least,
    ):
        return patterns, None
    support = patterns.least / patterns.totals[0, COUNT]
    return (
        patterns,
        f"of too many patterns, only those of up to {patterns.longest} items and a support of {support:.3g} "
        "were used",
    )


def attribute_rules(log: IntegratedLog, settings: Settings) -> _Mined:
    is_pruned = settings.rules == "auto"
    least, confidence = _thresholds(settings, len(log.client), 0.004)
    attributes = {name: it for name, it in log.attributes.items() if is_pruned or name in PUBLISHED}
    rows, items = attribute_rows(attributes, [None, (1 / totals(log.client))[log.client]], least, is_pruned)
    patterns, capped = _patterns(rows, least, 3 if is_pruned else len(PUBLISHED), settings)
    rules = [rule for found in candidates(patterns, False, confidence) for rule in rules_of(found, is_pruned)]
    if is_pruned:
        # A rule about times alone says little more than when the log starts and ends.
        is_when = items.is_of("time", "days", "weekday")
        rules = [it for it in rules if not is_when[[*it.antecedent, it.consequent]].all()]
        rules = most_telling(rules, patterns, items.broader)
    return _Mined(
        "attribute",
        rules,
        list(zip(items.attribute, items.value, strict=True)),
        sentences.attribute_sentence,
        capped,
    )


def page_rows(bounds: Ints, pages: Ints, weights: Floats, rank: Ints | None) -> Rows:
    """Each session's distinct pages: in the order of their first views, or numbered and ordered by `rank`."""
    session = np.repeat(np.arange(len(weights), dtype=np.int64), np.diff(bounds))
    count = int(pages.max()) + 1
    items = pages if rank is None else rank[pages]
    order = order_by(session * count + items)
    order = order[run_starts(session[order], items[order])]
    order = np.sort(order) if rank is None else order
    lengths = np.bincount(session[order], minlength=len(weights))
    measures = np.column_stack([np.ones(len(weights)), weights, weights * lengths])
    return Rows(np.concatenate([[0], lengths.cumsum()]), items[order], measures, np.arange(count))


def page_rules(people: People, settings: Settings, is_ordered: bool) -> _Mined:
    is_pruned = settings.rules == "auto"
    least, confidence = _thresholds(settings, len(people.clients), 0.002)
    # With the rarest pages first, the search has the least to look through.
    by_rarity = (
        np.arange(len(people.urls)) if is_ordered else np.argsort(np.bincount(people.pages), kind="stable")
    )
    weights = (1 / totals(people.clients))[people.clients]
    rows = page_rows(people.bounds, people.pages, weights, None if is_ordered else np.argsort(by_rarity))
    patterns, capped = _patterns(
        rows, least, 3 if is_pruned and not settings.min_support else LONGEST, settings
    )

    def further(found: Candidates) -> Floats:
        p_values = selection.against_length(found)
        if is_ordered:  # if the reverse is as common, the rule of pages says it all
            onward = found.totals(found.antecedent, True)[:, COUNT]
            back = patterns.find(
                np.column_stack([found.antecedent[:, :-1], found.consequent, found.antecedent[:, -1]])
            )
            p_values[np.where(back >= 0, patterns.totals[back, COUNT], 0) > onward / 2] = 1
        return p_values

    rules = [
        rule
        for found in candidates(patterns, is_ordered, confidence)
        for rule in rules_of(found, is_pruned, further)
    ]
    items = [("page", it) for it in people.safe_urls.take(by_rarity).to_pylist()]
    say = partial(sentences.page_sentence, is_ordered=is_ordered)
    return _Mined("sequence" if is_ordered else "pages", rules, items, say, capped)


def rule_counts(log: IntegratedLog) -> pa.Table:
    """The second paper's Table 3: how many plain rules there are without topics, and with them."""
    total = len(log.client)
    least = least_count(min(support for support, _ in TABLE_3), total)
    rows, items = attribute_rows({it: log.attributes[it] for it in PUBLISHED}, [None], least, False)
    patterns, is_topic, table = frequent(rows, least), items.is_of("topic"), []
    for support, confidence in TABLE_3:
        origin = both = 0
        for found in candidates(patterns, False, confidence):
            is_frequent = found.totals(found.antecedent, True)[:, COUNT] >= least_count(support, total)
            both += int(is_frequent.sum())
            origin += int(
                (is_frequent & ~is_topic[found.antecedent].any(axis=1) & ~is_topic[found.consequent]).sum()
            )
        table.append(
            {"support": support, "confidence": confidence, "without_topics": origin, "with_topics": both}
        )
    return pa.Table.from_pylist(table)
