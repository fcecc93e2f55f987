"""Formats with one JSON object on each line."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Mask
from footfall.logs.formats.base import Format
from footfall.logs.formats.names import NEEDS, Fields, detail_meanings, meanings, merge_aliases, missing
from footfall.logs.parsing.expressions import evaluate

_Path: TypeAlias = tuple[str, ...]  # the keys that lead to a value

_SAMPLE_LINES = 200  # parsed in Python to find the keys; enough to meet one that some lines leave out
_MAX_DEPTH = 4  # of the object that holds the request, within those that log shippers put around it
# Caddy's other messages about a request repeat all that its access line has.
CADDY_ERROR = r'(^\{[^{]{0,100}"logger": ?"|^[^{]*\t)http\.(log\.error|handlers)'
# nginx without escape=json writes \xNN, which JSON forbids.
_BARE_HEX = r"([^\\])\\x"
# Loggers and shippers give their own machine's name in these. A column of that name is the site's.
_MACHINE_KEYS = (("hostname",), ("host", "name"))


@dataclass(frozen=True, kw_only=True)
class JsonFormat(Format):
    """A JSON Lines format, whose fields are found by JSON pointer or else by the names of its keys."""

    mark: str = ""  # a regular expression that each of its lines matches
    keys: Mapping[str, list[str]] = field(default_factory=dict)  # each field's JSON pointers
    rewrites: Sequence[Sequence[str]] = ()  # regular expressions and their replacements
    only: Mapping[str, str] = field(default_factory=dict)  # what a visitor's request has at these pointers

    def extract(self, lines: pa.Array) -> tuple[Fields, Mask]:
        matched = columns.matches(lines, self.mark)
        if matched.any():
            matched &= ~columns.matches(lines, CADDY_ERROR)
            lines = columns.replace_where(lines, matched, self._rewritten) if self.rewrites else lines
            matched &= columns.mask(pc.starts_with(lines, "{"))
        if not matched.any():
            return {}, matched
        keys = infer_keys(lines.filter(matched)) if missing(self.keys) else {}
        if missing(self.keys) and missing(keys):
            return {}, np.zeros_like(matched)
        keys |= {name: [*pointers, *keys.get(name, ())] for name, pointers in self.keys.items()}
        pointers = [*(pointer for aliases in keys.values() for pointer in aliases), *self.only]
        texts = dict(zip(pointers, extract_pointers(lines, pointers), strict=True))

        def has_any(names: Sequence[str]) -> Mask:
            values = [texts[pointer] for name in names for pointer in keys.get(name, ())]
            return np.asarray(np.any([columns.mask(text.is_valid()) for text in values], axis=0))

        is_internal = self.are_internal(texts, len(lines)) & has_any(NEEDS["time"])
        matched &= is_internal | (has_any(NEEDS["client address"]) & has_any(NEEDS["URL"]))
        return self._apply_splits(merge_aliases(keys, texts) | internal_field(is_internal), matched)

    def are_internal(self, texts: Mapping[str, pa.Array], size: int) -> Mask:
        """Which lines are no visitor's request, to go by the text at each JSON pointer."""
        is_internal = np.zeros(size, bool)
        for pointer in self.only.keys() & texts.keys():
            is_internal |= ~columns.matches(texts[pointer].fill_null(""), self.only[pointer])
        return is_internal

    def _rewritten(self, lines: pa.Array) -> pa.Array:
        for pattern, replacement in self.rewrites:
            limit = 1 if pattern.startswith("^") else None
            lines = pc.replace_substring_regex(lines, pattern, replacement, max_replacements=limit)
        return lines


def internal_field(is_internal: Mask) -> Fields:
    """The field `internal`, which has a value in the lines that are no visitor's request."""
    return {"internal": columns.from_codes(np.where(is_internal, 0, -1), ["true"])}


def _escape_bare_hex(lines: pa.Array) -> pa.Array:
    if not columns.any_has(lines, "\\"):
        return lines
    has_hex = columns.matches(lines, r"\\x")
    return columns.replace_where(
        lines, has_hex, lambda invalid: pc.replace_substring_regex(invalid, _BARE_HEX, r"\1\\\\x")
    )


def extract_pointers(lines: pa.Array, pointers: Sequence[str]) -> list[pa.Array]:
    """The text at each JSON pointer, and NULL where the key is absent or the line is no JSON."""
    selected = ", ".join(f"found[{index + 1}] as c{index}" for index in range(len(pointers)))
    query = f"select {selected} from (select try(json_extract_string(line, $pointers)) as found from input)"
    table = evaluate(query, {"line": _escape_bare_hex(lines)}, {"pointers": list(pointers)})
    return [column.combine_chunks() for column in table.columns]


def infer_keys(lines: pa.Array) -> dict[str, list[str]]:
    """Each field's JSON pointers, from the names of the keys in a sample of the lines.

    A name is a key's whole path, from the object that gives the most fields. So a request may stand in any
    envelope, and `upstream.status` is no status. Only the time may come from another object.
    """
    sample = lines.take(np.arange(0, len(lines), len(lines) // _SAMPLE_LINES + 1))
    paths: dict[str, _Path] = {}
    for line in _escape_bare_hex(sample).to_pylist():
        with suppress(ValueError, RecursionError):
            paths.update(_leaves(json.loads(line), (), ""))
    objects: dict[_Path, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for pointer, path in paths.items():
        for depth in range(min(len(path), _MAX_DEPTH + 1)):
            if path[depth:] not in _MACHINE_KEYS:
                objects[path[:depth]][".".join(path[depth:])].append(pointer)
    found = [_keys_by_field(objects[root]) for root in sorted(objects, key=len)]
    keys = max(found, key=lambda keys: (not set(missing(keys)) - {"time"}, len(keys)), default={})
    if "time" in missing(keys):
        keys |= next(({"time": other["time"]} for other in found if "time" in other), {})
    return keys


def _keys_by_field(pointers: Mapping[str, list[str]]) -> dict[str, list[str]]:
    by_field = meanings(pointers) | detail_meanings(pointers, " ".join(pointers))
    return {name: [key for alias in aliases for key in pointers[alias]] for name, aliases in by_field.items()}


def _leaves(value: Any, path: _Path, pointer: str) -> Iterator[tuple[str, _Path]]:
    """The JSON pointer and the path of each value that is no object. A list stands for its first."""
    if not isinstance(value, dict):
        yield f"{pointer}/0" if isinstance(value, list) else pointer, path
        return
    for key, child in value.items():
        if key and key.isprintable():
            escaped = key.replace("~", "~0").replace("/", "~1")
            yield from _leaves(child, (*path, *key.split(".")), f"{pointer}/{escaped}")
