"""What all formats share: the catalogue, and the meaning of column names."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Mask

CATALOGUE: dict[str, Any] = tomllib.loads(files(__package__).joinpath("catalogue.toml").read_text("utf-8"))
Fields: TypeAlias = dict[str, pa.DictionaryArray]


@dataclass(frozen=True, kw_only=True)
class Format:
    name: str
    escapes: str = "none"
    utc: bool = False  # its times are UTC without saying so
    time_format: str | None = None

    def cut(self, lines: pa.Array) -> tuple[Fields, Mask]:
        """The text of each field, and which lines have this format's shape."""
        raise NotImplementedError


@lru_cache(1 << 12)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


_MEANINGS: dict[str, tuple[int, str]] = {
    _plain(name): (rank, field)
    for field, names in CATALOGUE["fields"].items()
    for rank, name in enumerate(names)
}


def meaning(name: str) -> str | None:
    """The field that a column, key or variable of this name holds."""
    return _MEANINGS.get(_plain(name), (0, None))[1]


def meanings(names: Iterable[str]) -> dict[str, list[str]]:
    """For each field, the names that hold it, the most trusted first."""
    found: dict[str, list[str]] = {}
    for name in sorted({it: None for it in names if meaning(it)}, key=lambda it: _MEANINGS[_plain(it)]):
        found.setdefault(_MEANINGS[_plain(name)][1], []).append(name)
    hosts = [it for it in found.get("host", []) if _plain(it) in ("host", "hostname")]
    if hosts and not found.keys() & {"client", "client_and_port", "forwarded", "who"}:
        # The Common Log Format calls the client "host", and tables made from it follow.
        found["client"], found["host"] = hosts, [it for it in found["host"] if it not in hosts]
    served = [it for it in found.get("target", []) if _plain(it) in ("uri", "documenturi")]
    if served and "request" in found:  # nginx changes these when it redirects within itself
        found["served"], found["target"] = served, [it for it in found["target"] if it not in served]
    return {field: held for field, held in found.items() if held}


def missing(fields: Iterable[str]) -> list[str]:
    """What a log with these fields lacks for sessions to be built."""
    needs = {
        "client address": {"client", "client_and_port", "forwarded", "who"},
        "time": {"time", "date"},
        "URL": {"request", "target", "host_and_target"},
    }
    return [need for need, holders in needs.items() if not holders.intersection(fields)]


def gather(names: Mapping[str, list[str]], texts: Mapping[str, pa.Array]) -> Fields:
    """Each field's column: in each row, the first of its names that has a value."""
    found = {}
    for field, held in names.items():
        if present := [texts[name] for name in held if name in texts]:
            found[field] = pc.coalesce(*map(columns.blank_to_null, present)) if present[1:] else present[0]
    if "date" in found:
        date, time = found.pop("date"), found.get("time")
        found["time"] = date if time is None else _dated(date, time)
    return {field: columns.encode(text) for field, text in found.items()}


def _dated(date: pa.Array, time: pa.Array) -> pa.Array:
    """Put the date before a time of day. A time that has its own date needs none."""
    is_clock = columns.matches(columns.encode(time), r"^\d\d?:\d\d")
    return pc.if_else(is_clock, pc.binary_join_element_wise(date, time, " "), time)
