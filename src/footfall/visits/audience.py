"""What people browse with, and where they come from. Each function takes distinct values."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import NULL_TEXT, mask, matches
from footfall.visits.kinds import SEARCH_ENGINE, referring_sites

# In each table the first pattern that matches wins. Browsers name those that they descend from.
_DEVICES = {"tablet": "iPad|Tablet|Kindle|Silk/", "mobile": "Mobi|iPhone|iPod|Opera Mini|MIDP"}
_BROWSERS = {
    "In an app": r"FBA[NV]/|Instagram|MicroMessenger|LinkedInApp|; wv\)",
    "Edge": "Edg(e|A|iOS)?/",
    "Opera": "OPR/|OPiOS/|Opera",
    "Samsung Internet": "SamsungBrowser/",
    "Yandex": "YaBrowser/",
    "Firefox": "Firefox/|FxiOS/|Iceweasel/",
    "Internet Explorer": "MSIE |Trident/",
    "Chrome": "Chrome/|Chromium/|CriOS/",
    "Android Browser": "Android.*Safari/",
    "Safari": "Safari/",
}
_SYSTEMS = {
    "Windows": "Windows",
    "Android": "Android",
    "iOS": "iPhone|iPad|iPod",
    "ChromeOS": "CrOS",
    "macOS": "Macintosh|Mac OS X",
    "Linux": "Linux",
}
_SITE = r"^[\w-]+://([\w-]+\.)*"
_SOURCES = {
    "mail": rf"{_SITE}((web)?mail|outlook)\.[\w-]+\.|^android-app://com\.google\.android\.gm\b",
    "assistant": rf"{_SITE}(chatgpt|chat\.openai|perplexity|claude|gemini\.google|copilot\.microsoft)\.",
    "link": rf"{_SITE}(docs|drive|sites|groups|classroom|code|plus)\.google\.",
    "search": rf"{SEARCH_ENGINE}|^android-app://com\.google\.android\.googlequicksearchbox",
    "social": rf"{_SITE}((facebook|twitter|linkedin|reddit|instagram|youtube|pinterest|tiktok|ycombinator)\."
    r"|(t\.co|x\.com|vk\.com|lnkd\.in|bsky\.app|mastodon\.\w+)(/|$))",
}


def _named(values: pa.Array, patterns: Mapping[str, str], otherwise: str) -> pa.Array:
    first = np.array([*(matches(values, it) for it in patterns.values()), np.ones(len(values), bool)])
    return pa.array([*patterns, otherwise]).take(first.argmax(axis=0))


def devices(agents: pa.Array) -> pa.Array:
    """mobile, tablet or desktop."""
    found = _named(agents, _DEVICES, "desktop")
    return pc.if_else(mask(pc.equal(found, "desktop")) & matches(agents, "Android"), "tablet", found)


def browsers(agents: pa.Array) -> pa.Array:
    return _named(agents, _BROWSERS, "Other")


def systems(agents: pa.Array) -> pa.Array:
    return _named(agents, _SYSTEMS, "Other")


def source_kinds(referrers: pa.Array, own_hosts: Collection[str]) -> pa.Array:
    """search, social, mail, assistant or link. NULL for the site itself."""
    is_own = pc.is_in(referring_sites(referrers), pa.array(own_hosts, pa.string()))
    return pc.if_else(is_own, NULL_TEXT, _named(referrers, _SOURCES, "link"))
