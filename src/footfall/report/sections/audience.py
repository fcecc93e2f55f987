"""Where visits come from, on what and when: for the whole site and for each profile."""

from dataclasses import dataclass

import pyarrow as pa

from footfall.privacy import INTERNAL, LEAST_VISITORS
from footfall.privacy.names import without_internal
from footfall.privacy.sql import KEYS, PEOPLE
from footfall.report.workspace import LISTED, WHOLE_SITE, Rows, Workspace, grouped, masked
from footfall.store.attributes import ATTRIBUTES
from footfall.urls import referring_sites
from footfall.visits.attributes import referrer_channels

RANKED = [attribute for attribute in ATTRIBUTES if attribute.title]
_RARE_SITES = f"(sites that sent fewer than {LEAST_VISITORS} people)"
_NAMES = ", ".join([*(attribute.name for attribute in RANKED), "is_returning", "campaign"])
_ATTRIBUTE_COUNTS = f"""
    create table attribute_count as
    select profile_id, count(*) as count, {_NAMES}, {KEYS}
    from (select session_id, {_NAMES} from sessions) join visit using (session_id) group by all"""
_VISIT_STARTS = """
    create table visit_start as
    select profile_id, local(start, utc_offset) as time, count
    from (select profile_id, quarter(started) as start, count(*) as count from visit group by all)
    join (select quarter(first) as start, arg_max(utc_offset, (count, utc_offset)) as utc_offset
        from hit_count group by all) using (start)"""
ORIGIN = r"regexp_extract(referrer, '^[\w+-]+://[^/?#]*/?')"
_REFERRED = f"""
    create table referred as
    select *, {ORIGIN} as origin
    from (
        select if(position = 1, profile_id, null) as profile_id, referrer, count(*) as count
        from page_views join visit using (session_id) group by all)"""
_FROM_ELSEWHERE = f"""
    create table from_elsewhere as
    select referrer, kind, site, count(*) as count, {KEYS}
    from page_views join visit using (session_id)
    join (select distinct referrer, kind, site from referred join origin using (origin) where kind <> 'own')
        using (referrer)
    group by all"""
# Never a query or a password, and no page of a mailbox or a chat.
_LINKS = f"""
    select regexp_replace(regexp_replace(referrer, '[?#;].*', ''), '//[^/]*@', '//') as name,
        sum(count)::bigint as count, {PEOPLE} as people
    from from_elsewhere where kind in ('link', 'social') and site <> '{INTERNAL}'
    group by name having people >= $least and regexp_matches(name, '//[^/]*/.')
    order by count desc, name limit {LISTED}"""


@dataclass(frozen=True)
class Audience:
    """Visit counts by facet and then by profile or WHOLE_SITE, as rows with a `name` and a `count`."""

    facets: dict[str, dict[int, Rows]]
    links: Rows  # pages elsewhere that sent people
    has_referrers: bool

    def of(self, profile: int) -> dict[str, Rows]:
        return {name: facet.get(profile, []) for name, facet in self.facets.items()}


def site_names(referrers: pa.Array) -> pa.Array:
    """Each referrer's host, or INTERNAL."""
    return without_internal(referring_sites(referrers), referrers)


def read_audience(workspace: Workspace) -> Audience:
    database, least = workspace.database, workspace.least_people
    database.execute(f"{_ATTRIBUTE_COUNTS}; {_VISIT_STARTS}; {_REFERRED}")
    [origins] = workspace.columns("select distinct origin from referred where origin <> ''")
    kinds = referrer_channels(origins, workspace.own_hosts).fill_null("own")
    database.register("origin", pa.table({"origin": origins, "kind": kinds, "site": site_names(origins)}))
    database.execute(_FROM_ELSEWHERE)

    def facet(name: str, table: str, is_masked: bool = False, most: int = LISTED) -> dict[int, Rows]:
        query = f"""
            select coalesce(profile_id, {WHOLE_SITE}) as profile_id, name, sum(count)::bigint as count
            from (select profile_id, {name} as name, count from {table}) group by name, rollup (profile_id)
            qualify row_number() over (partition by profile_id order by sum(count) desc, name) <= {most}
            order by count desc, name"""
        rows = [row | {"people": least} for row in workspace.rows(query)]
        return grouped(masked(rows, "name") if is_masked else rows)

    def pooled(name: str, table: str, otherwise: str) -> str:
        """SQL for a column's value if enough people have it in that table."""
        shared = f"select {name} from {table} group by {name} having {PEOPLE} >= {least}"
        return f"if({name} in ({shared}), {name}, '{otherwise}')"

    facets = {}
    for attribute in RANKED:
        name = attribute.name if attribute.values else pooled(attribute.name, "attribute_count", "Other")
        table = f"attribute_count where {attribute.name} is not null"
        facets[attribute.name] = facet(name, table, attribute.is_free_text)
    facets["returning"] = facet("is_returning", "attribute_count where is_returning")
    facets["campaign"] = facet(pooled("campaign", "attribute_count", ""), "attribute_count", is_masked=True)
    facets["bar"] = facet("bar(time)", "visit_start", most=len(workspace.calendar.bars) + LISTED)
    facets["hour"] = facet("isodow(time) * 24 - 24 + hour(time)", "visit_start", most=7 * 24)
    arrivals = "(from referred where profile_id is not null) join origin using (origin) where kind <> 'own'"
    facets["site"] = facet(pooled("site", "from_elsewhere", _RARE_SITES), arrivals, is_masked=True)
    return Audience(facets, masked(workspace.rows(_LINKS, least=least), "name"), len(origins) > 0)


def by_hour(rows: Rows) -> list[list[int]]:
    """The facet `hour` as a matrix of weekdays × hours."""
    counts = {row["name"]: row["count"] for row in rows}
    return [[counts.get(24 * day + hour, 0) for hour in range(24)] for day in range(7)]
