"""Errors that people met: broken links, and sections that fail. What robots probe for is no fault."""

import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import encode, mask, matches, partition, spread
from footfall.report.audience import NUMERIC, site_names
from footfall.report.workspace import LISTED, SEVERAL, Rows, Workspace, differs, grouped, masked
from footfall.visits.agents import declared_robots
from footfall.visits.audience import source_kinds
from footfall.visits.kinds import PROBE, Kind, path_kinds
from footfall.visits.pages import names_among

_UNASKED = r"^/(favicon\.ico|apple-touch-icon.*)$|\.map$"  # browsers try these with no link
# A failure is a person's if it falls in their visit, or if a link led there. A visit needs a page that works.
_FAILURES = """
    create table failure as
    with failed as (
        select time, utc_offset, client, coalesce(agent, '') as agent, host, path, query, status, referrer
        from requests
        where status >= 400 and kind = 'error' and coalesce(method, 'GET') = 'GET'
            and not regexp_matches(path, $probe) and not contains(path, '#')
            and not coalesce(ends_with(split_part(referrer, '?', 1), path) and path <> '/', false)
    ), near as (
        select client, coalesce(agent, '') as agent, session_id, started, ended, robot
        from sessions semi join failed using (client)
    )
    select failed.* exclude (client), hash(failed.client, failed.agent) as visitor,
        if(time <= ended + to_seconds($gap / 2), session_id, null) as visit_id
    from (from failed anti join (from near where robot is not null) using (client, agent)) failed
    asof left join near on near.client = failed.client and near.agent = failed.agent and time >= started
    where visit_id is not null or referrer is not null"""
_STRANGERS = "select distinct agent, referrer from failure where visit_id is null"
# Whoever saw no page, yet tries many missing ones or claims to come from this site, is no person.
_NOT_PEOPLE = """
    delete from failure where visit_id is null and (
        (agent, referrer) in (select (agent, referrer) from suspect) or visitor in (
            select visitor from failure where visit_id is null group by 1 having count(distinct path) > 5))"""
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
    select distinct host, path, query from missing where path in (
        select path from missing group by path order by count(distinct visitor) desc, path limit 500)
    order by all limit 20000"""
_BROKEN = """
    create table broken as
    with named as (
        select missing.*, name, kind from missing join target on target.path = missing.path
            and (target.host, target.query) is not distinct from (missing.host, missing.query)
    ), working as (
        select host, path, query, max(time) as worked from requests
        where (status between 200 and 304 or status in (307, 308)) and path in (select path from target)
        group by all
    ), mended as (
        select name, max(worked) as worked from target join working
        on working.path = target.path and working.host is not distinct from target.host
            and (not selects or working.query = target.query)
        group by name
    )
    select named.* from named left join mended using (name)
    qualify worked is null or max(time) over (partition by name) > worked"""
_LINKS = f"""
    select name, bool_and(kind = {Kind.PAGE}) as is_page, count(*) as count,
        count(distinct visitor) as visitors, local(max(time), arg_max(utc_offset, time)) as last
    from broken group by name
    -- A scanner with a false referrer has many addresses, but one agent and no visit.
    having count(visit_id) > 0 or count(distinct agent) > 1
    order by visitors * if(is_page, 5, 1) desc, count desc, name limit {LISTED}"""
_LINKERS = """
    select name, split_part(referrer, '#', 1) as referrer, url as before,
        count(distinct visitor) as visitors
    from broken left join page on url_id = before_id where name in (select unnest($names::text[]))
    group by 1, 2, 3
    qualify row_number() over (partition by name order by visitors desc, min(referrer), before) <= 10
    order by visitors desc, 2, 3"""
_SECTIONS = """
    with failed as (
        select section(if($has_hosts, coalesce(host, ''), '') || path) as section, count(*) as count,
            count(distinct visitor) as visitors, mode(status order by status) as status
        from failure where status <> 401 and visit_id is not null and path in (select unnest($pages::text[]))
        group by 1
    ), working as (select section(true_url) as section, sum(views)::bigint as views from page group by 1)
    select failed.*, coalesce(views, 0) as views, count / (count + coalesce(views, 0)) as share
    from failed left join working using (section)
    where working.views > 0 or status >= 500  -- a section that is wholly missing is a broken link
    order by visitors desc, section"""


def read_failures(work: Workspace, has_referrers: bool) -> dict[str, Rows]:
    work.database.execute(_FAILURES, {"probe": f"{PROBE}|{_UNASKED}", "gap": work.settings.session_gap})
    _drop_robots(work)
    pages = work.table("select true_url, url from page")
    has_hosts = not all(it.startswith("/") for it in pages["true_url"][:20].to_pylist())
    work.database.execute(_MISSING if has_referrers else _MISSING_AFTER)
    return {"broken": _broken_links(work, pages, has_hosts), "failing": _failing_sections(work, has_hosts)}


def _drop_robots(work: Workspace) -> None:
    if not len(strangers := work.table(_STRANGERS)):
        return
    agent, referrer = (encode(it) for it in strangers.columns)
    is_robot = spread(agent, mask(declared_robots(agent.dictionary)[0].is_valid()), False)
    is_own = spread(referrer, mask(source_kinds(referrer.dictionary, work.own_hosts).is_null()), False)
    if work.facts("visits")["kinds"].get("hidden"):  # they have no visits, so only the usual lie is refused
        is_own &= matches(referrer, "//[^/]*/?$")
    work.database.register("suspect", strangers.filter(is_robot | is_own | matches(agent, "^$")))
    work.database.execute(_NOT_PEOPLE)


def _broken_links(work: Workspace, pages: pa.Table, has_hosts: bool) -> Rows:
    target, known = work.table(_TARGETS), pages["true_url"].combine_chunks()
    if not len(target):
        return []
    host, path, query = (it.combine_chunks() for it in target.columns)
    # The path stays as it was asked for. Of the query, only what selects a page on this site is kept.
    asked = pc.binary_join_element_wise(path, query.fill_null(""), "?")
    selecting = partition(names_among(asked, known, work.settings), "?")[1]
    start = pc.binary_join_element_wise(host.fill_null("") if has_hosts else "", path, "")
    name = pc.binary_join_element_wise(start, selecting, "?", null_handling="skip")
    columns = {"name": name, "kind": path_kinds(path, work.settings), "selects": selecting.is_valid()}
    target = pa.table(dict(zip(target.column_names, target.columns, strict=True)) | columns)
    work.database.register(
        "target", target.filter(pc.is_in(target["kind"], pa.array([Kind.PAGE, Kind.ASSET])))
    )
    work.database.execute(_BROKEN)

    links = work.rows(_LINKS)
    linkers = grouped(_named(work, work.rows(_LINKERS, names=[it["name"] for it in links]), pages), "name")
    for link in links:
        link["sources"] = list({it["source"]: it for it in linkers[link["name"]]}.values())[:3]
    # One person's slip in typing leaves no referrer on this site, and nobody repeats it.
    return masked(
        [it for it in links if it["visitors"] > 1 or any(by["is_own"] for by in it["sources"])], "name"
    )


def _named(work: Workspace, linkers: Rows, pages: pa.Table) -> Rows:
    """Give each a `source`: a page of this site, or a place elsewhere."""
    referrers = pa.array([it["referrer"] or "" for it in linkers], pa.string())
    known = pages["true_url"].combine_chunks()
    own = pages["url"].take(pc.index_in(names_among(referrers, known, work.settings), known)).to_pylist()
    for linker, site, page in zip(linkers, site_names(referrers), own, strict=True):
        path = (
            "/"
            + (linker["referrer"] or "")
            .partition("?")[0]
            .partition(";")[0]
            .partition("://")[2]
            .partition("/")[2]
        )
        linker["is_own"] = site in work.own_hosts
        is_shared = linker["visitors"] >= SEVERAL and site != NUMERIC
        elsewhere = site + path.rstrip("/") * is_shared
        linker["source"] = linker["before"] or ((page or path) if linker["is_own"] else elsewhere)
    return masked(linkers, "source")


def _failing_sections(work: Workspace, has_hosts: bool) -> Rows:
    paths = work.table("select distinct path from failure where visit_id is not null")[
        "path"
    ].combine_chunks()
    pages = paths.filter(path_kinds(paths, work.settings) == Kind.PAGE).to_pylist()
    sections = work.rows(_SECTIONS, pages=pages, has_hosts=has_hosts)
    failures = sum(it["count"] for it in sections)
    for it in sections:
        it["rest"] = work.site["views"] - it["views"] + failures - it["count"]
        it["others"] = (failures - it["count"]) / max(1, it["rest"])

    def fails(it: dict[str, float]) -> bool:
        cases = (it["count"] + it["views"]) * it["visitors"] / it["count"]
        stands_out = it["share"] >= 2 * it["others"] and differs(it["share"], cases, it["others"], it["rest"])
        return it["visitors"] >= SEVERAL and it["share"] >= 0.02 and (stands_out or it["share"] >= 0.2)

    return masked(list(filter(fails, sections))[:LISTED], "section")
