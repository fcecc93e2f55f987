"""From an address as a browser or a person gives it, to a page of the model."""

import re
from collections.abc import Iterable, Sequence

import pyarrow as pa

from footfall.recommend.pages import folder_of
from footfall.settings import Settings
from footfall.visits.pages import INDEX, names_among

_PLAIN = re.compile(r"(/[\w~-][\w~.,:+'() -]*)+", re.ASCII)
_INDEX = re.compile(INDEX)
_REMEMBERED = 20_000


class Lookup:
    """Any thread may use it. An unknown page is taken as the stand-in of its folder."""

    def __init__(self, urls: Sequence[str], hrefs: Sequence[str], settings: Settings) -> None:
        # A name that is a bare path follows from the address alone.
        self._urls = pa.array([it for it in urls if "?" in it or it[0] != "/"], pa.string())
        self._settings = settings
        self._has_queries = any("?" in it for it in urls)
        self._places = {url: place for place, url in enumerate(urls)}
        linked = {
            url[: url.find("/")] + it: self._places[url] for url, it in zip(urls, hrefs, strict=True) if it
        }
        self._known = linked | self._places
        self._met: dict[str, int] = {}

    def places(self, pages: Iterable[str], host: str) -> list[int]:
        """`host` is that of the pages that name none, and empty if the names have none."""
        pages = [host + it if it[:1] == "/" else it for it in pages] if host else list(pages)
        found = list(map(self._known.get, pages))
        if None not in found:
            return found  # type: ignore[return-value]
        if len(self._met) > _REMEMBERED:
            self._met = {}
        met = self._met
        if new := list(
            {it for it, place in zip(pages, found, strict=True) if place is None and it not in met}
        ):
            for page, name in zip(new, self._names(new, host), strict=True):
                met[page] = self._known[name] if name in self._known else folder_of(name, self._places)
        return [met[it] if place is None else place for it, place in zip(pages, found, strict=True)]

    def _names(self, pages: list[str], host: str) -> list[str]:
        """Naming in full takes milliseconds, so it is kept for the addresses that need it."""
        names = pages if self._has_queries else [it.partition("?")[0] for it in pages]
        names = [it if it in self._known else self._plain(it, host) for it in names]
        if odd := [page for page, name in zip(pages, names, strict=True) if not name]:
            spelled = pa.array([it.encode(errors="replace") for it in odd], pa.string())
            named = iter(names_among(spelled, self._urls, self._settings).to_pylist())
            return [it or next(named) for it in names]
        return names

    def _plain(self, page: str, host: str) -> str:
        name = page.rstrip("/")
        is_plain = name.startswith(host) and _PLAIN.fullmatch(name, len(host)) and not _INDEX.search(name)
        return name if is_plain and not self._settings.aliases else ""
