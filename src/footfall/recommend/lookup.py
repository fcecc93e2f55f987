"""Map addresses, as a browser or a person spells them, to the model's page ids."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import parse_qsl, unquote

import pyarrow as pa

from footfall.settings import Settings
from footfall.urls import INDEX, bucket_of
from footfall.visits.pages.names import names_among

# A path that normalising would leave as it is.
_PLAIN = re.compile(r"(/[\w~-][\w~.,:+'() -]*)+", re.ASCII)
_INDEX = re.compile(INDEX)
_CACHE_SIZE = 20_000  # addresses; strangers can send any number


class Lookup:
    """A thread-safe map to page ids. An unknown page gets the out-of-vocabulary bucket of its folder."""

    def __init__(self, urls: Sequence[str], hrefs: Sequence[str], settings: Settings) -> None:
        # A name that is a bare path follows from the address alone.
        self._urls = pa.array([url for url in urls if "?" in url or url[0] != "/"], pa.string())
        self._settings = settings
        self._has_queries = any("?" in url for url in urls)
        spelled = enumerate(zip(urls, hrefs, strict=True))
        linked = {url[: url.find("/")] + href: page_id for page_id, (url, href) in spelled if href}
        self._known = linked | {url: page_id for page_id, url in enumerate(urls)}
        self._in_any_case = {url.lower(): url for url in urls}  # as IIS serves a page
        self._parameters: dict[str, set[str]] = {}
        for path, _, query in (address.partition("?") for address in linked if "?" in address):
            names = (name for name, _ in parse_qsl(query, keep_blank_values=True))
            self._parameters.setdefault(_folded(path), set()).update(names)
        # Not `lru_cache`, which takes one miss at a time: a batch of 1,000 is normalised 100 times faster.
        self._cache: dict[str, int] = {}

    def page_ids(self, pages: Iterable[str], host: str) -> list[int]:
        """Each page's id. `host` is put before bare paths, and is empty if the model's names have no host."""
        pages = [host + page if page[:1] == "/" else page for page in pages] if host else list(pages)
        if len(self._cache) > _CACHE_SIZE:
            self._cache = {}
        cache = self._cache
        if new := list({page for page in pages if page not in self._known and page not in cache}):
            for page, name in zip(new, self._names(new, host), strict=True):
                name = name if name in self._known else self._in_any_case.get(name.lower(), name)
                cache[page] = self._known[name if name in self._known else bucket_of(name, self._known)]
        return [self._known[page] if page in self._known else cache[page] for page in pages]

    def parameters(self, path: str, host: str) -> list[str]:
        """The names of the query parameters that select a public page at this path."""
        return sorted(self._parameters.get(_folded(host + path), ())) if self._parameters else []

    def _names(self, pages: list[str], host: str) -> list[str]:
        """Normalise addresses to pages' names. The full way takes milliseconds, so plain ones skip it."""
        names = pages if self._has_queries else [page.partition("?")[0] for page in pages]
        names = [name if name in self._known else self._plain(name, host) for name in names]
        if odd := [page for page, name in zip(pages, names, strict=True) if not name]:
            spelled = pa.array([page.encode(errors="replace") for page in odd], pa.string())
            named = iter(names_among(spelled, self._urls, self._settings).to_pylist())
            return [name or next(named) for name in names]
        return names

    def _plain(self, page: str, host: str) -> str:
        """The name of a plain address, or "" if it needs normalising in full."""
        name = page.rstrip("/")
        is_plain = name.startswith(host) and _PLAIN.fullmatch(name, len(host)) and not _INDEX.search(name)
        return name if is_plain and not self._settings.aliases else ""


def _folded(path: str) -> str:
    """One spelling for /a, /A/ and /a/index.php."""
    return _INDEX.sub("", unquote(path).lower()).rstrip("/")
