"""Print the answers of `stats` and `funnel`: as data, or as a table for people to read."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from footfall.cli.console import Console
from footfall.cli.output import print_data, print_table
from footfall.queries.dimensions import NAMES, TIMES, checked_names, log_span
from footfall.queries.goals import funnel
from footfall.queries.periods import compared_periods
from footfall.queries.stats import stats
from footfall.settings import Settings
from footfall.store.conditions import DECLARED, NONE
from footfall.store.location import locate
from footfall.store.manifest import Manifest
from footfall.store.query import Database, ask
from footfall.store.selection import Selection
from footfall.terminal import counted, percent, printable

_TOP = 30  # rows of a table, unless they are times
_COMPARED = ("visits", "visitors", "page_views", "bounce_rate", "duration", "goal_rate")


def print_stats(
    console: Console, format: str, by: list[str] | None, compare: bool, top: int | None, **options: Any
) -> None:
    names = checked_names(by)

    def answer(database: Database, manifest: Manifest, selection: Selection, _: Settings) -> None:
        rows = stats(database, manifest, selection, names, compare=compare, top=top)
        periods = compared_periods(manifest, selection) if compare else None
        if periods and not periods.is_logged:
            console.warn(f"The log does not cover all of the period before, {periods.previous}.")
        if periods and not periods.is_complete:
            console.warn(f"The log ends before the period does, {periods.current}.")
        if not any(rows["visits"].to_pylist()):
            console.remind(_why_none(manifest, selection, names))
        if format != "table":
            return print_data(database, rows, format)
        if periods:
            print(f"{periods.current}, against {periods.previous}\n")
        shown = rows if top or TIMES.keys() & names else rows[:_TOP]
        _print_for_people(_changes(shown, names) if compare else _written(shown))
        if len(shown) < len(rows):
            print(f"... and {counted(len(rows) - len(shown), 'more row')}. For all, add --format csv.")
        return None

    _ask(console, names, answer, **options)


def print_funnel(
    console: Console, format: str, steps: list[str], by: list[str] | None, **options: Any
) -> None:
    def answer(database: Database, manifest: Manifest, selection: Selection, settings: Settings) -> None:
        rows = funnel(database, manifest, selection, steps, by, funnels=settings.funnels)
        if not any(rows["visits"].to_pylist()):
            console.remind(
                "No selected visit took the first step. To list the pages: footfall stats --by page"
            )
        if format == "table":
            _print_for_people(_written(rows))
        else:
            print_data(database, rows, format)

    _ask(console, checked_names(by), answer, **options)


def _ask(
    console: Console,
    names: Sequence[str],
    answer: Callable[[Database, Manifest, Selection, Settings], None],
    store: str,
    config: str | None,
    **options: Any,
) -> None:
    settings = Settings.read(options, config, Manifest.read(folder := locate(store)).settings)

    def read(database: Database, manifest: Manifest) -> None:
        selection = Selection.of(settings, manifest)
        for warning in _missing(
            manifest, settings, {*names, *(condition.name for condition in selection.where)}
        ):
            console.warn(warning)
        answer(database, manifest, selection, settings)

    ask(folder, read, settings)


def _missing(manifest: Manifest, settings: Settings, names: Container[str]) -> Iterator[str]:
    """How to get what these names need, if the store lacks it."""
    if "profile" in names and not manifest.is_fresh(manifest.profiles):
        yield "The store has no profiles of its visits as they are now. Run footfall mine on it."
    if "topic" in names and not manifest.is_fresh(manifest.topics):
        yield "The store has no topics for its visits as they are now. Run footfall mine on it, with --site."
    if "network_owner" in names and not settings.geoip:
        yield "The store knows no network owners. Give --geoip to footfall ingest or mine."


def _why_none(manifest: Manifest, selection: Selection, names: Sequence[str]) -> str:
    """The likeliest reason why nothing was counted."""
    asked = {*names, *(condition.name for condition in selection.where)}
    if not manifest.sessions.counts.people:
        return " ".join(["The store has no visits by people.", *manifest.sessions.warnings])
    first, last = (selection.clock.wall(at).date() for at in log_span(manifest))
    hints = [f"No visit was counted. The log runs from {first} to {last}."]
    if "search" in asked:
        hints.append("A search term is listed only if three people used it.")
    for name in sorted(asked & DECLARED.keys()):
        if DECLARED[name].values:
            hints.append(f"A {name} is one of {', '.join(DECLARED[name].values)}.")
    return " ".join(hints)


def _cell(name: str, value: Any) -> str:
    name = name.removeprefix("previous_")
    if value is None:
        return NONE if name in NAMES else ""
    if name in NAMES or isinstance(value, str):
        return printable(str(value).lower() if isinstance(value, bool) else str(value))
    if name.endswith("rate"):
        return percent(value)
    if name == "duration":
        return "{}:{:02}".format(*divmod(round(value), 60))
    return f"{value:,.1f}" if isinstance(value, float) else f"{value:,}"


def _written(rows: pa.Table) -> dict[str, list[str]]:
    """The columns as text, less the figures that no row has."""
    return {
        name: [_cell(name, value) for value in rows[name].to_pylist()]
        for name in rows.column_names
        if name in NAMES or not len(rows) or rows[name].null_count < len(rows)
    }


def _changes(rows: pa.Table, names: Sequence[str]) -> dict[str, list[str]]:
    """Each main figure, with its value in the period before. Visits also have their change."""
    written, columns = _written(rows), {}
    for name in (name for name in (*names, *_COMPARED) if name in written):
        columns[name] = written[name]
        if (previous := f"previous_{name}") in written:
            columns[previous] = written[previous]
        if name == "visits":
            pairs = zip(rows[name].to_pylist(), rows[previous].to_pylist(), strict=True)
            columns["change"] = [f"{now / before - 1:+.0%}" if before else "" for now, before in pairs]
    return columns


def _print_for_people(columns: Mapping[str, list[str]]) -> None:
    headings = ["before" if name.startswith("previous_") else name for name in columns]
    print_table(headings, zip(*columns.values(), strict=True), set(headings) - {*NAMES, "step"})
