"""Compute each session's attributes from its first request. `footfall.store.attributes` declares them."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import NULL_TEXT, Mask, coalesce, codes, from_codes, mask, matches, recode
from footfall.logs.networks import networks
from footfall.logs.parsing.escapes import percents
from footfall.privacy.names import without_internal
from footfall.urls import SEARCH_ENGINE, referring_sites
from footfall.visits.visitors.geoip import look_up

# In each table the first pattern that matches wins. Android calls a phone "Mobile", and a tablet nothing.
_DEVICES = (
    ("tablet", "iPad|Tablet|Kindle|Silk/"),
    ("mobile", "Mobi|iPhone|iPod|Opera Mini|MIDP"),
    ("tablet", "Android"),
    ("desktop", ""),
)
_SITE = r"^[\w-]+://([\w-]+\.)*"
_CHANNELS_BY_REFERRER = (
    ("mail", rf"{_SITE}((web)?mail|outlook)\.[\w-]+\.|^android-app://com\.google\.android\.gm\b"),
    ("assistant", rf"{_SITE}(chatgpt|chat\.openai|perplexity|claude|gemini\.google|copilot\.microsoft)\."),
    ("link", rf"{_SITE}(docs|drive|sites|groups|classroom|code|plus)\.google\."),
    ("search", rf"{SEARCH_ENGINE}|^android-app://com\.google\.android\.googlequicksearchbox"),
    (
        "social",
        rf"{_SITE}(facebook|twitter|linkedin|reddit|instagram|youtube|pinterest|tiktok|ycombinator)\.",
    ),
    ("social", rf"{_SITE}(t\.co|x\.com|vk\.com|lnkd\.in|bsky\.app|mastodon\.\w+)(/|$)"),
    ("link", ""),
)
_TAG = r"(?i)(?:^|[&;])(?:utm|mtm|pk)_"  # Google's prefix and Matomo's two
_CHANNELS_BY_QUERY = (
    ("paid", rf"{_TAG}medium=(cp[acmv]|ppc|paid[^&]*|display|banner|retargeting)(&|$)"),
    ("paid", r"(^|&)(gclid|dclid|gbraid|wbraid|gad_source|msclkid|ttclid|twclid)="),
    ("mail", rf"{_TAG}(medium|source)=[^&]*(mail|newsletter)|(^|&)mc_[ce]id="),
    ("social", rf"{_TAG}medium=social|(^|&)fbclid="),
    ("search", rf"{_TAG}medium=organic(&|$)"),
)
# ua-parser names a browser by its platform too, which here is the attribute `device` or `os`.
_PLATFORM = re.compile(r"^Mobile | (Mobile|iOS|Tablet)\b.*| UI/WKWebView")
_BROWSER_NAMES = {"IE": "Internet Explorer", "Android": "Android Browser"}
_SYSTEM_NAMES = {"Mac OS X": "macOS", "Chrome OS": "ChromeOS"} | dict.fromkeys(
    (
        "Ubuntu",
        "Kubuntu",
        "Debian",
        "Fedora",
        "Red Hat",
        "CentOS",
        "SUSE",
        "openSUSE",
        "Gentoo",
        "Linux Mint",
    ),
    "Linux",
)
_LONGEST_AGENT, _LONGEST_TAG = 600, 200  # characters that are looked at


def session_attributes(
    first: Callable[[str], Any],
    is_person: Mask,
    own_hosts: Collection[str],
    sites: pa.Array,
    geoip: Sequence[str],
) -> Mapping[str, pa.Array]:
    """The stored attributes that one partition can tell.

    `first(name)` gives that column of each session's first request, which may also be `client` or `site`.
    `sites` are all that have page views, and `geoip` the databases to look addresses up in.
    """
    client, agent = first("client"), first("agent")
    agent = columns.compact(from_codes(np.where(is_person, codes(agent), -1), agent.dictionary))
    names = [_browser_and_system(text[:_LONGEST_AGENT]) for text in agent.dictionary.to_pylist()]
    elsewhere = _from_elsewhere(first("referrer"), first("site"), own_hosts, sites)
    located = look_up(client, geoip)
    return {
        "network": recode(client, networks(client.dictionary)),
        **_arrivals(first("query"), elsewhere, mask(first("logs_referrer"))),
        "device": recode(agent, _first_match(agent.dictionary, _DEVICES)),
        "browser": recode(agent, pa.array([browser for browser, _ in names], pa.string())),
        "os": recode(agent, pa.array([system for _, system in names], pa.string())),
        "country": coalesce(first("country"), located["country"]),
        "network_owner": located["network_owner"],
    }


def _from_elsewhere(
    referrer: pa.DictionaryArray, site: pa.DictionaryArray, own_hosts: Collection[str], sites: pa.Array
) -> pa.DictionaryArray:
    """Each referrer, or NULL if it is on the request's own site. Another site of the store is elsewhere."""
    source = recode(referrer, referring_sites(referrer.dictionary)).cast(pa.string())
    is_neighbour = mask(pc.and_(pc.is_in(source, sites), pc.not_equal(source, site.cast(pa.string()))))
    is_own = mask(pc.is_in(source, pa.array(own_hosts, pa.string()))) & ~is_neighbour
    return from_codes(np.where(is_own, -1, codes(referrer)), referrer.dictionary)


def referrer_channels(referrers: pa.Array, own_hosts: Collection[str]) -> pa.Array:
    """The channel that each referrer shows, and NULL for the site itself."""
    is_own = pc.is_in(referring_sites(referrers), pa.array(own_hosts, pa.string()))
    return pc.if_else(is_own, NULL_TEXT, _first_match(referrers, _CHANNELS_BY_REFERRER))


def _arrivals(
    query: pa.DictionaryArray, referrer: pa.DictionaryArray, logs_referrer: Mask
) -> dict[str, pa.DictionaryArray]:
    """`referrer` is NULL where it is the site's own."""
    source, campaign = (recode(query, _tags(query.dictionary, name)) for name in ("source", "campaign"))
    source = recode(source, without_internal(pc.utf8_lower(source.dictionary)))
    # A tag names a site with or without its ending: chatgpt.com, or facebook.
    as_referrer = pc.replace_substring_regex(
        columns.join("https://", source.dictionary), r"^[^.]*$", r"\0.com"
    )
    by_source = _first_match(as_referrer, _CHANNELS_BY_REFERRER[:-1])
    by_referrer = referrer_channels(referrer.dictionary, ())
    is_tagged = (codes(source) >= 0) | (codes(campaign) >= 0)
    channel = recode(query, _first_match(query.dictionary, _CHANNELS_BY_QUERY))
    for fallback in (
        recode(source, by_source),
        recode(referrer, by_referrer),
        from_codes(np.select([is_tagged, logs_referrer], [0, 1], -1), ["link", "direct"]),
    ):
        channel = coalesce(channel, fallback)
    sites = without_internal(referring_sites(referrer.dictionary), referrer.dictionary)
    return {
        "channel": channel,
        "source": coalesce(source, recode(referrer, sites)),
        "campaign": campaign,
    }


def _tags(queries: pa.Array, name: str) -> pa.Array:
    """The decoded value of a campaign tag in each query, or NULL."""
    found = pc.extract_regex(queries, rf"{_TAG}{name}=(?P<value>[^&#]{{1,{_LONGEST_TAG}}})")
    return percents(pc.replace_substring(pc.struct_field(found, 0), "+", " "), keep=b"")


def _first_match(values: pa.Array, patterns: tuple[tuple[str, str], ...]) -> pa.Array:
    found = np.array([*(matches(values, pattern) for _, pattern in patterns), np.ones(len(values), bool)])
    return pa.array([*(name for name, _ in patterns), None]).take(found.argmax(axis=0))


@lru_cache(1 << 16)  # the same agents come in every partition
def _browser_and_system(agent: str) -> tuple[str, str]:
    found = _agent_parser()(agent)
    browser = _PLATFORM.sub("", found.user_agent.family) if found.user_agent else "Other"
    system = found.os.family if found.os else "Other"
    return _BROWSER_NAMES.get(browser, browser), _SYSTEM_NAMES.get(system, system)


@cache
def _agent_parser() -> Callable[[str], Any]:
    """ua-parser's compiled resolver, without its patterns for devices, which take longest to load."""
    from ua_parser import Domain, load_lazy_builtins
    from ua_parser.regex import Resolver

    browsers, systems, _ = load_lazy_builtins()
    resolver = Resolver((browsers, systems, []))
    return lambda agent: resolver(agent, Domain.USER_AGENT | Domain.OS)
