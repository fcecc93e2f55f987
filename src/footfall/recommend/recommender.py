"""The recommender's Python API."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from footfall.errors import FootfallError
from footfall.recommend.engine import Engine

# Together these bound the memory of one call to the kernel.
_MAX_TOP = 1000
_BATCH = 1000


class Page(NamedTuple):
    """A page that may be offered."""

    url: str
    href: str
    title: str


class Suggestion(NamedTuple):
    """A page to offer next, and why."""

    url: str  # the page's name, as in the table `urls`
    href: str  # the path to link to
    title: str
    reason: str
    score: float  # its chance of being the next page, among the likeliest few dozen


@dataclass(frozen=True)
class Recommendations:
    """The suggestions for one visit, and its likely profile."""

    pages: list[Suggestion]  # the best first
    profile_id: int | None = None  # None unless one profile is more likely than not
    profile_name: str | None = None
    profile_chance: float | None = None


class Recommender:
    """The recommender that a store's last `mine` left. It is read once, and any thread may then use it."""

    def __init__(self, store: str | os.PathLike[str]) -> None:
        self._engine = Engine(store)

    def recommend(self, pages: Iterable[str] = (), top: int = 5, host: str | None = None) -> Recommendations:
        """The likely profile and the best next pages, after the given ones. The current page comes last.

        Pages are paths or whole addresses. If the store has several sites, suggestions stay on `host`,
        which defaults to that of the current page and then to the busiest.
        """
        return next(self.recommend_many([pages], top, host))

    def recommend_many(
        self, visits: Iterable[Iterable[str]], top: int = 5, host: str | None = None
    ) -> Iterator[Recommendations]:
        """Recommend for each visit, in batches. That is faster than `recommend` in a loop."""
        check_top(top)
        rest = iter(visits)
        while batch := [_checked(visit) for visit in islice(rest, _BATCH)]:
            for ranking in self._engine.rank_pages(batch, top, host):
                pages = [Suggestion._make(page.values()) for page in ranking.pages]
                yield Recommendations(pages, *ranking[1:])

    def public_pages(self, host: str | None = None) -> list[Page]:
        """Every page of a host that may be offered."""
        saved, start = self._engine.saved, f"{self._engine.site_for(host)}/"
        pages = map(Page, saved.urls, saved.hrefs, saved.titles)
        return [page for page in pages if page.href and page.url.startswith(start)]


def check_top(top: int) -> None:
    if not isinstance(top, int) or not 1 <= top <= _MAX_TOP:
        raise FootfallError(f"top must be a whole number from 1 to {_MAX_TOP:,}")


def _checked(pages: Iterable[str]) -> list[str]:
    listed = [pages] if isinstance(pages, str) else list(pages)
    if not all(isinstance(page, str) for page in listed):
        raise FootfallError('a visit is a list of pages, such as ["/", "/library"]')
    return listed
