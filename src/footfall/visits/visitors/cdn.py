"""Notice a CDN that no list of addresses knows, by what it does to the clients and their agents."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from footfall import columns
from footfall.columns import Ints, Mask, codes, group, matches, numbers, run_starts, totals
from footfall.logs.networks import networks
from footfall.logs.zones import DAY
from footfall.visits.kinds import Kind
from footfall.visits.views.timeline import AT_ONCE, SECOND, Timeline, neighbours
from footfall.visits.visitors.agents import declared_robots
from footfall.visits.visitors.proxies import CDN_AGENT

_LEAST = 10  # cases, before anything is said of a log
_LOADING = 30 * SECOND  # a page's files come with no longer pause than this
_READING = 1800 * SECOND  # a click comes within this of its page
_LARGE_NETWORK = 0.02  # of the pages and loads; a CDN may serve one visitor from several such
_NEARLY_ALL = 0.8  # of the requests; robots and monitors that bypass the CDN have the rest


def overwritten_agents(requests: Mapping[str, pa.Array], kind: Ints) -> Mask:
    """Which requests have a CDN's agent in place of the visitor's.

    An unknown CDN's is a program's agent that nearly all have, and whose many addresses load pages' files.
    """
    agent, client = codes(requests["agent"]), codes(requests["client"])
    found, counts = matches(requests["agent"], CDN_AGENT), np.bincount(agent + 1, minlength=2)[1:]
    name = requests["agent"].dictionary[counts.argmax() :][:1]
    if counts.max() < _NEARLY_ALL * len(agent) or matches(name, "^Mozilla").any():
        return found
    is_usual = agent == counts.argmax()
    viewers, loaders = (np.unique(client[is_usual & (kind == one)]) for one in (Kind.PAGE, Kind.ASSET))
    are_browsers = len(np.intersect1d(viewers, loaders)) >= max(_LEAST, len(viewers) / 2)
    if are_browsers and matches(declared_robots(name)[1], "^tool$").any():
        found |= is_usual
    return found


def edge_requests(
    requests: Mapping[str, pa.Array], kind: Ints, visitor: Ints, rows: Ints, timeline: Timeline | None
) -> Mask:
    """Which requests come from the networks of a CDN that spreads one browser's requests over its addresses.

    A campus has many addresses in one network too, but each browser there keeps its own.
    `rows` are in order of visitor and time.
    """
    found = _lone_loads(requests, kind, visitor, rows)
    if timeline:
        found = np.append(found, _lone_clicks(requests, kind, timeline))
    if not len(found):
        return np.zeros(len(kind), bool)
    network = _networks(requests["client"])
    return np.isin(network, network[found]) & (network >= 0)


def _networks(client: pa.DictionaryArray) -> Ints:
    return codes(columns.recode(client, networks(client.dictionary)))


def _lone_loads(requests: Mapping[str, pa.Array], kind: Ints, visitor: Ints, rows: Ints) -> Ints:
    """The requests that begin to load the files of a page that another address has just fetched."""
    time, is_asset = numbers(requests["time"])[rows], kind[rows] == Kind.ASSET
    starts = np.flatnonzero(run_starts(visitor[rows]) | (np.diff(time, prepend=0) > _LOADING))
    has_files, has_more = (np.logical_or.reduceat(some, starts) for some in (is_asset, ~is_asset))
    loads, agent = rows[starts[has_files]], codes(requests["agent"])
    is_lone = _are_usual(requests, loads, ~has_more[has_files])
    is_lone = _after_pages(requests, kind, loads, is_lone, ((agent,), (agent,)), AT_ONCE)
    if is_lone.any():  # on a busy site, that much happens by chance
        network = _networks(requests["client"]) + 1
        sizes = totals(network[np.append(np.flatnonzero(kind == Kind.PAGE), loads)], size=network.max() + 1)
        keys = agent, np.where((sizes >= _LARGE_NETWORK * sizes.sum())[network], -1, network)
        is_lone = _after_pages(requests, kind, loads, is_lone, (keys, keys), AT_ONCE)
    return _by_browsers(requests, loads, is_lone)


def _lone_clicks(requests: Mapping[str, pa.Array], kind: Ints, timeline: Timeline) -> Ints:
    """The clicks on a page that another address fetched, if the same addresses come again and again."""
    addresses, rows = timeline.addresses, timeline.rows
    is_click = (kind[rows] == Kind.PAGE) & timeline.is_inner & (addresses.source_path >= 0)
    at = np.flatnonzero(is_click & ~addresses.is_self)
    clicks = rows[at]
    if not (is_lone := _are_usual(requests, clicks, timeline.parent[at] < 0)).any():
        return clicks[:0]
    agent, (path, source) = codes(requests["agent"]), np.empty((2, len(rows)), np.int32)
    path[rows], source[rows] = addresses.path, addresses.source_path
    is_lone = _after_pages(requests, kind, clicks, is_lone, ((agent, path), (agent, source)), _READING)
    found = _by_browsers(requests, clicks, is_lone)
    # A phone that moves on, or a swarm of robots, takes a new address each time.
    return found if len(found) >= 2 * len(np.unique(codes(requests["client"])[found])) else found[:0]


def _after_pages(
    requests: Mapping[str, pa.Array],
    kind: Ints,
    rows: Ints,
    is_lone: Mask,
    keys: tuple[tuple[Ints, ...], tuple[Ints, ...]],
    within: int,
) -> Mask:
    """The lone rows that come soon after a page, where that is usual. `keys` are the page's and their own."""
    if not is_lone.any():
        return is_lone
    lone, pages = np.flatnonzero(is_lone), np.flatnonzero(kind == Kind.PAGE)
    for page_key, own_key in zip(*keys, strict=True):
        pages = pages[np.isin(page_key[pages], own_key[rows[lone]], kind="table")]
    events, time = np.append(pages, rows[lone]), numbers(requests["time"])
    order = np.argsort(time[events], kind="stable")
    events, is_page = events[order], order < len(pages)
    seekers, time = np.flatnonzero(~is_page), time[events]
    page_keys, own_keys = (tuple(key[events] for key in some) for some in keys)
    before, _ = neighbours(np.flatnonzero(is_page), page_keys, seekers, own_keys)
    found = np.zeros(len(rows), bool)
    found[lone[order[seekers] - len(pages)]] = (before >= 0) & (time[seekers] - time[before] <= within)
    return _are_usual(requests, rows, found)


def _by_browsers(requests: Mapping[str, pa.Array], rows: Ints, is_lone: Mask) -> Ints:
    """The lone rows, if they are usual without the declared robots. A search engine has many addresses."""
    if not is_lone.any():
        return rows[:0]
    agent = columns.compact(requests["agent"].take(rows))
    is_robot = columns.broadcast(agent, columns.mask(declared_robots(agent.dictionary)[0].is_valid()), False)
    at = np.flatnonzero(~is_robot | matches(agent, CDN_AGENT))
    return rows[at[_are_usual(requests, rows[at], is_lone[at])]]


def _are_usual(requests: Mapping[str, pa.Array], rows: Ints, shows: Mask) -> Mask:
    """Which rows show something that most of their series' rows do in that week."""
    weeks = numbers(requests["time"])[rows] // (7 * DAY)
    week, _ = group(np.asarray(requests["series"])[rows], weeks - weeks.max(initial=0))
    counts = totals(week, shows)
    return np.asarray(shows & ((counts >= _LEAST) & (2 * counts > totals(week)))[week])
