"""The parts of a page's name: its site, its folders and its section.

A name is a path with any query that selects the page. Where that must be said, the site stands before it,
as in shop.example.com/cart.
"""

from collections.abc import Container
from itertools import accumulate
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Floats, Ints, blank_to_null, broadcast, codes, encode, join, split_once
from footfall.store.manifest import Sites
from footfall.store.schema import NO_PART_OF_SITE

INDEX = r"(?i)/(index|default)\.(s?html?|php|aspx?|jsp|cfm|cgi)$"  # the file that stands for its folder
DOWNLOAD = r"(?i)\.(pdf|docx?|xlsx?|pptx?|od[tsp]|rtf|e?ps|epub|mobi|csv|tsv|zip|t?gz|bz2|xz|zst|z|7z|rar|tar|exe|msi|dmg|pkg|deb|rpm|apk|iso|jar|whl|wp[d\d]?)$"  # noqa: E501
HOME = "^[^/]*/$"
BUCKET = "/*"  # after a folder, it names the out-of-vocabulary bucket for that folder's rare pages
DEEPEST_BUCKET = 6  # folders
SEARCH_ENGINE = r"^https?://([\w-]+\.)*(google|bing|duckduckgo|yahoo|baidu|yandex|ecosia|qwant|brave|naver)\."
_END = r"(\.\w+)?(/|\?|$)"
_LAST = r"(\.\w+)?([?&]|$)"
SIGN_IN = rf"(?i)[/=](log|sign)[-_]?(in|on){_LAST}|^[^/]*/(login|signin|sso|saml|oauth2?|cas)/"
# A redirect to a path with one of these words leads to a login.
MAYBE_SIGN_IN = rf"{SIGN_IN}|\b((user)?log[-_]?[io]n|sign[-_]?in|sso|o?auth(orize)?|shibboleth|cas)\b"
# To open one of these does something.
ACTION = (
    rf"(?i)[/=]((log|sign)[-_]?(out|off)|unsubscribe){_LAST}|add[-_]?to[-_]?(cart|basket)"
    r"|[?&](action|do|task|op)=(edit|delete|remove|admin)"
)
_VERBS = (
    r"log[-_]?(out|off)|sign[-_]?(out|off)|(un)?subscribe|delete|destroy|remove|cancel|confirm|activate|verify"
    r"|approve|vote|purge|reset|checkout|cart|basket|buy|add[-_]?to[-_]?\w+|(remove|delete)[-_]item"
)
# So may a verb as a whole step of the path or as a parameter, though a manual may have a page of that name.
MAYBE_ACTION = (
    rf"{ACTION}|[/?&=]({_VERBS})(\.(php|aspx?|jsp|do|cgi))?([/?&=]|$)|log[-_]?out"
    r"|[?&](action|do|cmd|task|op|act)=(?!(view|show|read|browse|display)(&|$))|=\*"
)
# These are for one visitor or for the staff.
PERSONAL = (
    r"(?i)^[^/]*(/[a-z]{2}(-[a-z]{2})?)?/((site|wp)?[-_]?admin(istrator|istration|cp)?|backend|backoffice|cpanel"
    rf"|dashboard|(my[-_]?)?account|me|my|settings|preferences|inbox|cart|basket|checkout){_END}"
)
# So are these on most sites, but manuals have public pages of such names.
MAYBE_PERSONAL = (
    rf"[/=](admin|account|dashboard|private|internal|intranet|members|staff-only|preview|drafts?|edit){_END}"
)
_IN_PATH, _IN_QUERY = "/%:@!$&'()*+,;=", "=&%+/:,"  # what may stand there unescaped
_NEARLY_ALL = 0.95  # of the page views; a folder with these is no section, but holds the sections
_DEEPEST_SECTION = 5
_DEEPEST_FOLDER = 16  # what lies deeper is one step, or a path's folders would grow with its length squared


def sites_of(hosts: pa.Array) -> pa.Array:
    """Each host without www., and NULL for a bare address or localhost, which are of the default site."""
    return blank_to_null(pc.replace_substring_regex(hosts, NO_PART_OF_SITE, ""), ("",))


def sites_of_pages(names: pa.Array) -> pa.Array:
    """The site in each name, or NULL."""
    return sites_of(split_once(names, "/")[0])


def referring_sites(referrers: pa.Array) -> pa.Array:
    """The host of each address, in lower case and without www or port."""
    around = r"^([\w+-]+://)?([^/?#]*@)?(www\.)?|(:\d*)?([/?#].*)?$"
    return pc.replace_substring_regex(pc.ascii_lower(referrers), around, "")


def labels(names: pa.Array, sites: Sites) -> pa.Array:
    """The names as they are shown. One without a site is of the default site."""
    if sites.default is None:
        return names
    site = sites_of_pages(names).fill_null(sites.default)
    shown = pc.if_else(pc.equal(site, sites.unlabelled or ""), "", site)
    return join(shown, "/", split_once(names, "/")[1])


def quoted(path: str, query: str = "") -> str:
    """A page's path and query, as they are written in a request or a link."""
    return quote("/" + path.lstrip("/"), _IN_PATH) + (f"?{quote(query, _IN_QUERY)}" if query else "")


def folders_of(name: str) -> list[str]:
    """The root, which is the site or empty, and each folder down to the page, which counts as one itself."""
    steps = name.partition("?")[0].rstrip("/").split("/", _DEEPEST_FOLDER + 1)
    return list(accumulate(steps, "{}/{}".format))


def bucket_of(name: str, buckets: Container[str]) -> str:
    """The bucket of the page's deepest folder that has one."""
    found = (folder + BUCKET for folder in reversed(folders_of(name)))
    return next((bucket for bucket in found if bucket in buckets), BUCKET)


def buckets_of(names: pa.Array, buckets: pa.Array) -> Ints:
    """As `bucket_of` for very many pages, as indices into the buckets, or -1 if there are none."""
    found = np.full(len(names), pc.index(buckets, BUCKET).as_py())
    for depth in range(DEEPEST_BUCKET + 1) if pc.any(pc.ends_with(buckets, BUCKET)).as_py() else ():
        folder = prefixes(names, depth)
        own = pc.index_in(join(folder.dictionary, BUCKET), buckets).fill_null(-1).to_numpy()
        found = np.where((own := broadcast(folder, own, -1)) >= 0, own, found)
    return found


def prefix_pattern(depth: int) -> str:
    """A pattern for the folder at this depth in `folders_of`. A shallower name does not match."""
    return rf"^(?P<prefix>[^/]*(?:/[^/?]+){{{depth}}})"


def prefixes(urls: pa.Array, depth: int) -> pa.DictionaryArray:
    return encode(pc.struct_field(pc.extract_regex(urls, prefix_pattern(depth)), 0))


def section_depth(urls: pa.Array, views: Ints | Floats) -> int:
    """The level of a site's sections: the first below any that nearly all pages share, such as /en/docs."""
    depth, level = 1, prefixes(urls, 1)
    while depth < _DEEPEST_SECTION and len(level.dictionary):
        totals = np.bincount(codes(level) + 1, views)[1:]
        if totals.max() < _NEARLY_ALL * totals.sum() or not len(
            (level := prefixes(urls, depth + 1)).dictionary
        ):
            break
        depth += 1
    return depth
