"""Load a store's recommender and query it by page id, for the Python API, the command and the server."""

import os
import re
import threading
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, islice, repeat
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
from footfall.urls import BUCKET

_AROUND_HOST = re.compile(r"^\w+://|\.?(:\d*)?([/?#].*)?$", re.DOTALL)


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
        self.lookup = Lookup(saved.urls, saved.hrefs, Settings(**manifest.settings))
        codes = saved.traffic.hosts
        views = np.bincount(codes[saved.traffic.views], minlength=codes.max() + 1)
        self._hosts = dict(zip((url.partition("/")[0] for url in saved.urls), codes.tolist(), strict=True))
        self._busiest = list(self._hosts)[views.argmax()]
        self._has_bare_names = "" in self._hosts and bool(views[self._hosts[""]])
        sessions = manifest.sessions
        # These may have too few visitors to be in the model.
        self._sites = {*sessions.counts.sites, *chain(*sessions.series_sites.values())}
        self._sites -= {sessions.sites.unlabelled or sessions.sites.default}

        self._model = fit(saved.traffic, saved.offered)
        self._scratch, self._lock = scratch_for(self._model), threading.Lock()
        self.rank([], 1, self._busiest)  # compiles or loads the kernel now, so that no request waits for it

    def site_for(self, host: str | None, pages: Sequence[str] = (), hint: str = "") -> str:
        """The site, as the pages' names have it, that `host` or else the last page names.

        Failing both it is `hint` if the store has that site, or else the busiest. Where sites are many,
        a host that is none of them stands for itself, and so gets no other's pages.
        """
        host = host or (pages[-1] if pages and pages[-1][:1] != "/" else None)
        written = _AROUND_HOST.sub("", host or hint).lower()
        site = written if written in self._hosts else site_of(written)  # format 1 kept www. in names
        if site and (site in self._hosts or site in self._sites or (host and not self._has_bare_names)):
            return site
        return "" if site and host else self._busiest

    def rank_pages(self, visits: Sequence[Sequence[str]], top: int, host: str | None) -> Iterator[Ranking]:
        """Rank for visits that are given as paths or addresses."""
        usual = self.site_for(host)

        def site_of_visit(pages: Sequence[str]) -> str:
            return usual if host or not pages or pages[-1][:1] == "/" else self.site_for(None, pages)

        for site, run in groupby(visits, site_of_visit):
            page_ids = iter(self.lookup.page_ids(chain.from_iterable(some := list(run)), site))
            yield from self.rank([list(islice(page_ids, len(visit))) for visit in some], top, site)

    def rank(self, visits: Sequence[list[int]], top: int, site: str) -> Iterator[Ranking]:
        """Rank the site's pages, for visits that are given as page ids."""
        queries, code = [], self._hosts.get(site, len(self._hosts))
        for pages in visits:
            queries += [code, len(pages), *pages]
        are_unknown = [bool(pages) and self.saved.urls[pages[-1]].endswith(BUCKET) for pages in visits]
        ranks = top + 1 if any(are_unknown) else top  # one to take the home page's place
        outputs = np.zeros((len(visits), 3), np.int32), np.zeros((len(visits), 3, ranks), np.int32)
        with self._lock:
            suggest(self._model, self._scratch, self.saved.weights, np.array(queries, np.int32), *outputs)
        return map(self._decode, outputs[0].tolist(), outputs[1].tolist(), are_unknown, repeat(top))

    def _decode(
        self, summary: list[int], suggestions: list[list[int]], is_unknown: bool, top: int
    ) -> Ranking:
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
        if is_unknown:  # popularity alone would put the home page first, which every visitor can find
            pages.sort(key=lambda page: page["href"] == "/")
        likely = (*saved.profiles[profile - 1], probability / PROBABILITY_SCALE) if profile else ()
        return Ranking(pages[:top], *likely)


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
