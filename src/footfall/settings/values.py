"""Parsers for settings. Each takes command-line text or a native value, and raises ValueError."""

import ipaddress
import os
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = r"(\d+(?:\.\d+)?) *(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)?"
UNITS = {"h": "hours", "d": "days", "w": "weeks"}
AGO = rf"(\d{{1,4}})([{''.join(UNITS)}])"  # so long before now
NAMED_PERIODS = {  # each one's length, and how many of those it lies back
    "today": ("days", 0),
    "yesterday": ("days", 1),
    "this-week": ("weeks", 0),
    "last-week": ("weeks", 1),
    "this-month": ("months", 0),
    "last-month": ("months", 1),
}
_METHODS = "GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS"


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("give some text")
    return value


def is_address(site: str) -> bool:
    return bool(re.match("(?i)https?://[^/]", site))


def place(value: Any) -> str:
    """Parse where a site's pages are: a folder or an http(s) address."""
    given = text(os.fspath(value) if isinstance(value, os.PathLike) else value)
    if not is_address(given) and not Path(given).expanduser().is_dir():
        raise ValueError("give a folder that exists, or an address such as https://example.org")
    return given


def file(value: Any) -> str:
    """Parse a file's name into its absolute path, which a later run in another folder can still use."""
    path = Path(text(os.fspath(value) if isinstance(value, os.PathLike) else value)).expanduser()
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise ValueError("give a file that exists")
    return str(path.absolute())


def boolean(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("give true or false")
    return value


def one_of(choices: Sequence[str]) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if str(value).lower() not in choices:
            raise ValueError(f"choose from {', '.join(choices)}")
        return str(value).lower()

    return parse


def whole(low: int, high: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if not str(value).isdecimal() or not low <= int(value) <= high:
            raise ValueError(f"give a whole number from {low:,} to {high:,}")
        return int(value)

    return parse


def number(low: float, high: float) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        if not re.fullmatch(r"\d*\.?\d+(e-?\d+)?", str(value)) or not low <= float(value) <= high:
            raise ValueError(f"give a number from {low} to {high}")
        return float(value)

    return parse


def duration(value: Any) -> float:
    """Parse a length of time into seconds. A bare number counts minutes."""
    if isinstance(value, timedelta):
        value = f"{value.total_seconds()}s"
    found = re.fullmatch(_DURATION, str(value).strip().lower())
    seconds = float(found[1]) * _SECONDS[(found[2] or "m")[0]] if found else 0
    if not 0 < seconds <= 3650 * 86400:
        raise ValueError("give a length of time, such as 90s, 45m or 2h")
    return seconds


def size(value: Any) -> int:
    """Parse a size such as 2GiB into bytes."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", str(value).strip().lower())
    count = float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ") if found else 0
    if not 10**8 <= count <= 10**15:
        raise ValueError("give a size of 100MB or more, such as 2GiB or 1500MB")
    return int(count)


def moment(value: Any) -> str:
    """Parse a date or time into ISO 8601. A date stays a date, so that `until` can include its day.

    A relative date stays as it is, since only the site's clock can place it.
    """
    if (word := str(value).strip().lower()) in NAMED_PERIODS or re.fullmatch(AGO, word):
        return word
    for kind in (date, datetime):
        try:
            return kind.fromisoformat(str(value)).isoformat()
        except ValueError:
            continue
    raise ValueError(
        "give a date or time, such as 2026-03-01 or 2026-03-01T09:00, "
        f"or 24h, 7d, 4w, {', '.join(NAMED_PERIODS)}"
    )


def timezone(value: Any) -> str:
    try:
        return ZoneInfo(str(value)).key
    except (KeyError, OSError, ValueError):
        raise ValueError("give a zone's name, such as UTC or Europe/Paris") from None


def network(value: Any) -> str:
    try:
        return str(ipaddress.ip_network(str(value).strip(), strict=False))
    except ValueError:
        raise ValueError("give an address or a range, such as 192.0.2.0/24") from None


def endpoint(value: Any) -> str:
    found = re.fullmatch(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:]+\]):(\d+)", text(value))
    if not found or int(found[4]) > 65535:
        raise ValueError("give a host and a port, such as tcp://10.0.0.5:8786")
    return str(value)


def host(value: Any) -> str:
    return re.sub(r"^\w+://|(:\d+)?/*$", "", text(value).strip().lower())


def visitor_rule(value: Any) -> str:
    field, _, pattern = text(value).partition(":")
    if field in ("agent", "referrer"):
        if not pattern.strip("* "):
            raise ValueError(f"{field}: needs a pattern, such as {field}:*example*")
        return str(value)
    try:
        return network(value)
    except ValueError:
        raise ValueError(
            "give an address, a range such as 192.0.2.0/24, agent:PATTERN or referrer:PATTERN"
        ) from None


def path_pattern(value: Any) -> str:
    if not text(value).startswith(("/", "*")):
        raise ValueError("a pattern starts with / or *")
    return str(value)


def _typed(value: Any) -> str:
    """Text that a query can take. Bytes that are no UTF-8 reach Python as lone surrogates."""
    if re.search("[\ud800-\udfff]", text(value)):
        raise ValueError("give text in UTF-8")
    return str(value).strip()


def step(value: Any) -> str:
    """Parse a page pattern, or a method and one. An address such as https://example.org/a gives its path."""
    found = re.fullmatch(
        rf"(?is)(?:({_METHODS})\s+)?(?:https?://[^/]+)?([/*].*|[\w*-]+\.[\w.*-]+/.*)", _typed(value)
    )
    if not found:
        raise ValueError("give a page pattern such as /thanks*, or a method and one, such as 'POST /contact'")
    return f"{found[1].upper()} {found[2]}" if found[1] else found[2]


def steps(value: Any) -> tuple[str, ...]:
    """Parse a funnel: a list in which each is a step or the name of a goal."""
    if not isinstance(value, list | tuple) or not value:
        raise ValueError('give a list of steps, such as ["/pricing", "POST /signup"]')
    return tuple(map(_typed, value))


def goal(value: Any) -> str:
    """Parse NAME=STEP. With no step, it removes the goal."""
    name, mark, rest = _typed(value).partition("=")
    if not mark or not name.strip() or "/" in name:
        raise ValueError("give NAME=STEP, such as signup=/thanks or 'contact=POST /contact'")
    return f"{name.strip()}={rest.strip() and step(rest)}"


def conditions(value: Any) -> tuple[str, ...]:
    """Parse one or several of NAME=VALUE and NAME!=VALUE, or a mapping from names to values."""
    if isinstance(value, Mapping):
        value = [f"{name}={'' if wanted is None else wanted}" for name, wanted in value.items()]
    return each(_condition)(value)


def _condition(value: Any) -> str:
    found = re.fullmatch(r"(?s)([\w-]+)\s*(!?=)\s*(.*)", _typed(value))
    if not found:
        raise ValueError("give NAME=VALUE or NAME!=VALUE, such as device=mobile or 'page=/blog/*'")
    return f"{found[1].lower().replace('-', '_')}{found[2]}{found[3]}"


def each(parse: Callable[[Any], str]) -> Callable[[Any], tuple[str, ...]]:
    """A parser for one value or a list of them."""
    return lambda value: tuple(map(parse, value if isinstance(value, list | tuple) else [value]))


def table(parse: Callable[[Any], Any]) -> Callable[[Any], dict[str, Any]]:
    def parse_table(value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise ValueError('give a table, with lines such as "key" = value')
        return {str(key): parse(item) for key, item in value.items()}

    return parse_table


def aliases(value: Any) -> dict[str, str]:
    pairs = table(text)(value)
    for old, new in pairs.items():
        if not (old.startswith("/") and new.startswith("/")):
            raise ValueError(f"both {old!r} and {new!r} must start with /")
        if "*" in old[:-1] + new[:-1] or (new.endswith("*") and not old.endswith("*")):
            raise ValueError(f"in {old!r} = {new!r}, * may only end the first name, or both")
    return pairs
