"""Count words or character n-grams. Each distinct word is looked at once, however often it occurs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import Stemmer
import stopwordsiso
from scipy import sparse

from footfall import columns
from footfall.columns import Ints, codes, encode

NGRAM = 3  # the paper states no n
_LONGEST_WORD = 40  # characters; a longer one is a hash or the like
# stopwordsiso's English list has "research", "help", "web" and "computer", which are subjects of sites.
_ENGLISH_STOP_WORDS = frozenset(
    """a about after all also although am among an and any are as at be because been before being between
    both but by can could did do does during each either for from had has have he her here him his how
    however i if in into is it its just ll many may me might more most much must my no nor not of off on
    once one only or other our out over re same she should since so some such than that the their them
    then there these they this those though through to too under until up upon us ve very was we were
    what when where whether which while who whom whose why will with within without would you your""".split()  # noqa: SIM905
)
# Thai, Lao, Myanmar, Khmer, hiragana and Han. A run of katakana is a word.
SPACELESS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u309f\u3400-\u9fff"
_SPACELESS = re.compile(f"[{SPACELESS}]+")
_NORWEGIAN = ("nb", "nn")  # which both libraries know as "no"
_LEAST_STOP_WORDS, _LEAST_STOP_SHARE = 5, 0.15  # fewer of a language's stop words may be in a text by chance
_OVERRULING = 2  # times as many stop words as the declared language has; related languages share many


@dataclass(frozen=True)
class Counts:
    matrix: sparse.csr_array  # documents × terms
    terms: pa.Array


def count_tokens(texts: Sequence[str]) -> Counts:
    """Count whitespace-separated tokens, in lower case. Words and n-grams both come from these."""
    tokens = pc.ascii_split_whitespace(pa.array(texts, pa.large_string()))
    token = encode(tokens.flatten())
    lower = encode(pc.utf8_lower(token.dictionary).cast(pa.string()))
    matrix = _matrix(tokens.offsets.to_numpy(), codes(lower)[codes(token)], len(lower.dictionary))
    return Counts(matrix, lower.dictionary)


def words(tokens: Counts) -> Counts:
    """Count words and numbers of two characters or more. Text without spaces gives character bigrams."""

    def paired(text: str) -> str:
        return _SPACELESS.sub(lambda run: "".join(f" {bigram} " for bigram in _pieces(run[0], 2)), text)

    texts = columns.replace_where(
        tokens.terms, columns.matches(tokens.terms, _SPACELESS.pattern), columns.elementwise(paired)
    )
    texts = pc.if_else(pc.match_substring(texts, "://"), "", texts)  # an address has no words
    lists = pc.split_pattern_regex(texts, r"[^\p{L}\p{M}\p{N}]+")
    word = encode(lists.flatten())
    lengths = pc.utf8_length(word.dictionary).to_numpy()
    is_word = ((lengths > 1) & (lengths <= _LONGEST_WORD)) | columns.matches(
        word.dictionary, _SPACELESS.pattern
    )
    indices = np.where(is_word, is_word.cumsum() - 1, -1)[codes(word)]
    return _mapped(tokens, lists.offsets.to_numpy(), indices, word.dictionary.filter(is_word))


def is_spaceless(word: str) -> bool:
    return not word.isascii() and bool(_SPACELESS.match(word))


def languages(words: Counts, declared: Sequence[str]) -> list[str]:
    """Each document's language: the declared one, or else English, unless its stop words show another.

    Many pages declare none, and templates declare one for pages in any language.
    """
    known = sorted(stopwordsiso.langs())
    lists = pa.array([list(_stop_words(language)) for language in known])
    found = pc.index_in(lists.flatten(), words.terms).fill_null(-1).to_numpy()
    is_stop_word = _incidence(lists.offsets.to_numpy(), found, len(words.terms))
    counts = (words.matrix @ is_stop_word.T).toarray()
    least = np.maximum(_LEAST_STOP_WORDS, _LEAST_STOP_SHARE * words.matrix.sum(axis=1))
    own = ["no" if language in _NORWEGIAN else language or "en" for language in declared]
    of_own = (counts * (np.array(own)[:, None] == np.array(known))).sum(axis=1)
    is_other = counts.max(axis=1) > np.maximum(least, _OVERRULING * of_own)
    return list(np.where(is_other, np.array(known)[counts.argmax(axis=1)], own).tolist())


def stems(words: Counts, languages: Sequence[str], known: pa.Array | None = None) -> Counts:
    """Count stems without stop words, by each document's language. Given `known` stems, count those alone."""
    names, language_of = np.unique(languages, return_inverse=True)
    matrix = words.matrix
    # A word is stemmed once for each language that uses it.
    pairs = encode(
        pa.array(np.repeat(language_of, np.diff(matrix.indptr)) * len(words.terms) + matrix.indices)
    )
    language, word = np.divmod(pairs.dictionary.to_numpy(), max(1, len(words.terms)))
    found = np.empty(len(word), object)
    for number, name in enumerate(names.tolist()):
        found[language == number] = stemmed(words.terms.take(word[language == number]).to_pylist(), name)
    stem = pa.array(found, pa.string())
    known = pc.unique(stem).drop_null() if known is None else known
    by_pair = sparse.csr_array((matrix.data, codes(pairs), matrix.indptr), (matrix.shape[0], len(word)))
    indices = pc.index_in(stem, known).fill_null(-1).to_numpy()
    return Counts(by_pair @ _incidence(np.arange(len(word) + 1), indices, len(known)), known)


def stemmed(words: Sequence[str], language: str) -> list[str | None]:
    """The Snowball stem of each word, or None for a stop word. English ones turn up in any language."""
    try:
        stemmer = Stemmer.Stemmer(language, 0)
    except (KeyError, ValueError):
        stemmer = Stemmer.Stemmer("en", 0)
    stop_words = _stop_words(language) | _ENGLISH_STOP_WORDS
    return [None if word in stop_words else stemmer.stemWord(word) for word in words]


def _stop_words(language: str) -> frozenset[str]:
    return _ENGLISH_STOP_WORDS if language == "en" else frozenset(stopwordsiso.stopwords(language))


def ngrams(tokens: Counts) -> Counts:
    """Count the character trigrams of each token, padded with a space at either end."""
    lists = pa.array(
        [_pieces(f" {token} ", NGRAM) if token else [] for token in tokens.terms.to_pylist()],
        pa.list_(pa.string()),
    )
    gram = encode(lists.flatten())
    return _mapped(tokens, lists.offsets.to_numpy(), codes(gram), gram.dictionary)


def _pieces(text: str, size: int) -> list[str]:
    return [text[at : at + size] for at in range(max(1, len(text) - size + 1))]


def _mapped(counts: Counts, bounds: Ints, indices: Ints, terms: pa.Array) -> Counts:
    """Recount by new terms. Each old term gives those at its run of `indices`."""
    return Counts(counts.matrix @ _incidence(bounds, indices, len(terms)), terms)


def _incidence(bounds: Ints, indices: Ints, width: int) -> sparse.csr_array:
    """As `_matrix`, but an index of -1 is none."""
    is_kept = indices >= 0
    return _matrix(np.append(0, is_kept.cumsum())[bounds], indices[is_kept], width)


def _matrix(bounds: Ints, indices: Ints, width: int) -> sparse.csr_array:
    """A CSR matrix of ones. Repeated indices add up when it is multiplied."""
    return sparse.csr_array(
        (np.ones(len(indices), np.float32), indices.astype(np.int32, copy=False), bounds.astype(np.int32)),
        (len(bounds) - 1, width),
    )
