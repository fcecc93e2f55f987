"""The mapping from a log's own names for its variables, columns and keys to request fields."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from importlib.resources import files
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns

CATALOGUE: dict[str, Any] = tomllib.loads(files(__package__).joinpath("catalogue.toml").read_text("utf-8"))
Fields: TypeAlias = dict[str, pa.DictionaryArray]
# What sessions need, in the user's words, and the fields that can give it.
NEEDS = {
    "client address": ("client", "client_and_port", "forwarded", "cdn_client", "who"),
    "time": ("time", "date"),
    "URL": ("request", "target", "served", "host_and_target"),
}
_CACHED_NAMES = 1 << 12  # far more than the columns of any log


@lru_cache(_CACHED_NAMES)
def normalised(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _name_index(section: str, prefixes: Iterable[Mapping[str, list[str]]] = ()) -> dict[str, tuple[int, str]]:
    """The rank and the field of each name in a section of the catalogue, alone and after its prefixes."""
    names = {field: list(map(normalised, spellings)) for field, spellings in CATALOGUE[section].items()}
    ranked = [(name, field) for field in names for name in names[field]]
    ranked += [
        (prefix + name, field)
        for group in prefixes
        for prefix in map(normalised, group["names"])
        for field in group["fields"]
        for name in names[field]
    ]
    return {name: (rank, field) for rank, (name, field) in reversed(list(enumerate(ranked)))}


_FIELD_NAMES, _DETAIL_NAMES = _name_index("fields", CATALOGUE["prefixes"].values()), _name_index("details")


def meaning(name: str) -> str | None:
    """The field that a column, key or variable of this name holds, unless it is a detail."""
    return _FIELD_NAMES.get(normalised(name), (0, None))[1]


def detail_meaning(name: str) -> str | None:
    """The detail, such as a response time or a country, that a column, key or variable holds."""
    return _DETAIL_NAMES.get(normalised(name), (0, None))[1]


def _group_by_field(names: Iterable[str], index: Mapping[str, tuple[int, str]]) -> dict[str, list[str]]:
    known = dict.fromkeys(name for name in names if normalised(name) in index)
    by_field: dict[str, list[str]] = {}
    for name in sorted(known, key=lambda name: index[normalised(name)]):
        by_field.setdefault(index[normalised(name)][1], []).append(name)
    return by_field


def meanings(names: Iterable[str]) -> dict[str, list[str]]:
    """Group a log's names by the field that they hold, the most trusted first. Details are left out."""
    by_field = _group_by_field(names, _FIELD_NAMES)

    def reassign(old: str, new: str, spellings: tuple[str, ...]) -> None:
        if moved := [name for name in by_field.get(old, []) if normalised(name) in spellings]:
            by_field[new], by_field[old] = moved, [name for name in by_field[old] if name not in moved]

    if not by_field.keys() & NEEDS["client address"]:
        # The Common Log Format calls the client "host", and tables made from it follow.
        reassign("host", "client", ("host", "hostname"))
    if "request" in by_field:
        # nginx changes the first two when it redirects within itself, and Logstash's path is the log's own.
        reassign("target", "served", ("uri", "documenturi", "path"))
    return {field: aliases for field, aliases in by_field.items() if aliases}


def detail_meanings(names: Iterable[str], header: str = "") -> dict[str, list[str]]:
    """Group a log's names by the detail that they hold, the most trusted first.

    `header` is any text that may identify the server, which decides the unit of a name like `time-taken`.
    """
    by_field = _group_by_field(names, _DETAIL_NAMES)
    for field, pattern in CATALOGUE["duration_servers"].items():
        if "duration" in by_field and re.search(pattern, header):
            by_field.setdefault(field, []).extend(by_field.pop("duration"))
    return by_field


def missing(fields: Iterable[str]) -> list[str]:
    """What a log with these fields lacks for sessions to be built, in the user's words."""
    return [need for need, alternatives in NEEDS.items() if set(alternatives).isdisjoint(fields)]


def merge_aliases(by_field: Mapping[str, list[str]], texts: Mapping[str, pa.Array]) -> Fields:
    """One column for each field, which in each row has the first of its names that has a value."""
    merged = {}
    for field, aliases in by_field.items():
        if present := [texts[name] for name in aliases if name in texts]:
            merged[field] = pc.coalesce(*map(columns.blank_to_null, present)) if present[1:] else present[0]
    if "date" in merged:
        date, time = merged.pop("date"), merged.get("time")
        merged["time"] = date if time is None else _with_date(date, time)
    return {field: columns.encode(text) for field, text in merged.items()}


def _with_date(date: pa.Array, time: pa.Array) -> pa.Array:
    """Put the date before a time of day. A time that has its own date needs none."""
    is_clock = columns.matches(columns.encode(time), r"^\d\d?:\d\d")
    return pc.if_else(is_clock, pc.binary_join_element_wise(date, time, " "), time)
