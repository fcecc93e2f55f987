"""Undo the escapes that servers and browsers write. Escapes become bytes first, and then text."""

import re
import string

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import any_has, elementwise, from_raw, mask, matches, raw, replace_where

_BACKSLASHED = re.compile(rb'\\(?:x([0-9a-fA-F]{2})|(["\\]))')
_STRAY_BYTE = re.compile("[\udc80-\udcff]")  # how surrogateescape keeps a byte that is no UTF-8
# The value of each byte as a hexadecimal digit, or -1.
_HEX = np.array([int(chr(byte), 16) if chr(byte) in string.hexdigits else -1 for byte in range(256)])
_CONTROLS = bytes([*range(32), 127])  # stay escaped, so that no value can break a line or drive a terminal


def _as_text(data: bytes) -> str:
    """Decode UTF-8. Other bytes are percent-encoded, since their encoding is unknown."""
    return _STRAY_BYTE.sub(lambda match: f"%{ord(match[0]) & 255:02X}", data.decode(errors="surrogateescape"))


def _unbackslash(value: str) -> str:
    def undo(found: re.Match[bytes]) -> bytes:
        byte = found[2] or bytes([int(found[1], 16)])
        return b"%%%02X" % byte[0] if byte in _CONTROLS else byte

    return _as_text(_BACKSLASHED.sub(undo, value.encode()))


def _undo_backslashes(values: pa.Array) -> pa.Array:
    """Undo Apache's and nginx's `\\"`, `\\\\` and `\\xNN`."""
    if not any_has(values, "\\"):
        return values
    return replace_where(values, mask(pc.match_substring(values, "\\")), elementwise(_unbackslash))


def percents(values: pa.Array, keep: bytes = b"", marker: str = "%") -> pa.Array:
    """Decode `%NN`, except for control characters and the bytes to keep."""
    if not any_has(values, marker):
        return values
    escaped = matches(values, marker + "[0-9a-fA-F]{2}")
    return replace_where(
        values, escaped, lambda encoded: _decode_percents(encoded, ord(marker), _CONTROLS + keep)
    )


def _decode_percents(values: pa.Array, marker: int, keep: bytes) -> pa.Array:
    """Percent-decode with no loop over the values, since on a non-Latin site every path is encoded."""
    data, bounds = raw(values)
    data = data.copy()
    offsets = np.flatnonzero(data == marker)
    offsets = offsets[offsets + 2 < bounds[np.searchsorted(bounds, offsets, side="right")]]
    high, low = _HEX[data[offsets + 1]], _HEX[data[offsets + 2]]
    valid = (high >= 0) & (low >= 0)
    offsets, byte = offsets[valid], (high * 16 + low)[valid]
    kept = np.isin(byte, list(keep))
    digits = np.frombuffer(b"0123456789ABCDEF", np.uint8)
    data[offsets[kept] + 1], data[offsets[kept] + 2] = digits[byte[kept] // 16], digits[byte[kept] % 16]
    offsets = offsets[~kept]
    data[offsets] = byte[~kept]
    decoded = from_raw(
        np.delete(data, np.concatenate([offsets + 1, offsets + 2])), bounds - 2 * offsets.searchsorted(bounds)
    )
    try:
        decoded.validate(full=True)
    except pa.ArrowInvalid:
        return pa.array(map(_as_text, decoded.view(pa.binary()).to_pylist()), pa.string())
    return decoded


def undo(style: str, field: str, values: pa.Array) -> pa.Array:
    """Undo the escapes that a format of the given style puts into one field."""
    if style == "cloudfront":
        values = percents(values)
        values = percents(values) if field == "agent" else values  # older logs encode it twice
    elif style == "w3c" and field in ("agent", "forwarded"):
        values = pc.replace_substring(values, "+", " ")
    elif style in ("form", "akamai"):
        if field == "agent":  # a plus is a space only where all spaces are written so
            is_form = matches(values, r"^[^ ]*\+(\(|%28)") & ~matches(values, "%20")
            values = replace_where(values, is_form, lambda agents: pc.replace_substring(agents, "+", " "))
        if style == "akamai" and field in ("agent", "forwarded"):
            values = percents(values)
        elif style == "akamai" and field == "referrer":
            values = replace_where(values, matches(values, "(?i)^[a-z-]+%3A"), percents)
    elif style == "haproxy":
        values = percents(values, marker="#")
    if style != "backslash":  # elsewhere only `\xNN` is an escape: a stray byte
        if not any_has(values, "\\"):
            return values
        values = pc.replace_substring_regex(values, r'\\(["\\])', r"\\x5C\1")
    return _undo_backslashes(values)
