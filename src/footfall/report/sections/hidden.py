"""What can still be known of page views behind a proxy or a CDN, which are in no visit."""

from typing import Any

import pyarrow as pa

from footfall.report.accounting import are_people_unknown
from footfall.report.sections.audience import ORIGIN, site_names
from footfall.report.workspace import LISTED, Workspace, masked
from footfall.store.schema import site_label, site_of_host
from footfall.urls import referring_sites
from footfall.visits.attributes import referrer_channels

_VIEWS = f"""
    create table hidden as
    select {site_label(site_of_host("host"))} || path as url, {ORIGIN} as origin, agent, count(*) as count
    from requests where kind = 'hidden' group by all"""
# With no visits to learn it from, the site's own host is the one whose pages load its embedded files.
_EMBEDDING = f"""
    select {ORIGIN} as origin from requests where kind = 'asset' and origin <> '' group by origin
    qualify count(*) >= 0.2 * sum(count(*)) over ()"""
# The addresses are the proxy's, so only different browsers show different people.
_RANKED = f"""
    select {{0}}, sum(count)::bigint as count, count(distinct agent) as people from {{1}}
    group by 1 having people >= $least order by count desc, 1 limit {LISTED}"""


def read_hidden(workspace: Workspace) -> dict[str, Any]:
    """Their number, whether they are most page views, and their pages, referring sites and channels."""
    kinds = workspace.manifest.sessions.counts.kinds
    totals = {"views": kinds.get("hidden", 0), "is_most": are_people_unknown(kinds)}
    if not totals["views"]:
        return totals | {"pages": [], "sites": [], "channels": []}
    workspace.database.execute(_VIEWS)
    [origins] = workspace.columns("select distinct origin from hidden where origin <> ''")
    own_hosts = workspace.own_hosts or referring_sites(*workspace.columns(_EMBEDDING)).to_pylist()
    channels = referrer_channels(origins, own_hosts)
    sources = pa.table({"origin": origins, "site": site_names(origins), "channel": channels})
    workspace.database.register("hidden_origin", sources.filter(channels.is_valid()))
    least, arrivals = workspace.least_people, "hidden join hidden_origin using (origin)"
    return totals | {
        "pages": masked(workspace.rows(_RANKED.format("url", "hidden"), least=least), "url"),
        "sites": masked(workspace.rows(_RANKED.format("site as name", arrivals), least=least), "name"),
        "channels": workspace.rows(_RANKED.format("channel as name", arrivals), least=0),
    }
