"""Short lists of visit counts, and the way to and from a page. They read the copy that `public` makes."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import pyarrow as pa

from footfall.queries.dimensions import Grouping
from footfall.queries.public import COLUMNS
from footfall.store.conditions import PAGE_COLUMNS
from footfall.store.manifest import Manifest, digest_of
from footfall.store.query import Database
from footfall.store.selection import Selection

Ranking: TypeAlias = dict[Any, int]  # the visits of each value, the most first
_LISTED = ", ".join([*COLUMNS, *PAGE_COLUMNS.values(), "of_profile"])
_PAGE_NAMES = "(select url_id as key, name from shown.pages)"
_NEIGHBOURS = """
    with here as (
        select session_id, position + $offset as position from stored.page_views
        where of_page = (select min(page_id) from shown.pages where name = $page))
    select name, count(distinct session_id) as visits
    from stored.page_views semi join here using (session_id, position) join shown.pages using (url_id)
    where name <> $page group by name order by visits desc, name limit $top"""


def ranking(
    database: Database,
    manifest: Manifest,
    selection: Selection,
    name: str,
    top: int,
    among: Sequence[Any] | None = None,
) -> Ranking:
    """The column `visits` of `stats`, many times sooner than all its figures. `among` names the values."""
    selection.narrow(database)
    rows, names = _keys(Grouping(database, manifest, selection, [name], pools_rare=True))
    counted = f"(select key, count(*) as visits from ({rows}) group by key)"
    named = f"{counted} left join {names} using (key)" if names else f"(select *, key as name from {counted})"
    query = f"""
        select name, sum(visits)::bigint as visits from {named}
        where $among::text[] is null or list_position($among::text[], name::text) is not null
        group by name order by visits desc, name::text limit $top"""
    return dict(database.execute(query, {"among": among, "top": top}).fetchall())


def _keys(grouping: Grouping) -> tuple[str, str]:
    """A query with a `key` for each visit in each of its groups, and any table of the keys' names."""
    [name] = grouping.names
    numbered = f"(select {name}_id as key, name from stored.{name}s)"
    if name in ("page", "topic"):
        is_first = f"{name}_before is null or {name}_before < make_timestamp({grouping.selection.start})"
        rows = f"select of_{name} as key from stored.page_views where key is not null and ({is_first})"
        return rows, _PAGE_NAMES if name == "page" else numbered
    if name in PAGE_COLUMNS:
        return f"select {PAGE_COLUMNS[name]} as key from {_selected(grouping)}", _PAGE_NAMES
    if name == "profile":
        return f"select of_profile as key from {_selected(grouping)}", numbered
    if name in COLUMNS:
        return f"select {name} as key from {_selected(grouping)}", ""
    return f"select {name}_key as key from ({grouping.visits()})", ""


def _selected(grouping: Grouping) -> str:
    """The selected visits' attributes. Conditions take a join, which the lists of one selection share."""
    if not (selection := grouping.selection).where:
        return "stored.sessions"
    database, digest = grouping.database, digest_of(selection.start, selection.end, selection.where)
    if database.execute("select getvariable('listed')").fetchall() != [(digest,)]:
        database.execute(
            f"""create or replace table shown.selected as select {_LISTED} from stored.sessions;
            set variable listed = '{digest}'"""
        )
    return "shown.selected"


def visits_in_time(
    database: Database, manifest: Manifest, selection: Selection, names: Sequence[str]
) -> pa.Table:
    """The columns `names` and `visits` of `stats`, for names of times."""
    selection.narrow(database)
    visits = Grouping(database, manifest, selection, names).visits()
    keys = ", ".join(f"{name}_key as {name}" for name in names)
    return database.sql(f"select {keys}, count(*) as visits from ({visits}) group by all").to_arrow_table()


def neighbours(
    database: Database, _: Manifest, selection: Selection, page: str, offset: int, top: int
) -> Ranking:
    """The other pages that visits saw just before this one (offset -1), or just after it (1)."""
    selection.narrow(database)
    return dict(database.execute(_NEIGHBOURS, {"page": page, "offset": offset, "top": top}).fetchall())


def titles(database: Database, pages: Sequence[str]) -> dict[str, str]:
    query = "select name, title from shown.pages where title is not null and list_contains(?::text[], name)"
    return dict(database.execute(query, [list(pages)]).fetchall())
