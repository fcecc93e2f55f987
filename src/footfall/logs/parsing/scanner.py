"""A vectorised tokeniser, which splits a block of lines into columns with no loop over the lines.

All lines step from field to field together. A step looks at the next few bytes of every line at once,
or, for a quote, does a binary search in the offsets of all quotes in the block, which are found once.
"""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from footfall.columns import Ints, Mask, from_raw, raw, run_starts

VARIABLE = re.compile(r"\$\{?(\w+)\}?")  # in a layout: $name or ${name}
SKIPPED = "_"  # the name of a field that is not kept
_QUOTE, _BACKSLASH, _NEWLINE = b'"\\\n'
_WINDOW_BYTES = 32  # compared at once in each line; the matches fill one 32-bit word
_MAX_PROBES = 16  # after so many, a search of the whole block is cheaper than more windows
_SEARCH_BYTES = 1 << 18  # compared at once in a block, so that the result stays in the cache
_NOT_FOUND = 1 << 40  # an offset beyond any block


@dataclass(frozen=True)
class Step:
    """A field, and the delimiter that ends it. If that is empty, a space or the line's end does."""

    name: str
    delimiter: bytes
    followed_by: bytes = b""  # the delimiter counts only before one of these bytes, if any are given
    not_followed_by: bytes = b""  # the delimiter does not count before this text
    is_list: bool = (
        False  # the delimiter does not count after a comma, or in the ` : ` of nginx's upstream groups
    )

    @property
    def anchored(self) -> tuple[bytes, int]:
        """The delimiter, and the index of its anchor: the byte to search for, which is its rarest."""
        delimiter = self.delimiter or b" "
        if b'"' in delimiter:
            return delimiter, delimiter.find(b'"')
        return delimiter, len(delimiter) - len(delimiter.lstrip(b" ") or delimiter)


@dataclass(frozen=True)
class Template:
    """A compiled layout: the literal text that starts it, and a step for each field."""

    prefix: bytes
    steps: tuple[Step, ...]


def lines_of(block: memoryview) -> pa.Array:
    """The block's lines, each with its line end, without copying."""
    ends = _find_all(np.frombuffer(block, np.uint8), _NEWLINE)
    return from_raw(block, np.concatenate([[0], ends + 1]))


class Scanner:
    """A cursor in each of many lines. `matched` marks the lines that have matched so far."""

    def __init__(self, lines: pa.Array) -> None:
        self._data, bounds = raw(lines)
        self._ends = bounds[1:].astype(np.int64) - 1
        self._cursors = bounds[:-1].astype(np.int64)
        self._offsets_by_byte: dict[int, Ints] = {}
        self._quotes: Ints | None = None
        self.matched: Mask = np.ones(len(lines), bool)

    def unread_text(self) -> bytes:
        """What follows the cursors in the lines that have matched, concatenated."""
        has_more = self.matched & (self._cursors < self._ends)
        return raw(self._slice(self._cursors, self._ends, has_more))[0].tobytes() if has_more.any() else b""

    def match(self, template: Template, optional: bool = False) -> list[tuple[str, pa.Array]]:
        """Read the template's fields. A line that lacks an optional template stays where it was."""
        matched = self.matched & self._has_text(self._cursors, template.prefix)
        starts, spans = self._cursors + len(template.prefix), []
        for step in template.steps:
            if not matched.any():
                break
            stops = self._next_delimiter(step, starts, matched)
            if not step.delimiter:
                stops = np.minimum(stops, self._ends)
            matched &= (starts <= stops) & (stops + len(step.delimiter) <= self._ends)
            if step.name != SKIPPED:
                spans.append((step.name, starts, stops))
            starts = stops + len(step.delimiter)
        self._cursors = np.where(matched, starts, self._cursors)
        if not optional:
            self.matched = matched
        return [(name, self._slice(starts, stops, matched)) for name, starts, stops in spans if matched.any()]

    def split(self, delimiter: bytes, wanted: set[int], required_count: int) -> dict[int, pa.Array]:
        """Read delimited columns by their index. A quoted cell may hold the delimiter.

        A line needs `required_count` cells to match. Later cells that it lacks are NULL.
        """
        quotes = self._offsets_of(_QUOTE)
        ends_cell = np.isin(self._data.take(quotes + 1, mode="clip"), [delimiter[0], _NEWLINE])
        # A closing quote leaves an even number of quotes in its cell.
        closers = [quotes[parity::2][ends_cell[parity::2]] for parity in (1, 0)]
        starts, spans = self._cursors, {}
        for index in range(max(wanted) + 1):
            if index < required_count:
                self.matched &= starts <= self._ends
            stops = np.minimum(_next_offset(self._offsets_of(delimiter[0]), starts), self._ends)
            quoted = np.flatnonzero(self._data.take(starts, mode="clip") == _QUOTE)
            parities = np.searchsorted(quotes, starts[quoted]) % 2
            closer = np.choose(parities, [_next_offset(offsets, starts[quoted]) for offsets in closers])
            stops[quoted] = np.where(closer < self._ends[quoted], closer + 1, stops[quoted])
            if index in wanted:
                spans[index] = starts, stops
            starts = stops + 1
        return {
            index: self._slice(starts, stops, self.matched & (starts <= stops))
            for index, (starts, stops) in spans.items()
        }

    def _next_delimiter(self, step: Step, starts: Ints, matched: Mask) -> Ints:
        """The offset of the step's first delimiter at or after each start, or one beyond the line."""
        delimiter, anchor = step.anchored
        offsets, is_found = self._probe(step, starts + anchor)
        rows = np.flatnonzero(matched & ~is_found & (offsets < self._ends))
        for _ in range(_MAX_PROBES):
            if not len(rows):
                return offsets
            offsets[rows], is_found = self._probe(step, offsets[rows] + anchor + 1)
            rows = rows[~is_found & (offsets[rows] < self._ends[rows])]
        byte = delimiter[anchor]
        candidates = (self._unescaped_quotes() if byte == _QUOTE else self._offsets_of(byte)) - anchor
        offsets[rows] = _next_offset(candidates[self._is_delimiter(step, candidates)], starts[rows])
        return offsets

    def _probe(self, step: Step, starts: Ints) -> tuple[Ints, Mask]:
        """Look for the step's anchor from each start, and test the first that is found.

        Returns the candidate's offset, or the window's end if there is none, and whether it is a delimiter.
        """
        delimiter, anchor = step.anchored
        if delimiter[anchor] == _QUOTE:
            offsets = _next_offset(self._unescaped_quotes(), starts) - anchor
            return offsets, self._is_delimiter(step, offsets)
        size = min(_WINDOW_BYTES, len(self._data))
        windows = np.ndarray(len(self._data) - size + 1, f"V{size}", self._data, strides=1)
        firsts = np.minimum(starts, len(windows) - 1)
        is_anchor = windows[firsts].view(np.uint8) == delimiter[anchor]
        if size < _WINDOW_BYTES:
            is_anchor = np.pad(is_anchor.reshape(-1, size), ((0, 0), (0, _WINDOW_BYTES - size)))
        # As a bit mask, whose count of trailing zeros is the distance to the first anchor.
        bits = np.packbits(is_anchor, bitorder="little").view("<u4") >> (starts - firsts).astype(np.uint32)
        offsets = starts - anchor + np.minimum(np.bitwise_count(~bits & (bits - 1)), _WINDOW_BYTES - 1)
        return offsets, (bits > 0) & self._is_delimiter(step, offsets)

    def _is_delimiter(self, step: Step, offsets: Ints) -> Mask:
        """Whether the step's delimiter stands at each offset. The caller has checked its anchor."""
        delimiter, anchor = step.anchored
        is_delimiter = self._has_text(offsets, delimiter, checked=anchor)
        if step.followed_by:
            is_allowed = np.isin(np.arange(256), list(step.followed_by))
            is_delimiter &= is_allowed.take(self._data.take(offsets + len(delimiter), mode="clip"))
        if step.not_followed_by:
            is_delimiter &= ~self._has_text(offsets + len(delimiter), step.not_followed_by)
        if step.is_list:
            is_delimiter &= self._data.take(offsets - 1, mode="clip") != ord(",")
            is_delimiter &= ~(self._has_text(offsets, b" : ") | self._has_text(offsets - 2, b" : "))
        return is_delimiter

    def _offsets_of(self, byte: int) -> Ints:
        if byte not in self._offsets_by_byte:
            self._offsets_by_byte[byte] = _find_all(self._data, byte)
        return self._offsets_by_byte[byte]

    def _unescaped_quotes(self) -> Ints:
        if self._quotes is None:
            self._quotes = self._find_unescaped_quotes()
        return self._quotes

    def _find_unescaped_quotes(self) -> Ints:
        """The offsets of the quotes that follow an even number of backslashes."""
        quotes = self._offsets_of(_QUOTE)
        after_backslash = np.flatnonzero(self._data[quotes - 1] == _BACKSLASH)
        if not len(after_backslash):
            return quotes
        backslashes = self._offsets_of(_BACKSLASH)
        runs = backslashes[run_starts(backslashes - np.arange(len(backslashes)))]
        lengths = quotes[after_backslash] - runs[np.searchsorted(runs, quotes[after_backslash]) - 1]
        return np.delete(quotes, after_backslash[lengths % 2 == 1])

    def _has_text(self, offsets: Ints, text: bytes, checked: int = -1) -> Mask:
        """Whether the text stands at each offset. Its byte at the index `checked` is not compared."""
        is_equal = (offsets >= 0) & (offsets + len(text) < len(self._data))
        for index, byte in enumerate(text[: len(self._data)]):
            if index != checked:
                is_equal &= self._data[index:].take(offsets, mode="clip") == byte
        return is_equal

    def _slice(self, starts: Ints, stops: Ints, is_present: Mask) -> pa.Array:
        """The text between each start and stop, as a column that is NULL where it is not present."""
        # The block is viewed as an array of fields and the gaps between them, and the fields are taken.
        bounds = np.empty(2 * len(starts), np.int32)
        bounds[0::2] = np.where(is_present, starts, self._ends)
        bounds[1::2] = np.where(is_present, stops, self._ends)
        fields = pa.array(np.arange(0, len(bounds), 2), mask=None if is_present.all() else ~is_present)
        return from_raw(self._data, bounds).take(fields)


def _find_all(data: NDArray[np.uint8], byte: int) -> Ints:
    """The offset of each occurrence of a byte."""
    starts = range(0, len(data) + 1, _SEARCH_BYTES)
    return np.concatenate(
        [(data[start : start + _SEARCH_BYTES] == byte).nonzero()[0] + start for start in starts]
    )


def _next_offset(offsets: Ints, starts: Ints) -> Ints:
    """The first of the sorted offsets at or after each start, or `_NOT_FOUND`."""
    if not len(offsets):
        return np.full(len(starts), _NOT_FOUND)
    found = offsets.take(np.searchsorted(offsets, starts), mode="clip")
    return np.where(found < starts, _NOT_FOUND, found)
