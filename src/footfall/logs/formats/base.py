"""The base class of log formats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Mask
from footfall.logs.formats.names import Fields


@dataclass(frozen=True, kw_only=True)
class Format:
    """A log format, which extracts the text of each field from lines."""

    name: str
    escapes: str = "none"
    utc: bool = False  # its times are UTC without saying so
    time_format: str | None = None
    logs_referrer: bool = False  # it records referrers, even where a line has no place for one
    splits: Sequence[Mapping[str, Any]] = ()  # fields that regular expressions divide further

    def extract(self, lines: pa.Array) -> tuple[Fields, Mask]:
        """The text of each field, and which lines match this format."""
        raise NotImplementedError

    def _apply_splits(self, fields: Fields, matched: Mask) -> tuple[Fields, Mask]:
        """Add the fields that `splits` capture. A line that fails a required split does not match."""
        for split in self.splits:
            if split["field"] not in fields:
                continue
            groups, has_match = _capture_groups(fields[split["field"]], split["patterns"])
            fields |= {
                name: columns.coalesce(fields.get(name, group), group) for name, group in groups.items()
            }
            matched = matched & has_match if split.get("required") else matched
        return fields, matched


def _capture_groups(column: pa.DictionaryArray, patterns: Sequence[str]) -> tuple[Fields, Mask]:
    """The named groups of the first pattern that each value matches, and the rows that match any."""
    values = column.dictionary
    unmatched = np.ones(len(values), bool)
    groups: dict[str, pa.Array] = {}
    for pattern in patterns:
        if not unmatched.any():
            break
        hits = pa.array(unmatched & columns.matches(values, pattern))
        if not hits.true_count:
            continue
        captured = pc.extract_regex(values.filter(hits), pattern)
        for name in captured.type.names:
            earlier = groups.get(name, pa.nulls(len(values), pa.string()))
            groups[name] = pc.replace_with_mask(earlier, hits, columns.blank_to_null(captured.field(name)))
        unmatched &= ~columns.mask(hits)
    fields = {name: columns.recode(column, group) for name, group in groups.items()}
    return fields, columns.broadcast(column, ~unmatched, False)
