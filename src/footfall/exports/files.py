"""Write tables in each format. Nothing appears under its name until all is written."""

import difflib
import os
import sqlite3
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

import duckdb

from footfall.errors import FootfallError
from footfall.exports import FORMATS
from footfall.exports.spreadsheet import write_csv
from footfall.exports.tables import TABLES, export_query, prepare
from footfall.progress import Progress
from footfall.settings import Settings
from footfall.store.location import locate
from footfall.store.manifest import Manifest
from footfall.store.query import Database, ask

_SUFFIXES = {f".{name}": name for name in FORMATS} | {".ddb": "duckdb", ".db": "sqlite", ".sqlite3": "sqlite"}
_DATABASES = ("duckdb", "sqlite")
_STATEMENTS = {
    "parquet": "copy ({query}) to '{path}' (format parquet, compression zstd)",
    "json": """copy ({query}) to '{path}'
        (format json, array, compression none, timestampformat '%Y-%m-%dT%H:%M:%S.%gZ')""",
    # In the format of DuckDB 1.0, which every later release opens.
    "duckdb": """attach '{path}' as exported (storage_version 'v1.0.0');
        create table exported.{table} as {query}; detach exported""",
}


def export(
    out: str | os.PathLike[str],
    *,
    store: str | os.PathLike[str],
    format: str | None = None,
    table: str | Sequence[str] | None = None,
    addresses: bool = False,
    overwrite: bool = False,
    memory_limit: int | str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Path]:
    """Write a store's tables to a folder, a database file or, for one table, a file. Returns the files.

    The format follows from the name, and is CSV for a folder. Visitors are numbered, and their addresses
    and all that looks secret left out, unless `addresses` is set.
    """
    out, folder, progress = Path(out).expanduser(), locate(store), progress or Progress()
    settings = Settings.read({"memory_limit": memory_limit, "threads": threads})
    format, plan = _plan(out, format, [table] if isinstance(table, str) else table or ())
    Manifest.read(folder)
    files = list(dict.fromkeys(plan.values()))
    if taken := next((file for file in files if file.is_dir() or (file.exists() and not overwrite)), None):
        raise FootfallError(
            f"{taken} exists. Name another place{'' if taken.is_dir() else ', or add --overwrite'}."
        )

    def write(database: Database, manifest: Manifest) -> None:
        prepare(database, manifest, plan, addresses)
        for file in files:  # left by a try on a store that has since changed
            (staging / file.name).unlink(missing_ok=True)
        for table, file in plan.items():
            progress.step(f"Exporting {table}")
            _write(database, format, table, export_query(table, addresses), staging / file.name)

    try:
        files[0].parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".footfall-", dir=files[0].parent) as temporary:
            staging = Path(temporary)
            ask(folder, write, settings)
            for file in files:
                if addresses:
                    (staging / file.name).chmod(0o600)
                (staging / file.name).replace(file)
    except (OSError, sqlite3.Error) as error:
        raise FootfallError(f"cannot write to {out}: {getattr(error, 'strerror', None) or error}") from None
    return files


def _plan(out: Path, format: str | None, tables: Sequence[str]) -> tuple[str, Mapping[str, Path]]:
    """Work out the format and each table's file, or say why the options conflict."""
    for table in set(tables) - set(TABLES):
        near = difflib.get_close_matches(table, TABLES, 1)
        hint = f"Did you mean {near[0]}?" if near else f"The tables are {', '.join(TABLES)}."
        raise FootfallError(f"there is no table {table!r}. {hint}")
    if format and format not in FORMATS:
        raise FootfallError(f"there is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    named = _SUFFIXES.get(out.suffix.lower())
    if not named and not format and out.suffix[1:].isalpha() and not out.is_dir():
        raise FootfallError(
            f"cannot tell a format from {out}. Use one of {', '.join(_SUFFIXES)}, or give --format."
        )
    if named and format and named != format and out.suffix != ".db":
        raise FootfallError(f"{out} is the name of a {named} file, but --format is {format}. Change one.")
    if (format := format or named or "csv") in _DATABASES:
        return format, dict.fromkeys(tables or TABLES, out)
    if not named:
        return format, {table: out / f"{table}.{format}" for table in tables or TABLES}
    if len(set(tables)) > 1:
        raise FootfallError(
            f"a {named} file holds one table. For several, name a folder and give --format {named}."
        )
    return format, {tables[0] if tables else "events": out}


def _write(database: Database, format: str, table: str, query: str, path: Path) -> None:
    if format == "csv":
        write_csv(database.sql(query), path)
    elif format == "sqlite":
        _sqlite(database, table, query, path)
    else:
        quoted = str(path.resolve()).replace("'", "''")
        database.execute(_STATEMENTS[format].format(table=table, query=query, path=quoted))


def _sqlite(database: Database, table: str, query: str, path: Path) -> None:
    """Write a table with Python's own driver, since DuckDB's is an extension that it would download."""
    rows = database.sql(query)
    kinds = dict(zip(rows.columns, map(_sqlite_type, rows.types), strict=True))
    cells = (
        f'to_json("{name}")::text' if kind == "json" else f'"{name}"::{kind}' for name, kind in kinds.items()
    )
    cursor = database.execute(f"select {', '.join(cells)} from ({query})")
    declared = {"bigint": "integer", "double": "real"}
    columns = ", ".join(f'"{name}" {declared.get(kind, "text")}' for name, kind in kinds.items())
    with closing(sqlite3.connect(path)) as target, target:
        target.execute("pragma journal_mode = off")
        target.execute(f"create table {table} ({columns})")
        while batch := cursor.fetchmany(20_000):
            target.executemany(f"insert into {table} values ({', '.join('?' * len(kinds))})", batch)


def _sqlite_type(kind: duckdb.sqltypes.DuckDBPyType) -> str:
    if kind.id.endswith(("int", "integer", "boolean")):
        return "bigint"
    return {"float": "double", "double": "double", "list": "json"}.get(kind.id, "text")
