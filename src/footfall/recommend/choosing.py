"""The best pages for each of many visitors, and the reason for each page."""

from typing import Any

import numpy as np

from footfall.compiled import kernel
from footfall.recommend import neighbours as near
from footfall.recommend import ranking
from footfall.recommend.neighbours import SIGNS, best_of
from footfall.recommend.ranking import BLEND, FEATURES, GATHERED, SHORTLIST, SITUATIONS

# A page's reason is the one whose signs speak most for it.
_REASONS = {
    "Popular on this site": [],
    "Popular with visitors like you": [ranking.PROFILE],
    "Visitors go there from this page": [near.NEXT, near.LATELY],
    "Visits like yours went there": [ranking.SAME_WAY, ranking.SIMILAR, ranking.SIMILAR_LATER],
    "Seen together with this page": [near.LATER, near.BACK, near.EARLIER, near.ONWARD],
    "Visitors go there from similar pages": [near.ALIKE, near.INSTEAD],
    "Linked from this page": [near.LINKED],
    "Near this page on the site": [near.FOLDER, near.NAMED],
    "On the same topic as this page": [near.TOPIC],
    "Goes with pages that you saw earlier": range(ranking.PAST, ranking.PAST + SIGNS),
}
REASONS = list(_REASONS)
_POPULAR, _LIKE_YOU, _REASON_COUNT = 0, 1, len(REASONS)
_REASON_OF = np.array(
    [next(n for n, it in enumerate(_REASONS.values()) if sign in it) for sign in range(GATHERED)]
)
CERTAIN = 10_000  # chances are given as whole numbers, up to this
_LIKELY = 0.5


@kernel
def choose(model: Any, weights: Any, asked: Any, count: int, top: int) -> Any:
    """`asked` has for each visitor a host, a number of pages, and those pages.

    A row of the answer has the likely profile or 0, its chance, and a number of pages. Each of those
    follows, with its reason and its chance.
    """
    answers, work = np.zeros((count, 3 + 3 * top), np.int32), ranking.workspace(model)
    pages, best = np.empty(SHORTLIST, np.int32), np.empty(min(top, SHORTLIST), np.int32)
    features, logs = np.empty((SHORTLIST, FEATURES), np.float32), np.empty((SHORTLIST, FEATURES), np.float32)
    profiles, situation = np.empty(len(model.sizes), np.float32), np.empty(SITUATIONS, np.float32)
    now, chances, at = np.empty(FEATURES, np.float32), np.empty(SHORTLIST, np.float32), 0
    for answer in answers:
        host, seen = asked[at], asked[at + 2 : at + 2 + asked[at + 1]]
        at += 2 + len(seen)
        size = ranking.shortlist(model, seen, host, work, profiles, pages, features, situation)
        ranking.take_logarithms(features, size, logs)
        ranking.weigh(logs, size, situation, weights, now, chances)
        for profile in range(1, len(profiles) if len(seen) else 0):
            if profiles[profile] > _LIKELY:
                answer[0], answer[1] = profile, round(CERTAIN * profiles[profile])
        found = best_of(chances, size, best)
        for rank in range(found):
            reason = _reason(features[best[rank]], now)
            answer[3 + 3 * rank] = pages[best[rank]]
            answer[4 + 3 * rank] = _POPULAR if reason == _LIKE_YOU and not answer[0] else reason
            answer[5 + 3 * rank] = round(CERTAIN * chances[best[rank]])
        for page in model.popular:
            if found == top:
                break
            if model.hosts[page] == host and page not in seen and page not in pages[:size]:
                answer[3 + 3 * found] = page
                found += 1
        answer[2] = found
    return answers


@kernel
def _reason(features: Any, sums: Any) -> int:
    for reason in range(_REASON_COUNT):
        sums[reason] = 0
    best = 0
    for sign in range(GATHERED):
        sums[_REASON_OF[sign]] += BLEND[sign] * features[sign]
        best = _REASON_OF[sign] if sums[_REASON_OF[sign]] > sums[best] else best
    return best
