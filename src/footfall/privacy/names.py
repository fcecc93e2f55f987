"""Mask what looks private in the names of pages, and in other text from a log."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import NULL_TEXT, Ints, join, mask, matches, replace_where
from footfall.privacy import (
    ALWAYS,
    INTERNAL,
    INTERNAL_HOST,
    INTERNAL_ORIGIN,
    LEAST_VISITORS,
    LONGEST,
    WHEN_RARE,
)


def masked_names(names: pa.Array, people: Ints | int = 0) -> pa.Array:
    """Each name with what looks private masked, given how many people had it. NULL if nothing does."""

    def cut(long: pa.Array) -> pa.Array:
        return join(pc.utf8_slice_codeunits(long, 0, LONGEST), "…")

    masked = replace_where(names, mask(pc.greater(pc.utf8_length(names), LONGEST)), cut)
    # One search for all the patterns passes over most names.
    is_suspect = matches(masked, "|".join(f"(?:{pattern})" for pattern, _ in ALWAYS + WHEN_RARE))
    for masks, applies in ((ALWAYS, is_suspect), (WHEN_RARE, is_suspect & (people < LEAST_VISITORS))):
        for pattern, replacement in masks:
            hide = partial(pc.replace_substring_regex, pattern=pattern, replacement=replacement)
            masked = replace_where(masked, applies, hide)
    return pc.if_else(pc.equal(masked, names), NULL_TEXT, masked)


def without_internal(hosts: pa.Array, referrers: pa.Array | None = None) -> pa.Array:
    """The hosts, with INTERNAL for each that is not on the public web, by its name or by its referrer."""
    is_internal = matches(hosts, INTERNAL_HOST)
    if referrers is not None:
        is_internal = is_internal | matches(referrers, INTERNAL_ORIGIN)
    return pc.if_else(is_internal, INTERNAL, hosts)
