"""Look up addresses' countries and network owners in databases of MaxMind's format."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from footfall.columns import recode
from footfall.errors import FootfallError

# Where a record has each attribute: as MaxMind and DB-IP lay it out, and then as IPinfo and others do.
_FIELDS = {
    "country": ("country.iso_code", "country_code", "country", "registered_country.iso_code"),
    "network_owner": (
        "autonomous_system_organization",
        "traits.autonomous_system_organization",
        "as_name",
        "name",
    ),
}


def look_up(client: pa.DictionaryArray, files: Sequence[str]) -> dict[str, pa.DictionaryArray]:
    """The `country` and `network_owner` of each client, from the first database that knows them."""
    if not files:
        return dict.fromkeys(_FIELDS, recode(client, pa.nulls(len(client.dictionary), pa.string())))
    import maxminddb

    addresses = client.dictionary.to_pylist()
    found: dict[str, list[str | None]] = {name: [None] * len(addresses) for name in _FIELDS}
    for file in files:
        try:
            with maxminddb.open_database(file) as database:
                for number, address in enumerate(addresses):
                    with suppress(ValueError):  # a host name, or IPv6 in a database of IPv4
                        record = database.get(address)
                        for name, values in found.items():
                            values[number] = values[number] or _text(record, _FIELDS[name])
        except (OSError, ValueError, maxminddb.InvalidDatabaseError):
            raise FootfallError(
                f"cannot read {file} as a database in MaxMind's format. Give --geoip an unpacked .mmdb file."
            ) from None
    return {name: recode(client, pa.array(values, pa.string())) for name, values in found.items()}


def _text(record: Any, fields: Sequence[str]) -> str | None:
    for field in fields:
        value = record
        for key in field.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value and isinstance(value, str):
            return value
    return None
