"""Broken links: the addresses that gave people "not found", each with the pages that link to it."""

import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import join, split_once
from footfall.privacy import CREDENTIALS, INTERNAL
from footfall.privacy.sql import PEOPLE
from footfall.report.sections.audience import site_names
from footfall.report.workspace import LISTED, Row, Rows, Workspace, grouped, masked
from footfall.store.schema import site_label, site_of_host
from footfall.visits.attributes import referrer_channels
from footfall.visits.kinds import Kind, path_kinds
from footfall.visits.pages.names import names_among
from footfall.visits.pages.parameters import reduced_queries

_MOST_PATHS, _MOST_TEXTS = 500, 20_000  # that are given names, the commonest first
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
# A redirect that was always there, as to https, mends nothing.
_WORKING = f"""
    create table missing_path as
    select path, min(time) as first, max(time) as last from missing group by path
    order by count(distinct visitor) desc, path limit {_MOST_PATHS};
    create table working as
    select {site_label(site_of_host("host"))} as site, path, query,
        greatest(max(time) filter (is_sent), min(time) filter (not is_sent)) as worked,
        bool_or(is_sent and time between first and last) as meanwhile
    from (select *, status < 300 or status = 304 as is_sent from requests) join missing_path using (path)
    where status between 200 and 399 and kind <> 'duplicate' group by all"""
# It is the query that names what is missing if the path works in between its failures, or if it worked
# before them and no query that worked has failed.
_TARGETS = f"""
    with alive as (
        select site, path from working join missing_path using (path) group by site, path, last
        having bool_or(meanwhile) or (max(worked) <= last and not bool_or(
            (site, path, coalesce(query, '')) in (select (site, path, coalesce(query, '')) from missing))))
    select site, path, query, (site, path) in (select (site, path) from alive)
    from missing semi join missing_path using (path) group by site, path, query
    order by count(*) desc, site, path, query limit {_MOST_TEXTS}"""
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
    select named.* from named left join mended using (name) where worked is null or time >= worked"""
_LINKS = f"""
    select name, bool_and(kind = {Kind.PAGE}) as is_page, count(*) as count, {PEOPLE} as people,
        count(distinct visitor) as visitors, local(max(time), arg_max(utc_offset, time)) as last,
        count(distinct visit_id) as in_visits,
        in_visits + count(distinct visitor) filter (visit_id is null) as visits
    from broken group by name
    -- A scanner with a false referrer has many addresses, but one agent and no visit.
    having in_visits > 0 or count(distinct agent) > 1
    qualify row_number() over (
        partition by is_page order by people < $least, visitors desc, count desc, name) <= {LISTED}
    order by people < $least, visitors desc, count desc, name"""
_REFERRERS = f"""
    select coalesce(referrer, '') as referrer, count(visit_id) > 0 as in_visit
    from broken where name in (select unnest($names::text[]))
    group by 1 order by count(*) desc, 1 limit {_MOST_TEXTS}"""
# A page's own name is safe already. Other text is shown only if enough people came from it.
_SOURCES = f"""
    with linked as (
        select broken.*, is_own, coalesce(page.url, linker.page) as own_page, linker.text
        from broken join linker on linker.referrer = coalesce(broken.referrer, '')
        left join page on url_id = before_id
        where name in (select unnest($names::text[]))
    ), shared as (select text from linked group by text having {PEOPLE} >= $least)
    select name, coalesce(own_page, if(text in (from shared), text, '…')) as source, is_own,
        count(distinct visitor) as visitors, {PEOPLE} as people,
        count(*) over (partition by name) as source_count
    from linked group by name, source, is_own
    qualify row_number() over (partition by name order by source = '…', visitors desc, source) <= {LISTED}
    order by source = '…', visitors desc, source, is_own"""


def broken_links(workspace: Workspace, has_referrers: bool) -> Rows:
    """The missing addresses by the people who met them, each with its `sources`. Needs `failure`."""
    workspace.database.execute(_MISSING if has_referrers else _MISSING_AFTER)
    if not workspace.rows("from missing limit 1"):
        return []
    workspace.database.execute(_WORKING)
    true_urls, safe_urls = workspace.columns("select true_url, url from page")
    workspace.database.register("target", _named_targets(workspace, true_urls))
    workspace.database.execute(_BROKEN)
    least = workspace.least_people
    if not (links := workspace.rows(_LINKS, least=least)):
        return []
    names = [link["name"] for link in links]
    linkers = _linkers(workspace, workspace.rows(_REFERRERS, names=names), true_urls, safe_urls)
    workspace.database.register("linker", linkers)
    sources = grouped(masked(workspace.rows(_SOURCES, names=names, least=least), "source"), "name")
    folders = workspace.rows("select distinct section(url) || '/' as name from page where is_public")
    for link in links:
        link["sources"] = sources[link["name"]]
        if link["people"] < least:
            above = (folder["name"] for folder in folders if link["name"].startswith(folder["name"]))
            link["name"] = max(above, key=len, default="/") + "…"
    return masked(list(filter(_can_be_mended, links)), "name")


def _can_be_mended(link: Row) -> bool:
    """Whether a page of this site is known to have the link, or several people followed it.

    A slip in typing is neither, and referrer spam names another site each time and starts no visit.
    """
    known = [source for source in link["sources"] if "…" not in source["source"]]
    is_repeated = link["visitors"] > 1 and not link["name"].endswith("…") and (known or link["in_visits"])
    return bool(is_repeated) or any(source["is_own"] for source in known)


def _named_targets(workspace: Workspace, true_urls: pa.Array) -> pa.Table:
    """Name each missing address: its path as requested, and the part of its query that selects a page."""
    site, path, query, path_works = workspace.columns(_TARGETS)
    selecting = reduced_queries(query, split_once(true_urls, "?")[1].drop_null())
    whole = query
    for pattern, replacement in CREDENTIALS:
        whole = pc.replace_substring_regex(whole, pattern, replacement)
    ending = join("?", pc.if_else(path_works.fill_null(False), whole, selecting))
    kind = path_kinds(path, workspace.settings)
    named = {"site": site, "path": path, "query": query, "name": join(site, path, ending.fill_null(""))}
    targets = pa.table(named | {"kind": kind, "selects": ending.is_valid()})
    return targets.filter((kind == Kind.PAGE) | (kind == Kind.ASSET))


def _linkers(workspace: Workspace, rows: Rows, true_urls: pa.Array, safe_urls: pa.Array) -> pa.Table:
    """For each referrer, whether it `is_own`, and then which `page`, and else a `text` that names it."""
    referrers = pa.array([row["referrer"] for row in rows], pa.string())
    pages = safe_urls.take(pc.index_in(names_among(referrers, true_urls, workspace.settings), true_urls))
    paths = pc.replace_substring_regex(referrers, r"^[^/]*(//[^/]*)?|[?;#].*", "")
    columns = (site_names(referrers), paths, pages, referrer_channels(referrers, workspace.own_hosts))
    for row, site, path, page, kind in zip(rows, *(column.to_pylist() for column in columns), strict=True):
        # A short log may not show which host is the site's own.
        is_own = kind is None or (not workspace.own_hosts and kind == "link" and row["in_visit"] and page)
        elsewhere = site + path.rstrip("/") if kind in ("link", "social") and site != INTERNAL else site
        row |= {
            "is_own": bool(is_own),
            "page": page if is_own else None,
            "text": path if is_own else elsewhere,
        }
    types = dict.fromkeys(("referrer", "page", "text"), pa.string()) | {"is_own": pa.bool_()}
    return pa.Table.from_pylist(rows, pa.schema(types))
