"""Find pages' titles in other pages' text, by hashing word n-grams.

People look up what they read about, linked or not.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Ints, raw, run_positions
from footfall.compiled import kernel

# Bounds on time and memory. Readers act mostly on a text's opening, and long titles are seldom quoted.
_OPENING = 5000  # characters of each text
_MAX_WORDS = 5  # of a title
_MAX_MENTIONS = 48  # the first on each page
# In UTF-8, curly quotes and long dashes start with 0xE2.
_STARTS_LETTER = np.array([bytes([byte]).isalnum() or (byte >= 0xC0 and byte != 0xE2) for byte in range(256)])
_BYTE_MULTIPLIER, _WORD_MULTIPLIER = 1_000_003, 1_099_511_628_211  # primes, for polynomial hashes


def mentions(titles: pa.Array, texts: Iterable[tuple[Ints, pa.Array]]) -> Iterator[tuple[Ints, Ints]]:
    """Yield, for each batch of pages with their texts, the pairs of a page and one whose title it has."""
    words, owners = _word_hashes(titles)
    lengths = np.bincount(owners, minlength=len(titles))
    named = np.flatnonzero((lengths > 0) & (lengths <= _MAX_WORDS))
    hashes = _ngram_hashes(words)[lengths.cumsum()[named] - 1, lengths[named] - 1]
    known, first, counts = np.unique(hashes, return_index=True, return_counts=True)
    known, named = known[counts == 1], named[first[counts == 1]]  # a title that pages share names none
    for pages, batch in texts if len(known) else ():
        words, owners = _word_hashes(pc.utf8_slice_codeunits(batch, 0, _OPENING))
        found = pc.index_in(_ngram_hashes(words).ravel(), pa.array(known))
        owners, targets = owners[np.flatnonzero(found.is_valid()) // _MAX_WORDS], named[found.drop_null()]
        kept = np.sort(np.unique(owners * len(titles) + targets, return_index=True)[1])
        kept = kept[run_positions(owners[kept]) < _MAX_MENTIONS]
        yield pages[owners[kept]], targets[kept]


def _ngram_hashes(words: Ints) -> Ints:
    """Hash the n-grams that end at each word, the shortest first."""
    hashes = np.repeat(words[:, None], _MAX_WORDS, axis=1)
    for length in range(1, _MAX_WORDS):
        hashes[1:, length] += hashes[:-1, length - 1] * _WORD_MULTIPLIER
    return hashes


def _word_hashes(texts: pa.Array) -> tuple[Ints, Ints]:
    """Hash each word, whatever its case. Returns the hashes, and the text that each is from."""
    data, bounds = raw(pc.utf8_lower(texts))
    hashes, owners = np.empty((2, len(data) // 2 + len(bounds)), np.int64)
    count = _hash_words(data, bounds, hashes, owners)
    return hashes[:count], owners[:count]


@kernel
def _hash_words(data: Any, bounds: Any, hashes: Any, owners: Any) -> int:
    count = 0
    for text in range(len(bounds) - 1):
        word = 0
        for at in range(bounds[text], bounds[text + 1] + 1):
            byte = data[at] if at < bounds[text + 1] else 0
            if _STARTS_LETTER[byte] or (word and 0x80 <= byte < 0xC0):
                word = word * _BYTE_MULTIPLIER + byte
            elif word:
                hashes[count], owners[count], count, word = word, text, count + 1, 0
    return count
