"""Recognise the robots that declare themselves in their agent."""

import json
import re
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import elementwise, matches

# The list's tags under each class. The first class that an agent has wins.
_CLASSES = {
    "ai": ("ai-crawler",),
    "search": ("search-engine",),
    "monitor": ("monitoring",),
    "feed": ("feed-reader",),
    "preview": ("social-preview",),
    "scanner": ("scanner",),
    "tool": ("http-library", "browser-automation"),
    "crawler": ("seo", "advertising", "archiver", "academic"),
}
# For robots that the list lacks, and to name the class of those that it files elsewhere.
_AI = (
    r"(?i)gpt|claude|anthropic|perplexity|oai-search|mistralai|cohere|bytespider|meta-external(agent|fetcher)"
)
_MONITOR = (
    r"(?i)health-?check|kube-probe|uptime|monitor|pingdom|nagios|check_http|prometheus|blackbox|GoogleHC"
)
_HINTS = {
    "monitor": _MONITOR + "|internal dummy",
    "feed": r"(?i)\brss|feed|subscriber|liferea|akregator|simplepie|^reeder",
    "crawler": r"(?i)bot\b|bot[_\d]|crawl|spider|scrap(e|ing)|slurp|archiver|indexer|fetcher|https?://|www\.|\w@\w+\."
    r"|headless|\bgoogle (page|web|favicon|search console)",
}
# A browser starts with one of these, or at least names its platform in brackets.
_BROWSER = r"(?i)^\W?(mozilla|opera|lynx|links|elinks|w3m|dillo|netsurf|ucweb|mqqbrowser|safari|mobilesafari|nokia|blackberry|samsung|sonyericsson|docomo|konqueror|midori)"  # noqa: E501
# Phones and browsers whose names would pass for a robot's.
_HARMLESS = r"(?i)\bcubot|sogou(mobilebrowser|mse|search)|MetaIAB Facebook|Viber/|Fluid/"
_PHONE_MODEL = r"(Android [\d.]+; )(?:[a-z]{2}[-_][a-zA-Z]{2}; )?[^;()]*"
_PROGRAM = (
    r"(?i)^(java|python|ruby|php|perl|go[ -]|node|dart|deno|bun/|curl|wget|lwp|libwww|apache|okhttp|guzzle"
    r"|postman|insomnia|wordpress|jetpack|chef|puppet|aria2|dalvik|urlgrabber|restsharp|winhttp|r/)"
    r"|^[\w.-]*(client|library|downloader|checker|scanner|agent)\b|^mozilla/[\d.]+ \(compatible;?\)$"
)
_PRODUCT = re.compile(r"[A-Za-z][\w.!-]*[\w!]")
_HINT_WORD = re.compile(r"(?i)bot|crawl|spider|scrap|feed|rss|monitor|check|probe|fetch|headless")


@cache
def _listed() -> list[tuple[str, str]]:
    """Each listed pattern with its class."""
    # The package's own loader reads the list in the locale's encoding, and fails where that is not UTF-8.
    path = distribution("crawler-user-agents").locate_file("crawleruseragents/crawler-user-agents.json")
    classes = {tag: name for name, tags in _CLASSES.items() for tag in tags}
    order = list(_CLASSES)
    return [
        (
            robot["pattern"],
            min((classes.get(tag, "crawler") for tag in robot.get("tags") or [""]), key=order.index),
        )
        for robot in json.loads(Path(str(path)).read_bytes())
    ]


def declared_robots(agents: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The name and class of each distinct agent, and NULL for a browser."""
    tidy = pc.replace_substring_regex(pc.utf8_slice_codeunits(agents, 0, 600), _PHONE_MODEL, r"\1")
    tidy = pc.replace_substring_regex(tidy, _HARMLESS, "")
    names, classes = np.full(len(agents), None, object), np.full(len(agents), None, object)

    # One pattern for the whole list would outgrow RE2's fast engine. Only listed agents meet single patterns.
    listed = _listed()
    left = np.flatnonzero(np.any([matches(tidy, _any(group)) for group in _groups(listed, 400)], axis=0))
    for patterns in _groups(listed, 20):
        if not len(left):
            break
        hits = matches(tidy.take(left), _any(patterns))
        rows, left = left[hits], left[~hits]
        for pattern, kind in patterns:
            if len(rows) and (hits := matches(tidy.take(rows), pattern)).any():
                found = pc.extract_regex(tidy.take(rows[hits]), f"(?P<name>{_without_groups(pattern)})")
                names[rows[hits]] = [_name(text, "") for text in found.field("name").to_pylist()]
                classes[rows[hits]], rows = kind, rows[~hits]

    is_program = matches(tidy, _PROGRAM) | (matches(tidy, "^[^(]*$") & ~matches(tidy, _BROWSER))
    for kind, is_hinted in [
        *((name, matches(tidy, hint)) for name, hint in _HINTS.items()),
        ("tool", is_program),
    ]:
        rows = np.flatnonzero(is_hinted & (classes == None))  # noqa: E711 - element by element
        names[rows], classes[rows] = elementwise(_unlisted_name)(tidy.take(rows)).to_pylist(), kind
    classes[(classes != None) & matches(tidy, _MONITOR)] = "monitor"  # noqa: E711
    classes[(classes != None) & matches(tidy, _AI)] = "ai"  # noqa: E711
    return pa.array(names, pa.string()), pa.array(classes, pa.string())


def _groups(listed: list[tuple[str, str]], size: int) -> list[list[tuple[str, str]]]:
    return [listed[start : start + size] for start in range(0, len(listed), size)]


def _any(listed: list[tuple[str, str]]) -> str:
    return "|".join(pattern for pattern, _ in listed)


def _without_groups(pattern: str) -> str:
    return re.sub(r"(?<!\\)\((?!\?)", "(?:", pattern)


def _name(text: str, default: str) -> str:
    return text.strip(" /;()-+")[:40] or default


def _unlisted_name(agent: str) -> str:
    """A word of the agent, and never an address that it gives."""
    words = [
        word
        for word in _PRODUCT.findall(re.sub(r"\S*(://|@|www\.)\S*", "", agent))
        if word.lower() != "compatible"
    ]
    telling = list(filter(_HINT_WORD.search, words)) or [word for word in words if word != "Mozilla"]
    return _name(telling[0] if telling else "", "unnamed robot")
