"""Each site's own figures, where a store has several."""

from footfall.privacy.sql import PEOPLE
from footfall.report.accounting import NAMELESS_SITE
from footfall.report.workspace import LISTED, Rows, Workspace, grouped, masked

_SHOWN = 4  # pages, channels and profiles of each site
_SITES = f"""
    create table site_visit as
    select coalesce(host, '{NAMELESS_SITE}') as site, channel, visit.*
    from visit join sessions using (session_id);
    create table site as
    with robots as (
        select coalesce(host, '{NAMELESS_SITE}') as site, count(robot) as robots from sessions group by 1)
    select site, site as name, count(*) as count, count(distinct visitor) as visitors, {PEOPLE} as people,
        sum(views)::bigint as views, avg((views = 1)::int) as bounce_rate, any_value(robots) as robots
    from site_visit join robots using (site) group by site"""
_LISTS = {
    "pages": """
        select site, url, count(distinct session_id) as count
        from page_views join site_visit using (session_id) join page using (url_id)
        where is_public group by site, url""",
    "channels": """
        select site, channel as name, count(*) as count from site_visit
        where channel is not null group by all""",
    "profiles": """
        select site, name, count(*) as count from site_visit join profiles using (profile_id) group by all""",
}


def read_sites(workspace: Workspace) -> Rows:
    """The busiest sites, each with its leading pages, channels and profiles. One site alone needs no list."""
    if len(workspace.manifest.sessions.counts.sites) < 2:
        return []
    workspace.database.execute(_SITES)
    sites = workspace.rows(
        f"from site where people >= {workspace.least_people} order by count desc, site limit {LISTED}"
    )
    if len(sites) < 2:
        return []
    for name, query in _LISTS.items():
        leading = workspace.rows(
            f"""from ({query}) own where site in (select unnest($sites))
            qualify row_number() over (partition by site order by count desc, own) <= {_SHOWN}
            order by count desc, own""",
            sites=[site["site"] for site in sites],
        )
        by_site = grouped(leading, "site")
        for site in sites:
            site[name] = by_site[site["site"]]
    return masked(sites, "name")
