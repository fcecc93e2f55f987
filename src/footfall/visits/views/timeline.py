"""Put each visitor's requests in order, and link each to its parent: the request that its referrer names."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Ints, Mask, broadcast, codes, matches, run_starts
from footfall.logs.parsing.escapes import percents
from footfall.logs.zones import DAY
from footfall.urls import SEARCH_ENGINE, referring_sites

SECOND = 10**6
AT_ONCE = 2 * SECOND  # a page starts its fetches within this, in a log that has whole seconds


@dataclass(frozen=True)
class Addresses:
    """What each request asked for and what its referrer names, as codes that can be compared. -1 is none."""

    path: Ints  # without a final slash
    query: Ints
    source_path: Ints
    source_query: Ints  # -2 for a query that no request has
    paths: pa.Array  # the text of each code

    def take(self, rows: Ints) -> "Addresses":
        fields = self.path, self.query, self.source_path, self.source_query
        path, query, source_path, source_query = (field[rows] for field in fields)
        return Addresses(path, query, source_path, source_query, self.paths)

    @cached_property
    def is_self(self) -> Mask:
        """Which requests name their own address as their referrer."""
        return np.asarray((self.path == self.source_path) & (self.query == self.source_query))


@dataclass(frozen=True)
class Timeline:
    """Requests in order of visitor and time. Arrays are in that order, and links are positions in it."""

    rows: Ints  # of the requests
    visitor: Ints
    time: Ints
    stay: Ints  # numbers a visitor's requests up to a pause longer than the session gap
    addresses: Addresses
    parent: Ints  # or -1
    is_inner: Mask  # its referrer is on this site

    @cached_property
    def lag(self) -> Ints:
        """The time since the parent, or a day if there is none."""
        return np.where(self.parent >= 0, self.time - self.time[self.parent], DAY)

    def in_stay(self, shows: Mask) -> Ints:
        """For each request, how many of its stay's show something."""
        return np.bincount(self.stay[shows], minlength=len(self.stay)).astype(np.int32)[self.stay]

    def has_child(self, shows: Mask) -> Mask:
        """Which requests are the parent of one that shows something."""
        found = np.zeros(len(shows) + 1, bool)
        found[self.parent[shows]] = True
        return found[:-1]


def find_addresses(requests: Mapping[str, pa.Array]) -> Addresses:
    path, query, referrer = requests["path"], requests["query"], requests["referrer"]
    path = columns.recode(path, pc.ascii_rtrim(path.dictionary, "/"))
    named, asked = columns.split_once(columns.split_once(referrer.dictionary, "#")[0], "?")
    named = pc.ascii_rtrim(percents(pc.replace_substring_regex(named, r"^\w+://[^/]*", ""), keep=b"/"), "/")
    asked = columns.blank_to_null(asked, ("",))
    queries = np.where(asked.is_valid(), pc.index_in(asked, query.dictionary).fill_null(-2), -1)
    paths = np.asarray(pc.index_in(named, path.dictionary).fill_null(-1))
    sources = broadcast(referrer, paths, -1), broadcast(referrer, queries, -1)
    return Addresses(codes(path), codes(query), *sources, path.dictionary)


def in_order(visitor: Ints, time: Ints) -> Ints:
    """The rows by visitor and time. Ties keep the order of the lines."""
    rows = np.argsort(time, kind="stable").astype(np.int32)
    return rows[columns.order_by(visitor[rows])]


def link(
    requests: Mapping[str, pa.Array], addresses: Addresses, visitor: Ints, can_lead: Mask, gap: float
) -> Timeline:
    """`can_lead` marks the requests that may be parents."""
    time = columns.numbers(requests["time"])
    rows = in_order(visitor, time)
    visitor, time, addresses, can_lead = visitor[rows], time[rows], addresses.take(rows), can_lead[rows]
    is_first = run_starts(visitor)
    is_first[1:] |= np.diff(time) > gap
    stay = is_first.cumsum(dtype=np.int32) - 1

    parent = np.full(len(rows), -1, np.int32)
    children = np.flatnonzero(addresses.source_path >= 0)
    is_named = np.zeros(len(addresses.paths) + 1, bool)
    is_named[addresses.source_path[children]] = True
    leads = np.flatnonzero(can_lead & is_named[addresses.path])
    asked, named = (
        (stay, addresses.path, addresses.query),
        (stay, addresses.source_path, addresses.source_query),
    )
    before, after = neighbours(leads, asked, children, named)
    # A server that logs a request when it ends may log a long page after the first things that it embeds.
    is_early = (after >= 0) & (time[after] - time[children] <= SECOND) & ~addresses.is_self[children]
    is_early &= addresses.source_path[after] != addresses.path[children]
    parent[children] = np.where((before < 0) & is_early, after, before)
    # Scripts take tracking tags out of the address, so a referrer may lack the query that its page had.
    children = children[(parent[children] < 0) & (addresses.source_query[children] == -1)]
    parent[children] = neighbours(leads[addresses.query[leads] >= 0], asked[:2], children, named[:2])[0]

    timeline = Timeline(rows, visitor, time, stay, addresses, parent, parent >= 0)
    is_inner = _are_inner(requests, timeline)
    return replace(timeline, parent=np.where(is_inner, parent, -1), is_inner=is_inner)


def neighbours(
    targets: Ints, target_keys: tuple[Ints, ...], seekers: Ints, seeker_keys: tuple[Ints, ...]
) -> tuple[Ints, Ints]:
    """For each seeker, the last target before it and the first from it on that have its keys, or -1.

    Both are ascending positions, at which the keys are read.
    """
    if not len(targets) or not len(seekers):
        return np.full(len(seekers), -1), np.full(len(seekers), -1)
    pairs = zip(target_keys, seeker_keys, strict=True)
    key = columns.group(*(np.append(ours[targets], theirs[seekers]) for ours, theirs in pairs))[0]
    packed = key.astype(np.int64) << 32 | np.append(targets, seekers)
    known, wanted = np.concatenate([[-1], np.sort(packed[: len(targets)]), [-1]]), packed[len(targets) :]
    place = known[1:-1].searchsorted(wanted)
    before, after = (
        np.where(found >> 32 == wanted >> 32, found & 0xFFFFFFFF, -1)
        for found in (known[place], known[place + 1])
    )
    return before, after


def proofs(timeline: Timeline, site: Ints) -> Ints:
    """The positions whose referrer shows its site to be ours, since it names what the visitor fetched here.

    Any site has a home page, so that counts only for what follows it at once.
    """
    addresses = timeline.addresses
    is_deep = addresses.source_path != pc.index(addresses.paths, "").as_py()
    is_new = (site != site[timeline.parent]) & (timeline.lag <= AT_ONCE)
    return np.flatnonzero((timeline.parent >= 0) & ~addresses.is_self & (is_deep | is_new))


def _are_inner(requests: Mapping[str, pa.Array], timeline: Timeline) -> Mask:
    """Which referrers are on this site: on the request's host, or on one that has been shown to be ours."""
    referrer, host = requests["referrer"], requests["host"]
    sites = columns.recode(referrer, referring_sites(referrer.dictionary))
    site, day = codes(sites)[timeline.rows], timeline.time // DAY
    shown = proofs(timeline, site)
    since = np.full(len(sites.dictionary) + 1, np.iinfo(np.int64).max)
    np.minimum.at(since, site[shown], day[shown])
    since[:-1][matches(columns.join("http://", sites.dictionary), SEARCH_ENGINE)] = since[-1]
    as_site = np.asarray(pc.index_in(referring_sites(host.dictionary), sites.dictionary).fill_null(-2))
    return np.asarray((since[site] <= day) | (broadcast(host, as_site, -2)[timeline.rows] == site))
