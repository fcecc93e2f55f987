"""The sections of a site: the first level of its paths at which pages differ."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Floats, Ints, codes, encode


def prefix_pattern(depth: int) -> str:
    """Matches the first levels of a page's name. A shallower name does not match."""
    return rf"^(?P<prefix>[^/]*(?:/[^/?]+){{{depth}}})"


def prefixes(urls: pa.Array, depth: int) -> pa.DictionaryArray:
    return encode(pc.struct_field(pc.extract_regex(urls, prefix_pattern(depth)), 0))


def section_depth(urls: pa.Array, views: Ints | Floats) -> int:
    """The level below any that nearly the whole site shares, such as /en/docs."""
    depth, level = 1, prefixes(urls, 1)
    while depth < 5 and len(level.dictionary):
        totals = np.bincount(codes(level) + 1, views)[1:]
        if totals.max() < 0.95 * totals.sum() or not len((level := prefixes(urls, depth + 1)).dictionary):
            break
        depth += 1
    return depth
