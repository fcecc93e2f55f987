"""What each kind of page shows. The figures are those of `footfall.queries`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, TypeAlias

import pyarrow.compute as pc

from footfall.dashboard.address import Address
from footfall.dashboard.chart import chart
from footfall.dashboard.snapshot import Scope, Snapshot
from footfall.dashboard.words import FIGURES, PAGE_NAMES, PANELS
from footfall.queries.dimensions import RARE, log_span
from footfall.queries.goals import funnel
from footfall.queries.lists import Ranking, neighbours, ranking, titles
from footfall.queries.periods import Period, compared_periods
from footfall.queries.stats import stats
from footfall.settings import END_OF_TIME, Settings
from footfall.store.clock import SECOND
from footfall.store.conditions import NAMES, checked_name
from footfall.store.selection import Selection

Context: TypeAlias = dict[str, Any]
_EVERYTHING = Scope(0, END_OF_TIME)
_PANEL_ROWS, _TABLE_ROWS = 8, 300
_FUNNEL_GROUPS = 20
_RECENT_DAYS = (1, 7, 28, 91)  # whole weeks, so that a comparison has the same weekdays
_WHO = ("profile", "device", "country")  # the panels that say who saw a page


@dataclass(frozen=True)
class Listing:
    """Visits by one name, with those of the period before if that is compared."""

    name: str
    visits: Ranking
    previous: Ranking | None = None
    tabs: Sequence[str] = ()


class Pages:
    """The pages for one address's dates and filters. Each public method gives its template's values."""

    def __init__(self, snapshot: Snapshot, address: Address) -> None:
        self._snapshot, self._address, manifest = snapshot, address, snapshot.manifest
        chosen = {"since": address.since or None, "until": address.until or None, "where": address.where}
        selection = Selection.of(Settings.read(chosen, None, vars(snapshot.settings)), manifest)
        self._clock, self._scope = selection.clock, Scope(selection.start, selection.end, selection.where)
        self._periods = periods = compared_periods(manifest, selection) if address.compare else None
        if periods:
            self._scope = replace(self._scope, start=periods.current.start, end=periods.current.end)
        first, last = log_span(manifest)
        self._log = Period(first, last + SECOND, self._clock)
        # What lies outside the log is not drawn, except where bars must line up with the period before.
        start = self._scope.start if periods else max(self._scope.start, first)
        self._drawn = Period(start, min(self._scope.end, self._log.end), self._clock)

    def frame(self) -> Context:
        """What every page has: the site, the dates and the filters."""
        manifest, wall, scope = self._snapshot.manifest, self._clock.wall, self._scope
        first, last = wall(self._log.start), wall(self._log.end - SECOND)
        earlier = self._earlier(scope)
        starts = {days: last.date() - timedelta(days - 1) for days in _RECENT_DAYS}
        sites = self._ranking(_EVERYTHING, "host")
        return {
            "sites": [site for site in sites if site not in (None, RARE)] or manifest.sessions.own_hosts[:1],
            "log": (first, last) if manifest.partitions else None,
            "since": wall(scope.start) if scope.start else first,
            "until": wall(scope.end - SECOND) if self._address.until or self._periods else last,
            "recent": {days: start.isoformat() for days, start in starts.items() if start > first.date()},
            "periods": self._periods,
            "earlier": earlier and (wall(earlier.start), wall(earlier.end - SECOND)),
            "tabs": [name for tabs in PANELS for name in tabs if self._is_known(name)],
            "has_hidden_visitors": bool(manifest.sessions.counts.kinds.get("hidden")),
            "filter_names": NAMES,
            "warnings": manifest.sessions.warnings,
            "has_old_models": bool(manifest.profiles) and not manifest.is_fresh(manifest.profiles),
        }

    def overview(self) -> Context:
        return self._summary(self._scope, PANELS)

    def story(self) -> Context:
        """One page: its visits over time, where they came from and went next, and who they were."""
        ask, page = self._snapshot.ask, self._address.page
        scope, entered = self._scope.and_where("page", page), self._scope.and_where("entry_page", page)
        rows = ask(stats, scope, "page", pools_rare=True)
        if not (own := rows.filter(pc.equal(rows["page"], page)).to_pylist()):
            return {"own": None, "titles": {}}
        context = self._summary(scope, [tabs for tabs in PANELS if tabs[0] in _WHO])
        before, after = (Listing("page", ask(neighbours, scope, page, step, _PANEL_ROWS)) for step in (-1, 1))
        arrivals = next(self._listings(entered, [("source", "channel", "campaign")]), None)
        named = titles(self._snapshot.database, [page, *before.visits, *after.visits])
        return context | {
            "own": own[0],
            "before": before,
            "after": after,
            "arrivals": arrivals,
            "titles": named,
        }

    def table(self) -> Context:
        """Every figure by one name."""
        name = checked_name(self._address.by or "page", NAMES, "by")
        scope = replace(self._scope, has_likely_goals=name == "goal")
        found = self._snapshot.ask(stats, scope, name, top=_TABLE_ROWS, pools_rare=True).to_pylist()
        listing = self._compared(Listing(name, {row[name]: row["visits"] for row in found}), scope)
        return {"listing": listing, "rows": found, "most": _TABLE_ROWS, "titles": self._titles([listing])}

    def funnel(self) -> Context:
        snapshot, steps, settings = self._snapshot, self._address.step, self._snapshot.settings
        steps = tuple(settings.funnels.get(steps[0], steps)) if len(steps) == 1 else steps
        by = checked_name(self._address.by, NAMES, "by") if self._address.by else None

        def count(scope: Scope | None, by: str | None, groups: int = 1) -> list[Context]:
            if not (scope and steps):
                return []
            return list(
                snapshot.ask(funnel, scope, steps, by, pools_rare=True)[: groups * len(steps)].to_pylist()
            )

        rows, grouped = count(self._scope, None), count(self._scope if by else None, by, _FUNNEL_GROUPS)
        pages = snapshot.ask(ranking, self._scope, "page", _TABLE_ROWS)
        return {
            "steps": steps,
            "rows": rows,
            "grouped": grouped,
            "previous": count(self._earlier(self._scope), None),
            "funnels": settings.funnels,
            "hints": dict.fromkeys([*settings.goals, *snapshot.likely_goals, *pages]),
        }

    def _summary(self, scope: Scope, panels: Sequence[Sequence[str]]) -> Context:
        """The totals, the chart and some panels. A change of selection costs time, so each is made once."""
        ask, earlier = self._snapshot.ask, self._earlier(scope)
        figure = checked_name(self._address.chart or "visits", FIGURES, "chart")
        [totals], listings = ask(stats, scope).to_pylist(), list(self._listings(scope, panels))
        drawn = chart(self._snapshot, figure, self._drawn, scope, earlier) if totals["visits"] else None
        return {
            "totals": totals,
            "figure": figure,
            "chart": drawn,
            "previous": ask(stats, earlier).to_pylist()[0] if earlier else None,
            "listings": [self._compared(listing, scope) for listing in listings],
            "titles": self._titles(listings),
            "has_goals": bool(self._snapshot.settings.goals),
        }

    def _listings(self, scope: Scope, panels: Sequence[Sequence[str]]) -> Iterator[Listing]:
        """Each panel's open tab. What no visit of the store has, such as a country, gets no tab."""
        for names in panels:
            if tabs := [name for name in names if self._is_known(name)]:
                name = next((name for name in tabs if name in self._address.show), tabs[0])
                yield Listing(name, self._ranking(scope, name), tabs=tabs)

    def _is_known(self, name: str) -> bool:
        if name not in NAMES:
            return False
        values = self._ranking(_EVERYTHING, name).keys() - {None}
        return len(values) > 1 if name == "host" else bool(values)

    def _ranking(self, scope: Scope, name: str, among: tuple[Any, ...] | None = None) -> Ranking:
        scope = replace(scope, has_likely_goals=name == "goal")
        return self._snapshot.ask(ranking, scope, name, len(among) if among else _PANEL_ROWS, among)

    def _compared(self, listing: Listing, scope: Scope) -> Listing:
        if not (earlier := self._earlier(scope)):
            return listing
        return replace(listing, previous=self._ranking(earlier, listing.name, tuple(listing.visits)))

    def _earlier(self, scope: Scope) -> Scope | None:
        previous = self._periods.previous if self._periods else None
        return replace(scope, start=previous.start, end=previous.end) if previous else None

    def _titles(self, listings: Sequence[Listing]) -> dict[str, str]:
        pages = [page for listing in listings if listing.name in PAGE_NAMES for page in listing.visits]
        return titles(self._snapshot.database, pages)


def prepare(snapshot: Snapshot) -> None:
    """Ask what the first page asks, so that its answers are ready."""
    pages = Pages(snapshot, Address())
    pages.frame()
    pages.overview()
