"""What `mine`, `ingest` and `load` return."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from footfall.report import summary
from footfall.report.accounting import accounting
from footfall.store.location import Location
from footfall.store.manifest import Manifest

if TYPE_CHECKING:
    from footfall.profiles.assignment import Assignment
    from footfall.recommend.recommender import Recommendations, Recommender


@dataclass(repr=False)
class Result:
    """A store and what was found in it. Tables are Arrow tables. Printing it gives the summary."""

    store: Location
    _manifest: Manifest
    warnings: list[str]
    _scratch: object = None  # keeps a temporary store for as long as the result
    report: Path | None = field(default=None, init=False)

    def sql(self, query: str, values: Sequence[Any] | Mapping[str, Any] | None = None) -> pa.Table:
        """Run a query on the store's tables, with values for its `?` or `$name` marks."""
        from footfall.store.query import ask

        return ask(self.store, lambda database: database.sql(query, params=values).to_arrow_table())

    @property
    def accounting(self) -> dict[str, int]:
        """How many lines were of each kind. The counts add up to the lines that were read."""
        return accounting(self._manifest)

    @property
    def profiles(self) -> pa.Table:
        """One row for each profile, the largest first."""
        return self.sql(summary.PROFILES)

    @property
    def profile_urls(self) -> pa.Table:
        """The profile vectors: for each profile, the share of its sessions that saw each page."""
        return self.sql("select profile_id, url, degree from profile_urls order by 1, 3 desc, 2")

    @property
    def sessions(self) -> pa.Table:
        return self.sql("from sessions order by session_id")

    @property
    def memberships(self) -> pa.Table:
        return self.sql("from memberships order by session_id, profile_id")

    @property
    def topics(self) -> pa.Table:
        """One row for each topic, the most viewed first."""
        return self.sql(summary.TOPICS)

    @property
    def rules(self) -> pa.Table:
        """By kind, the strongest first."""
        return self.sql("from rules order by rank")

    @property
    def events(self) -> pa.Table:
        """People's page views as user_id, event and timestamp, for tools that analyse paths."""
        from footfall.exports.tables import EVENTS, VISITORS

        return self.sql(f"with visitors as ({VISITORS}) {EVENTS}")

    def assign(self, sessions: Iterable[Iterable[str]]) -> "Assignment":
        """Place new sessions, each a collection of URLs, among the fitted profiles."""
        from footfall.profiles.assignment import assign

        return assign(self.store, sessions)

    def recommend(self, pages: Iterable[str] = (), top: int = 5) -> "Recommendations":
        """The likely profile and the best next pages, after these pages in this order."""
        return self._recommender.recommend(pages, top)

    @cached_property
    def _recommender(self) -> "Recommender":
        from footfall.recommend.recommender import Recommender

        return Recommender(self.store)

    def _highlights(self) -> dict[str, list[Any]]:
        from footfall.store.query import ask

        queries = {"profiles": summary.PROFILES, "rules": summary.RULES, "topics": summary.TOPICS}
        return ask(
            self.store,
            lambda database: {
                name: database.sql(query).to_arrow_table().to_pylist()
                if name in self._manifest.stages
                else []
                for name, query in queries.items()
            },
        )

    def __repr__(self) -> str:
        parts = [summary.lines_summary(self._manifest)]
        stages = self._manifest.stages
        if "profiles" in stages and stages["profiles"].inputs:
            found = self._highlights()
            parts.append(summary.profiles_summary(self._manifest, found["profiles"]))
            if "topics" in stages:
                parts.append(summary.topics_summary(self._manifest, found["topics"]))
            if stages["rules"].facts:
                parts.append(summary.rules_summary(self._manifest, [it["sentence"] for it in found["rules"]]))
        if self.report:
            parts.append(f"Report: {self.report}")
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        """How a notebook shows it."""
        from footfall.report.markup import template

        first, *_, last = summary.lines_summary(self._manifest).splitlines()
        return template("notebook.html").render(
            lines=f"{first} {last}", warnings=self.warnings, **self._highlights()
        )
