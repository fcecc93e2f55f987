"""Find the lines that log a request a second time, as a proxy and the server behind it do.

Two like lines prove nothing, since a visitor can ask twice and a monitor can ask two servers. So it is first
shown that a whole stream of lines echoes another, and only then are their lines paired, one to one.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from footfall.columns import (
    Ints,
    Mask,
    broadcast,
    codes,
    count_distinct,
    group,
    mask,
    matches,
    numbers,
    run_positions,
    run_starts,
    totals,
)
from footfall.logs.zones import DAY
from footfall.visits.views.timeline import AT_ONCE, SECOND, in_order
from footfall.visits.visitors import proxies

_SLOW = 60 * SECOND  # Apache stamps a request's start and nginx its end, and a proxy waits this long at most
_SHIFT = 11 * SECOND  # lines that still pair when one stream is moved by this do so by chance
_LEAST = 3  # addresses and visitors that must show an echo, where there are so many; a monitor is one
_VOTES = 300  # shared among a stream's visitors, so that a scanner counts as one of them
_ECHO = 1 / 3  # of the votes; two proxies before two servers each echo half of one
_DOUBLED = 0.75  # of a day's clients, for a file that has each request twice
_LAYERS = 3  # further lines that one request may have
_PARTNERS = 4  # the most streams that one is compared with, to bound the time
_OF_PROXY = 0.1, 0.6  # of a file's lines, if its backend logs there too: the pages at least, or all
_AGENT = 0x80  # in a line's fullness


@dataclass(frozen=True)
class _Lines:
    """The columns by which requests are compared, as codes."""

    requests: Mapping[str, pa.Array]

    @cached_property
    def time(self) -> Ints:
        return numbers(self.requests["time"])

    @cached_property
    def client(self) -> Ints:
        return codes(self.requests["client"])

    @cached_property
    def agent(self) -> Ints:
        return codes(self.requests["agent"])

    @cached_property
    def target(self) -> Ints:
        return group(*(codes(self.requests[name]) for name in ("path", "query", "method")))[0]

    @cached_property
    def status(self) -> Ints:
        return np.asarray(self.requests["status"].fill_null(-1))

    @cached_property
    def fullness(self) -> Ints:
        """How much each line tells: an agent most, then a referrer, a status and a host."""
        requests = self.requests
        agent = mask(requests["logs_agent"]) & ~matches(requests["agent"], proxies.CDN_AGENT)
        fields = agent, mask(requests["logs_referrer"]), self.status >= 0, codes(requests["host"]) >= 0
        return np.asarray(np.packbits(fields, axis=0)[0], np.int16)


@dataclass(frozen=True)
class _Stream:
    """A series' lines, or those of them that a proxy's address has."""

    rows: Ints  # in order of time
    times: Ints
    clients: int
    is_blind: bool  # it seems to see a proxy in place of the clients
    fullness: int
    sites: frozenset[int]  # empty if they are not known

    def sees_proxy_of(self, other: "_Stream") -> bool:
        return self.is_blind and (not other.is_blind or other.clients > self.clients + 1)


def find_duplicates(
    requests: Mapping[str, pa.Array], series: Ints, site: Ints, named_proxies: Sequence[str]
) -> Ints:
    """For each request, the row of the fuller line that logs it too, or -1.

    `site` has a code for each request's site where that is certain, and otherwise -1.
    """
    lines, original = _Lines(requests), np.full(len(series), -1, np.int32)
    sender, firsts = _senders(series, lines.client)
    _pair_within_series(lines, series, site, (sender, firsts), original)
    stream = 2 * series + _are_from_proxy(lines, series, sender, firsts, named_proxies)
    if stream.min() < stream.max():
        stream, _ = group(stream)
        streams = _streams(lines, stream, site, named_proxies)
        for one, other in _candidates(lines, stream, streams):
            _pair_streams(lines, streams[one], streams[other], original)
    return original


def _senders(series: Ints, client: Ints) -> tuple[Ints, Ints]:
    """Number each series' clients. Returns each row's number, and the first row that has each number."""
    sender, firsts = group(series[::-1], client[::-1])
    return sender[::-1], len(series) - 1 - firsts


def _pair_within_series(
    lines: _Lines, series: Ints, site: Ints, senders: tuple[Ints, Ints], original: Ints
) -> None:
    """Pair the lines of the days on which nearly every client's first request stands twice in a series."""
    path, (sender, firsts) = codes(lines.requests["path"]), senders
    optional = lines.status, site  # one of two formats may lack these
    rows = np.flatnonzero(path == path[firsts][sender])
    first, query = firsts[sender[rows]], codes(lines.requests["query"])
    is_twin = (rows != first) & (np.abs(lines.time[rows] - lines.time[first]) <= AT_ONCE)
    for key in optional:
        is_twin &= (key[rows] == key[first]) | (np.minimum(key[rows], key[first]) < 0)
    is_doubled = totals(sender[rows], is_twin & (query[rows] == query[first]), len(firsts)) > 0
    # Each day has two more votes, which go as the whole series does, so that a quiet day follows it.
    doubled = totals(series[firsts], is_doubled)
    usual = np.where(doubled >= _LEAST, doubled / np.maximum(totals(series[firsts]), 1), 0)
    day, days = group(series[firsts], lines.time[firsts] // DAY)
    if not (totals(day, is_doubled) + 2 * usual[series[firsts[days]]] >= _DOUBLED * (totals(day) + 2)).any():
        return
    day, days = group(series, lines.time // DAY)
    votes, ayes = (totals(day[firsts], weights, len(days)) for weights in (None, is_doubled))
    rows = np.flatnonzero((ayes + 2 * usual[series[days]] >= _DOUBLED * (votes + 2))[day])
    keys = [sender[rows], lines.target[rows]]
    keys += [np.where(totals(series, key < 0)[series[rows]] > 0, -1, key[rows]) for key in optional]
    rows, burst = _bursts(rows, keys, lines.time[rows], AT_ONCE)
    # The lines of a burst are dealt out so that a full one comes before each lean one.
    fullness = lines.fullness[rows]
    order = np.lexsort((-fullness, _occurrences(burst, fullness), burst))
    second = np.flatnonzero(run_positions(burst) % 2)
    original[rows[order[second]]] = rows[order[second - 1]]


def _are_from_proxy(lines: _Lines, series: Ints, sender: Ints, firsts: Ints, named: Sequence[str]) -> Mask:
    """The lines of one busy private address among many others, as when a backend logs to its proxy's file."""
    counts, own = np.bincount(sender), series[firsts]
    share = counts / totals(own, counts)[own]
    busy = np.flatnonzero((share >= _OF_PROXY[0]) & (share <= _OF_PROXY[1]))
    busy = busy[proxies.are_proxies(lines.requests["client"].take(firsts[busy]).cast(pa.string()), named)]
    busy = busy[np.bincount(own[busy])[own[busy]] == 1]
    if not len(busy):
        return np.zeros(len(sender), bool)
    rows = np.flatnonzero(np.isin(sender, busy))
    paths = count_distinct(sender[rows], codes(lines.requests["path"])[rows], len(firsts))
    return np.asarray(paths >= _LEAST)[sender]


def _streams(lines: _Lines, stream: Ints, site: Ints, named: Sequence[str]) -> list[_Stream]:
    client = lines.requests["client"]
    is_proxied = broadcast(client, proxies.are_proxies(client.dictionary, named), True)
    is_proxied |= matches(lines.requests["agent"], proxies.CDN_AGENT)
    found = []
    for rows in np.split(in_order(stream, lines.time), np.bincount(stream).cumsum()[:-1]):
        counts, sites = np.unique(lines.client[rows], return_counts=True)[1], np.unique(site[rows])
        # A proxy on the same machine may also have its public address, and then brings many browsers.
        has_one_client = counts.max() > 0.8 * len(rows) and len(np.unique(lines.agent[rows])) >= _LEAST
        found.append(
            _Stream(
                rows,
                lines.time[rows],
                len(counts),
                bool(has_one_client or is_proxied[rows].mean() > 0.5),
                int(np.median(lines.fullness[rows])),
                frozenset(sites.tolist() if sites[0] >= 0 else ()),
            )
        )
    return found


def _candidates(lines: _Lines, stream: Ints, streams: Sequence[_Stream]) -> Iterator[tuple[int, int]]:
    """The pairs of streams that most often log one address at one time, the likeliest first."""
    is_blind = np.array([one.is_blind for one in streams])
    found: Counter[tuple[int, int]] = Counter()
    for by_client in (True, False) if is_blind.any() else (True,):
        key = group(lines.target, lines.client)[0] if by_client else lines.target
        order = in_order(key, lines.time)
        for step in range(1, _LAYERS + 1):
            early, late = order[:-step], order[step:]
            is_near = (key[early] == key[late]) & (lines.time[late] - lines.time[early] <= AT_ONCE)
            early, late = early[is_near], late[is_near]
            low, high = np.sort([stream[early], stream[late]], axis=0)
            at = np.flatnonzero((low != high) & (by_client | is_blind[low] | is_blind[high]))
            pair, firsts = group(low[at], high[at])
            targets = count_distinct(pair, lines.target[early[at]], len(firsts)).astype(int).tolist()
            ends = zip(low[at[firsts]].tolist(), high[at[firsts]].tolist(), strict=True)
            found.update(dict(zip(ends, targets, strict=True)))
    compared: Counter[int] = Counter()
    for one, other in sorted(found, key=lambda ends: (-found[ends], ends)):
        ours, theirs = streams[one].sites, streams[other].sites
        if (not ours or not theirs or ours & theirs) and min(compared[one], compared[other]) < _PARTNERS:
            compared.update((one, other))
            yield one, other


def _pair_streams(lines: _Lines, one: _Stream, other: _Stream, original: Ints) -> None:
    """If one stream echoes the other, mark the lesser one's lines that the fuller one has too."""
    fuller, lesser = sorted(
        (one, other), key=lambda stream: (stream.fullness, len(stream.rows)), reverse=True
    )
    ways: list[tuple[_Stream, _Stream, list[Ints]]] = [(fuller, lesser, [lines.client])]
    for front, back in ((fuller, lesser), (lesser, fuller)):
        if back.sees_proxy_of(front):
            ways.append((front, back, [lines.agent] if lesser.fullness >= _AGENT else []))
    for kept, echo, who in ways:
        sides = [_during(kept, echo, original), _during(echo, kept, original)]
        rows, is_echo = np.concatenate(sides), np.repeat([False, True], list(map(len, sides)))
        request, status = group(lines.target[rows], *(key[rows] for key in who))[0], lines.status[rows]
        # A redirect to https is followed at once by the same request, which another file logs.
        is_redirect = (status // 100 == 3) & (status != 304)
        exact, rough = (status, is_redirect) if (status >= 0).all() else (is_redirect, status[:0])
        twin = _twins(group(request, exact.astype(int))[0], is_echo, lines.time[rows], AT_ONCE)
        if _is_echo(lines, rows, is_echo, request, exact.astype(int), twin):
            # What is left was slow, or got another status on its way, as when the client gave up.
            left = np.flatnonzero(twin < 0)
            key = group(request, rough.astype(int))[0] if len(rough) else request
            late = _twins(key[left], is_echo[left], lines.time[rows[left]], _SLOW)
            twin[left[late >= 0]] = left[late[late >= 0]]
            is_paired = is_echo & (twin >= 0)
            original[rows[is_paired]] = rows[twin[is_paired]]
            return


def _during(stream: _Stream, other: _Stream, original: Ints) -> Ints:
    """The stream's rows in the other's period, less those that are already known as duplicates."""
    start, end = stream.times.searchsorted([other.times[0] - _SLOW, other.times[-1] + _SLOW])
    rows = stream.rows[start:end]
    return rows[original[rows] < 0]


def _is_echo(lines: _Lines, rows: Ints, is_echo: Mask, request: Ints, status: Ints, twin: Ints) -> bool:
    """Whether, on either side, visitors' first requests for what both serve have twins beyond chance.

    That is Cohen's kappa. A proxy serves some files itself, and a backend may have several proxies.
    """
    if not (twin >= 0).any():
        return False
    time, (answer, answers) = lines.time[rows], group(lines.target[rows], status)
    by_chance = _twins(group(request, status)[0], is_echo, time + _SHIFT * is_echo, AT_ONCE) >= 0
    is_served = [totals(answer[side], size=len(answers)) > 0 for side in (is_echo, ~is_echo)]
    visitor, _ = group(lines.client[rows], lines.agent[rows])
    for side in (is_echo, ~is_echo):
        at = np.flatnonzero(side & np.logical_and(*is_served)[answer])
        at = at[_occurrences(visitor[at], answer[at]) == 0]
        at = at[_occurrences(visitor[at]) < max(_LEAST, _VOTES // len(np.unique(visitor[at])))]
        paired, chance = at[twin[at] >= 0], np.count_nonzero(by_chance[at])
        is_varied = all(
            len(np.unique(key[paired])) >= min(_LEAST, len(np.unique(key[side]))) for key in (answer, visitor)
        )
        if is_varied and len(paired) - chance > _ECHO * (len(at) - chance):
            return True
    return False


def _twins(key: Ints, is_echo: Mask, time: Ints, within: int) -> Ints:
    """Pair lines of the two sides that have one key and come close together. Returns each twin, or -1."""
    order, burst = _bursts(np.arange(len(key)), [key], time, within)
    slot, slots = group(burst, _occurrences(burst, is_echo[order].astype(np.int8)))
    filled, side = np.full((2, len(slots)), -1), is_echo[order].astype(np.int8)
    filled[side, slot] = order
    twin = np.empty(len(key), np.int64)
    twin[order] = filled[1 - side, slot]
    return twin


def _bursts(rows: Ints, keys: Sequence[Ints], time: Ints, within: int) -> tuple[Ints, Ints]:
    """The rows by key and time, and a number for each that rises with a new key or after a pause."""
    key = group(*keys)[0]
    order = in_order(key, time)
    return rows[order], (run_starts(key[order]) | (np.diff(time[order], prepend=0) > within)).cumsum()


def _occurrences(*keys: Ints) -> Ints:
    """How many earlier rows have each row's keys."""
    key = group(*keys)[0]
    order, found = np.argsort(key, kind="stable"), np.empty(len(key), np.int64)
    found[order] = run_positions(key[order])
    return found
