"""Normalise a request's details: response time, content type, cache status and country.

A value that cannot be read becomes NULL, and never rejects its line.
"""

from collections.abc import Callable
from functools import cache
from importlib.resources import files

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import NULL_TEXT, Floats, Mask, matches
from footfall.logs.formats.names import CATALOGUE, Fields
from footfall.logs.parsing.times import UNREADABLE, read_times

_MILLISECONDS: dict[str, float] = CATALOGUE["duration_units"]
_MAX_DURATION_MS = 30 * 86_400_000  # longer than any connection lasts; such a number is a timestamp
_NUMBER = r"(\d+([.,]\d+)?|\.\d+)([eE][+-]?\d\d?)?"
_THOUSANDS = r"^[1-9]\d{0,2},\d{3}\b"  # 1,234 may be a thousand times what it seems
_SUBSECOND_TIME = r"^\d{13,19}$|^\d{4}-\d\d-\d\dT[\d:]{8}\.\d+Z$"
_STAGES = ("request_stage_s", "target_stage_s", "response_stage_s")  # AWS's parts of a response time
_MEDIA_TYPE = r'^\s*"?(?P<type>[a-z]+/[a-z0-9][\w!#$&^.+-]{0,126})\s*(?:[;,"]|$)'  # as in RFC 6838
_KOSOVO = "XK"  # ISO has given it no code, and geolocation databases use this one


def read_details(fields: Fields, size: int) -> dict[str, pa.Array]:
    """The columns `duration_ms`, `content_type`, `cache_status` and `country` of `size` lines."""
    absent = pa.nulls(size, columns.TEXT)

    def normalised(name: str, normalise: Callable[[pa.Array], pa.Array]) -> pa.DictionaryArray:
        return columns.recode(fields[name], normalise(fields[name].dictionary)) if name in fields else absent

    return {
        "duration_ms": _durations(fields, size),
        "content_type": normalised("content_type", _media_types),
        "cache_status": _flagged_cache_statuses(fields)
        if "cache_hit" in fields
        else normalised("cache_status", _cache_statuses),
        "country": normalised("country", _countries),
    }


def _durations(fields: Fields, size: int) -> pa.Array:
    """Each line's response time in milliseconds, from the first source that has a plausible one."""
    sources: list[Floats] = []
    if "started" in fields and "ended" in fields:
        sources.append(_epoch_milliseconds(fields["ended"]) - _epoch_milliseconds(fields["started"]))
    if all(stage in fields for stage in _STAGES):
        sources.append(np.sum([_milliseconds(fields[stage], "s") for stage in _STAGES], axis=0))
    for unit in _MILLISECONDS:
        if f"duration_{unit}" in fields:
            sources.append(_milliseconds(fields[f"duration_{unit}"], unit))
    if "duration" in fields:
        sources.append(_milliseconds(fields["duration"], None))
    durations = pa.nulls(size, pa.float32())
    for source in sources:
        is_plausible = (source >= 0) & (source <= _MAX_DURATION_MS)
        durations = pc.coalesce(durations, pa.array(source, mask=~is_plausible).cast(pa.float32()))
    return durations


def _milliseconds(column: pa.DictionaryArray, unit: str | None) -> Floats:
    """Read durations in the field's unit, or in the one that a value states, as `0.25s` does. Else NaN."""
    values = column.dictionary
    scales = np.full(len(values), _MILLISECONDS[unit] if unit else np.nan, np.float64)
    is_number = matches(values, f"^{_NUMBER}$")
    if not is_number.all():
        for suffix, scale in _MILLISECONDS.items():
            has_suffix = matches(values, f"^{_NUMBER} ?{suffix}$")
            scales[has_suffix] = scale
            is_number = is_number | has_suffix
        values = pc.utf8_rtrim(values, "".join(_MILLISECONDS) + " ")
    if columns.any_has(values, ","):
        # Seconds are logged to three decimals, so there the comma is a decimal one.
        scales[matches(values, _THOUSANDS) & (scales != _MILLISECONDS["s"])] = np.nan
        values = pc.replace_substring(values, ",", ".")
    numbers = pc.cast(pc.if_else(is_number, values, NULL_TEXT), pa.float64())
    return columns.broadcast(column, numbers.to_numpy(zero_copy_only=False) * scales, np.nan)


def _epoch_milliseconds(column: pa.DictionaryArray) -> Floats:
    """Read times, as NaN if they are in whole seconds, which are too coarse to subtract."""
    is_precise = matches(column.dictionary, _SUBSECOND_TIME)
    micros = read_times(column.dictionary.filter(is_precise), None, "UTC").micros
    milliseconds = np.full(len(is_precise), np.nan)
    milliseconds[is_precise] = np.where(micros == UNREADABLE, np.nan, micros / 1000)
    return columns.broadcast(column, milliseconds, np.nan)


def _media_types(values: pa.Array) -> pa.Array:
    return pc.struct_field(pc.extract_regex(pc.ascii_lower(values), _MEDIA_TYPE), "type")


def _cache_statuses(values: pa.Array) -> pa.Array:
    words = pc.replace_substring_regex(pc.ascii_lower(values), "[^a-z]+", " ")
    patterns = CATALOGUE["cache_statuses"]
    conditions = {status: matches(words, rf"\b({pattern})\b") for status, pattern in patterns.items()}
    return _first_true(conditions).dictionary_decode()


def _flagged_cache_statuses(fields: Fields) -> pa.DictionaryArray:
    """The cache status of a format that gives it as three booleans, as Google Cloud does."""
    hit, validated, looked_up = (
        matches(fields[name], "^true$") for name in ("cache_hit", "cache_validated", "cache_lookup")
    )
    return _first_true({"revalidated": hit & validated, "hit": hit, "miss": looked_up})


def _first_true(conditions: dict[str, Mask]) -> pa.DictionaryArray:
    """The name of the first condition that holds in each row, or NULL."""
    codes = np.select(list(conditions.values()), list(range(len(conditions))), -1)
    return columns.from_codes(codes, list(conditions))


def _countries(values: pa.Array) -> pa.Array:
    codes = pc.ascii_upper(values)
    return pc.if_else(pc.is_in(codes, _country_codes()), codes, NULL_TEXT)


@cache
def _country_codes() -> pa.Array:
    """The ISO 3166 alpha-2 codes, from the time zone database."""
    table = files("tzdata.zoneinfo").joinpath("iso3166.tab").read_text("utf-8")
    return pa.array([_KOSOVO, *(row.split("\t")[0] for row in table.splitlines() if not row.startswith("#"))])
