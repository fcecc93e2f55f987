"""Read in the requests which site they are of, where they name none."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Ints, Mask, codes, count_distinct, group, mask, matches, numbers, totals
from footfall.settings import Settings
from footfall.store.data import Data
from footfall.store.manifest import Series
from footfall.urls import INDEX, referring_sites, sites_of
from footfall.visits.files.series import LogIndex
from footfall.visits.kinds import Kind, path_kinds
from footfall.visits.partitions import Window, gather
from footfall.visits.views.timeline import find_addresses, link, proofs

LOGGED = "\n"  # before a logged site's name, so that it is no file's
LEAST_PAGES = 3  # popular ones; fewer say nothing of what a site holds
_POPULAR = 3  # clients; any other server of the site would likely have been asked for such a page too
_MOST_SITES = 20  # that one series' lines name or are referred from; strangers can send any number
_COLUMNS = ["log", "line", "time", "peer", "agent", "host", "path", "query", "status", "referrer"]


def survey(
    data: Data, logs: LogIndex, names: Sequence[str], settings: Settings, window: Window
) -> dict[str, Series]:
    """The evidence on each source of requests: a series that logs no hosts, or else a logged site."""
    table = gather(window, logs.ranks, data, _COLUMNS)
    times = numbers(table["time"])
    table = columns.filtered(table, (times >= window.partition.start) & (times < window.partition.end))
    requests, series = columns.arrays(table), logs.series_of(table)
    site = columns.recode(requests["host"], sites_of(requests["host"].dictionary))
    # A few lines with hosts among many without are probes for an open proxy.
    is_hosted = (2 * totals(series, codes(requests["host"]) >= 0) > totals(series))[series]
    is_main = np.isin(codes(site), np.argsort(-np.bincount(codes(site) + 1)[1:], kind="stable")[:_MOST_SITES])
    rows = np.flatnonzero(_are_served(requests) & (is_main | ~is_hosted))
    requests = {name: column.take(rows) for name, column in requests.items()}
    source, firsts = group(is_hosted[rows].astype(np.int8), np.where(is_hosted, codes(site), series)[rows])

    times = numbers(requests["time"])
    earliest, latest = times[firsts], times[firsts]
    np.minimum.at(earliest, source, times)
    np.maximum.at(latest, source, times)
    keys = [LOGGED + site[row].as_py() if is_hosted[row] else names[series[row]] for row in rows[firsts]]
    found = [
        Series(earliest=int(first), latest=int(last)) for first, last in zip(earliest, latest, strict=True)
    ]
    if not is_hosted[rows].all():
        _count_referrers(found, source, requests, settings)
        _count_pages(found, keys, source, requests, settings)
    return dict(zip(keys, found, strict=True))


def _are_served(requests: Mapping[str, pa.Array]) -> Mask:
    status = requests["status"].fill_null(200).to_numpy()
    return np.asarray(((status // 100 == 2) | (status == 304)) & (codes(requests["path"]) >= 0))


def _own_links(
    requests: Mapping[str, pa.Array], source: Ints, settings: Settings
) -> tuple[Ints, Ints, pa.DictionaryArray]:
    """The requests whose referrer is a page of the same source, those pages, and the site that it names."""
    visitor, _ = group(source, codes(requests["peer"]), codes(requests["agent"]))
    gap = settings.session_gap * 1e6
    timeline = link(requests, find_addresses(requests), visitor, _are_served(requests), gap)
    site = columns.recode(requests["referrer"], sites_of(referring_sites(requests["referrer"].dictionary)))
    found = proofs(timeline, codes(site)[timeline.rows])
    found = found[matches(site, r"^[\w.-]+$")[timeline.rows[found]]]
    return timeline.rows[found], timeline.rows[timeline.parent[found]], site.take(timeline.rows[found])


def _count_referrers(
    found: list[Series], source: Ints, requests: Mapping[str, pa.Array], settings: Settings
) -> None:
    rows, _, site = _own_links(requests, source, settings)
    pair, firsts = group(source[rows], codes(site))
    visitor, _ = group(codes(requests["peer"])[rows], codes(requests["agent"])[rows])
    votes, names = count_distinct(pair, visitor, len(firsts)), site.take(firsts).to_pylist()
    for count, name, row in sorted(zip(-votes, names, rows[firsts], strict=True)):
        if len(referrers := found[source[row]].referrers) < _MOST_SITES:
            referrers[name] = int(-count)


def _count_pages(
    found: list[Series], keys: list[str], source: Ints, requests: Mapping[str, pa.Array], settings: Settings
) -> None:
    """Count the pages that each source has in common with others. Any site has a home page."""
    path = requests["path"]
    is_page = (path_kinds(path.dictionary, settings) == Kind.PAGE) & ~matches(
        path.dictionary, f"^/$|^{INDEX}"
    )
    rows = np.flatnonzero(is_page[codes(path)])
    pair, firsts = group(codes(path)[rows], source[rows])
    is_popular = count_distinct(pair, codes(requests["peer"])[rows], len(firsts)) >= _POPULAR
    page, server = codes(path)[rows[firsts]], source[rows[firsts]]
    # Each page's servers stand in a run, the busiest first. A server is compared with the busiest other.
    order = np.lexsort((server, -np.bincount(source)[server], page))
    page, server, is_popular = page[order], server[order], is_popular[order]
    first = page.searchsorted(page)
    other = np.where(first == np.arange(len(page)), first + 1, first)
    popular = totals(server, is_popular, len(found))
    is_compared = is_popular | (popular < LEAST_PAGES)[server]
    for series, *counts in zip(found, popular, totals(server, is_compared, len(found)), strict=True):
        series.popular_pages, series.compared_pages = map(int, counts)
    shared = np.flatnonzero(is_compared & (np.append(page, -1)[other] == page))
    pair, firsts = group(server[shared], server[other[shared]])
    for at, count in zip(shared[firsts], np.bincount(pair).tolist(), strict=True):
        found[server[at]].shared_pages[keys[server[other[at]]]] = count


def file_sites(
    requests: Mapping[str, pa.Array], series: Ints, logs: LogIndex, settings: Settings
) -> tuple[pa.DictionaryArray, Mask]:
    """The site of each request that names none, or NULL, and which of those are only a guess.

    In a series with several sites, a request is of the site that its links show, or else of the main one.
    """
    names = sorted({site for sites in logs.sites.values() for site in sites})
    main, is_shared = np.full(logs.series.max() + 1, -1, np.int32), np.zeros(logs.series.max() + 1, bool)
    for number, sites in logs.sites.items():
        main[number], is_shared[number] = names.index(sites[0]), len(sites) > 1
    is_nameless = codes(requests["host"]) < 0
    site, is_guess = np.where(is_nameless, main[series], -1), is_nameless & is_shared[series]
    if len(rows := np.flatnonzero(is_guess)):
        some = {name: requests[name].take(rows) for name in _COLUMNS}
        children, parents, named = _own_links(some, series[rows], settings)
        shown = pc.index_in(named.cast(pa.string()), pa.array(names))
        is_known = mask(shown.is_valid())
        # A click may lead to another site, so what a page itself leads to counts most.
        for ends in (children, parents):
            site[rows[ends[is_known]]] = numbers(shown.drop_null())
        is_guess[rows[parents[is_known]]] = False
    return columns.from_codes(site, names), is_guess
