"""Normalise client addresses and host names, so that each has one spelling."""

import ipaddress
import re
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import any_has, blank_to_null, elementwise, mask, matches, replace_where, split_once

_CACHED_ADDRESSES = 1 << 16  # parsing IPv6 is slow, and each block repeats the clients of the last


def clients(values: pa.Array) -> pa.Array:
    """Drop ports and brackets, and write IPv6 as RFC 5952 does. Host names and hashes stay."""
    values = pc.ascii_lower(values)
    colons = pc.count_substring(values, ":")
    values = replace_where(values, mask(pc.equal(colons, 1)), _drop_numeric_port)
    return blank_to_null(
        replace_where(values, mask(pc.greater(colons, 1)), elementwise(_canonical_ipv6)), ("", "-", "unix:")
    )


def hops(values: pa.Array) -> pa.Array:
    """Write the values of RFC 7239's Forwarded as lists of X-Forwarded-For. Those stay as they are."""

    def listed(text: str) -> str:
        pairs = re.findall(r'(\w+)=("[^"]*"|[^;,\s]*)', text)
        return ", ".join(value.strip('"') for name, value in pairs if name.lower() == "for")

    if not any_has(values, "="):
        return values
    return replace_where(values, matches(values, r"(?i)\bfor="), elementwise(listed))


def without_port(values: pa.Array) -> pa.Array:
    """Drop the port from addresses that always have one, even IPv6 addresses with no brackets."""
    return split_once(values, ":", last=True)[0]


def _drop_numeric_port(values: pa.Array) -> pa.Array:
    return replace_where(values, matches(values, r":\d+$"), without_port)


@lru_cache(_CACHED_ADDRESSES)
def _canonical_ipv6(text: str) -> str:
    bare = text[1:].partition("]")[0] if text.startswith("[") else text
    try:
        address = ipaddress.IPv6Address(bare.partition("%")[0])
    except ValueError:
        return text
    return str(address.ipv4_mapped or address)


def hosts(values: pa.Array) -> pa.Array:
    """Host names in lower case, without a user, a port or a final dot."""
    bare = pc.replace_substring_regex(pc.ascii_lower(values), r"^.*@|\.?(:\d*-?)?$", "")
    return blank_to_null(bare, ("", "-", "_"))
