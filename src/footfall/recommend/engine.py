"""Load a store's recommender and query it by page id, for the Python API, the command and the server."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from footfall.errors import FootfallError
from footfall.recommend.lookup import Lookup
from footfall.recommend.ranker.model import fit
from footfall.recommend.ranker.ranking import PROBABILITY_SCALE, REASONS, scratch_for, suggest
from footfall.recommend.saved import Saved
from footfall.settings import Settings
from footfall.store.data import Data
from footfall.store.location import Location, locate
from footfall.store.manifest import Manifest
from footfall.store.schema import site_of


class Ranking(NamedTuple):
    """The result for one visit: the fields of `Recommendations`, with each page as a JSON object."""

    pages: list[dict[str, Any]]
    profile_id: int | None = None
    profile_name: str | None = None
    profile_chance: float | None = None


class NotMined(FootfallError):
    """The store has no recommender."""


class Engine:
    """A recommender in memory. It is thread-safe."""

    def __init__(self, store: str | os.PathLike[str]) -> None:
        saved, manifest = _read(locate(store))
        self.saved, self.version = saved, version_of(manifest)
        self._lookup = Lookup(saved.urls, saved.hrefs, Settings(**manifest.settings))
        codes = saved.traffic.hosts
        views = np.bincount(codes[saved.traffic.views], minlength=codes.max() + 1)
        self._hosts = dict(zip((url.partition("/")[0] for url in saved.urls), codes.tolist(), strict=True))
        self._unlabelled = manifest.sessions.sites.unlabelled
        self._busiest = list(self._hosts)[views.argmax()]
        self._host_after: list[int] = np.where(views[codes], codes, views.argmax()).tolist()

        self._model = fit(saved.traffic, saved.offered)
        self._scratch, self._lock = scratch_for(self._model), threading.Lock()
        self.rank([], 1)  # compiles or loads the kernel now, so that no request waits for it

    def host_for(self, host: str | None) -> str:
        """The given host if the store has it, or else the busiest. It is empty if the store has only one."""
        return self._busiest if (site := self._site(host)) is None else site

    def _site(self, host: str | None) -> str | None:
        """The host as the pages' names have it, or None if none of them has it."""
        if not host or host in self._hosts:
            return host if host in self._hosts else None
        site = site_of(host)
        site = "" if site == self._unlabelled else site
        return site if site in self._hosts and (site or self._unlabelled) else None

    def page_ids(self, pages: Iterable[str], host: str | None) -> list[int]:
        return self._lookup.page_ids(pages, self.host_for(host))

    def rank_pages(self, visits: Sequence[Sequence[str]], top: int, host: str | None) -> Iterator[Ranking]:
        """Rank for visits that are given as paths or addresses."""
        page_ids = iter(self.page_ids(chain.from_iterable(visits), host))
        return self.rank([list(islice(page_ids, len(visit))) for visit in visits], top, host)

    def rank(self, visits: Sequence[list[int]], top: int, host: str | None = None) -> Iterator[Ranking]:
        """Rank for visits that are given as page ids. With no known `host`, each stays on its last page's."""
        queries, default, is_known = [], self._hosts[self.host_for(host)], self._site(host) is not None
        for pages in visits:
            code = self._host_after[pages[-1]] if pages and not is_known else default
            queries += [code, len(pages), *pages]
        outputs = np.zeros((len(visits), 3), np.int32), np.zeros((len(visits), 3, top), np.int32)
        with self._lock:
            suggest(self._model, self._scratch, self.saved.weights, np.array(queries, np.int32), *outputs)
        return map(self._decode, outputs[0].tolist(), outputs[1].tolist())

    def _decode(self, summary: list[int], suggestions: list[list[int]]) -> Ranking:
        (profile, probability, count), saved = summary, self.saved
        pages = [
            {
                "url": saved.urls[page],
                "href": saved.hrefs[page],
                "title": saved.titles[page],
                "reason": REASONS[reason],
                "score": score / PROBABILITY_SCALE,
            }
            for page, reason, score in islice(zip(*suggestions, strict=True), count)
        ]
        likely = (*saved.profiles[profile - 1], probability / PROBABILITY_SCALE) if profile else ()
        return Ranking(pages, *likely)


def version_of(manifest: Manifest) -> list[list[str]]:
    """The recommender's files, which change with each new one. Empty while there is none."""
    return list(manifest.recommender.tables.values()) if manifest.recommender else []


def _read(store: Location) -> tuple[Saved, Manifest]:
    manifest = Manifest.read(store)
    while manifest.recommender and (version := version_of(manifest)):
        try:
            return Saved.read(Data(store), manifest.recommender), manifest
        except FootfallError:  # a writer may have replaced the files meanwhile
            if version_of(manifest := Manifest.read(store)) == version:
                raise
    if manifest.is_fresh(manifest.recommender):
        raise NotMined(f"the store {store} has no visits by people. Add logs, and mine again.")
    raise NotMined(f"the store {store} has no recommender yet. Run: footfall mine --store {store}")
