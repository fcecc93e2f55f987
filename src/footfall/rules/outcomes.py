"""Rules on what goes with reaching a goal, and with dropping out of a funnel or going on.

A step of a funnel is judged among the visits that took the steps before, so that those who merely begin
the funnel more often do not seem to leave it more often.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from footfall.columns import Ints, Mask, codes, from_codes, numbers
from footfall.errors import FootfallError
from footfall.job import Job
from footfall.privacy import LEAST_VISITORS
from footfall.queries.goals import steps_taken
from footfall.rules import sentences
from footfall.rules.attributes import OUTCOME, AttributeItems
from footfall.rules.integrated import IntegratedLog
from footfall.rules.pruning import Interest, Rule
from footfall.rules.ranking import Ranked, by_j_measure, by_surprise
from footfall.rules.search import Search, Threshold
from footfall.store.query import connect
from footfall.store.writer import Store
from footfall.visits.sample import SessionSample

_LEAST_SHARE = 0.02  # of the visits with the rarer outcome, that a rule must cover
_LONGEST = 3  # items, with the outcome
_MOST_RULES = 5  # for one goal or step
_AFTER_THE_FACT = ("bounce", "exit_page", "profile")  # reaching a goal is part of what decides these


@dataclass(frozen=True)
class Outcome:
    """Of the visits `among` which it is judged, those that `reached` a goal or a step."""

    among: Mask
    reached: Mask
    claims: Mapping[str, str]  # its values in words: the one for reaching it, and any for failing to
    before: str | None = None  # the step that all have taken


@dataclass(frozen=True)
class OutcomeItems(AttributeItems):
    outcome: Outcome

    def sentence(self, rule: Rule) -> str:
        claim = self.outcome.claims[self.items[rule.consequent][1]]
        return sentences.outcome_sentence(rule, self.items, claim, self.outcome.before)

    def interest(self, rule: Rule) -> Interest:
        return Interest.OBVIOUS if self.names_bare_network(rule) else Interest.NEWS

    def is_about_outcome(self, rule: Rule) -> bool:
        """A visit that begins at the goal has reached it by definition."""
        is_definition = rule.confidence == 1 and "entry_page" in self.names(rule) and not self.outcome.before
        return self.items[rule.consequent][0] == OUTCOME and not is_definition


def outcome_rules(
    store: Store, sample: SessionSample, log: IntegratedLog, job: Job, warnings: list[str]
) -> list[Ranked]:
    """The surprising rules for every goal and step, the most surprising first."""
    if not job.settings.goals and not job.settings.funnels:
        return []
    places = np.concatenate([draw.places for draw in sample.draws])
    found = [
        entry
        for outcome in _outcomes(store, sample, sample.session_ids[places], job, warnings)
        for entry in _rules_of(outcome, log, sample.clients[places], job.settings.min_confidence or 0)
    ]
    return sorted(found, key=lambda entry: -(entry.surprise or 0))


def _outcomes(
    store: Store, sample: SessionSample, session_ids: Ints, job: Job, warnings: list[str]
) -> Iterator[Outcome]:
    goals, everyone = job.settings.goals, np.ones(len(session_ids), bool)
    with connect(store.folder, store.manifest, job.settings) as database:
        sample.selection.narrow(database)

        def taken(*steps: str) -> list[Mask]:
            rows = database.sql(steps_taken(database, steps, goals)).to_arrow_table()
            ids, number = numbers(rows["session_id"]), numbers(rows["number"])
            return [np.isin(session_ids, ids[number == step]) for step in range(1, len(steps) + 1)]

        for name in goals:
            yield Outcome(everyone, taken(name)[0], {f"goal {name}": f"reach the goal “{name}”"})
        for name, steps in job.settings.funnels.items():
            try:
                took = taken(*steps)
            except FootfallError as error:
                warnings.append(f"The funnel “{name}” was left out: {error}")
                continue
            for before, step, among, reached in zip(steps, steps[1:], took, took[1:], strict=False):
                claims = {
                    f"{name}: on to {step}": f"go on to {step}",
                    f"{name}: out before {step}": f"drop out before {step}",
                }
                yield Outcome(among, reached, claims, f"{before} in the funnel “{name}”")


def _rules_of(outcome: Outcome, log: IntegratedLog, clients: Ints, confidence: float) -> list[Ranked]:
    reached = outcome.reached[outcome.among]
    rarer = min(reached.sum(), (~reached).sum())
    if rarer < LEAST_VISITORS:
        return []
    least, values = max(LEAST_VISITORS, _LEAST_SHARE * rarer), list(outcome.claims)
    column = from_codes(np.where(reached, 0, 1 if len(values) > 1 else -1), values)
    log = log.only(outcome.among)
    of_visits = {name: own for name, own in log.of_visits.items() if name not in _AFTER_THE_FACT}
    log = replace(log, of_visits=of_visits | {OUTCOME: column})
    # A value that too few visits with an outcome have can be in no rule, and would only slow the search.
    items = OutcomeItems(
        **vars(AttributeItems.of(log, least, True, True, codes(column) >= 0)), outcome=outcome
    )
    threshold = Threshold(least / len(reached), LEAST_VISITORS, is_sampled=False)
    search = Search.run(items, threshold, _LONGEST, log, clients[outcome.among])
    rules = list(filter(items.is_about_outcome, items.rules(search.patterns, log, confidence)))
    return [entry for entry in by_surprise(by_j_measure(items, rules), log) if entry.surprise][:_MOST_RULES]
