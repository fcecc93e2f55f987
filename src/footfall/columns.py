"""Vectorised operations on dictionary-encoded text columns, for the steps that touch every request.

A log repeats its clients, agents and paths, so text columns are Arrow dictionary arrays, and
anything slow is applied to the dictionary and broadcast to the rows.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask: TypeAlias = NDArray[np.bool_]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]

TEXT = pa.dictionary(pa.int32(), pa.string())
NULL_TEXT = pa.scalar(None, pa.string())
_TEXTS_AT_ONCE = 1 << 12


def encode(values: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray:
    """One dictionary array, from text in any form."""
    return _contiguous(pc.dictionary_encode(values))


def _contiguous(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(values, pa.ChunkedArray):
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()  # which copies
    return values


def from_codes(indices: Ints, values: Any) -> pa.DictionaryArray:
    """The column whose rows are `values[indices]`. A negative index is NULL."""
    absent = indices < 0
    nullable = pa.array(indices.astype(np.int32, copy=False), mask=absent if absent.any() else None)
    return pa.DictionaryArray.from_arrays(nullable, pa.array(values, pa.string()), safe=False)


def codes(column: pa.DictionaryArray) -> Ints:
    """Each row's index in the dictionary, and -1 for NULL."""
    indices = column.indices
    return np.asarray(indices.fill_null(-1) if indices.null_count else indices)


def broadcast(column: pa.DictionaryArray, per_value: NDArray[Any], absent: Any) -> NDArray[Any]:
    """Give each row the result for its value, and `absent` to NULL."""
    per_row: NDArray[Any] = np.append(per_value, per_value.dtype.type(absent)).take(codes(column))
    return per_row


def mask(flags: pa.Array | pa.ChunkedArray) -> Mask:
    """Arrow's booleans for NumPy, where NULL is false."""
    return np.asarray(flags.fill_null(False) if flags.null_count else flags)


def matches(column: pa.Array, pattern: str) -> Mask:
    """Which rows hold the RE2 pattern."""
    if isinstance(column, pa.DictionaryArray):
        found = matches(column.dictionary, pattern)
        return broadcast(column, found, False) if found.any() else np.zeros(len(column), bool)
    return mask(pc.match_substring_regex(column, pattern)) if len(column) else np.zeros(0, bool)


def recode(column: pa.DictionaryArray, values: pa.Array) -> pa.DictionaryArray:
    """Replace each value of the dictionary. The new ones may coincide or be NULL."""
    return encode(values).take(column.indices)


def compact(column: pa.DictionaryArray, sort: bool = False) -> pa.DictionaryArray:
    """Drop the values that no row uses. Parquet would otherwise store them."""
    if not len(column.dictionary):
        return column
    used = np.zeros(len(column.dictionary) + 1, bool)
    used[codes(column)] = True
    kept = np.flatnonzero(used[:-1])
    if sort:
        kept = kept[pc.sort_indices(column.dictionary.take(kept)).to_numpy()]
    elif len(kept) == len(column.dictionary):
        return column
    indices = np.full(len(column.dictionary), -1, np.int32)
    indices[kept] = np.arange(len(kept))
    return from_codes(broadcast(column, indices, -1), column.dictionary.take(kept))


def compacted(table: pa.Table) -> pa.Table:
    """The table with each text column's unused dictionary values dropped."""
    columns = [compact(encode(column)) if column.type == TEXT else column for column in table.columns]
    return pa.table(columns, names=table.column_names)


def filtered(table: pa.Table, is_kept: Mask) -> pa.Table:
    """The kept rows, as a zero-copy slice if they are consecutive, as those of a period mostly are."""
    first, count = int(is_kept.argmax()) if len(table) else 0, int(np.count_nonzero(is_kept))
    return table.slice(first, count) if is_kept[first : first + count].all() else table.filter(is_kept)


def choose(where: Mask, chosen: pa.DictionaryArray, other: pa.DictionaryArray) -> pa.DictionaryArray:
    """`chosen` in the rows where the mask is set, and `other` in the rest."""
    if not where.any() or where.all():
        return chosen if where.any() else other
    both = pa.chunked_array([chosen, other]).unify_dictionaries()
    return from_codes(np.where(where, *map(codes, both.chunks)), both.chunk(0).dictionary)


def coalesce(first: pa.DictionaryArray, second: pa.DictionaryArray) -> pa.DictionaryArray:
    """The first column, with its NULLs filled from the second."""
    return choose(codes(first) >= 0, first, second) if len(first.dictionary) else second


def replace_where(values: pa.Array, where: Mask, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Apply `change` to the masked values alone, which saves time when they are few."""
    if not where.any():
        return values
    flags = pa.array(where)
    return pc.replace_with_mask(values, flags, change(values.filter(flags)))


def elementwise(function: Callable[[str], str | None]) -> Callable[[pa.Array], pa.Array]:
    """Lift a function of one text to an array."""
    return lambda values: pa.array(map(function, values.to_pylist()), pa.string(), size=len(values))


def split_once(values: pa.Array, separator: str, last: bool = False) -> tuple[pa.Array, pa.Array]:
    """The text before and after the first (or last) separator. Without one, the second is NULL."""
    pieces = pc.split_pattern(values.fill_null(""), separator, max_splits=1, reverse=last)
    offsets = pieces.offsets.to_numpy()
    before = pieces.values.take(pa.array(offsets[:-1], mask=mask(values.is_null())))
    return before, pieces.values.take(pa.array(offsets[1:] - 1, mask=np.diff(offsets) < 2))


def blank_to_null(values: pa.Array, blanks: tuple[str, ...] = ("", "-")) -> pa.Array:
    return pc.if_else(pc.is_in(values, pa.array(blanks)), NULL_TEXT, values)


def raw(values: pa.Array) -> tuple[NDArray[np.uint8], Ints]:
    """A text array's bytes, and where each value starts and the last one ends, without copying."""
    _, offsets, data = values.buffers()
    bounds = np.frombuffer(offsets, np.int32)[values.offset : values.offset + len(values) + 1]
    return np.frombuffer(data or b"", np.uint8)[: bounds[-1]], bounds


def any_has(values: pa.Array, letter: str) -> bool:
    """Whether an ASCII letter is in any of the texts. Far quicker than a search that finds nothing."""
    return bool((raw(values)[0] == ord(letter)).any())


def from_raw(data: Any, bounds: Ints) -> pa.Array:
    """The reverse of `raw`. The bytes must be valid UTF-8."""
    buffers = [None, pa.py_buffer(bounds.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(bounds) - 1, buffers)


def hash_rows(*columns: pa.Array) -> Ints:
    """A 64-bit hash of each row of text and numbers. Stores keep some, so it must never change."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        if isinstance(column, pa.DictionaryArray):
            values = broadcast(column, _hash_texts(column.dictionary), 0)
        elif column.type == pa.string():
            values = _hash_texts(column)
        else:
            values = column.cast(pa.int64()).fill_null(-1).to_numpy().view(np.uint64)
        hashes = _splitmix(hashes + values)
    return hashes.view(np.int64)


def _hash_texts(texts: pa.Array) -> NDArray[np.uint64]:
    """A multilinear hash: the sum of each byte, plus one, times a pseudo-random weight for its position."""
    data, bounds = raw(texts.fill_null(""))
    weights = _splitmix(np.arange(np.diff(bounds).max(initial=0), dtype=np.uint64))
    hashes = np.zeros(len(texts), np.uint64)
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        ends = bounds[start : start + _TEXTS_AT_ONCE + 1]
        terms = weights.take(np.arange(ends[0], ends[-1]) - np.repeat(ends[:-1], np.diff(ends)))
        terms *= data[ends[0] : ends[-1]] + np.uint16(1)
        sums = np.append(np.uint64(0), terms.cumsum())
        hashes[start : start + _TEXTS_AT_ONCE] = np.diff(sums[ends - ends[0]])
    return hashes


def _splitmix(values: NDArray[Any]) -> NDArray[np.uint64]:
    """The SplitMix64 mixing function, after which each output bit depends on every input bit."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ values >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(values ^ values >> 31)


def numbers(column: pa.Array | pa.ChunkedArray) -> Ints:
    """An integer or timestamp column as a NumPy array. Times are in microseconds."""
    return np.asarray(column.cast(pa.int64()))


def arrays(table: pa.Table) -> dict[str, pa.Array]:
    """The table's columns by name, each as one contiguous array."""
    return dict(zip(table.column_names, map(_contiguous, table.columns), strict=True))


def group(*keys: Ints) -> tuple[Ints, Ints]:
    """Number the distinct combinations of codes. Returns each row's group and a row of each group."""
    size = len(keys[0])
    groups: Ints = np.zeros(size, np.int64)
    count, is_packed = 1, False
    for key in keys:
        if (span := int(key.max(initial=0)) - int(key.min(initial=0)) + 1) > 1:
            # Keys are packed together until numbering them would come to need a sort, or a slower sort.
            if is_packed and (count <= 4 * size < count * span or count * span * size >= 1 << 61):
                groups, count = _numbered(groups, count)
            groups = groups.astype(np.int64, copy=False)
            groups *= span
            groups += key
            groups -= key.min(initial=0)
            count, is_packed = count * span, True
    groups, count = _numbered(groups, count) if size else (groups.astype(np.int32), 0)
    rows = np.empty(min(count, len(groups)), np.int64)
    rows[groups] = np.arange(len(groups))
    return groups, rows


def _numbered(values: Ints, limit: int) -> tuple[Ints, int]:
    """Each value's rank among the distinct ones, and their count. Values are below `limit`."""
    if limit <= 4 * len(values):
        is_used = np.zeros(limit, bool)
        is_used[values] = True
        return (is_used.cumsum(dtype=np.int32) - 1)[values], int(is_used.sum())
    order = order_by(values)
    is_new, ranks = run_starts(values[order]), np.empty(len(values), np.int32)
    ranks[order] = is_new.cumsum(dtype=np.int32) - 1
    return ranks, int(is_new.sum())


def run_starts(*keys: NDArray[Any]) -> Mask:
    """Which rows differ from the row before in any key."""
    starts = np.zeros(len(keys[0]), bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def run_positions(key: Ints) -> Ints:
    """Each row's position among the rows with its key, from 0. The keys must be sorted."""
    return np.arange(len(key)) - key.searchsorted(key)


def order_by(key: Ints) -> Ints:
    """A stable argsort for codes. Sorting them packed with their indices is several times faster."""
    if int(key.max(initial=0)) * len(key) >= 1 << 61:  # the two would not fit in one number
        return np.argsort(key, kind="stable")
    bits = len(key).bit_length()
    packed = key.astype(np.int64)
    packed <<= bits
    packed |= np.arange(len(key))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def totals(groups: Ints, weights: NDArray[Any] | None = None, size: int = 0) -> Floats:
    """The sum of the weights, or the number of rows, in each group."""
    return np.bincount(groups, weights, size).astype(np.float64, copy=False)


def count_distinct(groups: Ints, values: Ints, size: int) -> Floats:
    """How many different values each group has."""
    packed = np.sort((groups.astype(np.int64) << 32) | (values + 1))
    return totals(packed[run_starts(packed)] >> 32, size=size)


def join(*parts: pa.Array | str) -> pa.Array:
    """Concatenate texts row by row. NULL anywhere gives NULL."""
    return pc.binary_join_element_wise(*parts, "")


def take_runs(bounds: Ints, values: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Select rows of a ragged array, given as in CSR by `bounds` and `values`, in the same form."""
    lengths = bounds[rows + 1] - bounds[rows]
    taken = np.concatenate([[0], lengths.cumsum()])
    return taken, values[np.repeat(bounds[rows] - taken[:-1], lengths) + np.arange(taken[-1])]
