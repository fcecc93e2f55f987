"""Print a query's rows as a table, CSV or JSON, with control characters and formulas made harmless."""

import json
import math
import shutil
import sys
import tempfile
from collections.abc import Container, Iterator, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyRelation
from rich.cells import cell_len

import footfall
from footfall.errors import FootfallError
from footfall.exports.spreadsheet import write_csv
from footfall.report.table import offer_findings
from footfall.settings import Settings
from footfall.store.location import locate
from footfall.store.query import Answer, Database, ask
from footfall.terminal import counted, printable

if TYPE_CHECKING:
    import pyarrow as pa

_TABLE_ROWS, _MAX_COLUMN_WIDTH = 1000, 80  # a table is for reading; a longer cell just overflows
_BATCH = 10_000  # rows in memory at once
Rows = Iterator[Sequence[Any]]


def print_query(store: str, query: str, format: str, **machine: str | None) -> None:
    started = False

    def run(database: Database, _: object) -> None:
        nonlocal started
        if started:
            raise FootfallError("the store changed while rows were being printed. Run the query again.")
        offer_findings(database, query, lambda: footfall.load(store, **machine).findings)
        if format == "csv":
            return _csv(_required(database.sql(query)))
        cursor = _required(database.execute(query))
        names = [column[0] for column in _required(cursor.description)]
        batches = iter(lambda: cursor.fetchmany(_BATCH), [])
        first = next(batches, [])
        started = True
        return {"table": print_table, "json": _json}[format](
            names, chain(first, chain.from_iterable(batches))
        )

    ask(locate(store), run, Settings.read(machine))


def print_data(database: Database, rows: "pa.Table", format: str) -> None:
    """Print an Arrow table as CSV or JSON."""
    if format == "csv":
        _csv(database.from_arrow(rows))
    else:
        _json(rows.column_names, zip(*(column.to_pylist() for column in rows.columns), strict=True))


def _required(given: Answer | None) -> Answer:
    if given is None:  # the query was empty, or only a comment
        raise FootfallError("give a query, such as: select count(*) from sessions")
    return given


def _plain(value: Any) -> Any:
    """Convert a value to JSON's types. Times with no zone are UTC."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, date | time):
        return value.isoformat() + ("Z" if isinstance(value, datetime) and not value.tzinfo else "")
    return str(value)


def _text(value: Any) -> str:
    value = _plain(value)
    return printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _json(names: Sequence[str], rows: Rows) -> None:
    keys = [name if name not in names[:column] else f"{name}_{column}" for column, name in enumerate(names)]
    sys.stdout.write("[")
    separator = ""
    for row in rows:
        sys.stdout.write(separator + json.dumps(dict(zip(keys, map(_plain, row), strict=True))))
        separator = ",\n"
    print("]")


def _csv(rows: DuckDBPyRelation) -> None:
    with tempfile.TemporaryDirectory(prefix="footfall-") as folder:
        write_csv(rows, path := Path(folder, "rows.csv"))
        with path.open(encoding="utf-8") as file:
            shutil.copyfileobj(file, sys.stdout)


def print_table(names: Sequence[str], rows: Rows, figures: Container[str] = ()) -> None:
    """Print aligned columns. Numbers stand to the right, and so do the columns named in `figures`.

    With rich's Table, `footfall sql` takes over twice as long on 1,000 rows.
    """

    def cell(value: Any) -> str:
        return "NULL" if value is None else str(round(value, 6)) if isinstance(value, float) else _text(value)

    def width(text: str) -> int:
        return len(text) if text.isascii() else cell_len(text)

    shown = list(islice(rows, _TABLE_ROWS))
    cells = [[cell(value) for value in row] for row in (names, *shown)]
    widths = [min(_MAX_COLUMN_WIDTH, max(map(width, column))) for column in zip(*cells, strict=True)]
    numeric = [
        name in figures or any(type(row[at]) in (int, float, Decimal) for row in shown)
        for at, name in enumerate(names)
    ]
    cells.insert(1, ["-" * room for room in widths])
    for row in cells:
        pads = [" " * (room - width(text)) for text, room in zip(row, widths, strict=True)]
        line = (
            pad + text if right else text + pad for text, pad, right in zip(row, pads, numeric, strict=True)
        )
        print("  ".join(line).rstrip())
    if more := sum(1 for _ in rows):
        print(f"... and {counted(more, 'more row')}. For all of them, add --format csv.")
