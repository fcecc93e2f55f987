"""A selection of a period or of sites. It is a query: it narrows what is read, and changes nothing stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec.structs import replace

from footfall.settings import END_OF_TIME, Settings
from footfall.store.manifest import Counts, Manifest, Rules
from footfall.store.schema import HOST, site_of, site_of_host, site_of_page

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection


@dataclass(frozen=True)
class Selection:
    """The requests from `start` up to `end` that went to any of the sites, or to any site if there are none.

    A session keeps its number, profile and attributes, and only those of its page views that are selected.
    """

    start: int = 0
    end: int = END_OF_TIME
    sites: tuple[str, ...] = ()
    # Where a store's own models are of all that it holds, the rules that were found in the selection alone.
    rules: Rules | None = None
    rule_tables: Mapping[str, "pa.Table"] = field(default_factory=dict)

    @classmethod
    def of(cls, settings: Settings, manifest: Manifest) -> "Selection":
        default_site = manifest.sessions.sites.default
        sites = (site_of(host) or default_site or host for host in settings.host)
        return cls(*settings.period, tuple(dict.fromkeys(sites)))

    def __bool__(self) -> bool:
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

    def queries(self) -> dict[str, str]:
        """For each stored table that it narrows, the query on the schema `whole` that stands in for it.

        The queries need the variable `selected_sites`.
        """
        requests = views = f"time >= make_timestamp({self.start}) and time < make_timestamp({self.end})"
        if self.sites:
            requests += f" and {site_of_host(HOST)} in getvariable('selected_sites')"
            views += f""" and url_id in (
                select url_id from stored.urls
                where {site_of_page("url")} in getvariable('selected_sites'))"""
        of_sessions = f"where session_id in (select session_id from whole.page_views where {views})"
        return {
            "requests": f"select * replace (if({requests}, kind, 'unselected') as kind) from whole.requests",
            "page_views": f"""
                select * replace (
                    row_number() over (partition by session_id order by position)::int as position)
                from whole.page_views where {views}""",
            "sessions": f"""
                select sessions.* replace (first as started, last as ended, count as views,
                    first_url_id as entry_url_id, last_url_id as exit_url_id)
                from whole.sessions join (
                    select session_id, min(time) as first, max(time) as last, count(*)::int as count,
                        arg_min(url_id, position) as first_url_id, arg_max(url_id, position) as last_url_id
                    from whole.page_views where {views} group by session_id
                ) using (session_id)""",
            "assignments": f"from whole.assignments {of_sessions}",
            "memberships": f"from whole.memberships {of_sessions}",
            **({"profile_sections": "from whole.profile_sections limit 0"} if self.rules else {}),
            **{name: f"from selected_{name}" for name in self.rule_tables},
        }


EVERYTHING = Selection()
