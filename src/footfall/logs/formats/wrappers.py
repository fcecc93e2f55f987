"""Remove the wrappers that syslog, Docker, Kubernetes and the like put around a log's lines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Ints, Mask
from footfall.logs.formats.objects import extract_pointers

_DOCKER_FRAGMENT_BYTES = 16 * 1024  # Docker splits a longer line into fragments of this size


@dataclass(frozen=True)
class Unwrapped:
    """The inner lines of a wrapper. Each was joined from one or more outer lines, its fragments."""

    lines: pa.Array
    rows: Ints  # the outer row of each inner line's last fragment
    fragment_rows: Ints  # the outer rows of all fragments, in order
    fragment_counts: Ints  # of each inner line

    def outer_rows(self, chosen: Mask) -> Ints:
        """The outer rows that the chosen inner lines were joined from."""
        return self.fragment_rows[np.flatnonzero(np.repeat(chosen, self.fragment_counts))]


@dataclass(frozen=True, kw_only=True)
class Wrapper:
    """An envelope around each line of a log: a prefix, or a JSON object."""

    name: str
    pattern: str  # matches its lines; without keys, it is also the text to remove
    replacement: str = ""  # for that text
    unless: str | None = None  # matches lines that only look like its own
    keys: Sequence[str] = ()  # JSON pointers to the inner line
    continued: str | None = None  # matches a line that the next one continues

    def unwrap(self, lines: pa.Array) -> Unwrapped:
        is_wrapped = columns.matches(lines, self.pattern)
        if self.unless and is_wrapped.any():
            is_wrapped &= ~columns.matches(lines, self.unless)
        rows = np.flatnonzero(is_wrapped)
        lines = lines if len(rows) == len(lines) else lines.take(rows)
        if not len(rows):
            return Unwrapped(lines, rows, rows, rows)
        if self.keys:
            inner = pc.coalesce(*extract_pointers(lines, self.keys)).fill_null("")
            is_full = pc.greater_equal(pc.binary_length(inner), _DOCKER_FRAGMENT_BYTES)
            continued = columns.mask(pc.and_not(is_full, pc.ends_with(inner, "\n")))
        else:
            limit = 1 if self.pattern.startswith("^") else None
            inner = pc.replace_substring_regex(lines, self.pattern, self.replacement, max_replacements=limit)
            continued = (
                columns.matches(lines, self.continued) if self.continued else np.zeros(len(rows), bool)
            )
        if self.keys or continued.any():
            inner = pc.binary_join_element_wise(
                pc.ascii_rtrim(inner, "\r\n"), pc.if_else(continued, "", "\n"), ""
            )
        # Fragments lie side by side in memory, so dropping the bounds between them joins them.
        data, bounds = columns.raw(inner)
        last = np.flatnonzero(~continued)
        joined = columns.from_raw(data, bounds[np.concatenate([[0], last + 1])])
        return Unwrapped(joined, rows[last], rows, np.diff(last, prepend=-1))
