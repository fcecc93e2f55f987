"""The conditions of `--where`, which choose among visits."""

import difflib
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from footfall.errors import FootfallError
from footfall.settings import values
from footfall.store.attributes import ATTRIBUTES
from footfall.store.events import Step, glob_regex, pages_matching, searches
from footfall.store.schema import site_of

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

NONE = "(none)"  # stands for a missing value, as does an empty one
DECLARED = {attribute.name: attribute for attribute in ATTRIBUTES if attribute.type != "double"}
NAMES = (*DECLARED, "profile", "topic", "page", "goal", "search")
PAGE_COLUMNS = {"entry_page": "entry_url_id", "exit_page": "exit_url_id"}
_BOOLEANS = {"yes": "true", "1": "true", "no": "false", "0": "false"}


def checked_name(name: str, names: Collection[str], option: str) -> str:
    if name not in names:
        near = difflib.get_close_matches(name, names, 1)
        hint = f"Did you mean {near[0]}? " if near else ""
        raise FootfallError(f"{option} knows no {name!r}. {hint}The names are {', '.join(names)}.")
    return name


def goal_events(database: "DuckDBPyConnection", name: str, goals: Mapping[str, str]) -> str:
    """As `Step.events`, for the goals whose names match, or else for a step that is written out."""
    steps = [step for goal, step in goals.items() if re.fullmatch(glob_regex(name), goal)]
    if not steps and name != "*":
        with suppress(ValueError):
            steps = [values.step(name)]
    if not steps:
        known = f"The goals are {', '.join(goals)}" if goals else "Name one with --goal NAME=STEP"
        raise FootfallError(f"there is no goal {name!r}. {known}, or give a step such as '/thanks*'.")
    return f"({' union all '.join(f'from {Step.of(step).events(database)}' for step in steps)})"


@dataclass(frozen=True)
class Condition:
    name: str
    value: str  # in which * stands for any text
    is_negated: bool = False

    @classmethod
    def of(cls, text: str) -> "Condition":
        """From text that `values.conditions` has accepted."""
        name, _, value = text.partition("=")
        condition = cls(checked_name(name.removesuffix("!"), NAMES, "--where"), value, name.endswith("!"))
        if value in ("", NONE):
            return cls(condition.name, "*", not condition.is_negated)
        return condition

    def __str__(self) -> str:
        return f"{self.name}{'!=' if self.is_negated else '='}{self.value}"

    def sql(self, database: "DuckDBPyConnection", goals: Mapping[str, str]) -> tuple[str, list[str]]:
        """A test of `session_id` against the public views, and the values to bind to it."""
        visits, bound = self._visits(database, goals)
        return f"session_id {'not in' if self.is_negated else 'in'} (select session_id from {visits})", bound

    def _visits(self, database: "DuckDBPyConnection", goals: Mapping[str, str]) -> tuple[str, list[str]]:
        name, value = self.name, self.value
        if name == "page":
            return Step(value).events(database), []
        if name == "goal":
            return goal_events(database, value, goals), []
        if name in PAGE_COLUMNS:
            return (
                f"stored.sessions where {PAGE_COLUMNS[name]} in (from {pages_matching(database, value)})",
                [],
            )
        # What was masked for showing stands for any text too, so that a row as shown selects its visits.
        pattern = f"(?i){glob_regex(self._as_stored().replace('…', '*'))}"
        if name == "search":
            return f"{searches(database)} where selected(time, site) and regexp_full_match(term, ?)", [
                pattern
            ]
        if name in DECLARED:
            distinct = f"select distinct {name} from sessions"
            return f"sessions where {name} in (from ({distinct}) where regexp_full_match({name}::text, ?))", [
                pattern
            ]
        members = (
            "stored.assignments" if name == "profile" else "stored.page_views join url_topics using (url_id)"
        )
        named = (
            f"select {name}_id from stored.{name}s where regexp_full_match(name, ?) or {name}_id::text = ?"
        )
        return f"{members} where {name}_id in ({named})", [pattern, value]

    def _as_stored(self) -> str:
        """The value, which may have been given by its label, such as Phone for mobile."""
        lower, attribute = self.value.lower(), DECLARED.get(self.name)
        if self.name == "host":
            return site_of(values.host(lower)) or lower
        if attribute is None:
            return self.value
        labelled = {label.lower(): value for value, label in attribute.labels.items()}
        return (_BOOLEANS if attribute.type == "boolean" else labelled).get(lower, self.value)
