"""Find the page views among the requests that look like pages, and whose they are."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from footfall import columns
from footfall.columns import Ints, Mask, codes, matches
from footfall.logs.zones import DAY
from footfall.settings import Settings
from footfall.urls import DOWNLOAD
from footfall.visits.kinds import Kind, are_named_pages
from footfall.visits.views import prefetches, roaming, shapes
from footfall.visits.views.fetches import observe
from footfall.visits.views.timeline import Timeline, find_addresses, in_order, link
from footfall.visits.visitors.cdn import edge_requests

_CHALLENGE = r"(?i)^/(\.|cdn-cgi/).*(challenge|captcha)|/(pass|verify)[-_]?(challenge|captcha)"


@dataclass(frozen=True)
class Views:
    client: pa.DictionaryArray  # of each request: the address at which its visit began
    visitor: Ints  # of each request
    visitor_rows: Ints  # a request of each visitor
    time: Ints  # of each request; for a prefetched page, when it was opened
    rows: Ints  # of the page views, in order of visitor and that time
    challenges: Ints  # of each of those, a count that rises with each request to a challenge
    is_from_edge: Mask  # of each request: its address is one of a CDN's


def find_views(requests: Mapping[str, pa.Array], kind: Ints, is_data: Mask, settings: Settings) -> Views:
    """Each request's `kind` is settled on the way. `is_data` is as `page_addresses` gives it."""
    client, agent, time = requests["client"], codes(requests["agent"]), columns.numbers(requests["time"])
    sites = codes(requests["separate_site"]), kind == Kind.PAGE
    visitor, visitor_rows = _on_each_site(*columns.group(codes(client), agent), *sites)
    is_marked = matches(requests["purpose"], "(?i)prefetch")
    if not len(requests["referrer"].dictionary):
        is_html = matches(requests["content_type"], "html") & matches(requests["path"], shapes.SCRIPT)
        kind[(kind == Kind.ASSET) & is_html] = Kind.PAGE
        kind[(kind == Kind.PAGE) & (is_marked | is_data)] = Kind.PREFETCH
        rows = in_order(visitor, time)
        place = np.flatnonzero(kind[rows] == Kind.PAGE)
        is_from_edge = edge_requests(requests, kind, visitor, rows, None)
    else:
        gap, addresses = settings.session_gap * 1e6, find_addresses(requests)
        # A page that fetches its own data, or prefetches a link to itself, is on screen already.
        kind[(kind == Kind.PAGE) & addresses.is_self & (is_marked | is_data)] = Kind.REPEAT
        can_lead = (kind != Kind.REPEAT) & (kind != Kind.REDIRECT)
        timeline = link(requests, addresses, visitor, can_lead, gap)
        is_from_edge = edge_requests(requests, kind, visitor, timeline.rows, timeline)
        moved, first = roaming.first_requests(requests, timeline, kind == Kind.PAGE, gap)
        if len(moved):
            source = np.arange(len(kind))
            source[moved] = first
            client = client.take(source)
            visitor, visitor_rows = _on_each_site(*columns.group(codes(client), agent), *sites)
            timeline = link(requests, addresses, visitor, can_lead, gap)
        rows, time = timeline.rows, time.copy()
        place, time[rows] = _settle(requests, timeline, kind, (is_marked[rows], is_data[rows]), settings)
    challenges = matches(requests["path"], _CHALLENGE)[rows].cumsum(dtype=np.int32)
    return Views(client, visitor, visitor_rows, time, rows[place], challenges[place], is_from_edge)


def by_site(views: Views, site: Ints) -> Views:
    """The same views, where one browser is another visitor on each site, so that no visit spans two."""
    visitor, firsts = _on_each_site(views.visitor, views.visitor_rows, site, views.rows)
    order = columns.order_by(visitor[views.rows]) if visitor is not views.visitor else slice(None)
    rows, challenges = views.rows[order], views.challenges[order]
    return replace(views, visitor=visitor, visitor_rows=firsts, rows=rows, challenges=challenges)


def _on_each_site(visitor: Ints, firsts: Ints, site: Ints, pages: Ints | Mask) -> tuple[Ints, Ints]:
    """Divide the visitors by site. A site where one asked for no page only serves files for another."""
    if site.min() == site.max():
        return visitor, firsts
    local, local_firsts = columns.group(visitor, site)
    of_visitor = np.full(len(firsts), -1)
    of_visitor[visitor[pages]] = local[pages]
    instead = of_visitor[visitor[local_firsts]]
    instead[local[pages]] = local[pages]
    return np.where(instead >= 0, instead, np.arange(len(instead)))[local], local_firsts


def _settle(
    requests: Mapping[str, pa.Array],
    timeline: Timeline,
    kind: Ints,
    marks: tuple[Mask, Mask],
    settings: Settings,
) -> tuple[Ints, Ints]:
    """The positions of the page views, in the order of their opening, and the time at each position."""
    rows, (is_marked, is_data) = timeline.rows, marks
    is_page, is_asset = kind[rows] == Kind.PAGE, kind[rows] == Kind.ASSET
    fetches = observe(requests, timeline, is_page, is_asset, is_marked)
    if len(misnamed := shapes.misnamed_pages(requests, timeline, fetches, is_page, is_asset)):
        is_page[misnamed], is_asset[misnamed], kind[rows[misnamed]] = True, False, Kind.PAGE
        fetches = observe(requests, timeline, is_page, is_asset, is_marked)

    # What has a script as its referrer, a service worker fetched. The script may have come on an earlier day.
    is_worker = matches(requests["referrer"], r"^[^?]*\.m?js(\?|$)")[rows] & timeline.is_inner
    is_marked = is_marked | (is_worker & ~_are_from_pages(timeline, is_page, is_worker))
    is_ahead = is_page & (is_marked | is_data)
    is_plain = is_page & ~is_ahead & ~are_named_pages(requests["path"], settings)[rows]
    is_embedded, is_known = shapes.embedded(requests, timeline, fetches, is_plain)
    is_automatic = is_plain & fetches.is_automatic & fetches.loads & ~fetches.scrapes
    is_automatic &= fetches.is_accompanied | ~matches(requests["path"], DOWNLOAD)[rows]
    is_unseen = is_automatic & ~fetches.is_named

    kind[rows[prefetches.next_pages(requests, timeline, fetches, is_plain & ~is_embedded)]] = Kind.PREFETCH
    kind[rows[is_unseen | prefetches.unopened(timeline, fetches, is_ahead, is_marked)]] = Kind.PREFETCH
    kind[rows[is_embedded | (is_unseen & ~is_known)]] = Kind.ASSET

    place, time = np.flatnonzero(kind[rows] == Kind.PAGE), timeline.time.copy()
    is_early = is_automatic | is_marked | (is_data & (fetches.is_accompanied | ~fetches.is_click))
    late, time_opened = prefetches.openings(timeline, fetches, place[is_early[place]])
    time[late] = time_opened
    # An opened page goes just before its first child, among the views of that second.
    rank = 2 * place
    rank[place.searchsorted(late)] = 2 * fetches.first_child[late] - 1
    return place[np.lexsort((rank, time[place], timeline.visitor[place]))] if len(late) else place, time


def _are_from_pages(timeline: Timeline, is_page: Mask, is_asked: Mask) -> Mask:
    """Of the requests asked about, those whose referrer has been a page by their day, as /wiki/Node.js is."""
    if not is_asked.any():
        return is_asked
    addresses, day = timeline.addresses, timeline.time // DAY
    since = np.full(len(addresses.paths) + 1, day.max() + 1)
    np.minimum.at(since, addresses.path[is_page], day[is_page])
    return np.asarray(since[addresses.source_path] <= day)
