"""A selection of a period, of sites or of visits. It narrows what is read, and changes nothing stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec.structs import replace

from footfall.settings import END_OF_TIME, Settings
from footfall.store.clock import Clock
from footfall.store.conditions import Condition
from footfall.store.manifest import Counts, Manifest, Rules, digest_of
from footfall.store.schema import HOST, site_of, site_of_host, site_of_page

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

# The stored tables that a selection can narrow. As they lie on disk, they are in the schema `whole`.
NARROWED = ("requests", "page_views", "sessions", "assignments", "memberships")
_CHOSEN = "session_id in (from kept.chosen)"


@dataclass(frozen=True)
class Selection:
    """The requests from `start` up to `end` that went to any of the sites, or to any site if there are none.

    A session keeps its number, profile and attributes, and only those of its page views that are selected.
    As it then is, it must meet all the conditions in `where`.
    """

    start: int = 0
    end: int = END_OF_TIME
    sites: tuple[str, ...] = ()
    where: tuple[Condition, ...] = ()
    # What the names of goals and dates mean.
    goals: Mapping[str, str] = field(default_factory=dict)
    clock: Clock = field(default_factory=Clock)
    # Where a store's own models are of all that it holds, the rules that were found in the selection alone.
    rules: Rules | None = None
    rule_tables: Mapping[str, "pa.Table"] = field(default_factory=dict)

    @classmethod
    def of(cls, settings: Settings, manifest: Manifest) -> "Selection":
        default_site, clock = manifest.sessions.sites.default, Clock.of(settings, manifest)
        sites = dict.fromkeys(site_of(host) or default_site or host for host in settings.host)
        where = tuple(map(Condition.of, settings.where))
        return cls(*clock.period(settings), tuple(sites), where, settings.goals, clock)

    def __bool__(self) -> bool:
        return self.cuts_sessions or bool(self.where)

    @property
    def cuts_sessions(self) -> bool:
        return (self.start, self.end, self.sites) != (0, END_OF_TIME, ())

    def totals(self, database: "DuckDBPyConnection", manifest: Manifest) -> Manifest:
        """The manifest with this selection's counts and rules, and no figure that does not hold in it."""
        if not self:
            return manifest
        kinds = dict(
            database.sql("select kind, count(*) from requests group by kind order by kind").fetchall()
        )
        [(sessions, robots)] = database.sql("select count(*), count(robot) from sessions").fetchall()
        sites = database.sql(
            "select coalesce(host, ''), count(*) from sessions where robot is null group by 1"
        )
        counts = Counts(kinds=kinds, people=sessions - robots, robots=robots, sites=dict(sites.fetchall()))
        manifest = replace(manifest, sessions=replace(manifest.sessions, counts=counts))
        if self.rules and manifest.profiles:
            why_none = manifest.profiles.why_none
            if "profiles" in manifest.profiles.tables:
                why_none = "no selected visit is in one of the store's"
            manifest.profiles = replace(manifest.profiles, hub_only=0, why_none=why_none)
            manifest.rules, manifest.recommender = self.rules, None
        return manifest

    def narrow(self, database: "DuckDBPyConnection") -> None:
        """Make an open store's views show this selection, in place of any earlier one."""
        digest = digest_of(self.start, self.end, self.sites, self.where, self.where and self.goals)
        if database.execute("select getvariable('selection')").fetchall() == [(digest,)]:
            return
        database.execute("reset variable selection")  # in case this one fails half way
        in_period = f"at_time >= make_timestamp({self.start}) and at_time < make_timestamp({self.end})"
        requests = views = in_period if self.cuts_sessions else "true"
        if self.sites:
            database.execute("set variable selected_sites = ?::text[]", [self.sites])
            requests += " and list_contains(getvariable('selected_sites'), of_site)"
            views += f""" and of_url in (select url_id from stored.urls
                where list_contains(getvariable('selected_sites'), {site_of_page("url")}))"""
        database.execute(
            f"""create or replace macro selected(at_time, of_site) as {requests};
            create or replace macro selected_view(at_time, of_url) as {views}"""
        )
        self._define_views(database, is_chosen=False)
        if self.where:
            tests, bound = zip(
                *(condition.sql(database, self.goals) for condition in self.where), strict=True
            )
            database.execute(
                f"""create or replace table kept.chosen as
                select session_id from stored.sessions where {" and ".join(tests)}""",
                [value for some in bound for value in some],
            )
            self._define_views(database, is_chosen=True)
        database.execute(f"set variable selection = '{digest}'")

    def _define_views(self, database: "DuckDBPyConnection", is_chosen: bool) -> None:
        queries = {name: f"from whole.{name}" for name in NARROWED}
        if self.cuts_sessions:
            queries |= self._cut()
        if is_chosen:
            queries = {name: f"from ({query}) where {_CHOSEN}" for name, query in queries.items()}
        if self.cuts_sessions or is_chosen:
            is_selected = f"selected(time, {site_of_host(HOST)}) and {_CHOSEN if is_chosen else 'true'}"
            queries["requests"] = (
                f"select * replace (if({is_selected}, kind, 'unselected') as kind) from whole.requests"
            )
        database.execute(
            ";".join(f"create or replace view stored.{name} as {query}" for name, query in queries.items())
        )

    def _cut(self) -> dict[str, str]:
        """The queries for a period and sites. Only the sessions that lose views are put together again."""
        start, end = f"make_timestamp({self.start})", f"make_timestamp({self.end})"
        overlapping = f"whole.sessions where ended >= {start} and started < {end}"
        is_cut = f"(started < {start} or ended >= {end})"
        if self.sites:
            is_cut = """session_id in (
                select session_id from whole.page_views where selected_view(time, url_id) is not true)"""
        cut = f"(select session_id from {overlapping} and {is_cut})"
        views = "whole.page_views where selected_view(time, url_id)"
        of_sessions = "semi join stored.sessions using (session_id)"
        return {
            "page_views": f"""
                from {views} and session_id not in {cut} union all
                select * replace (
                    row_number() over (partition by session_id order by position)::int as position)
                from {views} and session_id in {cut}""",
            "sessions": f"""
                from {overlapping} and not {is_cut} union all
                select sessions.* replace (first as started, last as ended, count as views,
                    first_url_id as entry_url_id, last_url_id as exit_url_id)
                from (from {overlapping} and {is_cut}) sessions join (
                    select session_id, min(time) as first, max(time) as last, count(*)::int as count,
                        arg_min(url_id, position) as first_url_id, arg_max(url_id, position) as last_url_id
                    from {views} and session_id in {cut} group by session_id
                ) using (session_id)""",
            "assignments": f"from whole.assignments {of_sessions}",
            "memberships": f"from whole.memberships {of_sessions}",
        }

    def replacements(self) -> dict[str, str]:
        """The queries that stand in for the store's rules, and for what else holds only of the whole."""
        queries = {name: f"from selected_{name}" for name in self.rule_tables}
        return queries | ({"profile_sections": "from whole.profile_sections limit 0"} if self.rules else {})


EVERYTHING = Selection()
