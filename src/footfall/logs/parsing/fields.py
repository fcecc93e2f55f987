"""Decode and validate the text of a format's fields, and type it as request columns."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import (
    NULL_TEXT,
    TEXT,
    Mask,
    blank_to_null,
    mask,
    matches,
    recode,
    replace_where,
    split_once,
)
from footfall.logs.formats.names import Fields
from footfall.logs.parsing import addresses, escapes
from footfall.logs.parsing.details import read_details
from footfall.logs.parsing.times import UNREADABLE, read_times

SCHEMA = pa.schema(
    {
        "time": pa.timestamp("us"),
        **dict.fromkeys(("peer", "forwarded", "agent", "method", "host", "path", "query"), TEXT),
        "status": pa.int16(),
        "bytes": pa.int64(),
        **dict.fromkeys(("referrer", "purpose"), TEXT),
        "utc_offset": pa.int16(),
        "logs_agent": pa.bool_(),  # the line has a field for the agent, even if that is empty
        "duration_ms": pa.float32(),
        **dict.fromkeys(("content_type", "cache_status", "country"), TEXT),
        "logs_referrer": pa.bool_(),  # the line's format records referrers, even if this request had none
    }
)
_MAX_DIGITS = 18  # of a number that is sure to fit in 64 bits
_MAX_VERSION_LENGTH = 4  # of the text after `HTTP/`; a longer one is part of the URL
_DECIMAL = r"\d+([.,]\d+)?([eE]\+?\d\d?)?"
_ABSOLUTE_URL = r"^[a-zA-Z][a-zA-Z0-9+]*://(?P<host>[^/?]*)(?P<target>.*)$"
_URL_WITHOUT_SCHEME = r"^([\w-]+(\.[\w-]+)+(:\d+)?/)"


@dataclass(frozen=True)
class Dialect:
    """How a format spells its values."""

    escapes: str
    time_format: str | None
    zone: str
    logs_referrer: bool  # a line with no referrer field had no referrer


@dataclass(frozen=True)
class Requests:
    """The result of reading lines in one format."""

    table: pa.Table  # one row for each line
    valid: Mask
    internal: Mask  # no visitor's request and no fault, as one that a CDN makes of itself
    ids: pa.DictionaryArray | None  # of the requests, if several lines may tell of one
    faults: Mapping[str, Mask]  # the lines that each reason rejects, if they match the format
    zoneless: Mask  # valid, but its time states no zone


def to_requests(fields: Fields, matched: Mask, dialect: Dialect) -> Requests:
    """Build the request columns. A valid line has a time, and no impossible status, method or client."""
    absent = columns.from_codes(np.full(len(matched), -1), [])

    def text(name: str, change: Callable[[pa.Array], pa.Array] | None = None) -> pa.DictionaryArray:
        if name not in fields:
            return absent
        values = blank_to_null(escapes.undo(dialect.escapes, name, fields[name].dictionary))
        return recode(fields[name], change(values) if change else values)

    time = fields.get("time", absent)
    times = read_times(time.dictionary, dialect.time_format, dialect.zone)
    micros = columns.broadcast(time, times.micros, UNREADABLE)
    # HAProxy gives an aborted request the status -1.
    stated = text("status", lambda codes: pc.if_else(pc.equal(codes, "-1"), "0", codes))
    status = _integers(stated)
    code = status.fill_null(-1).to_numpy()
    is_status = ((code >= 100) & (code <= 999)) | (code == 0)

    method, target = _split_request(text("request"))
    target = columns.coalesce(columns.coalesce(text("target"), target), text("served"))
    target = columns.coalesce(text("host_and_target", lambda urls: columns.join("http://", urls)), target)
    host, path, query = _split_target(target)
    client = columns.coalesce(text("client"), text("client_and_port", addresses.without_port))
    peer, forwarded = _split_client(client)
    method = columns.coalesce(text("method"), method)
    # A layout can fit another format's line by chance, and then puts nonsense in these fields.
    faults = {
        "its time cannot be read": micros == UNREADABLE,
        "its status cannot be read": ~is_status & (columns.codes(stated) >= 0),
        "its method cannot be read": matches(method, r"^[\d.:]+$|^/"),
        "its client cannot be read": matches(peer, r"[ /]|^\d{4}-\d\d-\d\dt")
        | ("client_and_port" in fields and ~matches(fields["client_and_port"], r":\d+$")),
    }
    internal = matched & (columns.codes(fields.get("internal", absent)) >= 0)
    valid = matched & ~internal & ~np.any(list(faults.values()), axis=0)
    forwarded = columns.coalesce(text("forwarded", addresses.hops), forwarded)
    if "cdn_client" in fields:  # it is believed if all the hops after it are trusted
        hops = [hop.dictionary_decode() for hop in (text("cdn_client"), forwarded)]
        forwarded = columns.encode(pc.coalesce(pc.binary_join_element_wise(*hops, ", "), *hops))
    table = {
        "time": micros,
        "peer": peer,
        "forwarded": forwarded,
        "agent": text("agent"),
        "method": method,
        "host": columns.coalesce(text("host", addresses.hosts), host),
        "path": path,
        "query": columns.coalesce(query, text("query", lambda args: blank_to_null(pc.utf8_ltrim(args, "?")))),
        "status": pc.if_else(is_status, status, None),
        "bytes": _integers(fields.get("bytes", absent)),
        "referrer": text("referrer"),
        "purpose": text("purpose"),
        "utc_offset": columns.broadcast(time, times.offsets, 0),
        "logs_agent": columns.codes(fields.get("agent", absent)) >= 0,
        **read_details(fields, len(matched)),
        "logs_referrer": (columns.codes(fields.get("referrer", absent)) >= 0) | dialect.logs_referrer,
    }
    zoneless = columns.broadcast(time, times.zoneless, False) & valid
    ids = text("request_id") if "request_id" in fields else None
    return Requests(pa.table(table).cast(SCHEMA), valid, internal, ids, faults, zoneless)


def _integers(column: pa.DictionaryArray) -> pa.Array:
    """Parse whole numbers, also as a spreadsheet writes them. Anything else is NULL."""

    def respell(text: str) -> str | None:
        if re.fullmatch(r"\d{1,3}([,.'\s]\d{3})+", text, re.ASCII) or re.fullmatch(r"[\d\xa0\u202f]+", text):
            return re.sub(r"\D", "", text)
        if not re.fullmatch(_DECIMAL, text):
            return None
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else None

    values = pc.ascii_ltrim(column.dictionary, "+")
    values = replace_where(
        values, ~mask(pc.ascii_is_decimal(values)) & matches(values, r"^\d"), columns.elementwise(respell)
    )
    whole = pc.and_(pc.ascii_is_decimal(values), pc.less_equal(pc.binary_length(values), _MAX_DIGITS))
    return pc.cast(pc.if_else(whole, values, NULL_TEXT), pa.int64()).take(column.indices)


def _split_client(client: pa.DictionaryArray) -> tuple[pa.DictionaryArray, pa.DictionaryArray]:
    """The peer, and the X-Forwarded-For list that some servers write in its place."""
    values = client.dictionary
    is_list = mask(pc.match_substring(values, ","))
    last = replace_where(
        values, is_list, lambda lists: pc.ascii_trim_whitespace(split_once(lists, ",", last=True)[1])
    )
    return recode(client, addresses.clients(last)), recode(client, pc.if_else(is_list, values, NULL_TEXT))


def _split_request(request: pa.DictionaryArray) -> tuple[pa.DictionaryArray, pa.DictionaryArray]:
    """The method and target of a request line: `GET /a b HTTP/1.1`, `GET /a` or just `/a`.

    Anything else, such as a TLS greeting, has neither.
    """
    first, rest = split_once(request.dictionary, " ")
    first = columns.encode(first)
    is_method, is_target = matches(first, "^[A-Za-z][A-Za-z_-]{1,24}$"), matches(first, "^(/|https?://)")
    is_method &= mask(rest.is_valid())
    rest = pc.if_else(is_target, request.dictionary, pc.if_else(is_method, rest, NULL_TEXT))
    target, version = split_once(rest, " HTTP/", last=True)
    target = pc.if_else(
        pc.greater(pc.binary_length(version), _MAX_VERSION_LENGTH).fill_null(False), rest, target
    )
    method = columns.from_codes(np.where(is_method, columns.codes(first), -1), first.dictionary)
    return method.take(request.indices), recode(request, pc.ascii_trim_whitespace(target))


def _split_target(target: pa.DictionaryArray) -> tuple[pa.DictionaryArray, ...]:
    """The host, decoded path and query of a request target, which may be an absolute URL."""
    values = target.dictionary
    is_absolute = ~mask(pc.starts_with(values, "/"))
    absolute = pc.replace_substring_regex(
        values.filter(is_absolute), _URL_WITHOUT_SCHEME, r"http://\1", max_replacements=1
    )
    found = pc.extract_regex(absolute, _ABSOLUTE_URL)
    host = replace_where(
        pa.nulls(len(values), pa.string()), is_absolute, lambda _: addresses.hosts(pc.struct_field(found, 0))
    )
    rooted = pc.replace_substring_regex(pc.struct_field(found, 1), "^/?", "/", max_replacements=1)
    path, query = split_once(replace_where(values, is_absolute, lambda _: rooted), "?")
    path = escapes.percents(path, keep=b"/")  # an encoded slash is no separator
    return recode(target, host), recode(target, path), recode(target, blank_to_null(query, ("",)))
