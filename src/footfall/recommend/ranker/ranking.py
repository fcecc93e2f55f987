"""Kernels that rank the next pages of a visit, in two stages.

Retrieval picks a few dozen candidates by a fixed weighted sum of their features. A conditional logit then
gives each its probability: the softmax of context · weights · log(features). So a feature's weight depends
on the context: on a page that is seldom seen, what came next says less, and a first click has no history.
"""

from typing import Any, NamedTuple

import numpy as np

from footfall.columns import Floats, Ints
from footfall.compiled import kernel, subroutine
from footfall.recommend.ranker import core  # checksum f8ba97da
from footfall.recommend.ranker.core import NEXT, PAGE_FEATURES, PAIR_FEATURES, Model, slot_of, top_k

# A candidate's features. Stores keep the weights in this order. Its pair features with the current page
# come first, then those with the earlier pages, and then the rest.
HISTORY = PAIR_FEATURES
SAME_PATH = 2 * PAIR_FEATURES  # came next in the visits that reached this page from the same one
PROFILE = SAME_PATH + 1  # its probability under the visit's likely profiles
OF_PAGE = PROFILE + 1  # where its page features start
TRENDING = OF_PAGE + core.TRENDING
_RETRIEVAL_FEATURES = TRENDING + 1  # the retrieval score is of the features so far
NEXT_COUNT, EVER_NEXT, RETRIEVAL_SCORE = range(OF_PAGE + PAGE_FEATURES, OF_PAGE + PAGE_FEATURES + 3)
INTERACTION = RETRIEVAL_SCORE + 1  # NEXT × IN_DEGREE: a transition says more if few others lead there
FEATURES = INTERACTION + 1
CONTEXTS = 4  # see `_fill_context`
CANDIDATES = 32

_HISTORY_WEIGHT = 0.1  # of all earlier pages together, against 1 for the current page
_RETRIEVAL_WEIGHTS = np.concatenate(
    [core.RETRIEVAL_WEIGHTS, _HISTORY_WEIGHT * core.RETRIEVAL_WEIGHTS, [0.4, 0.2, 0.2]]
).astype(np.float32)
# Added to each feature, to keep its logarithm finite. Each is small for that feature's scale.
_FLOORS = np.array([*[5e-3] * PROFILE, 1e-5, *[1e-7] * PAGE_FEATURES, 1, 0.5, 1e-5, 1], np.float32)
# A float32's bits, read as an integer, are nearly linear in its logarithm, and ten times cheaper to get.
_LOG_SCALE, _LOG_OFFSET = np.float32(0.693147 / 2**23), np.float32(88)
_NEXT_SHIFT, _IN_DEGREE_SHIFT, _INTERACTION_SCALE = 5.3, 7, 3  # bring a usual page's logarithms near 0
_MIN_LOGIT = np.float32(-30)  # below the highest, so that no probability underflows

_WINDOW = 6  # the latest pages, which give features; no page that was seen is offered, however long ago
_DECAY = 0.7 ** np.arange(_WINDOW, dtype=np.float32)  # by age
# Bounds on the work of one query.
_HISTORY_NEIGHBOURS = 20  # of each earlier page
_PATH_VIEWS, _PATH_AHEAD = 100, 3  # the latest views of the page, and those after each that may be new
_MAX_REPLAYED_VIEWS = 200
_ALWAYS_RETRIEVED = core.TOP_OF_PROFILE + core.TOP_TRENDING
_SLOTS = 1 + core.MAX_NEIGHBOURS + _WINDOW * _HISTORY_NEIGHBOURS + _PATH_VIEWS + _ALWAYS_RETRIEVED

# A suggestion's reason is the one whose features add most to its retrieval score.
_REASON_FEATURES = {
    "Popular on this site": [TRENDING],
    "Popular with visitors like you": [PROFILE],
    "Often opened next": [NEXT, core.NEXT_LATELY],
    "Visits like yours went there": [SAME_PATH],
    "Seen in the same visits": [core.LATER, core.BACK],
    "Opened after similar pages": [core.AFTER_SIMILAR],
    "Like what you read": [core.SIMILAR],
    "Mentioned in what you read": [core.MENTIONED],
    "Linked from what you read": [core.LINKED],
    "In the same part of the site": [core.FOLDER, core.NEXT_BY_NAME],
    "On the same topic": [core.TOPIC],
    "Goes with pages that you saw earlier": range(HISTORY, HISTORY + PAIR_FEATURES),
}
REASONS = list(_REASON_FEATURES)
_POPULAR, _POPULAR_IN_PROFILE, _REASON_COUNT = 0, 1, len(REASONS)
_REASON_OF = np.zeros(_RETRIEVAL_FEATURES, np.int64)
for _number, _features in enumerate(_REASON_FEATURES.values()):
    _REASON_OF[list(_features)] = _number

PROBABILITY_SCALE = 10_000  # `suggest` gives probabilities as whole numbers, to four decimals
_LIKELY = 0.5  # a profile is named only if it is more likely than not
MRR_DEPTH = 20  # the ranks that count for the mean reciprocal rank


class Scratch(NamedTuple):
    """One thread's buffers, so that ranking allocates nothing."""

    slots: Ints  # with `touched`, a sparse accumulator of the retrieved pages
    touched: Ints
    ages: Ints  # of each page: 1 for the current one, and 0 if it was not seen
    best: Ints  # the candidates' slots
    candidates: Ints  # their pages
    order: Ints
    scores: Floats  # the retrieval score of each slot
    same_path: Floats  # that feature of each slot
    posterior: Floats  # the probability of each profile
    features: Floats  # of each candidate
    log_features: Floats
    context: Floats
    sums: Floats  # one for each feature
    probabilities: Floats  # of each candidate


def scratch_for(model: Model) -> Scratch:
    pages, profiles = model.likelihoods.shape
    lengths = pages, _SLOTS, pages, CANDIDATES, CANDIDATES, CANDIDATES
    matrix = CANDIDATES, FEATURES
    shapes = _SLOTS, _SLOTS, profiles, matrix, matrix, CONTEXTS, FEATURES, CANDIDATES
    integers: list[Any] = [np.zeros(length, np.int32) for length in lengths]
    return Scratch(*integers, *[np.zeros(shape, np.float32) for shape in shapes])


class Examples(NamedTuple):
    """Held-out clicks to train or test on, one in each row."""

    log_features: Floats  # clicks × candidates × features
    contexts: Floats
    sizes: Ints  # the number of candidates
    labels: Ints  # the candidate that came next, or -1
    popularity_ranks: Ints  # that page's rank by each of two baselines
    profile_ranks: Ints


@kernel
def suggest(model: Any, scratch: Any, weights: Any, queries: Any, summaries: Any, suggestions: Any) -> None:
    """Fill in the best next pages of each visit, with popular pages after the candidates.

    `queries` has for each visit its host, its length and its pages. The outputs start as zeros. A row of
    `summaries` is the likely profile or 0, its probability, and the number of suggestions. `suggestions` is
    visits × (pages, reasons, probabilities) × ranks.
    """
    top, at = suggestions.shape[2], 0
    for visit in range(len(summaries)):
        host, seen = queries[at], queries[at + 2 : at + 2 + queries[at + 1]]
        at += 2 + len(seen)
        size = _retrieve(model, seen, host, scratch, scratch.log_features, scratch.context)
        _predict(scratch.log_features, size, scratch.context, weights, scratch.sums, scratch.probabilities)
        summary, rows, profile = summaries[visit], suggestions[visit], scratch.posterior.argmax()
        if len(seen) and profile and scratch.posterior[profile] > _LIKELY:
            summary[0], summary[1] = profile, PROBABILITY_SCALE * scratch.posterior[profile] + 0.5
        count = top_k(scratch.probabilities, size, scratch.order, top)
        for rank in range(count):
            candidate = scratch.order[rank]
            reason = _reason(scratch.features[candidate], scratch.sums)
            rows[0, rank] = scratch.candidates[candidate]
            rows[1, rank] = _POPULAR if reason == _POPULAR_IN_PROFILE and not summary[0] else reason
            rows[2, rank] = PROBABILITY_SCALE * scratch.probabilities[candidate] + 0.5
        for page in model.popular:
            if count == top:
                break
            if (
                model.hosts[page] == host
                and _find(page, seen) == _find(page, scratch.candidates[:size]) == -1
            ):
                rows[0, count] = page
                count += 1
        summary[2] = count


@kernel
def replay(model: Any, scratch: Any, views: Any, hosts: Any, starts: Any, clicks: Any, examples: Any) -> None:
    """Fill in an example for each click, which is a position in `views` of a visit that began at `starts`."""
    for row in range(len(clicks)):
        click = clicks[row]
        seen, page = views[max(starts[row], click - _MAX_REPLAYED_VIEWS) : click], views[click]
        host = hosts[seen[-1]]
        size = _retrieve(model, seen, host, scratch, examples.log_features[row], examples.contexts[row])
        examples.sizes[row], examples.labels[row] = size, _find(page, scratch.candidates[:size])
        top_of_profile = model.top_of_profile[scratch.posterior.argmax()]
        examples.popularity_ranks[row] = _rank_in(model.popular, page, seen, model.hosts, host)
        examples.profile_ranks[row] = _rank_in(top_of_profile, page, seen, model.hosts, host)


@kernel
def add_gradient(examples: Any, rows: Any, weights: Any, sums: Any, errors: Any, gradient: Any) -> None:
    """Add the gradient of these examples' negative log-likelihood. `sums` and `errors` are buffers."""
    for row in rows:
        log_features, size, context = examples.log_features[row], examples.sizes[row], examples.contexts[row]
        _predict(log_features, size, context, weights, sums, errors)
        errors[examples.labels[row]] -= 1
        for feature in range(FEATURES):
            sums[feature] = 0
        for candidate in range(size):
            error = errors[candidate]
            for feature in range(FEATURES):
                sums[feature] += error * log_features[candidate, feature]
        for term in range(CONTEXTS):
            value = context[term]
            for feature in range(FEATURES):
                gradient[term, feature] += value * sums[feature]


@subroutine
def _retrieve(model: Any, seen: Any, host: int, scratch: Any, log_features: Any, context: Any) -> int:
    """Fill in the candidates, their features' logarithms and the context. Returns how many there are."""
    slots, touched, ages, best = scratch.slots, scratch.touched, scratch.ages, scratch.best
    scores, features = scratch.scores, scratch.features
    neighbours, length = model.neighbours, len(seen)
    for at in range(length):
        ages[seen[at]] = length - at
    profile = _profile_posterior(model, seen, scratch.posterior)
    same_path_count = _add_same_path(model.view_index, seen, scratch)
    # A page that was seen twice counts at its latest view. The total starts above 0, to be divided by.
    history_total = np.float32(1e-9)
    for age in range(1, min(length, _WINDOW)):
        if ages[seen[length - 1 - age]] == age + 1:
            history_total += _DECAY[age]
    for age in range(min(length, _WINDOW)):
        start, stop = _neighbour_range(neighbours, seen, ages, age)
        weight = _HISTORY_WEIGHT * _DECAY[age] / history_total if age else 1
        for at in range(start, stop):
            scores[slot_of(neighbours.pages[at], slots, touched)] += weight * neighbours.scores[at]
    for rank in range(model.top_of_profile.shape[1]):
        slot_of(model.top_of_profile[profile, rank], slots, touched)
    for page in model.trending:
        slot_of(page, slots, touched)
    profile_weight = _RETRIEVAL_WEIGHTS[PROFILE] * scratch.posterior[profile]
    for slot in range(1, touched[0] + 1):
        page = touched[slot]
        scores[slot] += profile_weight * model.likelihoods[page, profile]
        scores[slot] += _RETRIEVAL_WEIGHTS[TRENDING] * model.page_features[page, core.TRENDING]
        if model.hosts[page] != host or ages[page]:
            scores[slot] = 0
        slots[page] = 0

    # From here, `slots` numbers only the candidates.
    size = top_k(scores, touched[0] + 1, best, CANDIDATES)
    for candidate in range(size):
        scratch.candidates[candidate] = touched[best[candidate]]
        slots[scratch.candidates[candidate]] = candidate + 1
        for feature in range(SAME_PATH):
            features[candidate, feature] = 0
    for age in range(min(length, _WINDOW)):
        start, stop = _neighbour_range(neighbours, seen, ages, age)
        first, share = (HISTORY, _DECAY[age] / history_total) if age else (0, np.float32(1))
        for at in range(start, stop):
            candidate = slots[neighbours.pages[at]] - 1
            if candidate >= 0:
                for feature in range(PAIR_FEATURES):
                    features[candidate, first + feature] += share * neighbours.features[at, feature]
    views = model.view_index.bounds[seen[-1] + 1] - model.view_index.bounds[seen[-1]] if length else 0
    _finish_features(model, scratch, size, views, log_features)
    _fill_context(views, length, same_path_count, context)

    for slot in range(1, touched[0] + 1):
        slots[touched[slot]] = scores[slot] = scratch.same_path[slot] = 0
    for at in range(length):
        ages[seen[at]] = 0
    touched[0] = 0
    return size


@subroutine
def _fill_context(views: int, length: int, same_path_count: float, context: Any) -> None:
    """Describe the query. The numbers cap, centre and scale each term, so that one penalty suits them all."""
    context[0] = 1  # the intercept
    context[1] = 0.6 * (np.log(1.0 + min(views, 1000)) - 3.5)  # how well the current page is known
    context[2] = np.log(1.0 * min(max(length, 1), 20)) - 1
    context[3] = 0.8 * (np.log(1 + same_path_count) - 1)


@subroutine
def _neighbour_range(neighbours: Any, seen: Any, ages: Any, age: int) -> tuple[int, int]:
    """The entries to read for the page seen `age` views ago. There are none if it was seen again since."""
    page = seen[len(seen) - 1 - age]
    width = 0 if ages[page] != age + 1 else _HISTORY_NEIGHBOURS if age else core.MAX_NEIGHBOURS
    return neighbours.starts[page], min(neighbours.stops[page], neighbours.starts[page] + width)


@subroutine
def _profile_posterior(model: Any, seen: Any, posterior: Any) -> int:
    """Fill in each profile's probability, by naive Bayes with decay by age. Returns the likeliest."""
    for profile in range(len(posterior)):
        posterior[profile] = model.log_priors[profile]
        for age in range(min(len(seen), _WINDOW)):
            posterior[profile] += _DECAY[age] * model.log_likelihoods[seen[len(seen) - 1 - age], profile]
    likeliest = int(posterior.argmax())
    _softmax(posterior)
    return likeliest


@subroutine
def _add_same_path(index: Any, seen: Any, scratch: Any) -> float:
    """A second-order Markov chain: add what came next where a visit reached this page from the same one.

    Returns how many such visits there are.
    """
    if len(seen) == 0:
        return 0.0
    (views, visit, by_page, bounds), ages, shares = index, scratch.ages, scratch.same_path
    previous, page, count = seen[-2] if len(seen) > 1 else -1, seen[-1], 0.0
    for entry in range(max(bounds[page], bounds[page + 1] - _PATH_VIEWS), bounds[page + 1]):
        at = by_page[entry]
        if (views[at - 1] if at and visit[at - 1] == visit[at] else -1) != previous:
            continue
        for other in range(at + 1, min(at + 1 + _PATH_AHEAD, len(views))):
            if visit[other] == visit[at] and ages[views[other]] == 0:
                shares[slot_of(views[other], scratch.slots, scratch.touched)] += 1
                count += 1
                break
    for slot in range(1, scratch.touched[0] + 1):
        shares[slot] /= 1 + count
        scratch.scores[slot] += _RETRIEVAL_WEIGHTS[SAME_PATH] * shares[slot]
    return count


@subroutine
def _finish_features(model: Any, scratch: Any, size: int, views: int, log_features: Any) -> None:
    """Add the features that follow the pair features, and take the logarithms of all."""
    features, bits = scratch.features, log_features.view(np.int32)
    for row in range(size):
        slot, page, probability = scratch.best[row], scratch.candidates[row], np.float32(0)
        for profile in range(len(scratch.posterior)):
            probability += scratch.posterior[profile] * model.likelihoods[page, profile]
        features[row, SAME_PATH] = scratch.same_path[slot]
        for feature in range(PAGE_FEATURES):
            features[row, OF_PAGE + feature] = model.page_features[page, feature]
        features[row, PROFILE], features[row, RETRIEVAL_SCORE] = probability, scratch.scores[slot]
        features[row, NEXT_COUNT] = features[row, NEXT] * views
        features[row, EVER_NEXT] = 1 if features[row, NEXT] > 0 else 0
    # Separate loops, so that each is vectorised.
    for row in range(size):
        for feature in range(FEATURES):
            log_features[row, feature] = features[row, feature] + _FLOORS[feature]
    for row in range(size):
        for feature in range(FEATURES):
            log_features[row, feature] = np.float32(bits[row, feature]) * _LOG_SCALE - _LOG_OFFSET
    for row in range(size):
        transition = log_features[row, NEXT] + _NEXT_SHIFT
        in_degree = log_features[row, OF_PAGE + core.IN_DEGREE] + _IN_DEGREE_SHIFT
        log_features[row, INTERACTION] = transition * in_degree / _INTERACTION_SCALE


@subroutine
def _predict(log_features: Any, size: int, context: Any, weights: Any, sums: Any, probabilities: Any) -> None:
    """Fill in each candidate's probability of being next. `sums` is a buffer."""
    for feature in range(FEATURES):
        weight = np.float32(0)
        for term in range(CONTEXTS):
            weight += context[term] * weights[term, feature]
        sums[feature] = weight
    for candidate in range(size):
        logit = np.float32(0)
        for feature in range(FEATURES):
            logit += sums[feature] * log_features[candidate, feature]
        probabilities[candidate] = logit
    if size:
        _softmax(probabilities[:size])


@subroutine
def _reason(features: Any, sums: Any) -> int:
    """A candidate's index in REASONS. `sums` is a buffer."""
    for reason in range(_REASON_COUNT):
        sums[reason] = 0
    best = _POPULAR
    for feature in range(_RETRIEVAL_FEATURES):
        reason = _REASON_OF[feature]
        sums[reason] += _RETRIEVAL_WEIGHTS[feature] * features[feature]
        best = reason if sums[reason] > sums[best] else best
    return best


@subroutine
def _rank_in(ranked: Any, page: int, seen: Any, hosts: Any, host: int) -> int:
    """The page's rank, from 1, among the host's unseen pages of a list. Beyond MRR_DEPTH all are alike."""
    rank = 1
    for other in ranked:
        if rank > MRR_DEPTH or other == page:
            return rank
        if hosts[other] == host and _find(other, seen) < 0:
            rank += 1
    return MRR_DEPTH + 1


@subroutine
def _softmax(values: Any) -> None:
    highest, total = values.max(), np.float32(0)
    for at in range(len(values)):
        values[at] = np.exp(max(values[at] - highest, _MIN_LOGIT))
        total += values[at]
    for at in range(len(values)):
        values[at] /= total


@subroutine
def _find(page: int, pages: Any) -> int:
    """The page's index, or -1."""
    for at in range(len(pages)):
        if pages[at] == page:
            return at
    return -1
