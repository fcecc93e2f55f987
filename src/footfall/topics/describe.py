"""Name and summarise clusters of pages. This works on words, whatever the clusters were found from.

A cluster's key terms are those that are common in it and rare outside it. They are ranked by how often its
titles and headings use them, and grown into the phrases that they mostly stand in. Only titles, headings and
whole sentences are searched, so that code and tables give no names.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from footfall.columns import Ints
from footfall.privacy import LEAST_VISITORS
from footfall.topics import terms
from footfall.topics.pages.corpus import Page
from footfall.vectors import sums

_KEY_TERMS, _PHRASES = 40, 8  # that are weighed, and shown
_NAME_PHRASES, _NAME_WORDS = 3, 4  # a name ends at either
_WEAK = 0.25  # of the best phrase's score; a weaker one would be a stray word in the name
_TYPICAL, _HEADED = 5, 150  # pages that are shown, and searched for headings
_READ = 12  # pages that are searched for sentences
_OPENING, _OPENING_SENTENCES = 2000, 30  # characters and sentences; a page says early what it is about
_TITLE, _HEADING, _PROSE = 1.0, 0.5, 0.25  # the weights of lines as evidence of a phrase
_UNHEADED = 0.5  # a term in no title or heading still counts, since titles may name only instances
_LEAST_LINES = 3  # a phrase in fewer may be chance
_LONGEST_PHRASE = 4  # words, or characters in text without spaces; a stop word within counts
_USUAL, _INSEPARABLE = 0.4, 0.8  # the share of its uses that a longer phrase needs: in headings, or not
_LOWER_CASE = 0.2  # a phrase that is so often written in lower case is no proper name
_SHORTEST_SENTENCE, _LONGEST_SENTENCE = 25, 240  # characters; others are mostly headings and lists
_LENGTH_OFFSET, _HALVING_POSITION = 80, 15  # so that neither fragments nor late sentences win
_SENTENCE = re.compile(r"(?<=[.!?])\s+(?=[^a-z])|(?<=[。!?])|\n")
_NUMBERING = re.compile(r"^(\w+ )?(\d+|[A-Z]|[IVX]+)(\.\d+)*\. ")  # such as "Chapter 3." and "A.1."
_NO_WORD = re.compile(r"[a-z]{1,2}|[IVX]+")  # units and Roman numerals
_CODE = re.compile(r"[{}=<>|\\$#]|\(\)|::|://")
# Each token keeps the space before it. A word may hold combining marks, which `\w` lacks.
_TOKEN = re.compile(
    rf" ?(?:[{terms.SPACELESS}]|(?:[^\W{terms.SPACELESS}]|[\u0300-\u036f\u0900-\u0963\u0980-\u0dff])+|\S)"
)
_HIRAGANA = re.compile("[\u3040-\u309f]")  # next to a word, they are its endings and particles


@dataclass(frozen=True)
class Description:
    name: str
    phrases: list[str]
    typical: list[str]  # the names of pages
    summary: str


class _Line(NamedTuple):
    tokens: list[str]  # as written
    stems: list[str]  # of each token; empty for a stop word, a number, an identifier or a sign
    weight: float
    position: int  # of a sentence in its page


class _Use(NamedTuple):
    """Where a phrase stands."""

    line: _Line
    start: int
    end: int


def describe(
    pages: Sequence[Page],
    vectors: sparse.csr_array,
    stems: pa.Array,
    labels: Ints,
    taken: Set[str] = frozenset(),
    read: int = _READ,
) -> list[Description]:
    """Describe each cluster, by a name that no other has. `vectors` has each page's TF-IDF of `stems`.

    Only pages that are listed are quoted, since the others may be private.
    """
    sizes, totals = np.bincount(labels), sums(labels, vectors)
    others = (totals.sum(axis=0) - totals) / np.maximum(len(labels) - sizes, 1)[:, None]
    means = totals / sizes[:, None]
    spread = sums(labels, vectors.sign()) / sizes[:, None]  # so that a few long pages do not name the rest
    scores = means * means / np.maximum(means + 2 * others, 1e-12) * np.sqrt(spread)
    is_listed = np.array([page.is_listed for page in pages])
    found, names = list[Description](), {"", *taken}
    for label, score in enumerate(scores):
        keys = np.flatnonzero(score >= max(np.sort(score)[-_KEY_TERMS:][0], 1e-30))
        keys = keys[np.argsort(-score[keys], kind="stable")[:_KEY_TERMS]]
        weight = dict(zip(stems.take(keys).to_pylist(), score[keys].tolist(), strict=True))
        rows = np.flatnonzero(labels == label)
        is_quoted = is_listed[rows].any()
        rows = rows[is_listed[rows]] if is_quoted else rows
        typical = [pages[row] for row in rows[np.argsort(-(vectors[rows] @ means[label]), kind="stable")]]
        uses = _uses(weight.keys(), _lines(typical, read))
        if not is_quoted:
            shared = vectors[rows][:, keys].sign().sum(axis=0) >= LEAST_VISITORS
            uses = {
                key: uses[key]
                for key, is_shared in zip(weight, shared, strict=True)
                if is_shared and key in uses
            }
        phrases = _phrases(weight, uses)
        options = _names(phrases, typical[0].title if is_quoted else "", len(names))
        names.add(name := next(name for name in options if name not in names))
        summary = _summary(weight, uses) if is_quoted else ""
        found.append(Description(name, list(phrases), [page.url for page in typical[:_TYPICAL]], summary))
    return found


def _names(phrases: dict[str, float], title: str, number: int) -> Iterable[str]:
    """The name, and then others in case it is taken."""
    texts, strong = list(phrases), sum(score >= _WEAK * max(phrases.values()) for score in phrases.values())
    for count in range(1, len(texts) + 1):
        text = ", ".join(texts[:count])
        if count >= min(_NAME_PHRASES, strong) or len(text.split()) >= _NAME_WORDS:
            yield text[0].upper() + text[1:] if text.split()[0].islower() else text
    yield from (title, f"Topic {number}")


def _lines(pages: Sequence[Page], read: int) -> list[_Line]:
    """The distinct titles, headings and sentences of some pages, which come the most typical first.

    A heading that many pages repeat, such as "Examples", thus counts once.
    """
    language = Counter(page.language for page in pages).most_common(1)[0][0]
    pages = [page for page in pages if page.language == language]
    headed = pages[:: math.ceil(len(pages) / _HEADED)]
    opening = [
        (sentence.strip(), position)
        for page in pages[:read]
        for position, sentence in enumerate(_SENTENCE.split(page.text[:_OPENING])[:_OPENING_SENTENCES])
    ]
    prose = [pair for pair in opening if _is_sentence(pair[0])]
    texts = {text: (_PROSE, position) for text, position in prose or opening}
    texts |= {
        _NUMBERING.sub("", text): (_HEADING, 0) for page in headed for text in page.headings.split("\n")
    }
    texts |= {_NUMBERING.sub("", page.title): (_TITLE, 0) for page in headed}
    tokens = [_TOKEN.findall(text) for text in texts]
    distinct = list(set(chain.from_iterable(tokens)))
    words = [token.lstrip().lower() for token in distinct]
    stem_of = {
        token: stem if stem and stem[0].isalpha() and "_" not in stem and not _HIRAGANA.match(stem) else ""
        for token, stem in zip(distinct, terms.stemmed(words, language), strict=True)
    }
    return [
        _Line(some, [stem_of[token] for token in some], *facts)
        for some, facts in zip(tokens, texts.values(), strict=True)
    ]


def _is_sentence(text: str) -> bool:
    """Whether this is prose, rather than code, a label or the cells of a table run together."""
    return len(text) <= _LONGEST_SENTENCE and text.endswith(tuple(".。!?।؟")) and not _CODE.search(text)


def _uses(keys: Set[str], lines: Sequence[_Line]) -> dict[str, list[_Use]]:
    """Where each key term stands. In text without spaces, one is a pair of tokens."""
    uses, has_pairs = defaultdict(list), any(map(terms.is_spaceless, keys))
    for line in lines:
        for at, stem in enumerate(line.stems):
            if stem in keys:
                uses[stem].append(_Use(line, at, at + 1))
            elif (
                has_pairs and terms.is_spaceless(stem) and (pair := "".join(line.stems[at : at + 2])) in keys
            ):
                uses[pair].append(_Use(line, at, at + 2))
    return uses


def _phrases(weight: dict[str, float], uses: dict[str, list[_Use]]) -> dict[str, float]:
    """The key phrases with their scores, the best first. No two share a term."""
    scores, phrases, said = dict[str, float](), dict[str, float](), set[str]()
    for key, some in uses.items():
        headed = sum({id(use.line): use.line.weight for use in some if use.line.weight > _PROSE}.values())
        scores[key] = weight[key] * (_UNHEADED + math.log1p(headed))
    for key in sorted(scores, key=scores.__getitem__, reverse=True):
        if len(phrases) == _PHRASES:
            break
        line, start, end = (grown := _grown(uses[key]))[0]
        own = {line.stems[at] + line.stems[to] for at, to in pairwise(range(start, end))}.union(
            line.stems[start:end]
        ) & weight.keys()
        if said.isdisjoint(own) and not _NO_WORD.fullmatch(text := _spelling(grown)):
            phrases[text] = scores[key]
            said |= own
    return phrases


def _grown(uses: list[_Use]) -> list[_Use]:
    """Extend a phrase by a word at either end, for as long as that word usually comes with it."""
    line, start, end = uses[0]
    if end - start >= _LONGEST_PHRASE:
        return uses
    longer = defaultdict(list)
    for use in uses:
        for step in (1, -1):
            if found := _extended(use, step):
                longer[step, *found.line.stems[found.start : found.end]].append(found)

    def evidence(some: Sequence[_Use]) -> float:
        return sum(use.line.weight for use in some)

    def is_headed(some: Sequence[_Use]) -> bool:
        return any(use.line.weight > _PROSE for use in some)

    def is_phrase(some: Sequence[_Use]) -> bool:
        if len({id(use.line) for use in some}) < _LEAST_LINES:
            return False
        share = evidence(some) / evidence(uses)
        if terms.is_spaceless(line.stems[start]):
            return share >= _INSEPARABLE
        # Beyond two words, what only sentences repeat is a turn of speech rather than a subject.
        return (
            share >= _USUAL if is_headed(some) else share >= _INSEPARABLE and some[0].end - some[0].start == 2
        )

    best = max(filter(is_phrase, longer.values()), key=evidence, default=None)
    return _grown(best) if best else uses


def _extended(use: _Use, step: int) -> _Use | None:
    """The use with the next word before or after it, which may lie beyond a hyphen or a short stop word."""
    line, start, end = use
    at = end if step > 0 else start - 1
    if (
        0 <= at < len(line.stems)
        and not line.stems[at]
        and re.fullmatch(r"[-/]| [^\W\d]{2,3}", line.tokens[at])
    ):
        at += step
    if not 0 <= at < len(line.stems) or not line.stems[at] or line.stems[at] in line.stems[start:end]:
        return None
    return _Use(line, min(start, at), max(end, at + 1))


def _spelling(uses: Sequence[_Use]) -> str:
    """The commonest way to write a phrase, without the capitals that only headings and sentences give it."""
    texts = Counter("".join(line.tokens[start:end]).lstrip() for line, start, end in uses)
    lower = Counter({text: count for text, count in texts.items() if text.islower()})
    return (lower if lower.total() >= _LOWER_CASE * len(uses) else texts).most_common(1)[0][0]


def _summary(weight: dict[str, float], uses: dict[str, list[_Use]]) -> str:
    """An extractive summary of two sentences. The second has the key terms that the first lacks."""
    keys_of = defaultdict[tuple[str, int], list[str]](list)
    for key, some in uses.items():
        for line in {id(use.line): use.line for use in some if use.line.weight == _PROSE}.values():
            keys_of["".join(line.tokens), line.position].append(key)
    left, chosen = dict(weight), list[str]()

    def score(sentence: tuple[str, int]) -> tuple[bool, float]:
        text, position = sentence
        covered = sum(left.get(key, 0) for key in keys_of[sentence])
        density = covered / (len(text) + _LENGTH_OFFSET) ** 0.5 / (1 + position / _HALVING_POSITION)
        return len(text) >= _SHORTEST_SENTENCE, density

    while keys_of and len(chosen) < 2:
        best = max(keys_of, key=score)
        chosen.append(best[0][:_LONGEST_SENTENCE])
        left |= dict.fromkeys(keys_of.pop(best), 0)
    return " ".join(chosen)
