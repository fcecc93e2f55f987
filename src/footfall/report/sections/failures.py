"""Errors that people met: broken links, and sections that often fail. Robots' probes are left out."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import broadcast, encode, join, mask, matches, split_once
from footfall.privacy import INTERNAL, LEAST_VISITORS, PERSON_KEYS
from footfall.privacy.sql import PEOPLE, REQUESTS_KEYS
from footfall.report.sections.audience import site_names
from footfall.report.workspace import LISTED, Row, Rows, Workspace, differs, grouped, masked
from footfall.store.schema import site_label, site_of_host
from footfall.visits.attributes import referrer_channels
from footfall.visits.kinds import PROBE, Kind, path_kinds
from footfall.visits.pages.names import names_among
from footfall.visits.visitors.agents import declared_robots

_UNASKED = r"^/(favicon\.ico|apple-touch-icon.*)$|\.map$"  # browsers try these with no link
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
    select failed.* exclude (client) replace ({_KEYS}), hash(client, agent) as visitor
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
_SECTIONS = f"""
    with failed as (
        select section(site || path) as section, count(*) as count,
            count(distinct visitor) as visitors, {PEOPLE} as people, count(distinct path) as paths,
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
_MISSING = """
    create table missing as
    select *, null::int as before_id from failure
    where status in (404, 410) and referrer is not null"""
# In a log without referrers, the page that was seen just before is the best guess.
_MISSING_AFTER = """
    create table missing as
    select failure.*, url_id as before_id
    from failure asof join (from page_views where session_id in (select visit_id from failure)) view
        on visit_id = view.session_id and failure.time >= view.time
    where status in (404, 410) and failure.time < view.time + interval 5 minute"""
_TARGETS = """
    select distinct site, path, query from missing where path in (
        select path from missing group by path order by count(distinct visitor) desc, path limit 500)
    order by all limit 20000"""
# A redirect that was always there, as to https, mends nothing.
# In one query with the next, DuckDB would build its hash table on the requests.
_WORKING = f"""
    create table working as
    select {site_label(site_of_host("host"))} as site, path, query, greatest(
        max(time) filter (kind <> 'redirect'), min(time) filter (kind = 'redirect')) as worked
    from requests where status between 200 and 399 and kind <> 'duplicate'
        and path in (select path from target)
    group by all"""
_BROKEN = """
    create table broken as
    with named as (
        select missing.*, name, kind from missing join target on target.path = missing.path
            and (target.site, target.query) is not distinct from (missing.site, missing.query)
    ), mended as (
        select name, max(worked) as worked from target join working
        on working.path = target.path and working.site = target.site
            and (not selects or working.query = target.query)
        group by name
    )
    select named.* from named left join mended using (name)
    qualify worked is null or max(time) over (partition by name) >= worked"""
_LINKS = f"""
    select name, bool_and(kind = {Kind.PAGE}) as is_page, count(*) as count, {PEOPLE} as people,
        count(distinct visitor) as visitors, local(max(time), arg_max(utc_offset, time)) as last
    from broken group by name
    -- A scanner with a false referrer has many addresses, but one agent and no visit.
    having count(visit_id) > 0 or count(distinct agent) > 1
    order by people < $least, visitors * if(is_page, 5, 1) desc, count desc, name limit {LISTED}"""
_LINKERS = f"""
    select name, split_part(referrer, '#', 1) as referrer, url as before,
        count(distinct visitor) as visitors, {PEOPLE} as people, count(visit_id) > 0 as in_visit
    from broken left join page on url_id = before_id where name in (select unnest($names::text[]))
    group by 1, 2, 3
    qualify row_number() over (partition by name order by visitors desc, min(referrer), before) <= 10
    order by visitors desc, 2, 3"""


def read_failures(workspace: Workspace, has_referrers: bool) -> dict[str, Any]:
    workspace.database.execute(_FAILURES, {"probe": f"{PROBE}|{_UNASKED}"})
    _drop_robots(workspace)
    has_referrers |= bool(workspace.rows("from failure where referrer is not null limit 1"))
    return {
        "has_referrers": has_referrers,
        "broken": _broken_links(workspace, has_referrers),
        "failing": _failing_sections(workspace),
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


def _failing_sections(workspace: Workspace) -> Rows:
    [paths] = workspace.columns("select distinct path from failure where visit_id is not null")
    pages = paths.filter(path_kinds(paths, workspace.settings) == Kind.PAGE).to_pylist()
    sections = workspace.rows(_SECTIONS, pages=pages, views=workspace.site["views"])

    def fails(row: Row) -> bool:
        cases = (row["count"] + row["views"]) * row["visitors"] / row["count"]
        stands_out = row["share"] >= 2 * row["others"] and differs(
            row["share"], cases, row["others"], row["rest"]
        )
        return bool(row["people"] >= LEAST_VISITORS and row["share"] >= (0.02 if stands_out else 0.2))

    return masked(list(filter(fails, sections))[:LISTED], "section")


def _broken_links(workspace: Workspace, has_referrers: bool) -> Rows:
    """The addresses that gave people "not found", with the pages that link to them. Needs `failure`."""
    workspace.database.execute(_MISSING if has_referrers else _MISSING_AFTER)
    if not len(targets := workspace.table(_TARGETS)):
        return []
    true_urls, safe_urls = workspace.columns("select true_url, url from page")
    workspace.database.register("target", _named_targets(workspace, targets, true_urls))
    workspace.database.execute(f"{_WORKING}; {_BROKEN}")
    links = workspace.rows(_LINKS, least=workspace.least_people)
    linkers = workspace.rows(_LINKERS, names=[link["name"] for link in links])
    by_link = grouped(_with_sources(workspace, linkers, true_urls, safe_urls), "name")
    for link in links:
        link["sources"] = list({linker["source"]: linker for linker in by_link[link["name"]]}.values())[:3]
    folders = workspace.rows("select distinct section(url) || '/' as name from page where is_public")
    for link in links:
        if link["people"] < workspace.least_people:
            above = (folder["name"] for folder in folders if link["name"].startswith(folder["name"]))
            link["name"] = max(above, key=len, default="/") + "…"
    return masked(list(filter(_can_be_mended, links)), "name")


def _can_be_mended(link: Row) -> bool:
    """Whether several met it, or a page of this site is known to have it. A slip in typing is neither."""
    is_repeated = link["visitors"] > 1 and not link["name"].endswith("…")
    return is_repeated or any(linker["is_own"] and "…" not in linker["source"] for linker in link["sources"])


def _named_targets(workspace: Workspace, targets: pa.Table, true_urls: pa.Array) -> pa.Table:
    """Name each missing address: its path as requested, and the parameters that select a page here."""
    site, path, query = (column.combine_chunks() for column in targets.columns)
    selecting = split_once(
        names_among(join(path, "?", query.fill_null("")), true_urls, workspace.settings), "?"
    )[1]
    name = join(site, path, join("?", selecting).fill_null(""))
    kind = path_kinds(path, workspace.settings)
    named = {"site": site, "path": path, "query": query, "name": name, "kind": kind}
    return pa.table(named | {"selects": selecting.is_valid()}).filter(
        (kind == Kind.PAGE) | (kind == Kind.ASSET)
    )


def _with_sources(workspace: Workspace, linkers: Rows, true_urls: pa.Array, safe_urls: pa.Array) -> Rows:
    """Add to each linker its `source`, a page of this site or an address elsewhere, and `is_own`."""
    referrers = pa.array([linker["referrer"] or "" for linker in linkers], pa.string())
    pages = safe_urls.take(
        pc.index_in(names_among(referrers, true_urls, workspace.settings), true_urls)
    ).to_pylist()
    kinds = referrer_channels(referrers, workspace.own_hosts).to_pylist()
    for linker, site, page, kind in zip(
        linkers, site_names(referrers).to_pylist(), pages, kinds, strict=True
    ):
        path = re.sub(r"^[^/]*(//[^/]*)?|[?;].*", "", linker["referrer"] or "")
        # A short log may not show which host is the site's own.
        is_likely_own = not workspace.own_hosts and kind == "link" and linker["in_visit"] and bool(page)
        linker["is_own"] = kind is None or is_likely_own
        elsewhere = site + path.rstrip("/") if kind in ("link", "social") and site != INTERNAL else site
        if linker["people"] < workspace.least_people:
            path = elsewhere = "…"
        linker["source"] = linker["before"] or ((page or path) if linker["is_own"] else elsewhere)
    return masked(linkers, "source")
