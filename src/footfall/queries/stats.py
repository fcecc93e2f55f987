"""Count people's visits, as a whole or in groups, and against the period before."""

from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa

from footfall.errors import FootfallError
from footfall.queries.dimensions import TIMES, Grouping, checked_names
from footfall.queries.goals import suggest_goals
from footfall.queries.periods import Period, compared_periods
from footfall.store.manifest import Manifest
from footfall.store.query import Database
from footfall.store.selection import Selection
from footfall.terminal import counted, printable

_COUNTS = {
    "visits": "count(*)",
    "visitors": "count(distinct visitor)",
    "page_views": "coalesce(sum(hits), 0)",
}
_MEANS = {
    "views_per_visit": "avg(views)",
    "bounce_rate": "avg((views = 1)::int)",
    "duration": "avg(epoch_us(ended) - epoch_us(started)) / 1e6",
}
_ENDS = {"page": ("entries", "exits"), "search": ("exits",)}  # further counts, when grouped by these
COUNTS = (*_COUNTS, "conversions", *_ENDS["page"])


def stats(
    database: Database,
    manifest: Manifest,
    selection: Selection,
    by: str | Iterable[str] | None = None,
    *,
    compare: bool = False,
    top: int | None = None,
    pools_rare: bool = False,
) -> pa.Table:
    """One row for each group, or one for all: times in order, and otherwise the most visits first.

    With `compare`, each figure is there again as `previous_NAME`, and four columns date the two periods.
    `top` keeps so many rows. With `pools_rare`, what the report hides is hidden.
    """
    grouping = Grouping(database, manifest, selection, names := checked_names(by), pools_rare)
    if "goal" in names and not selection.goals:
        likely = "".join(
            f"\nA likely step: {printable(goal.step)} ({counted(goal.visits, 'visit')})"
            for goal in suggest_goals(database, manifest, selection)
        )
        raise FootfallError(f"there are no goals to count by. Name one with --goal NAME=STEP.{likely}")
    if top is not None and (not isinstance(top, int) or top < 1):
        raise FootfallError(f"top cannot be {top!r}: give a whole number from 1")
    shown = [f"{grouping.shown(name)} as {name}" for name in names]
    order = [*(name for name in names if name in TIMES), "visits desc"]
    if compare:
        groups, figures, dates = _compared(grouping)
        order.append("previous_visits desc")
    else:
        selection.narrow(database)
        groups, figures, dates = _counted(grouping), list(_figures(grouping)), []
    query = f"""
        select {", ".join(shown + figures)} from ({groups})
        order by {", ".join(order + names)} {f"limit {min(top, 1 << 60)}" if top else ""}"""
    return database.sql(query, params=dates).to_arrow_table()


def _figures(grouping: Grouping) -> dict[str, str]:
    """The aggregate for each figure. `conversions` are the visits that reached a goal."""
    figures = _COUNTS | _MEANS
    if grouping.selection.goals:
        figures |= {"conversions": "count(reached)", "goal_rate": "count(reached) / nullif(count(*), 0)"}
    else:
        figures |= {"conversions": "null", "goal_rate": "null::double"}
    figures |= {end: f"count_if({end})" for name in grouping.names for end in _ENDS.get(name, ())}
    return {name: f"({sql})::bigint" if name in COUNTS else sql for name, sql in figures.items()}


def _counted(grouping: Grouping, time_shift: str = "interval 0 day") -> str:
    """A query for each group's keys and figures, in the views as they are narrowed."""
    keys = [f"{name}_key" for name in grouping.names]
    figures = [f"{sql} as {name}" for name, sql in _figures(grouping).items()]
    visits = f"({grouping.visits(time_shift)})"
    if grouping.selection.goals:
        reached = f"select distinct session_id, true as reached from ({grouping.goals()})"
        visits += f" left join ({reached}) using (session_id)"
    groups = f"select {', '.join(keys + figures)} from {visits} group by all"
    if "goal" not in grouping.names:
        return groups
    # A goal's rate is among all the visits, whether they reached it or not.
    others = replace(grouping, names=[name for name in grouping.names if name != "goal"])
    keys = [f"{name}_key" for name in others.names]
    everyone = (
        f"select {', '.join([*keys, 'count(*) as total'])} from ({others.visits(time_shift)}) group by all"
    )
    everyone = f"from ({everyone}), (select unnest(getvariable('goals')) as goal_key)"
    columns = [
        f"coalesce({name}, 0) as {name}" if name in COUNTS else name
        for name in _figures(grouping)
        if name != "goal_rate"
    ]
    return f"""
        select everyone.* exclude (total), {", ".join(columns)},
            coalesce(visits, 0) / nullif(total, 0) as goal_rate
        from ({everyone}) everyone {"join" if keys else "left join"} ({groups}) counted
            on {grouping.is_same("everyone", "counted")}"""


def _compared(grouping: Grouping) -> tuple[str, list[str], list[str]]:
    """A query for the groups of either period, its columns, and the values to bind to those.

    By day, week or month, the previous period's visits are moved forward to stand beside their counterparts.
    """
    database, selection = grouping.database, grouping.selection
    periods = compared_periods(grouping.manifest, selection)
    now, before = (selection.clock.wall(period.start) for period in (periods.current, periods.previous))
    shift = f"interval {(now - before).days} day"
    if "month" in grouping.names and now.day == before.day == 1:
        shift = f"interval {12 * (now.year - before.year) + now.month - before.month} month"

    def count(period: Period, table: str, time_shift: str) -> None:
        replace(selection, start=period.start, end=period.end).narrow(database)
        database.execute(f"create or replace table {table} as {_counted(grouping, time_shift)}")

    count(periods.previous, "kept.earlier", shift)
    count(periods.current, "kept.later", "interval 0 day")
    selection.narrow(database)
    keys = [f"coalesce(later.{name}_key, earlier.{name}_key) as {name}_key" for name in grouping.names]
    figures = {
        f"{prefix}{name}": f"coalesce({table}.{name}, 0)" if is_count else f"{table}.{name}"
        for table, prefix in (("later", ""), ("earlier", "previous_"))
        for name, sql in _figures(grouping).items()
        for is_count in [name in COUNTS and "null" not in sql]
    }
    query = f"""
        select {", ".join(keys + [f"{sql} as {name}" for name, sql in figures.items()])}
        from kept.later full join kept.earlier on {grouping.is_same("later", "earlier")}"""
    dates = {
        f"{prefix}{end}": getattr(period, end)
        for prefix, period in (("", periods.current), ("previous_", periods.previous))
        for end in ("since", "until")
    }
    return query, [*figures, *(f"?::text as {name}" for name in dates)], list(dates.values())
