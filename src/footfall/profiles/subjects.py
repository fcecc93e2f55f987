"""Group visits of one page by what their pages are about.

Such visits show nothing about which pages go together, and on a blog they are nearly all. A page's subject is
its topic, or else its folder, or else a cluster of pages with the same words in their URLs and the same index
pages leading to them.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from footfall.columns import Floats, Ints, Mask, matches, run_starts, totals
from footfall.profiles.describe.words import key_words, listed, phrase
from footfall.profiles.mixture.validation import ERROR_RATE
from footfall.profiles.model import NONE
from footfall.profiles.sessions import SessionSequences
from footfall.profiles.tree import DATED, PageTree
from footfall.vectors import sums, unit

_MOSTLY = 2 / 3  # of the visits that enter by a subject, or else by all together, must have one page
_LEAST_VISITS, _LEAST_SHARE = 5, 0.005  # that a subject needs: a count, and a share of all visits
_ONE_PAGE, _DOMINANT = 0.05, 0.8  # a page needs this share of all visits to have that share of a subject's
_CATCH_ALL = 0.5  # a folder with more of the pages, such as /blog, is no subject
_INDEX = re.compile(r"/(?:tags?|categor(?:y|ies)|topics?|labels?|subjects?)/([^/?]+)", re.IGNORECASE)
_ALIKE = 0.07  # the least mean cosine similarity of two groups of pages that are merged
_PAIR_BONUS = 1.4  # "big data" is a better name than "big", though it covers a little less
_CLUSTERED_PAGES, _ASSIGNED_PAGES = 1500, 20_000  # bound the time; the former's cost is quadratic
_TESTABLE = 0.01  # of the visits; with fewer of several pages, shuffling changes nothing
_TESTED, _SHUFFLES = 10_000, 199  # visits and permutations; bound the time of the test


@dataclass(frozen=True)
class Content:
    """What is known of the pages, beyond their URLs."""

    is_public: Mask  # the words of other pages' URLs name nothing
    topic_of: Ints | None = None  # each page's index in `topics`, or NONE
    topics: Sequence[str] = ()


@dataclass(frozen=True)
class Subject:
    pages: Ints
    name: str = ""  # none if its folder or page says it


def find_subjects(
    sequences: SessionSequences,
    is_taken: Mask,
    is_hub: Mask,
    urls: pa.Array,
    paths: PageTree,
    content: Content,
) -> list[Subject]:
    """The subjects, the most visited first, unless shuffled pages would give them too.

    Only visits to pages that no profile has taken count, but a subject lists all of its pages.
    """
    size, is_lone, is_free = len(urls), sequences.set_lengths == 1, ~is_hub
    entries, is_index = sequences.pages[sequences.bounds[:-1]], matches(urls, "(?i)" + _INDEX.pattern)
    views, entered, alone = (
        totals(pages, size=size) * ~(is_taken | is_hub)
        for pages in (sequences.pages, entries, entries[is_lone])
    )
    least, big = max(_LEAST_VISITS, _LEAST_SHARE * len(sequences)), _ONE_PAGE * len(sequences)

    def is_enough(counts: Floats, needed: float) -> bool:
        return bool(
            counts.sum() >= needed and (counts.max() <= _DOMINANT * counts.sum() or counts.max() >= big)
        )

    # Subjects are formed by their views, which shuffling keeps, so that choosing them does not bias the test.
    subject_of, subjects = np.full(size, NONE), list[Subject]()
    for subject in _candidates(sequences, views, is_free, is_index, urls, paths, content):
        if is_enough(views[subject.pages], least):
            subject_of[subject.pages], is_free[subject.pages] = len(subjects), False
            subjects.append(subject)
    subject_of[is_index] = NONE  # nor may the moves that formed a subject speak for it
    is_mostly_lone = bool(alone.sum() > _MOSTLY * entered.sum())
    is_testable = subjects and (~is_lone).mean() >= _TESTABLE
    if is_testable and not _beats_shuffling(sequences, subject_of, is_taken, is_mostly_lone):
        return []
    needed = entered * (0 if is_mostly_lone else _MOSTLY)
    kept = (one for one in subjects if is_enough(alone[one.pages], max(least, needed[one.pages].sum())))
    return sorted(kept, key=lambda subject: -alone[subject.pages].sum())


def _candidates(
    sequences: SessionSequences,
    views: Floats,
    is_free: Mask,
    is_index: Mask,
    urls: pa.Array,
    paths: PageTree,
    content: Content,
) -> Iterator[Subject]:
    """Groups of the pages that are still free at their turn: topics, folders, words, then single pages."""
    for topic, name in enumerate(content.topics):
        yield Subject(np.flatnonzero(is_free & (content.topic_of == topic)), name)

    under = paths.lies_under().tocsc()
    is_folder = (paths.page_counts > 1) & (paths.page_counts <= _CATCH_ALL * len(urls))
    visits = views @ under
    is_folder &= ~paths.above(matches(urls, DATED)) & (visits >= _LEAST_SHARE * len(sequences))
    # The widest folder is the subject, unless one below it has most of the visits. Then that goes first.
    is_split = np.zeros_like(is_folder)
    is_split[paths.parent[is_folder & (visits >= _MOSTLY * visits[paths.parent])]] = True
    order = np.lexsort((np.where(is_split, -paths.depth, paths.depth), is_split))
    for folder in order[is_folder[order]]:
        pages = under.indices[under.indptr[folder] : under.indptr[folder + 1]]
        yield Subject(pages[is_free[pages] & ~is_index[pages]])

    pages = np.flatnonzero(is_free & (views > 0))
    pages = pages[np.argsort(-views[pages], kind="stable")[:_ASSIGNED_PAGES]]
    yield from _by_words(pages, _words_of(pages, sequences, is_index, urls), views, content.is_public)
    yield from (
        Subject(page) for page in np.flatnonzero(is_free & (views >= _ONE_PAGE * len(sequences)))[:, None]
    )


def _words_of(pages: Ints, sequences: SessionSequences, is_index: Mask, urls: pa.Array) -> list[set[str]]:
    """The words of each page's URL, and those of the index pages from which people went to it.

    Each has the page's site in front, so that no subject spans two.
    """
    words = {page: key_words(url) for page, url in zip(pages, urls.take(pages).to_pylist(), strict=True)}
    to = np.flatnonzero(~run_starts(sequences.sessions))
    moves = np.column_stack([sequences.pages[to - 1], sequences.pages[to]])
    for index, page in np.unique(moves[is_index[moves[:, 0]] & ~is_index[moves[:, 1]]], axis=0):
        if page in words:
            words[page] |= key_words(_INDEX.findall(urls[index].as_py())[-1])
    sites = (url.partition("/")[0] for url in urls.take(pages).to_pylist())
    return [{f"{site}/{word}" for word in own} for site, own in zip(sites, words.values(), strict=True)]


def _by_words(pages: Ints, words: list[set[str]], views: Floats, is_public: Mask) -> Iterator[Subject]:
    """Cluster the busiest pages by average linkage on TF-IDF, and give the others to the nearest centroid."""
    lists = pa.array(map(sorted, words), pa.list_(pa.string()))
    terms = pc.dictionary_encode(lists.values)
    if len(terms.dictionary) == len(terms):  # no two pages share a word
        return
    has = sparse.csr_array((np.ones(len(terms), np.float32), terms.indices, lists.offsets))
    frequency, is_pair = has.sum(axis=0), matches(terms.dictionary, " ")
    vectors = has * (np.log(len(pages) / frequency) * (frequency > 1) * ~is_pair)
    vectors = (vectors / np.maximum(np.sqrt((vectors**2).sum(axis=1)), 1e-9)[:, None]).tocsr()
    first = vectors[:_CLUSTERED_PAGES]
    distances = squareform(np.maximum(1 - (first @ first.T).toarray(), 0), checks=False)
    labels = hierarchy.fcluster(hierarchy.linkage(distances, "average"), 1 - _ALIKE, "distance") - 1
    similarity = vectors[_CLUSTERED_PAGES:] @ sparse.csr_array(unit(sums(labels, first))).T
    labels = np.append(
        labels, np.where(similarity.max(axis=1).toarray() >= _ALIKE, similarity.argmax(axis=1), NONE)
    )
    weights = (is_public[pages] @ has > 0) * np.where(is_pair, _PAIR_BONUS, 1) / frequency
    for label in np.flatnonzero(totals(labels + 1)[1:] > 1):
        rows = np.flatnonzero(labels == label)
        if name := _name(has[rows], views[pages[rows]], weights, terms.dictionary):
            yield Subject(pages[rows], name)


def _name(has: sparse.csr_array, visits: Floats, weights: Floats, terms: pa.Array) -> str:
    """Up to three words that are mostly the group's own, and cover its pages. `has` is its pages × terms."""
    pages = has.sum(axis=0)
    weights = weights * pages * (pages > 1)
    left, chosen = visits.astype(float), list[str]()
    total = left.sum()
    while len(chosen) < 3 and left.sum() > (1 - _MOSTLY) * total:
        if not (gains := (left @ has) * weights).any():
            break
        chosen.append(phrase(terms[best := int(gains.argmax())].as_py().partition("/")[2]))
        left[has[:, [best]].nonzero()[0]] = 0
    return listed(chosen)


def _beats_shuffling(
    sequences: SessionSequences, subject_of: Ints, is_taken: Mask, is_mostly_lone: bool
) -> bool:
    """Permutation tests: do subjects differ in their share of lone views, or do moves stay within them?

    People who wander give both as well. So unless nearly all visits have one page, only first pages count.
    """
    random = np.random.default_rng(0)
    sequences = sequences.sample(_TESTED, random)
    is_kept = ~is_taken[sequences.pages] & (is_mostly_lone | run_starts(sequences.sessions))
    seen, session = sequences.pages[is_kept], sequences.sessions[is_kept]
    is_lone, to = (np.diff(sequences.bounds) == 1)[session], np.flatnonzero(~run_starts(session))
    views = np.maximum(totals(subject_of[seen] + 1), 1)

    def statistics(pages: Ints) -> tuple[float, int]:
        subject = subject_of[pages]
        stays = (subject[to] == subject[to - 1]) & (subject[to] != NONE) & (pages[to] != pages[to - 1])
        return float((totals(subject + 1, is_lone) ** 2 / views).sum()), int(stays.sum())

    shuffled = np.array([statistics(random.permutation(seen)) for _ in range(_SHUFFLES)])
    as_large = (shuffled >= statistics(seen)).sum(axis=0).min()
    return bool((1 + as_large) / (1 + _SHUFFLES) <= ERROR_RATE / 2)
