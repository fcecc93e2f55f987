"""What `mine`, `ingest` and `load` return."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa

from footfall.report import DEFAULT_REPORT, summary
from footfall.report.accounting import accounting
from footfall.report.table import SHOWN, findings_table, offer_findings
from footfall.settings import Settings
from footfall.store.location import Location
from footfall.store.manifest import Manifest
from footfall.store.selection import EVERYTHING, Selection

if TYPE_CHECKING:
    from footfall.profiles.assignment import Assignment
    from footfall.recommend.recommender import Recommendations, Recommender
    from footfall.store.query import Database

Answer = TypeVar("Answer")


@dataclass(repr=False)
class Result:
    """A store and what was found in it. Tables are Arrow tables. Printing it gives the summary.

    Each answer is of the store as it is when asked, narrowed by its `since`, `until`, `host` and `where`.
    """

    store: Location
    warnings: list[str]
    _settings: Settings = field(default_factory=Settings)
    _selection: Selection = EVERYTHING
    _scratch: object = None  # keeps a temporary store for as long as the result
    report: Path | None = field(default=None, init=False)
    _loaded: "tuple[object, Recommender] | None" = field(default=None, init=False)  # with its files
    _reported: tuple[Manifest, dict[str, Any]] | None = field(default=None, init=False)

    def _ask(self, question: "Callable[[Database, Manifest], Answer]") -> Answer:
        from footfall.store.query import ask

        return ask(self.store, question, self._settings, self._selection)

    def sql(self, query: str, values: Sequence[Any] | Mapping[str, Any] | None = None) -> pa.Table:
        """Run a query on the store's own, unmasked tables, with values for its `?` or `$name` marks."""

        def read(database: "Database", _: Manifest) -> pa.Table:
            offer_findings(database, query, lambda: self.findings)
            return database.sql(query, params=values).to_arrow_table()

        return self._ask(read)

    def _content(self) -> dict[str, Any]:
        """All that the report says, which is worked out once for each state of the store."""
        from footfall.report.content import content

        def read(database: "Database", manifest: Manifest) -> tuple[Manifest, dict[str, Any]]:
            return manifest, content(database, manifest, self.warnings, self._selection, self._settings)

        if self._reported is None or self._reported[0] != Manifest.read(self.store):
            self._reported = self._ask(read)
        return self._reported[1]

    @property
    def findings(self) -> pa.Table:
        """What stands out, the weightiest first: each a kind, a sentence, and the figures behind it."""
        return findings_table(self._content()["findings"])

    def write_report(self, path: str | os.PathLike[str] = DEFAULT_REPORT) -> None:
        """Write the report, or a digest if the name ends in .md, .txt or .json. "-" prints it as text."""
        from footfall.report.page import STANDARD_OUTPUT, check_destination, write_report

        check_destination(path := Path(path))
        write_report(self._content(), path)
        self.report = None if path == STANDARD_OUTPUT else path

    def stats(
        self,
        by: str | Iterable[str] | None = None,
        *,
        compare: bool = False,
        top: int | None = None,
        **options: Any,
    ) -> pa.Table:
        """People's visits, visitors, page views and rates, as a whole or by one or two names.

        The options are `since`, `until`, `host`, `where` and `goals`. `compare` adds the period before.
        """
        from footfall.queries.stats import stats

        return self._query(self._with(options), partial(stats, by=by, compare=compare, top=top))

    def funnel(
        self, steps: str | Sequence[str], by: str | Iterable[str] | None = None, **options: Any
    ) -> pa.Table:
        """How many visits took these steps in order, or a named funnel's. Options are as in `stats`."""
        from footfall.queries.goals import funnel

        settings = self._with(options)
        return self._query(settings, partial(funnel, steps=steps, by=by, funnels=settings.funnels))

    def _with(self, options: Mapping[str, Any]) -> Settings:
        """The result's settings with these options in their place, but with its conditions as well."""
        settings = Settings.read(options, None, vars(self._settings) | {"goal": ()})
        return replace(settings, where=tuple(dict.fromkeys(self._settings.where + settings.where)))

    def _query(
        self, settings: Settings, query: "Callable[[Database, Manifest, Selection], Answer]"
    ) -> Answer:
        from footfall.store.query import ask

        def read(database: "Database", manifest: Manifest) -> Answer:
            return query(database, manifest, Selection.of(settings, manifest))

        return ask(self.store, read, settings)

    def _exported(self, table: str, around: str = "{}") -> pa.Table:
        """A table as an export has it, masked, within a query that has `{}` in its place."""
        from footfall.exports.tables import export_query, prepare

        def read(database: "Database", manifest: Manifest) -> pa.Table:
            prepare(database, manifest, [table])
            return database.sql(around.format(export_query(table))).to_arrow_table()

        return self._ask(read)

    @property
    def accounting(self) -> dict[str, int]:
        """How many lines were of each kind. The counts add up to the lines that were read."""
        return accounting(self._ask(self._selection.totals) if self._selection else Manifest.read(self.store))

    @property
    def profiles(self) -> pa.Table:
        """One row for each profile, the largest first."""
        return self.sql(summary.PROFILES)

    @property
    def profile_urls(self) -> pa.Table:
        """The profile vectors: for each profile, the share of its sessions that saw each page."""
        return self._exported(
            "profile_urls", "select profile_id, url, degree from ({}) order by 1, 3 desc, 2"
        )

    @property
    def sessions(self) -> pa.Table:
        """One row for each session, as it is stored, and so with its address."""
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
        return self._exported("events")

    def assign(self, sessions: Iterable[Iterable[str]]) -> "Assignment":
        """Place new sessions, each a collection of URLs, among the fitted profiles."""
        from footfall.profiles.assignment import assign

        return assign(self.store, sessions, self._site)

    def recommend(self, pages: Iterable[str] = (), top: int = 5) -> "Recommendations":
        """The likely profile and the best next pages, after these pages in this order."""
        from footfall.recommend.recommender import Recommender

        files = (model := Manifest.read(self.store).recommender) and model.tables
        if self._loaded is None or self._loaded[0] != files:
            self._loaded = files, Recommender(self.store)
        return self._loaded[1].recommend(pages, top, self._site)

    @property
    def _site(self) -> str | None:
        return self._selection.sites[0] if len(self._selection.sites) == 1 else None

    def _highlights(self) -> tuple[Manifest, dict[str, list[Any]]]:
        """The totals and the leading rows, both of one state of the store."""
        queries = {"profiles": summary.PROFILES, "rules": summary.RULES, "topics": summary.TOPICS}

        def read(database: "Database", manifest: Manifest) -> tuple[Manifest, dict[str, list[Any]]]:
            rows = {name: database.sql(query).to_arrow_table().to_pylist() for name, query in queries.items()}
            return self._selection.totals(database, manifest), rows

        manifest = Manifest.read(self.store)
        is_fitted, rows = manifest.is_fresh(manifest.profiles), {name: list[Any]() for name in queries}
        if self._selection or is_fitted:  # so that `ingest` need not load DuckDB
            manifest, rows = self._ask(read)
        return manifest, rows | {"findings": self.findings[:SHOWN].to_pylist() if is_fitted else []}

    def __repr__(self) -> str:
        parts = summary.summaries(*self._highlights())
        return "\n\n".join([*parts, f"Report: {self.report}"] if self.report else parts)

    def _repr_html_(self) -> str:
        """How a notebook shows it."""
        from footfall.report.markup import template

        manifest, rows = self._highlights()
        first, *_, last = summary.lines_summary(manifest).splitlines()
        return template("notebook.html").render(lines=f"{first} {last}", warnings=self.warnings, **rows)
