"""Read a framework's request for a page's data as a request for that page."""

from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Mask, broadcast, codes, matches, replace_where

_NEXT = r"^(.*)/_next/data/[^/]+(?:/index|(/.+))\.json$"
# Each form of path, in which the first two groups make up the page's.
_PATHS = (
    _NEXT,
    r"^(.*)(?:/|(\.html))__data\.json$",  # SvelteKit
    r"^(.*)()/_payload\.json$",  # Nuxt
    r"^(.*?)/page-data(?:/index|(/.+))/page-data\.json$",  # Gatsby
)
_SINGLE_FETCH = r"(/_root|/_)?\.data$"  # React Router and Remix
_PARAMETER = r"(^|&)(_rsc|_data|_routes|x-sveltekit-[\w-]+)(=[^&]*|$)"
_BUILD_ID = r"^(_b=)?[\da-f-]{36}$"  # Nuxt's


def page_addresses(
    path: pa.DictionaryArray, query: pa.DictionaryArray, referrer: pa.DictionaryArray
) -> tuple[pa.DictionaryArray, pa.DictionaryArray, Mask]:
    """The path and query of the page that each request stands for, and which asked for a page's data."""
    is_data = matches(query, _PARAMETER)
    has_suffix = columns.mask(pc.ends_with(path.dictionary, ".json")).copy()
    has_suffix[has_suffix] = matches(path.dictionary.filter(has_suffix), "|".join(_PATHS))
    is_data |= broadcast(path, has_suffix, False)
    is_single = columns.mask(pc.ends_with(path.dictionary, ".data"))
    if is_single.any():
        # Data sets have this extension too, but are reached from their folder's listing or with no referrer.
        rows = np.flatnonzero(broadcast(path, is_single, False))
        folder = pc.replace_substring_regex(path.take(rows).cast("str"), "[^/]*$", "")
        source = pc.replace_substring_regex(referrer.take(rows).cast("str"), r"^\w+://[^/]*|\?.*", "")
        is_data[rows] |= columns.mask(pc.or_(pc.not_equal(source, folder), pc.equal(folder, "/")))
    if not is_data.any():
        return path, query, is_data

    pages = replace_where(path.dictionary, has_suffix | is_single, _page_paths)
    queries = pc.replace_substring_regex(query.dictionary, f"{_PARAMETER}|{_BUILD_ID}", "")
    queries = columns.blank_to_null(pc.ascii_ltrim(queries, "&"), ("",))
    query = columns.choose(is_data, columns.recode(query, queries), query)
    query = _without_route(path, query, matches(path, _NEXT) & (codes(query) >= 0))
    return columns.choose(is_data, columns.recode(path, pages), path), query, is_data


def _page_paths(paths: pa.Array) -> pa.Array:
    paths = pc.replace_substring_regex(paths, _SINGLE_FETCH, "")
    for pattern in _PATHS:
        paths = pc.replace_substring_regex(paths, pattern, r"\1\2")
    return pc.utf8_rpad(paths, 1, "/")


def _without_route(path: pa.DictionaryArray, query: pa.DictionaryArray, where: Mask) -> pa.DictionaryArray:
    """Next.js repeats the variable steps of a path as parameters, which the page's own address lacks."""
    if not len(rows := np.flatnonzero(where)):
        return query
    address, firsts = columns.group(codes(path)[rows], codes(query)[rows])
    kept = []
    for name, pairs in zip(*(text.take(rows[firsts]).to_pylist() for text in (path, query)), strict=True):
        steps = name.removesuffix(".json").split("/")
        kept.append(
            "&".join(p for p in pairs.split("&") if unquote(p.partition("=")[2]) not in steps) or None
        )
    index = np.zeros(len(where), np.int32)
    index[rows] = address
    return columns.choose(where, columns.encode(pa.array(kept, pa.string())).take(index), query)
