"""Count words or character n-grams. Each distinct word is looked at once, however often it occurs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import Stemmer
from scipy import sparse

from footfall import columns
from footfall.columns import Ints, codes, encode

NGRAM = 3
# Only words that carry no subject. Longer lists drop "research", "help" and "system". In other
# languages, such words are known by being on most pages.
STOP_WORDS = frozenset(
    """a about after all also although am among an and any are as at be because been before being between
    both but by can could did do does during each either for from had has have he her here him his how
    however i if in into is it its just ll many may me might more most much must my no nor not of off on
    once one only or other our out over re same she should since so some such than that the their them
    then there these they this those though through to too under until up upon us ve very was we were
    what when where whether which while who whom whose why will with within without would you your""".split()  # noqa: SIM905
)
_NO_SPACES = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_SPACELESS = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


@dataclass(frozen=True)
class Counts:
    matrix: sparse.csr_array  # documents × terms
    terms: list[str]


def count_chunks(texts: Sequence[str]) -> Counts:
    """What stands between spaces, in lower case. Words and n-grams both come from these."""
    chunks = pc.ascii_split_whitespace(pa.array(texts, pa.large_string()))
    chunk = encode(chunks.flatten())
    lower = encode(pc.utf8_lower(chunk.dictionary))
    matrix = _matrix(chunks.offsets.to_numpy(), codes(lower)[codes(chunk)], len(lower.dictionary))
    return Counts(matrix, lower.dictionary.to_pylist())


def words(chunks: Counts) -> Counts:
    """Words and numbers of two characters or more. Text without spaces gives its pairs of characters."""
    texts = pa.array(chunks.terms, pa.string())
    spaced = columns.amend(
        texts,
        ~columns.mask(pc.string_is_ascii(texts)),
        lambda some: pc.replace_substring_regex(some, f"([{_NO_SPACES}]+)", r" \1 "),
    )
    lists = pc.split_pattern_regex(spaced, r"[^\p{L}\p{M}\p{N}]+")
    word = encode(lists.flatten())
    matrix = chunks.matrix @ _matrix(lists.offsets.to_numpy(), codes(word), len(word.dictionary))

    def units(word: str) -> list[str]:
        if is_spaceless(word):
            return [word[at : at + 2] for at in range(max(1, len(word) - 1))]
        return [word] * (1 < len(word) <= 40)

    return _mapped(Counts(matrix, word.dictionary.to_pylist()), units)


def is_spaceless(word: str) -> bool:
    return not word.isascii() and bool(_SPACELESS.match(word))


def _stemmed(words: list[str], language: str) -> list[str]:
    try:
        stemmer = Stemmer.Stemmer(language, 0)
    except (KeyError, ValueError):
        stemmer = Stemmer.Stemmer("en", 0)
    return list(stemmer.stemWords(words))


def stems(words: Counts, language: str) -> Counts:
    """Without stop words. A stem is spelled as its commonest word, so that it can be shown."""
    stem_of, spelling = dict(zip(words.terms, _stemmed(words.terms, language), strict=True)), dict[str, str]()
    for place in np.argsort(-words.matrix.sum(axis=0), kind="stable").tolist():
        if (word := words.terms[place]) not in STOP_WORDS:
            spelling.setdefault(stem_of[word], word)
    return _mapped(words, lambda word: [] if word in STOP_WORDS else [spelling[stem_of[word]]])


def known_stems(words: Counts, known: list[str], language: str) -> sparse.csr_array:
    """Documents × the stems that other documents gave."""
    stem, among = (pa.array(_stemmed(it, language), pa.string()) for it in (words.terms, known))
    places = pc.index_in(stem, among).fill_null(-1).to_numpy()
    is_known = (places >= 0) & np.array([it not in STOP_WORDS for it in words.terms], bool)
    return words.matrix @ _matrix(np.append(0, is_known.cumsum()), places[is_known], len(known))


def ngrams(chunks: Counts) -> Counts:
    """Character trigrams of what stands between spaces, with a space at either end."""
    return _mapped(chunks, lambda word: [f" {word} "[at : at + NGRAM] for at in range(len(word))])


def _mapped(counts: Counts, parts: Callable[[str], list[str]]) -> Counts:
    lists = pa.array([parts(it) for it in counts.terms], pa.list_(pa.string()))
    part = encode(lists.flatten())
    matrix = counts.matrix @ _matrix(lists.offsets.to_numpy(), codes(part), len(part.dictionary))
    return Counts(matrix, part.dictionary.to_pylist())


def _matrix(bounds: Ints, places: Ints, width: int) -> sparse.csr_array:
    """Repeated places add up when it is multiplied."""
    return sparse.csr_array(
        (np.ones(len(places), np.float32), places, bounds.astype(np.int32)), (len(bounds) - 1, width)
    )
