"""Ask a store's recommender which pages to offer."""

import json
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

import numpy as np

from footfall.errors import FootfallError
from footfall.recommend.choosing import CERTAIN, REASONS, choose
from footfall.recommend.lookup import Lookup
from footfall.recommend.model import fit
from footfall.recommend.ranking import work_for
from footfall.recommend.saved import Saved
from footfall.settings import Settings
from footfall.store.data import Data
from footfall.store.location import Location, locate
from footfall.store.manifest import Manifest

MOST_OFFERED = 1000
_BATCH = 1000
Answer: TypeAlias = list[int]  # a row of `choose`


class Page(NamedTuple):
    url: str
    href: str
    title: str


class Suggestion(NamedTuple):
    url: str  # the page's name, as in the table `urls`
    href: str  # the path to link to
    title: str
    reason: str
    score: float  # its chance of being the next page, among the likeliest few dozen


@dataclass(frozen=True)
class Recommendations:
    pages: list[Suggestion]  # the best first
    profile_id: int | None = None  # None unless one profile is more likely than not
    profile_name: str | None = None
    profile_chance: float | None = None


class NotMined(FootfallError):
    """The store has no recommender."""


class Recommender:
    """The recommender that a store's last `mine` left. It is read once, and any thread may then use it."""

    def __init__(self, store: str | os.PathLike[str]) -> None:
        self._saved, self.version, settings = _read(locate(store))
        saved, offered = self._saved, self._saved.offered
        self._model = fit(saved.traffic, offered)
        self._work, self._lock = work_for(self._model), threading.Lock()
        self._lookup = Lookup(saved.urls, saved.hrefs, settings)
        self._host_of: list[int] = saved.traffic.hosts.tolist()
        self._hosts = {url[: url.find("/")]: it for url, it in zip(saved.urls, self._host_of, strict=True)}
        views = np.bincount(saved.traffic.hosts[saved.traffic.views], minlength=len(self._hosts))
        self._busiest = max(self._hosts, key=lambda it: views[self._hosts[it]])
        self._unvisited_hosts = set(np.flatnonzero(views == 0).tolist())

    def recommend(self, pages: Iterable[str] = (), top: int = 5, host: str | None = None) -> Recommendations:
        """The likely profile and the best next pages, after the given ones. The current page comes last.

        Pages are paths or whole addresses. If the store has several hosts, suggestions stay on `host`,
        which defaults to that of the current page and then to the busiest.
        """
        return next(self.recommend_many([pages], top, host))

    def recommend_many(
        self, visits: Iterable[Iterable[str]], top: int = 5, host: str | None = None
    ) -> Iterator[Recommendations]:
        """As `recommend` for each visit, and faster."""
        urls, hrefs, titles = self._saved.urls, self._saved.hrefs, self._saved.titles
        for answer in self.answers(visits, top, host):
            pages = [
                Suggestion(urls[page], hrefs[page], titles[page], REASONS[reason], chance / CERTAIN)
                for page, reason, chance in _triples(answer)
            ]
            profile = (*self._saved.profiles[answer[0] - 1], answer[1] / CERTAIN) if answer[0] else ()
            yield Recommendations(pages, *profile)

    def public_pages(self, host: str | None = None) -> list[Page]:
        """Every page of a host that may be offered."""
        saved, start = self._saved, f"{host if host in self._hosts else self._busiest}/"
        return [
            it
            for it in map(Page, saved.urls, saved.hrefs, saved.titles)
            if it.href and it.url.startswith(start)
        ]

    # The command line and the server take these short cuts, which make no object for each suggestion.

    def answers(self, visits: Iterable[Iterable[str]], top: int, host: str | None) -> Iterator[Answer]:
        if not isinstance(top, int) or not 1 <= top <= MOST_OFFERED:
            raise FootfallError(f"top must be a whole number from 1 to {MOST_OFFERED:,}")
        rest = iter(visits)
        while batch := [_checked(it) for it in islice(rest, _BATCH)]:
            places, asked = iter(self.places(chain.from_iterable(batch), host)), []
            for pages in batch:
                asked += self._question(list(islice(places, len(pages))), host)
            yield from self._choose(asked, len(batch), top)

    def places(self, pages: Iterable[str], host: str | None) -> list[int]:
        return self._lookup.places(pages, host if host in self._hosts else self._busiest)

    def answer(self, places: list[int], top: int, host: str | None) -> Answer:
        return self._choose(self._question(places, host), 1, top)[0]

    def pages_json(self, answer: Answer) -> str:
        starts = self._json_starts
        listed = (
            f'{starts[page]}{REASONS[why]}","score":{chance / CERTAIN:.4f}}}'
            for page, why, chance in _triples(answer)
        )
        return f"[{','.join(listed)}]"

    def profile_id(self, answer: Answer) -> int | None:
        return self._saved.profiles[answer[0] - 1][0] if answer[0] else None

    def public_hrefs(self, places: list[int]) -> list[str]:
        return list(filter(None, map(self._saved.hrefs.__getitem__, places)))

    def _choose(self, asked: list[int], count: int, top: int) -> list[Answer]:
        answers = np.zeros((count, 3 + 3 * top), np.int32)
        with self._lock:
            choose(self._model, self._work, self._saved.weights, np.array(asked, np.int32), answers)
        return answers.tolist()  # type: ignore[no-any-return]

    def _question(self, places: list[int], host: str | None) -> list[int]:
        if host in self._hosts:
            code = self._hosts[host]
        elif not places or (code := self._host_of[places[-1]]) in self._unvisited_hosts:
            code = self._hosts[self._busiest]
        return [code, len(places), *places]

    @cached_property
    def _json_starts(self) -> list[str]:
        text, saved = json.dumps, self._saved
        return [
            href and f'{{"url":{text(url)},"href":{text(href)},"title":{text(title)},"reason":"'
            for url, href, title in zip(saved.urls, saved.hrefs, saved.titles, strict=True)
        ]


def version_of(manifest: Manifest) -> list[list[str]]:
    """Changes with each new recommender, and is empty while there is none."""
    stage = manifest.stages.get("recommend")
    return list(stage.tables.values()) if stage else []


def _read(store: Location) -> tuple[Saved, list[list[str]], Settings]:
    manifest = Manifest.read(store)
    while version := version_of(manifest):
        try:
            return (
                Saved.read(Data(store), manifest.stages["recommend"]),
                version,
                Settings(**manifest.settings),
            )
        except FootfallError:  # a writer may have replaced the files meanwhile
            if version_of(manifest := Manifest.read(store)) == version:
                raise
    if (stage := manifest.stages.get("recommend")) and stage.inputs:
        raise NotMined(
            f"the store {store} has no visits by people to recommend from. Add logs, and mine again."
        )
    raise NotMined(f"the store {store} has no recommender yet. Run: footfall mine --store {store}")


def _checked(pages: Iterable[str]) -> Sequence[str]:
    listed = [pages] if isinstance(pages, str) else list(pages)
    if not all(isinstance(it, str) for it in listed):
        raise FootfallError('a visit is a list of pages, such as ["/", "/library"]')
    return listed


def _triples(answer: Answer) -> Iterator[tuple[int, int, int]]:
    numbers = iter(answer[3 : 3 + 3 * answer[2]])
    return zip(numbers, numbers, numbers, strict=True)
