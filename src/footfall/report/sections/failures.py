"""Errors that people met: broken links, and sections that often fail. Robots' probes are left out."""

from typing import Any

from footfall.columns import broadcast, encode, mask, matches
from footfall.privacy import LEAST_VISITORS, PERSON_KEYS
from footfall.privacy.sql import PEOPLE, REQUESTS_KEYS
from footfall.report.sections.broken import broken_links
from footfall.report.workspace import LISTED, Row, Rows, Workspace, differs, masked
from footfall.store.schema import site_label, site_of_host
from footfall.visits.attributes import referrer_channels
from footfall.visits.kinds import PROBE, Kind, path_kinds
from footfall.visits.visitors.agents import declared_robots

_UNASKED = r"^/(favicon\.ico|apple-touch-icon.*)$|\.map$"  # browsers try these with no link
_LOADING = 0.3  # of the visits that click; where fewer load embedded files, those are served elsewhere
_KEYS = ", ".join(f"coalesce(visit.{key}, failed.{key}) as {key}" for key in PERSON_KEYS)
# A failure is a person's if it falls in their visit, or if a link led there. A visit needs a page that works.
_FAILURES = f"""
    create table failure as
    with failed as (
        select time, utc_offset, client, coalesce(agent, '') as agent, session_id as visit_id,
            {site_label(site_of_host("host"))} as site, path, query, status, referrer, {REQUESTS_KEYS}
        from requests
        where status >= 400 and kind = 'error' and coalesce(method, 'GET') = 'GET'
            and not regexp_matches(path, $probe) and not contains(path, '#')
            and not coalesce(ends_with(split_part(referrer, '?', 1), path) and path <> '/', false)
    )
    select failed.* exclude (client) replace ({_KEYS}),
        coalesce(visit.visitor, hash(client, agent)) as visitor
    from failed left join visit on visit.session_id = visit_id anti join (
        select client, coalesce(agent, '') as agent from sessions where robot is not null
    ) using (client, agent)
    where visit_id is not null or referrer is not null"""
_VISITLESS = "select distinct agent, referrer from failure where visit_id is null"
# Whoever saw no page, yet tries many missing ones or claims to come from this site, is no person.
_NOT_PEOPLE = """
    delete from failure where visit_id is null and (
        (agent, referrer) in (select (agent, referrer) from suspect) or visitor in (
            select visitor from failure where visit_id is null group by 1 having count(distinct path) > 5))"""
# A script that passes for a person also probes, with the home page as its referrer. Those who follow a real
# link load embedded files as often as others who click, so an address whose visitors seldom do is a probe.
_PROBES = f"""
    delete from failure where (path, coalesce(query, '')) in (
        with loader as (
            select visitor from visit semi join (from requests where kind = 'asset') using (session_id)
        ), site as (
            select avg((visitor in (from loader))::int) as usual from visit
            semi join (from step where step = 2) using (session_id))
        select (path, coalesce(query, '')) from failure, site
        where visit_id is not null and status < 500 and path in (select unnest($pages::text[]))
        group by path, query, usual
        having usual >= {_LOADING} and avg((visitor in (from loader))::int) < usual / 3)"""
_SECTIONS = f"""
    with failed as (
        select section(site || path) as section, count(*) as count,
            count(distinct visitor) as visitors, {PEOPLE} as people, count(distinct path) as paths,
            count(distinct visit_id) as visits,
            mode(status order by status) as status, (sum(count(*)) over () - count(*))::bigint as elsewhere
        from failure where status <> 401 and visit_id is not null and path in (select unnest($pages::text[]))
        group by 1
    ), working as (select section(true_url) as section, sum(views)::bigint as worked from page group by 1)
    select failed.*, coalesce(worked, 0) as views, count / (count + views) as share,
        $views - views + elsewhere as rest, elsewhere / greatest(1, rest) as others
    from failed left join working using (section)
    -- One missing page, or a section that is wholly missing, is a broken link.
    where status not in (404, 410) or (paths > 1 and views > 0)
    order by visitors desc, section"""


def read_failures(workspace: Workspace, has_referrers: bool) -> dict[str, Any]:
    workspace.database.execute(_FAILURES, {"probe": f"{PROBE}|{_UNASKED}"})
    _drop_robots(workspace)
    [paths] = workspace.columns("select distinct path from failure where visit_id is not null")
    if pages := paths.filter(path_kinds(paths, workspace.settings) == Kind.PAGE).to_pylist():
        workspace.database.execute(_PROBES, {"pages": pages})
    has_referrers |= bool(workspace.rows("from failure where referrer is not null limit 1"))
    return {
        "has_referrers": has_referrers,
        "broken": broken_links(workspace, has_referrers),
        "failing": _failing_sections(workspace, pages),
    }


def _drop_robots(workspace: Workspace) -> None:
    if not len(visitless := workspace.table(_VISITLESS)):
        return
    agent, referrer = map(encode, visitless.columns)
    is_robot = broadcast(agent, mask(declared_robots(agent.dictionary)[0].is_valid()), False)
    channels = referrer_channels(referrer.dictionary, workspace.own_hosts)
    is_own = broadcast(referrer, mask(channels.is_null()), False)
    # People behind a proxy have no visits, so only the usual forged referrer, the home page, counts.
    if workspace.manifest.sessions.counts.kinds.get("hidden"):
        is_own &= matches(referrer, "//[^/]*/?$")
    workspace.database.register("suspect", visitless.filter(is_robot | is_own | matches(agent, "^$")))
    workspace.database.execute(_NOT_PEOPLE)


def _failing_sections(workspace: Workspace, pages: list[str]) -> Rows:
    sections = workspace.rows(_SECTIONS, pages=pages, views=workspace.site["views"])

    def fails(row: Row) -> bool:
        cases = (row["count"] + row["views"]) * row["visitors"] / row["count"]
        stands_out = row["share"] >= 2 * row["others"] and differs(
            row["share"], cases, row["others"], row["rest"]
        )
        return bool(row["people"] >= LEAST_VISITORS and row["share"] >= (0.02 if stands_out else 0.2))

    return masked(list(filter(fails, sections))[:LISTED], "section")
