"""Read times as microseconds since 1970, in UTC."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Ints, Mask, any_has, join, mask, matches, raw, replace_where
from footfall.errors import FootfallError
from footfall.logs.parsing.expressions import evaluate
from footfall.terminal import printable

UNREADABLE = -1  # in position of a time; no valid one is negative
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_EPOCH_YEAR, _END_YEAR = 1970, 2200  # a time outside these years is a misread field
_END_MICROS = np.datetime64(str(_END_YEAR), "us").astype(np.int64)
# The day since 1970 on which each month of those years starts.
_MONTH_STARTS = (
    np.arange(f"{_EPOCH_YEAR}-01", f"{_END_YEAR}-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)
)
_MONTH_KEYS = np.array([int.from_bytes(month.encode()) for month in MONTHS])
_LOWER_CASE_BIT = 0x20  # of an ASCII letter
_CLF_EXAMPLE = "10/Mar/2026:10:00:00 +0000"  # gives the position of each digit and separator
# An epoch time's size tells its unit: below each limit it is in s, ms, µs and ns, and beyond them no time.
_EPOCH_LIMITS, _EPOCH_MICROS = [1e11, 1e14, 1e17, 1e20], np.array([1e6, 1e3, 1, 1e-3, 0])
_MIN_EPOCH_MICROS = 1e14  # March 1973, before which the units overlap
# The strptime patterns that are tried, each date with each time of day.
_CLOCKS = ("%H:%M:%S", "%H:%M:%S.%f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_DATES = (
    *("%d/%b/%Y:", "%d/%b/%Y ", "%d-%b-%Y ", "%d %b %Y ", "%a, %d %b %Y ", "%b %d, %Y ", "%b %d %Y "),
    *("%d %B %Y ", "%B %d, %Y ", "%d.%m.%Y ", "%Y/%m/%d ", "%Y-%m-%d "),
)
_OFFSET = r"(?:Z|UTC|GMT|(?:UTC|GMT)?(?P<hours>[+-]\d\d):?(?P<minutes>\d\d)?)(?: [A-Z]+)?"
_ENDS_IN_OFFSET = rf"^(?P<local>.*:\d\d(?:[.,]\d+)?(?: [AP]M)?) ?{_OFFSET}(?P<name>)(?P<rest>)$"
# The codes of C's strftime that DuckDB's strptime lacks, in the C locale.
_SHORTHANDS = {
    "%F": "%Y-%m-%d", "%D": "%m/%d/%y", "%x": "%m/%d/%y", "%c": "%a %b %d %H:%M:%S %Y",
    "%T": "%H:%M:%S", "%X": "%H:%M:%S", "%R": "%H:%M", "%r": "%I:%M:%S %p",
    "%e": "%d", "%h": "%b", "%k": "%H", "%l": "%I", "%P": "%p", "%t": "\t",
}  # fmt: skip
_NUMERIC_DATE = r"^(?P<first>\d\d?)(?P<mark>[/-])(?P<second>\d\d?)[/-](?P<year>\d{4}|\d\d) "


@dataclass(frozen=True)
class Times:
    """Parsed times, with one element for each text."""

    micros: Ints
    offsets: Ints  # the minutes by which the text was ahead of UTC
    zoneless: Mask  # the text stated no zone


def read_times(texts: pa.Array, pattern: str | None, zone: str) -> Times:
    """Parse times in any known spelling, or else by a strptime pattern. Zoneless ones are in `zone`."""
    texts = pc.ascii_trim(texts, "[]") if any_has(texts, "[") and "[" not in (pattern or "") else texts
    if pattern and pattern.startswith("%s"):  # seconds since 1970, and perhaps their fraction
        texts, pattern = pc.replace_substring_regex(texts, r"\D", "."), None
    micros, offsets = _read_clf(texts)
    if pattern:
        micros[:] = UNREADABLE
    zoneless = np.zeros(len(texts), bool)
    unread = np.flatnonzero(micros == UNREADABLE)
    if len(unread) and not pattern:
        micros[unread] = _read_epochs(texts.take(unread))
        unread = unread[(micros[unread] == UNREADABLE) & matches(texts.take(unread), r"\d:\d\d")]
    if len(unread):
        micros[unread], offsets[unread], zoneless[unread] = _read_strptime(texts.take(unread), pattern, zone)
    return Times(np.where((micros >= 0) & (micros < _END_MICROS), micros, UNREADABLE), offsets, zoneless)


def spelled_out(pattern: str) -> str:
    """A strftime pattern with one code for each part of the time."""
    return re.sub("%[-_0^EO]?(.)", lambda code: _SHORTHANDS.get(f"%{code[1]}", f"%{code[1]}"), pattern)


def time_regex(pattern: str) -> str:
    """A regular expression for the times that a strftime pattern writes. A number may be padded."""
    shapes = {"%z": r"(?:Z|[+-][\d:]+)", "%Z": r"[\w+-]+", "%%": "%"}
    parts = re.split("(%.)", spelled_out(pattern))
    return "".join(shapes.get(part, r" ?\w+") if part[:1] == "%" else re.escape(part) for part in parts)


def _read_clf(texts: pa.Array) -> tuple[Ints, Ints]:
    """Parse the Common Log Format's time, which has a fixed width, to microseconds and UTC offsets."""
    micros = np.full(len(texts), UNREADABLE)
    fits = mask(pc.equal(pc.binary_length(texts), len(_CLF_EXAMPLE)))
    data, bounds = raw(texts.filter(fits))
    letters = np.ascontiguousarray(data[bounds[0] :].reshape(-1, len(_CLF_EXAMPLE)).T)
    sign = letters[_CLF_EXAMPLE.index("+")]
    valid = (sign == ord("+")) | (sign == ord("-"))
    for position, letter in enumerate(_CLF_EXAMPLE):
        if letter.isdigit():
            valid &= letters[position] - np.uint8(ord("0")) < 10
        elif letter in "/: ":
            valid &= letters[position] == ord(letter)

    def two_digits(start: int) -> Ints:
        tens, ones = letters[start : start + 2].astype(np.int64) - ord("0")
        return np.asarray(tens * 10 + ones)

    day, century, year, hour, minute, second, zone_hours, zone_minutes = (
        two_digits(digits.start()) for digits in re.finditer(r"\d\d", _CLF_EXAMPLE)
    )
    name = (letters[_CLF_EXAMPLE.index("Mar") :][:3] | _LOWER_CASE_BIT).astype(np.int64)
    key = name[0] << 16 | name[1] << 8 | name[2]
    month = np.argsort(_MONTH_KEYS).take(np.sort(_MONTH_KEYS).searchsorted(key), mode="clip")
    months = (century * 100 + year - _EPOCH_YEAR) * 12 + month
    days = _MONTH_STARTS.take(months, mode="clip") + day - 1
    valid &= (_MONTH_KEYS[month] == key) & (day > 0) & (days < _MONTH_STARTS.take(months + 1, mode="clip"))
    valid &= (hour < 24) & (minute < 60) & (second <= 60) & (zone_hours < 24) & (zone_minutes < 60)
    offset = (zone_hours * 60 + zone_minutes) * np.where(sign == ord("-"), -1, 1)
    seconds = ((days * 24 + hour) * 60 + minute - offset) * 60 + second
    offsets = np.zeros(len(texts), np.int16)
    micros[fits], offsets[fits] = np.where(valid, seconds * 10**6, UNREADABLE), np.where(valid, offset, 0)
    return micros, offsets


def _read_epochs(texts: pa.Array) -> Ints:
    """Parse Unix times in seconds, milliseconds, microseconds or nanoseconds."""
    numeric = matches(texts, r"^\d{9,19}(\.\d+)?$|^\d\.\d{9,}[eE]\+?\d\d?$|^\d\.\d+e\+09$")
    values = pc.cast(texts.filter(numeric), pa.float64()).to_numpy()
    scale = _EPOCH_MICROS[np.searchsorted(_EPOCH_LIMITS, values)]
    micros = np.full(len(texts), UNREADABLE)
    micros[numeric] = np.where(values * scale >= _MIN_EPOCH_MICROS, np.round(values * scale), UNREADABLE)
    return micros


def _read_strptime(texts: pa.Array, pattern: str | None, zone: str) -> tuple[Ints, Ints, Mask]:
    """Parse any other spelling with DuckDB's strptime, after taking off the UTC offset."""
    before, *after = re.split("%z ?%Z|%[zZ]", spelled_out(pattern or ""), maxsplit=1)
    if after:  # an abbreviation such as CST is of several zones, so it states none
        stated_zone = f"(?:{_OFFSET}|(?P<name>[A-Za-z]+))"
        regex = f"^(?P<local>{time_regex(before)}){stated_zone}(?P<rest>{time_regex(*after)})$"
    else:
        regex = _ENDS_IN_OFFSET
    zulu = mask(pc.ends_with(texts, "Z"))
    local = replace_where(texts, zulu, lambda marked: pc.utf8_rtrim(marked, "Z"))
    rows = np.flatnonzero(~zulu)
    found = pc.extract_regex(texts.take(rows), regex)
    rows, found = rows[mask(found.is_valid())], found.drop_null()
    stated = np.zeros(len(texts), bool)
    stated[rows] = True
    local = replace_where(local, stated, lambda _: join(found.field("local"), found.field("rest")))
    stated[rows] = mask(pc.equal(found.field("name"), ""))
    sign = np.where(mask(pc.starts_with(found.field("hours"), "-")), -1, 1)
    offsets = np.zeros(len(texts), np.int64)
    offsets[rows] = sign * (_unsigned(found.field("hours")) * 60 + _unsigned(found.field("minutes")))
    zoneless = ~(zulu | stated)

    if pattern:
        patterns = ["".join([before, *after]).rstrip("Z ")]
    else:
        patterns = [day + clock for day in (*_numeric_date_patterns(local), *_DATES) for clock in _CLOCKS]
    micros = evaluate(
        """select epoch_us(case when zoneless then timezone($zone, time)::timestamp else time end)
        from (
            select zoneless, coalesce(
                case when $iso and local like '____-__-__%'
                    then try_cast(replace(local, ',', '.') as timestamp) end,
                try_strptime(local, $patterns)) as time
            from input)""",
        {"local": local, "zoneless": zoneless & (zone != "UTC")},
        {"zone": zone, "iso": not pattern, "patterns": patterns},
    ).column(0)
    utc = micros.fill_null(0).to_numpy() - offsets * 60 * 10**6
    return np.where(mask(micros.is_valid()), utc, UNREADABLE), offsets, zoneless


def _unsigned(texts: pa.Array) -> Any:
    return pc.cast(pc.utf8_lpad(pc.utf8_ltrim(texts, "+-"), 1, "0"), pa.int64()).to_numpy()


def _numeric_date_patterns(texts: pa.Array) -> list[str]:
    """The strptime pattern of dates such as 01/02/2026. Fails unless they show which number is the month."""
    texts = texts.filter(matches(texts, _NUMERIC_DATE))
    if not len(texts):
        return []
    found = pc.extract_regex(texts, _NUMERIC_DATE)
    first, second = _unsigned(found.field("first")), _unsigned(found.field("second"))
    if (first > 12).any() == (second > 12).any() and (first != second).any():
        example = printable(texts[int(np.argmax(first != second))].as_py(), 40)
        raise FootfallError(
            f"in the time {example}, either the day or the month may come first. "
            "Say which, as in --time-format '%d/%m/%Y %H:%M:%S'."
        )
    order = ["%d", "%m"] if (first > 12).any() else ["%m", "%d"]
    year = "%Y " if len(found.field("year")[0].as_py()) == 4 else "%y "
    return [found.field("mark")[0].as_py().join([*order, year])]
