"""Count a model from visits: each page's neighbours with their features, and each profile's pages.

The neighbours are an item-to-item matrix, pruned to each row's best entries. core.py lists the features.
Sums that are divided by start above zero, which shrinks a share that rests on few views.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from footfall.columns import Floats, Ints, Mask, order_by, run_positions, run_starts, totals
from footfall.compiled import kernel, subroutine
from footfall.recommend.ranker import core  # checksum f8ba97da
from footfall.recommend.ranker.core import PAIR_FEATURES, Model, Neighbours, ViewIndex, slot_of, top_k

# Smoothing, so that nothing has probability zero and few views prove little.
_PROFILE_SMOOTHING = 200  # views' worth of the whole site, in each profile
_PSEUDOCOUNT = 0.3  # for each page, in a share of the site
_TREND_SMOOTHING = 100  # views' worth of all time, in a share of recent views
_PRIOR_LINKS = 2.0  # so that a page's only link is not taken as certain
_HALF_LIVES = 500, 10_000  # in views of the site, for what is popular just now and lately

# Bounds on memory and time. A page gets an even part of the budget, and one neighbour more for each view.
_NEIGHBOUR_BUDGET, _MIN_EVEN_PART, _MAX_EVEN_PART = 300_000, 8, 32
_MAX_VIEWS = 600  # the latest of each page
_FAN_OUT = 12  # neighbours whose own neighbours count
_TOP_OF_GROUP = 12  # the most viewed pages of a folder or topic

# Evidence weakens with distance.
_STEPS_AHEAD, _STEPS_BACK, _FURTHER_BACK_WEIGHT = 4, 2, 0.25
_LATELY_DECAY = 0.97  # for each later click from the same page
_NAMES_AHEAD, _NEXT_NAME_WEIGHT = 4, 0.5
_LINK_WEIGHTS = np.array([0.25, 1, 0])  # by kind: a menu is the same on every page, and a mention is no link

_FORWARD, _BACKWARD = range(2)


@dataclass(frozen=True)
class Traffic:
    """The training data: visits by their start, and pages by name. Nothing says who came, or when."""

    bounds: Ints  # where each visit's views start, and the last one's end
    views: Ints  # the page of each view
    profiles: Ints  # of each visit, from 1; 0 where none fits
    hosts: Ints  # of each page
    folders: Ints
    topics: Ints  # 0 where there is none
    link_bounds: Ints  # where each page's links start
    link_targets: Ints
    link_kinds: Ints

    @property
    def page_count(self) -> int:
        return len(self.folders)

    def before(self, visit: int) -> "Traffic":
        """The same pages, with only the visits before this one."""
        views, profiles = self.views[: self.bounds[visit]], self.profiles[:visit]
        return replace(self, bounds=self.bounds[: visit + 1], views=views, profiles=profiles)

    def index_views(self) -> tuple[ViewIndex, Mask]:
        """Index the views by page, and mark those whose page is new to their visit."""
        visit = np.repeat(np.arange(len(self.profiles), dtype=np.int32), np.diff(self.bounds))
        by_page, is_new = order_by(self.views), np.empty(len(self.views), bool)
        is_new[by_page] = run_starts(self.views[by_page], visit[by_page])
        bounds = np.append(0, np.bincount(self.views, minlength=self.page_count).cumsum())
        return ViewIndex(self.views, visit, by_page.astype(np.int32), bounds), is_new


def fit(traffic: Traffic, offered: Mask) -> Model:
    """Count the model. Only the `offered` pages can become candidates."""
    size, (index, is_new) = traffic.page_count, traffic.index_views()
    pages, profile_count = traffic.views[is_new], int(traffic.profiles.max(initial=0)) + 1
    cells = pages * profile_count + traffic.profiles[index.visit[is_new]]
    counts = totals(cells, size=size * profile_count).reshape(size, profile_count)
    popularity = _smoothed_shares(counts.sum(axis=1))
    likelihoods = counts + _PROFILE_SMOOTHING * popularity[:, None]
    likelihoods /= counts.sum(axis=0) + _PROFILE_SMOOTHING
    popular = np.flatnonzero(offered)
    popular = popular[np.argsort(-popularity[popular], kind="stable")].astype(np.int32)
    neighbours = _find_neighbours(traffic, index, is_new, popularity, popular, offered)

    clicks = counts.sum(axis=1) - totals(traffic.views[traffic.bounds[:-1]], size=size)
    in_degrees = totals(neighbours.pages[neighbours.features[:, core.NEXT] > 0], size=size)
    recent = [_recent_shares(pages, half_life, popularity) for half_life in _HALF_LIVES]
    page_features = [*recent, popularity, _smoothed_shares(clicks), _smoothed_shares(in_degrees)]
    by_profile = np.argsort(-likelihoods[popular].T, axis=1, kind="stable")
    return Model(
        neighbours,
        index,
        np.log(totals(traffic.profiles, size=profile_count) + 1, dtype=np.float32),
        likelihoods.astype(np.float32),
        np.log(likelihoods, dtype=np.float32),
        np.ascontiguousarray(popular[by_profile[:, : core.TOP_OF_PROFILE]]),
        np.column_stack(page_features).astype(np.float32),
        np.where(offered, traffic.hosts, -1).astype(np.int32),
        popular[np.argsort(-page_features[core.TRENDING][popular], kind="stable")[: core.TOP_TRENDING]],
        popular,
    )


def _recent_shares(views: Ints, half_life: int, popularity: Floats) -> Floats:
    """Each page's share of the views, with exponential decay by how many came since."""
    weights = np.exp2(-np.arange(len(views))[::-1] / half_life)
    counts = totals(views, weights, len(popularity)) + _TREND_SMOOTHING * popularity
    return np.asarray(counts / counts.sum())


def _smoothed_shares(counts: Floats) -> Floats:
    return np.asarray((counts + _PSEUDOCOUNT) / (counts + _PSEUDOCOUNT).sum())


def _find_neighbours(
    traffic: Traffic, index: ViewIndex, is_new: Mask, popularity: Floats, popular: Ints, offered: Mask
) -> Neighbours:
    size = traffic.page_count
    even_part = np.clip(_NEIGHBOUR_BUDGET // size, _MIN_EVEN_PART, _MAX_EVEN_PART)
    widths = np.minimum(even_part + np.diff(index.bounds), core.MAX_NEIGHBOURS)
    stops, capacity = widths.cumsum(), int(widths.sum())
    neighbours = Neighbours(
        stops - widths,
        stops,
        np.zeros(capacity, np.int32),
        np.zeros(capacity, np.float32),
        np.zeros((capacity, PAIR_FEATURES), np.float32),
    )
    scratch = *np.zeros((3, size + 1), np.int32), np.zeros(size + 1, np.float32)
    transitions = np.zeros((2, size, _FAN_OUT), np.int32), np.zeros((2, size, _FAN_OUT), np.float32)
    _top_transitions(index, is_new, scratch, *transitions)
    # Pages are grouped in two ways, in the order of the features FOLDER and TOPIC.
    groups = np.stack([traffic.folders, traffic.topics]).astype(np.int32)
    shares = np.stack([popularity / totals(group, popularity)[group] for group in groups]).astype(np.float32)
    shares[1, traffic.topics == 0] = 0
    top_of_group = np.stack([_most_viewed(group, groups.max() + 1, popular) for group in groups])
    links = traffic.link_bounds, traffic.link_targets, traffic.link_kinds
    features, grouping = np.zeros((size + 1, PAIR_FEATURES), np.float32), (groups, shares, top_of_group)
    _fill_neighbours(index, is_new, transitions, links, grouping, offered, scratch, features, neighbours)
    return neighbours


def _most_viewed(groups: Ints, group_count: int, popular: Ints) -> Ints:
    """Each group's first pages in `popular`, as a row that is padded with -1."""
    pages = popular[order_by(groups[popular])]
    rank = run_positions(groups[pages])
    table, is_kept = np.full((group_count, _TOP_OF_GROUP), -1, np.int32), rank < _TOP_OF_GROUP
    table[groups[pages[is_kept]], rank[is_kept]] = pages[is_kept]
    return table


@kernel
def _top_transitions(index: Any, is_new: Any, scratch: Any, pages: Any, shares: Any) -> None:
    """Fill in each page's commonest transitions in each direction, and their probabilities."""
    (views, visit, by_page, bounds), (slots, touched, best, counts) = index, scratch
    for direction in range(2):
        for page in range(len(bounds) - 1):
            total = 1.0
            for entry in range(max(bounds[page], bounds[page + 1] - _MAX_VIEWS), bounds[page + 1]):
                at = by_page[entry]
                other = at + 1 if direction == _FORWARD else at - 1
                is_in_visit = 0 <= other < len(views) and visit[other] == visit[at]
                if is_in_visit and (direction == _BACKWARD or is_new[other]):
                    counts[slot_of(views[other], slots, touched)] += 1 / _MAX_VIEWS
                    total += 1
            for rank in range(top_k(counts, touched[0] + 1, best, _FAN_OUT)):
                pages[direction, page, rank] = touched[best[rank]]
                shares[direction, page, rank] = counts[best[rank]] * _MAX_VIEWS / total
            for slot in range(1, touched[0] + 1):
                slots[touched[slot]], counts[slot] = 0, 0
            touched[0] = 0


@kernel
def _fill_neighbours(
    index: Any, is_new: Any, transitions: Any, links: Any, grouping: Any,
    offered: Any, scratch: Any, features: Any, neighbours: Any,
) -> None:  # fmt: skip
    """Accumulate each page's pair features, and keep the neighbours with the best retrieval scores."""
    (slots, touched, best, scores), (groups, shares, _) = scratch, grouping
    for page in range(len(offered)):
        _add_similarity_features(page, transitions, scratch, features)
        _add_visit_features(page, index, is_new, slots, touched, features)
        _add_site_features(page, links, grouping, slots, touched, features)
        for slot in range(1, touched[0] + 1):
            other, total = touched[slot], np.float32(0)
            for kind in range(len(groups)):
                if groups[kind, other] == groups[kind, page]:
                    features[slot, core.FOLDER + kind] = shares[kind, other]
            for feature in range(PAIR_FEATURES):
                total += core.RETRIEVAL_WEIGHTS[feature] * features[slot, feature]
            scores[slot] = total if offered[other] and other != page else 0
        start = neighbours.starts[page]
        neighbours.stops[page] = start + top_k(scores, touched[0] + 1, best, neighbours.stops[page] - start)
        for at in range(start, neighbours.stops[page]):
            slot = best[at - start]
            neighbours.pages[at], neighbours.scores[at] = touched[slot], scores[slot]
            for feature in range(PAIR_FEATURES):
                neighbours.features[at, feature] = features[slot, feature]
        for slot in range(1, touched[0] + 1):
            slots[touched[slot]], scores[slot] = 0, 0
            for feature in range(PAIR_FEATURES):
                features[slot, feature] = 0
        touched[0] = 0


@subroutine
def _add_similarity_features(page: int, transitions: Any, scratch: Any, features: Any) -> None:
    """Find the pages that are SIMILAR, by one transition out and one back, and what follows them."""
    (pages, shares), (slots, touched, best, similarity) = transitions, scratch
    for direction in range(2):
        for first in range(_FAN_OUT):
            via, share = pages[direction, page, first], shares[direction, page, first]
            for second in range(_FAN_OUT if share else 0):
                other, back = pages[1 - direction, via, second], shares[1 - direction, via, second]
                if back and other != page:
                    similarity[slot_of(other, slots, touched)] += share * back
    for slot in range(1, touched[0] + 1):
        features[slot, core.SIMILAR] = similarity[slot]
    for rank in range(top_k(similarity, touched[0] + 1, best, _FAN_OUT)):
        via, share = touched[best[rank]], similarity[best[rank]]
        for second in range(_FAN_OUT):
            other, onward = pages[_FORWARD, via, second], shares[_FORWARD, via, second]
            if onward:
                features[slot_of(other, slots, touched), core.AFTER_SIMILAR] += share * onward


@subroutine
def _add_visit_features(page: int, index: Any, is_new: Any, slots: Any, touched: Any, features: Any) -> None:
    """Count what was opened around the page's latest views, the newest first."""
    views, visit, by_page, bounds = index
    next_total, lately_total, later_total, back_total, recency = 1.0, 1.0, 1.0, 1.0, 1.0
    for entry in range(bounds[page + 1] - 1, max(bounds[page], bounds[page + 1] - _MAX_VIEWS) - 1, -1):
        at = by_page[entry]
        for other in range(max(at - _STEPS_BACK, 0), min(at + _STEPS_AHEAD + 1, len(views))):
            if visit[other] != visit[at] or other == at or (other > at and not is_new[other]):
                continue
            slot = slot_of(views[other], slots, touched)
            if other == at + 1:
                features[slot, core.NEXT] += 1
                features[slot, core.NEXT_LATELY] += recency
                next_total += 1
                lately_total += recency
                recency *= _LATELY_DECAY
            elif other > at:
                features[slot, core.LATER] += 1 / (other - at - 1)
                later_total += 1 / (other - at - 1)
            else:
                weight = 1 if other == at - 1 else _FURTHER_BACK_WEIGHT
                features[slot, core.BACK] += weight
                back_total += weight
    for slot in range(1, touched[0] + 1):
        features[slot, core.NEXT] /= next_total
        features[slot, core.NEXT_LATELY] /= lately_total
        features[slot, core.LATER] /= later_total
        features[slot, core.BACK] /= back_total


@subroutine
def _add_site_features(page: int, links: Any, grouping: Any, slots: Any, touched: Any, features: Any) -> None:
    """Add the neighbours that need no visit: by link, mention, name, folder and topic."""
    (bounds, targets, kinds), (groups, _, top_of_group) = links, grouping
    link_total = mention_total = _PRIOR_LINKS
    for at in range(bounds[page], bounds[page + 1]):
        link_total += _LINK_WEIGHTS[kinds[at]]
        if kinds[at] == core.MENTION:
            mention_total += 1
    for at in range(bounds[page], bounds[page + 1]):
        slot = slot_of(targets[at], slots, touched)
        features[slot, core.LINKED] += _LINK_WEIGHTS[kinds[at]] / link_total
        if kinds[at] == core.MENTION:
            features[slot, core.MENTIONED] += 1 / mention_total
    for other in range(page + 1, min(page + 1 + _NAMES_AHEAD, len(bounds) - 1)):
        features[slot_of(other, slots, touched), core.NEXT_BY_NAME] = _NEXT_NAME_WEIGHT / (other - page)
    for kind in range(len(groups)):
        for rank in range(_TOP_OF_GROUP):
            other = top_of_group[kind, groups[kind, page], rank]
            if other >= 0:
                slot_of(other, slots, touched)
