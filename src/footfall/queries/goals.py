"""Follow visits through the steps of a funnel, and suggest goals."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from footfall.errors import FootfallError
from footfall.privacy import LEAST_VISITORS
from footfall.privacy.sql import KEYS, PEOPLE, define_masks
from footfall.queries.dimensions import TIMES, Grouping, checked_names
from footfall.settings import values
from footfall.store.conditions import goal_events
from footfall.store.manifest import Manifest
from footfall.store.query import Database
from footfall.store.selection import Selection
from footfall.urls import DOWNLOAD, MAYBE_SIGN_IN

_MOST_STEPS = 20  # each is a join
_DONE = (
    r"(?i)[/=_-](thanks|thank[-_]?you|danke|merci|gracias|bedankt|success|confirmation|confirmed|subscribed"
    r"|order[-_]?(received|complete|placed))(\.\w+)?$"
)
_NO_FORMS = (
    rf"{MAYBE_SIGN_IN}|admin|ajax|xmlrpc|cron|graphql|heartbeat|beacon|track|analytic"
    r"|/(collect|rum|events?|logs?|ping)/?$"
)
_MOST_SENDS = 3  # in a visit, on average; a form that is sent more often is a script's
_MOST_RATE = 0.5  # of the visits; what most of them do is no goal
# A script's POST often has a query, and unlike a form's it is seldom answered with a redirect.
_SUGGESTED = f"""
    with people as (select session_id, {KEYS} from stored.sessions where robot is null),
    seen as (
        select session_id, url as step, if(regexp_matches(url, $download), 'download', 'page') as kind
        from stored.page_views join (
            from urls where url = safe_url and (regexp_matches(url, $download) or regexp_matches(url, $done))
        ) using (url_id)
    ), sent as (
        select session_id, 'POST ' || path as step, 'form' as kind from stored.requests
        where method = 'POST' and requests.kind = 'method' and session_id is not null
            and not regexp_matches(path, $not_forms) and (coalesce(query, '') = '' or status >= 300)
    )
    select step, kind, count(distinct session_id) as visits,
        visits / (select count(*) from people) as goal_rate
    from (from seen union all from sent) join people using (session_id) group by step, kind
    having {PEOPLE} >= {LEAST_VISITORS} and masked_name(step, true) = step and goal_rate <= {_MOST_RATE}
        and (kind <> 'form' or count(*) <= {_MOST_SENDS} * visits)
    order by kind = 'download', visits desc, step limit $top"""


def funnel(
    database: Database,
    manifest: Manifest,
    selection: Selection,
    steps: str | Sequence[str],
    by: str | Iterable[str] | None = None,
    *,
    funnels: Mapping[str, Sequence[str]] | None = None,
    pools_rare: bool = False,
) -> pa.Table:
    """For each step, the visits that took it after all the steps before, though not always at once.

    A step may be the name of a goal, and a lone one that of one of the `funnels`. The columns are any `by`
    names, `number`, `step`, `visits`, `visitors`, `rate` (of the first step's visits), `step_rate` (of the
    previous step's) and `dropped` (those that took the previous step and not this one).
    """
    grouping = Grouping(database, manifest, selection, names := checked_names(by), pools_rare)
    steps = _checked_steps(steps, funnels or {})
    selection.narrow(database)
    keys = [f"{name}_key" for name in names]
    groups = f"(select {', '.join(keys)} from counted where number = 1), " if names else ""
    columns = [*(f"{grouping.shown(name)} as {name}" for name in names), "number"]
    order = [*(name for name in names if name in TIMES), "began desc", *names, *keys, "number"]
    query = f"""
        with counted as materialized (
            select {", ".join([*keys, "number"])}, count(*) as visits, count(distinct visitor) as visitors
            from ({grouping.visits()})
            join ({steps_taken(database, steps, selection.goals)}) using (session_id)
            group by all
        ), filled as (
            select every.*, coalesce(visits, 0) as took, coalesce(visitors, 0) as visitors,
                first(took) over steps as began, lag(took) over steps as before
            from (from {groups} range(1, {len(steps) + 1}) numbers(number)) every
            left join counted on counted.number = every.number and {grouping.is_same("counted", "every")}
            window steps as (partition by {", ".join(f"every.{key}" for key in keys) or "null"}
                order by every.number)
        )
        select {", ".join(columns)}, (?::text[])[number] as step, took as visits, visitors,
            took / nullif(began, 0) as rate, took / nullif(before, 0) as step_rate, before - took as dropped
        from filled order by {", ".join(order)}"""
    return database.sql(query, params=[steps]).to_arrow_table()


def steps_taken(database: Database, steps: Sequence[str], goals: Mapping[str, str]) -> str:
    """A query for the session_id and `number` of each step that a visit took, each as early as it could."""
    tables, rows = [], []
    for number, step in enumerate(steps, 1):
        events = f"{goal_events(database, step, goals)} event"
        if number > 1:
            events += f" join step{number - 1} earlier using (session_id) where event.place > earlier.place"
        tables.append(f"step{number} as (select session_id, min(event.place) place from {events} group by 1)")
        rows.append(f"select session_id, {number} as number from step{number}")
    return f"with {', '.join(tables)} {' union all '.join(rows)}"


def _checked_steps(steps: str | Sequence[str], funnels: Mapping[str, Sequence[str]]) -> list[str]:
    try:
        given = values.steps([steps] if isinstance(steps, str) else steps)
    except ValueError as error:
        raise FootfallError(f"a funnel cannot be {steps!r}: {error}") from None
    if len(given) > _MOST_STEPS:
        raise FootfallError(f"a funnel takes up to {_MOST_STEPS} steps, not {len(given)}")
    return list(funnels.get(given[0], given) if len(given) == 1 else given)


@dataclass(frozen=True)
class SuggestedGoal:
    step: str
    kind: str  # form, page or download
    visits: int
    goal_rate: float


def suggest_goals(
    database: Database, manifest: Manifest, selection: Selection, top: int = 5
) -> list[SuggestedGoal]:
    """Likely goals that several people reached: sent forms, pages that say thanks, and downloads."""
    selection.narrow(database)
    define_masks(database, manifest)
    patterns = {"download": DOWNLOAD, "done": _DONE, "not_forms": _NO_FORMS}
    return [SuggestedGoal(*row) for row in database.execute(_SUGGESTED, patterns | {"top": top}).fetchall()]
