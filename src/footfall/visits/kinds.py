"""What each request is. Every line has one kind, so the kinds add up to the lines that were read."""

import re
from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Ints, Mask, broadcast, codes, compact, group, join, mask, matches
from footfall.settings import Settings
from footfall.urls import SEARCH_ENGINE


class Kind(IntEnum):
    PAGE = 0
    ROBOT = 1
    MALFORMED = 2
    ERROR = 3
    METHOD = 4
    REDIRECT = 5
    IGNORED = 6
    PREFETCH = 7
    ASSET = 8
    MACHINE = 9
    FEED = 10
    API = 11
    ADMIN = 12
    RANGE = 13
    POLLING = 14
    HIDDEN = 15
    REPEAT = 16
    DUPLICATE = 17


KIND_NAMES = [kind.name.lower() for kind in Kind]

_ASSET = (
    r"(?i)\.(gif|jpe?g|png|webp|avif|svgz?|ico|bmp|tiff?|xbm|xpm|apng|heic|jxl|cur|css|less|m?js|cjs|map|wasm"
    r"|woff2?|ttf|otf|eot|swf|class|htc|xslt?|webmanifest|mp[34]|m4[asv]|webm|og[agv]|wav|flv|mov|m3u8|mpd"
    r"|vtt)(;.*)?$|\d\.ts$|/_next/(static/|image$)|/_image$|/load\.php$|(script|web)resource\.axd$"
    r"|^/wp-includes/|^/cdn-cgi/|/favicon|/(captcha|thumb|timthumb)\.php$"
)
_MACHINE = (
    r"(?i)/(robots|humans|(app-)?ads|security|llms(-full)?)\.txt$|sitemap[^/]*\.(xml|txt|xsl)(\.gz)?$"
    r"|^/\.well-known/|/(browserconfig|crossdomain|opensearch|wlwmanifest)\.xml$|/manifest\.json$|/objects\.inv$"
    r"|^/(healthz|healthcheck|health-check|readyz|livez|server-status|nginx_status|apple-app-site-association)$"
)
_FEED = r"(?i)/(feeds?|rss2?|atom)(/(rss2?|atom|rdf))?/?$|\.(rss|atom|rdf)$|(feed|rss2?|atom|index)\.xml$|/(feed|rss)\.php$"  # noqa: E501
_FEED_QUERY = r"(?i)(^|&)(feed=|(format|flav|type|action|output|alt)=(feed|rss|atom))"
_API = r"(?i)\.(json|ashx|asmx)$|^/(wp-json|graphql|socket\.io|sockjs)(/|$)|[/_-]ajax\.php$|/(api|rest|xmlrpc|wp-cron)\.php"  # noqa: E501
_API_QUERY = r"(^|&)(rest_route|relatedposts|wc-ajax|doing_wp_cron)="
_ASSET_TYPE = r"^(image|font|audio|video)/|^text/(css|vtt)$|(java|ecma)script$|font|wasm$|mpegurl$"
_FEED_TYPE = r"(rss|atom|rdf)\+xml$|feed\+json$"
_API_TYPE = r"json$|event-stream$|turbo-stream|protobuf$|grpc"
_ADMIN = r"(?i)/wp-(admin(/|$)|login\.php)|^/(administrator|phpmyadmin|ghost|typo3|umbraco)(/|$)"
# Manuals have sections of these names too, so the other requests decide. See `public_sections`.
_MAYBE_API, _MAYBE_ADMIN = r"^/(api|ajax|rest)(/|$)", r"^/admin(/|$)"
_DOCUMENT = r"(?i)\.(s?html?|pdf)$"
_ARTICLE = r"^/wiki/[^a-z/][^/]*$"  # such as /wiki/Node.js
PROBE = (
    r"(?i)/\.(env|git|aws|ssh|svn|htpasswd|ds_store)|wp-(login|config|admin)|xmlrpc\.php|phpmyadmin|phpinfo"
    r"|/vendor/phpunit|/etc/passwd|/actuator|^/administrator|\.(sql|bak)$|(shell|setup|config|eval-stdin)\.php"
)


def kind_counts(kinds: Ints) -> dict[str, int]:
    return {KIND_NAMES[kind]: count for kind, count in enumerate(np.bincount(kinds).tolist()) if count}


def path_kinds(paths: pa.Array, settings: Settings) -> Ints:
    """What each distinct path is, to go by its name."""
    rules = {
        Kind.IGNORED: matches(paths, _glob(settings.ignore)),
        Kind.PAGE: matches(paths, _glob(settings.page)) | matches(paths, _ARTICLE),
        Kind.ADMIN: matches(paths, _ADMIN),
        Kind.MACHINE: matches(paths, _MACHINE),
        Kind.ASSET: matches(paths, _ASSET),
        Kind.FEED: matches(paths, _FEED),
        Kind.API: matches(paths, _API),
    }
    return _first(rules)


def request_kinds(
    requests: Mapping[str, pa.Array], path_kind: Ints, is_data: Mask, settings: Settings
) -> Ints:
    """What each request is, to go by its own line. Those left as pages are looked at further.

    `is_data` marks a framework's requests for a page's data, which stand for the page whatever their type.
    """
    status = requests["status"].fill_null(200).to_numpy()
    query, media_type = requests["query"], requests["content_type"]
    is_typed = ~is_data & ~are_named_pages(requests["path"], settings)
    rules = {
        Kind.ERROR: (status >= 400) | (status < 100),
        Kind.METHOD: _is_no_get(requests["method"]),
        Kind.MALFORMED: codes(requests["path"]) < 0,
        Kind.REDIRECT: (status >= 300) & (status != 304),
        Kind.IGNORED: _match_with_query(requests["path"], query, settings.ignore),
    }
    of_pages = {
        Kind.ASSET: is_typed & matches(media_type, _ASSET_TYPE),
        Kind.FEED: matches(query, _FEED_QUERY) | (is_typed & matches(media_type, _FEED_TYPE)),
        Kind.API: matches(query, _API_QUERY)
        | (is_typed & matches(media_type, _API_TYPE))
        | (status < 200)
        | (status == 204),
    }
    return _first(rules, np.where(path_kind == Kind.PAGE, _first(of_pages), path_kind))


def are_named_pages(path: pa.DictionaryArray, settings: Settings) -> Mask:
    """Which requests are for a path that --page names."""
    return matches(path, _glob(settings.page)) if settings.page else np.zeros(len(path), bool)


def are_ignored_in_any_case(path: pa.DictionaryArray, ignores_case: Mask, settings: Settings) -> Mask:
    """Which requests to a server that ignores case are for a path that --ignore names."""
    if not settings.ignore:
        return np.zeros(len(path), bool)
    return ignores_case & matches(path, f"(?i){_glob(settings.ignore)}")


def _match_with_query(path: pa.DictionaryArray, query: pa.DictionaryArray, patterns: Sequence[str]) -> Mask:
    """Which requests match a pattern as path?query. A `?` in a pattern stands before any parameter."""
    found = np.zeros(len(path), bool)
    if patterns:
        rows = np.flatnonzero(codes(query) >= 0)
        address, firsts = group(codes(path)[rows], codes(query)[rows])
        paths, queries = (text.take(rows[firsts]).cast(pa.string()) for text in (path, query))
        pattern = _glob(patterns).replace(r"\?", r"/?\?(.*&)?").removesuffix("/?$") + "(&.*)?$"
        found[rows] = matches(join(paths, "?", queries), pattern)[address]
    return found


def are_failed_pages(requests: Mapping[str, pa.Array], kind: Ints, path_kind: Ints) -> Mask:
    """Which requests were for a page, and got an error."""
    is_page = (path_kind == Kind.PAGE) & (codes(requests["path"]) >= 0) & ~_is_no_get(requests["method"])
    return np.asarray(is_page & (kind == Kind.ERROR) & mask(pc.greater_equal(requests["status"], 400)))


def _is_no_get(method: pa.DictionaryArray) -> Mask:
    """Which methods are not GET. A log without methods is taken to have only GET."""
    return (codes(method) >= 0) & ~matches(method, "(?i)^GET$")


def _first(rules: Mapping[Kind, Mask], otherwise: Ints | int = Kind.PAGE) -> Ints:
    return np.select(list(rules.values()), list(map(np.int8, rules)), np.int8(otherwise))


def public_sections(referrer: pa.DictionaryArray, path: pa.DictionaryArray) -> set[Kind]:
    """Which of /api and /admin these requests show to be pages for everyone.

    Only a page can be a referrer, and search engines send nobody to a control panel.
    """
    found = set()
    if (from_api := matches(referrer, r"^https?://[^/]+/api/[^?]*$")).any():
        # The referrer may be another site's, so this site must have that path.
        named = pc.replace_substring_regex(
            compact(referrer.filter(from_api)).dictionary, r"^https?://[^/]+", ""
        )
        if mask(pc.is_in(named, compact(path).dictionary)).any():
            found.add(Kind.API)
    for kind, pattern in ((Kind.API, _MAYBE_API), (Kind.ADMIN, _MAYBE_ADMIN)):
        if (inside := matches(path, pattern)).any() and (inside & matches(referrer, SEARCH_ENGINE)).any():
            found.add(kind)
    return found


def doubtful_kinds(path: pa.DictionaryArray, public: set[Kind], settings: Settings) -> Ints:
    """The kinds of apparent pages under /api and /admin, given which of those are public."""
    paths = path.dictionary
    rules = {
        Kind.PAGE: matches(paths, _DOCUMENT) | matches(paths, _glob(settings.page)),
        Kind.API: matches(paths, r"^/api/v\d+/" if Kind.API in public else _MAYBE_API),
        Kind.ADMIN: matches(paths, _MAYBE_ADMIN) & (Kind.ADMIN not in public),
    }
    return broadcast(path, _first(rules), Kind.PAGE)


def _glob(patterns: Sequence[str]) -> str:
    literal = (re.sub(r"[!-)+-/:-@\[-`{-~]", r"\\\g<0>", glob.removesuffix("/") or glob) for glob in patterns)
    return f"^({'|'.join(literal).replace('*', '.*')})/?$" if patterns else "^$"
