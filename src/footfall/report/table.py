"""The table `findings`. It is not stored, but worked out when it is asked for, so it suits any selection."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

    from footfall.report.findings import Finding
    from footfall.store.query import Database

SHOWN = 5  # findings on a first screen
# Names of types that both DuckDB and Arrow know.
_COLUMNS = {
    "kind": "string",
    "sentence": "string",
    "visits": "int64",
    "subject": "string",
    "count": "int64",
    "total": "int64",
    "share": "double",
    "baseline": "double",
}


def record(finding: "Finding") -> dict[str, Any]:
    return {name: getattr(finding, name) for name in _COLUMNS}


def findings_table(findings: "Sequence[Finding]") -> "pa.Table":
    import pyarrow as pa

    return pa.Table.from_pylist(list(map(record, findings)), pa.schema(_COLUMNS))


def offer_findings(database: "Database", query: str, findings: "Callable[[], pa.Table]") -> None:
    """Create the table for a user's query, with its rows only if the query names it."""
    database.execute(f"create table findings ({', '.join(map(' '.join, _COLUMNS.items()))})")
    if re.search(r"(?i)\bfindings\b", query):
        database.from_arrow(findings()).insert_into("findings")
