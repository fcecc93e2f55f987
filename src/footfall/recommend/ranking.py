"""From the pages seen so far to the best next ones.

A rough blend of the signs picks a shortlist. Each page on it then gets the logarithms of its signs, and
the score is their weighted sum. The weights depend on the situation: on a page that is seldom seen,
what came next says less, and on the first click there is no past to go by.
"""

from typing import Any

import numpy as np

from footfall.compiled import kernel
from footfall.recommend.model import TRAITS
from footfall.recommend.neighbours import NEXT, ROUGH, SIGNS, best_of, slot_of

# The signs from the current page come first, then the same from the pages before it, and then these.
PAST = SIGNS
SAME_WAY = 2 * SIGNS  # came next in the visits that reached this page from the same one
SIMILAR = SAME_WAY + 1  # came next in the visits with a similar past
SIMILAR_LATER = SAME_WAY + 2
PROFILE = SAME_WAY + 3  # its chance under the likely profiles
GATHERED = SAME_WAY + 4
COUNT, KNOWN, BLENDED, FIRST_TRAIT = range(GATHERED, GATHERED + 4)
FEATURES = FIRST_TRAIT + TRAITS
SITUATIONS = 6
SHORTLIST = 40
REMEMBERED = 6  # earlier pages that count, though none that was seen is offered

BLEND = np.concatenate([ROUGH, 0.1 * ROUGH, [0.15, 0.3, 0.1, 0.2]]).astype(np.float32)
_FLOORS = np.array([*[3e-3] * (GATHERED - 1), 1e-5, 1, 0.5, 1e-5, *[1e-7] * TRAITS], np.float32)
_FADING = 0.7 ** np.arange(REMEMBERED + 1)
_PAST_NEIGHBOURS = 20
_COMPARED = 100  # the latest visits to the current page
_ROOM = 96 + REMEMBERED * _PAST_NEIGHBOURS + 3 * _COMPARED + 24 + 1


@kernel
def workspace(model: Any) -> Any:
    count = len(model.hosts)
    return (
        np.zeros(count, np.int16), np.zeros(count, np.int8), np.zeros(_ROOM, np.int32),
        np.empty((_ROOM, GATHERED), np.float32), np.empty(_ROOM, np.float32), np.empty(SHORTLIST, np.int32),
    )  # fmt: skip


@kernel
def place(model: Any, seen: Any, chances: Any) -> int:
    """Fill in the chance of each profile, by naive Bayes with fading pages. Returns the likeliest."""
    best, total = 0, 0.0
    for profile in range(len(chances)):
        chances[profile] = model.sizes[profile]
        for age in range(min(len(seen), REMEMBERED + 1)):
            chances[profile] += _FADING[age] * model.logs[seen[len(seen) - 1 - age], profile]
        if chances[profile] > chances[best]:
            best = profile
    highest = chances[best]
    for profile in range(len(chances)):
        chances[profile] = np.exp(chances[profile] - highest)
        total += chances[profile]
    for profile in range(len(chances)):
        chances[profile] /= total
    return best


@kernel
def _signs_of(page: int, slots: Any, met: Any, signs: Any) -> Any:
    if slots[page] == 0:
        for sign in range(GATHERED):
            signs[met[0] + 1, sign] = 0
    return slot_of(page, slots, met)


@kernel
def _similar_visits(model: Any, seen: Any, ages: Any, slots: Any, met: Any, signs: Any) -> float:
    """Add what the latest visits to the current page went on to. Returns how many came the same way."""
    views, visit, page = model.views, model.visit, seen[-1]
    before, stop = seen[-2] if len(seen) > 1 else -1, model.seen_bounds[page + 1]
    same, similar = 0.0, 0.0
    for at in model.seen_at[max(model.seen_bounds[page], stop - _COMPARED) : stop]:
        likeness, came_from = 0.0, -1
        for step in range(1, min(at, 4) + 1):
            if visit[at - step] != visit[at]:
                break
            came_from = views[at - 1]
            if 1 < ages[views[at - step]] <= REMEMBERED + 1:
                likeness += _FADING[ages[views[at - step]] - 2] * _FADING[step - 1]
        if likeness == 0 and came_from != before:
            continue
        is_next = True
        for other in range(at + 1, min(at + 4, len(views))):
            if visit[other] == visit[at] and ages[views[other]] == 0:
                slot = _signs_of(views[other], slots, met, signs)
                signs[slot, SIMILAR if is_next else SIMILAR_LATER] += likeness**2
                if is_next:
                    signs[slot, SAME_WAY] += came_from == before
                    same, similar, is_next = same + (came_from == before), similar + likeness**2, False
    for slot in range(1, met[0] + 1):
        signs[slot, SAME_WAY] /= same + 1
        signs[slot, SIMILAR] /= similar + 1
        signs[slot, SIMILAR_LATER] /= similar + 1
    return same


@kernel
def shortlist(
    model: Any, seen: Any, host: int, work: Any, chances: Any, pages: Any, features: Any, situation: Any
) -> int:
    """Fill in the profiles' chances, the pages, their features and the situation. Returns how many pages."""
    slots, ages, met, signs, rough, best = work
    near, length = model.near, len(seen)
    for at in range(length):
        ages[seen[at]] = min(length - at, REMEMBERED + 2)
    same = _similar_visits(model, seen, ages, slots, met, signs) if length else 0.0
    spent, views = 0.0, model.seen_bounds[seen[-1] + 1] - model.seen_bounds[seen[-1]] if length else 0
    past = 0.0
    for age in range(1, min(length, REMEMBERED + 1)):
        past += _FADING[age] * (ages[seen[length - 1 - age]] == age + 1)
    for age in range(min(length, REMEMBERED + 1)):
        page = seen[length - 1 - age]
        if ages[page] != age + 1:
            continue
        start, stop = near.starts[page], near.stops[page]
        first, weight = (PAST, np.float32(_FADING[age] / past)) if age else (0, np.float32(1))
        for at in range(start, min(stop, start + _PAST_NEIGHBOURS) if age else stop):
            if ages[near.pages[at]]:
                spent += near.signs[at, NEXT] * (age == 0)
                continue
            slot = _signs_of(near.pages[at], slots, met, signs)
            for sign in range(SIGNS):
                signs[slot, first + sign] += weight * near.signs[at, sign]
    for page in model.favourites[place(model, seen, chances)]:
        _signs_of(page, slots, met, signs)

    rough[0] = 0
    for slot in range(1, met[0] + 1):
        page, chance, total = met[slot], np.float32(0), np.float32(0)
        for profile in range(len(chances)):
            chance += chances[profile] * model.chances[page, profile]
        signs[slot, PROFILE] = chance
        for sign in range(GATHERED):
            total += BLEND[sign] * signs[slot, sign]
        rough[slot] = total if model.hosts[page] == host and ages[page] == 0 else 0
        slots[page] = 0
    size = best_of(rough, met[0] + 1, best)
    for rank in range(size):
        slot = best[rank]
        pages[rank] = met[slot]
        for sign in range(GATHERED):
            features[rank, sign] = signs[slot, sign]
        features[rank, COUNT] = signs[slot, NEXT] * views
        features[rank, KNOWN] = signs[slot, NEXT] > 0
        features[rank, BLENDED] = rough[slot]
        for trait in range(TRAITS):
            features[rank, FIRST_TRAIT + trait] = model.traits[met[slot], trait]
    met[0], is_back = 0, False
    for at in range(length):
        ages[seen[at]] = 0
        is_back |= at < length - 1 and seen[at] == seen[-1]
    situation[0], situation[1] = 1, 0.6 * (np.log1p(min(views, 1000)) - 3.5)
    situation[2], situation[3] = np.log(min(max(length, 1), 20)) - 1, 0.8 * (np.log1p(same) - 1)
    situation[4], situation[5] = 2 * is_back, 4 * spent
    return size


@kernel
def take_logarithms(features: Any, size: int, into: Any) -> None:
    """A float's bits, read as an integer, are nearly its logarithm, and ten times cheaper to get."""
    bits = into.view(np.int32)
    for rank in range(size):
        for feature in range(FEATURES):
            into[rank, feature] = features[rank, feature] + _FLOORS[feature]
        for feature in range(FEATURES):
            into[rank, feature] = np.float32(bits[rank, feature] - 0x3F800000) * np.float32(np.log(2) / 2**23)


@kernel
def weigh(logs: Any, size: int, situation: Any, weights: Any, now: Any, chances: Any) -> None:
    """Fill in the chance that each page of a shortlist is the next."""
    for feature in range(FEATURES):
        now[feature] = 0
    for row in range(SITUATIONS):
        for feature in range(FEATURES):
            now[feature] += situation[row] * weights[row, feature]
    highest, total = np.float32(-np.inf), np.float32(0)
    for rank in range(size):
        score = np.float32(0)
        for feature in range(FEATURES):
            score += now[feature] * logs[rank, feature]
        chances[rank], highest = score, max(highest, score)
    for rank in range(size):
        chances[rank] = np.exp(max(chances[rank] - highest, np.float32(-60)))
        total += chances[rank]
    for rank in range(size):
        chances[rank] /= total
