"""Simulate visits as random walks on a site's links, biased towards planted profiles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from footfall.columns import Ints
from footfall.demo.site import HOME, MENU, DemoSite

BACKGROUND = -1  # in place of a profile: a visit that takes any link
_MAX_VIEWS = 30  # views; it cuts off the tail of the geometric lengths
_STRAYING = 0.15  # the chance of taking an unwanted link that is considered
_LOOKS = 40  # how many links someone considers before taking any


@dataclass(frozen=True)
class Visits:
    """Simulated visits, with the true profile of each."""

    profile: Ints  # of each visit
    bounds: Ints  # where each visit's pages start, and the last one's end
    pages: Ints

    def as_urls(self, site: DemoSite) -> list[list[str]]:
        return [[site.urls[page] for page in pages] for pages in np.split(self.pages, self.bounds[1:-1])]


def make_visits(
    site: DemoSite,
    count: int,
    profiles: int | Sequence[float],
    background: float = 0.25,
    seed: int = 0,
) -> Visits:
    """Simulate `count` visits with planted profiles.

    Profile i wants section i. If sections are left over, every third also wants a topic in one of those.
    `profiles` is their number (the first is then several times the last) or their relative sizes.
    `background` is the share that take any link.
    """
    random = np.random.default_rng(seed)
    sizes = 1 / np.arange(2, profiles + 2) if isinstance(profiles, int) else np.array(profiles, float)
    profile = random.choice(len(sizes), count, p=sizes / sizes.sum())
    profile[random.random(count) < background] = BACKGROUND

    spare = np.arange(len(sizes), len(site.fronts))
    second = np.full(len(sizes) + 1, HOME)  # the first page of each profile's further topic
    takers = np.arange(2, len(sizes), 3)[: len(spare)]
    second[takers] = site.fronts[spare[: len(takers)]] + 1

    def is_wanted(who: Ints, page: Ints) -> np.ndarray:
        further = (second[who] != HOME) & (site.topic[page] == site.topic[second[who]])
        return np.asarray((site.section[page] == who) | further | (who == BACKGROUND))

    def from_menu(who: Ints) -> Ints:
        aim = np.where((second[who] != HOME) & (random.random(len(who)) < 0.5), second[who], site.fronts[who])
        return np.where(who == BACKGROUND, random.choice(site.fronts, len(who)), aim)

    def click(who: Ints, page: Ints) -> Ints:
        chosen, undecided = page.copy(), np.arange(len(page))
        for _ in range(_LOOKS):
            link = site.links[page[undecided], random.integers(site.links.shape[1], size=len(undecided))]
            link = np.where(link == MENU, from_menu(who[undecided]), link)
            appeal = np.where(is_wanted(who[undecided], link), 1, np.where(link == HOME, 0.3, _STRAYING))
            appeal = np.where(
                (who[undecided] != BACKGROUND) & np.isin(link, site.fronts), 0.4 * appeal, appeal
            )
            chosen[undecided] = link
            undecided = undecided[(random.random(len(link)) >= appeal) | (link == page[undecided])]
        return chosen

    # Two in five come in by the home page, and the rest from a search for a page that they want.
    landing = from_menu(profile)
    for _ in range(2):
        landing = click(profile, landing)
    page = np.where(random.random(count) < 0.4, HOME, landing)
    lengths = np.minimum(2 + random.geometric(0.25, count), _MAX_VIEWS)
    bounds = np.concatenate([[0], lengths.cumsum()])
    pages, going = np.empty(bounds[-1], np.int32), np.arange(count)
    for step in range(lengths.max(initial=0)):
        pages[bounds[going] + step] = page
        more = lengths[going] > step + 1
        going = going[more]
        page = click(profile[going], page[more])
    return Visits(profile, bounds, pages)
