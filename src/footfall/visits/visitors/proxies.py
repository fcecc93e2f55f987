"""Find the real client behind a proxy, or admit that the log does not show one."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Ints, Mask, broadcast, codes, matches, totals
from footfall.logs.networks import IPV4, IPV6, within
from footfall.logs.parsing import addresses

PRIVATE = (
    *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "169.254.0.0/16", "100.64.0.0/10"),
    *("::1/128", "fc00::/7", "fe80::/10"),
)
# As published at cloudflare.com/ips.
CLOUDFLARE = (
    *("173.245.48.0/20", "103.21.244.0/22", "103.22.200.0/22", "103.31.4.0/22", "141.101.64.0/18"),
    *("108.162.192.0/18", "190.93.240.0/20", "188.114.96.0/20", "197.234.240.0/22", "198.41.128.0/17"),
    *("162.158.0.0/15", "104.16.0.0/13", "104.24.0.0/14", "172.64.0.0/13", "131.0.72.0/22"),
    *("2400:cb00::/32", "2606:4700::/32", "2803:f800::/32", "2405:b500::/32", "2405:8100::/32"),
    *("2a06:98c0::/29", "2c0f:f248::/32"),
)
# What CDNs and caches send to the origin, unless they are told to pass the visitor's agent on.
CDN_AGENT = (
    r"(?i)^(amazon cloudfront|akamai( edge)?|fastly|varnish|(bunny|key)cdn|cdn77|cloudflare)(/[\d.]+)?$"
)
_CROWD = 8  # this many different browsers at one address are not one household
NOTABLE = 0.05
MASKED = r"\.0$|::$"
_FIX = "Have the server log X-Forwarded-For or the real address"
CAUSES = (
    f"came through Cloudflare, a proxy. {_FIX}",
    "came through a proxy that is not trusted. Name its addresses with --trusted-proxy",
    f"came from one address or a few, so through a proxy. {_FIX}",
    f"came through a CDN or a proxy with many addresses. {_FIX}, and name the CDN's with --trusted-proxy",
    "have an address that is absent or wholly masked",
)


def are_proxies(clients: pa.Array, named: Sequence[str]) -> Mask:
    """Which addresses are trusted to be a proxy's."""
    return within(clients, (*PRIVATE, *CLOUDFLARE, *named)) | matches(clients, "^localhost$")


def origins(
    peer: pa.DictionaryArray, forwarded: pa.DictionaryArray, named: Sequence[str]
) -> tuple[pa.DictionaryArray, Mask]:
    """The client by X-Forwarded-For, where a trusted proxy sent one, and where some other proxy did.

    The list is read from the right, past trusted proxies: its left end is whatever the client sent.
    """
    if not len(forwarded.dictionary):
        return forwarded, np.zeros(len(peer), bool)
    lists = pc.split_pattern(forwarded.dictionary, ",")
    hops = addresses.clients(pc.ascii_trim(lists.flatten(), ' "'))
    starts, ends = lists.offsets.to_numpy()[:-1], lists.offsets.to_numpy()[1:]
    last_outsider = np.maximum.reduceat(np.where(are_proxies(hops, named), -1, np.arange(len(hops))), starts)
    chosen = np.maximum(last_outsider, starts)
    chosen += ~(matches(hops, IPV4) | matches(hops, IPV6))[chosen]  # "unknown" ends the trail
    origin = columns.recode(forwarded, hops.take(pa.array(chosen, mask=chosen >= ends)))

    believed = broadcast(peer, are_proxies(peer.dictionary, named), True)
    # A server that has already put the client in the peer's place may still log the list.
    as_peer = pc.index_in(origin.dictionary, peer.dictionary).fill_null(-1).to_numpy()
    elsewhere = broadcast(origin, as_peer, -1) != codes(peer)
    is_untrusted = ~believed & (codes(origin) >= 0) & elsewhere
    return columns.from_codes(np.where(believed, codes(origin), -1), origin.dictionary), is_untrusted


def hidden(
    client: pa.DictionaryArray, agent: Ints, marks: tuple[Mask, Mask, Mask], named: Sequence[str]
) -> Ints:
    """For each of people's page views, the index in CAUSES of why its address is not theirs, or -1.

    `marks` say whether a view came through a proxy that is not trusted, whether it came from a CDN's edge,
    and whether anyone at its address loads embedded files.
    """
    is_untrusted, is_from_edge, loads = marks
    known, count = codes(client) >= 0, len(client.dictionary)
    views = totals(codes(client)[known], size=count)
    browsers = columns.count_distinct(codes(client)[known], agent[known], count)
    crowded = (browsers >= _CROWD) & (views >= 0.1 * len(client))
    is_private = within(client.dictionary, PRIVATE)
    if loads.any():  # a crowd that loads no files, where others do, is a robot that changes its agent
        crowded &= is_private | (totals(codes(client)[known], loads[known], count) > 0)
    crowded &= is_private | (views[crowded].sum() >= 0.5 * len(client))
    if not (agent >= 0).any():  # with no browsers to count, only a private address gives a proxy away
        crowded = (views >= max(500, 0.8 * len(client))) & is_private
    by_cloudflare = broadcast(client, within(client.dictionary, CLOUDFLARE), False)
    by_cloudflare &= by_cloudflare.sum() >= NOTABLE * len(client)  # else the site is not behind it
    causes = [
        by_cloudflare,
        is_untrusted & (is_untrusted.sum() >= 0.5 * len(client)),
        broadcast(client, crowded | within(client.dictionary, named), False),
        is_from_edge,
        ~known | matches(client, r"^(0\.0\.0\.0|::)$"),
    ]
    return np.select(causes, list(range(len(CAUSES))), -1)
