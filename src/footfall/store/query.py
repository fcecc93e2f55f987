"""Ask a store questions in SQL. Readers take no lock."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias, TypeVar

import duckdb

from footfall.errors import FootfallError
from footfall.settings import MEMORY_LIMIT, Settings
from footfall.store.location import Location
from footfall.store.manifest import DATA, Manifest
from footfall.store.schema import STORED, VIEWS

Database: TypeAlias = duckdb.DuckDBPyConnection
Answer = TypeVar("Answer")
_BYTES_FOR_A_THREAD = 1 << 27


@contextmanager
def engine(memory_limit: int = MEMORY_LIMIT) -> Iterator[Database]:
    """An empty database that downloads nothing and spills only to a private folder.

    It gets half of the limit. The rest is for Python, for the answers, and for what DuckDB does not count.
    """
    with tempfile.TemporaryDirectory(prefix="footfall-") as spill:
        share = max(memory_limit // 2, _BYTES_FOR_A_THREAD)
        config = {
            "autoinstall_known_extensions": False,
            "temp_directory": spill,
            "memory_limit": f"{share}B",
            "threads": min(Settings().thread_count, share // _BYTES_FOR_A_THREAD),
        }
        with duckdb.connect(config=config) as database:  # type: ignore[arg-type]
            database.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
            yield database


@contextmanager
def connect(folder: Location, manifest: Manifest, memory_limit: int = MEMORY_LIMIT) -> Iterator[Database]:
    """The store's tables and views, as the manifest gives them."""
    tables = manifest.tables()
    tables["page_views"] = tables.get("page_views", []) + tables.get("carried_views", [])
    statements = ["create schema stored"]
    for name, columns in STORED.items():
        if files := tables.get(name):
            statements.append(f"create view stored.{name} as from {_scan(folder, files)}")
        else:
            statements.append(f"create table stored.{name} ({columns})")
    statements += [f"create view {name} as {query}" for name, query in VIEWS.items()]
    with engine(memory_limit) as database:
        if not isinstance(folder, Path):
            from footfall.store.listing import Listing

            database.register_filesystem(Listing(f"{folder}/{DATA}"))
        database.execute(";".join(statements))
        yield database


def _scan(folder: Location, files: list[str]) -> str:
    """SQL that reads data files. A view cannot take bound values, hence the quoting."""
    literal = str.maketrans({"'": "''", "[": "[[]", "*": "[*]", "?": "[?]"})
    data = f"{folder.resolve() if isinstance(folder, Path) else folder}/{DATA}".translate(literal)
    listed = ", ".join(f"'{data}/{file.translate(literal)}'" for file in files)
    return f"read_parquet([{listed}], hive_partitioning = false)"


def ask(folder: Location, question: Callable[[Database], Answer], memory_limit: int = MEMORY_LIMIT) -> Answer:
    """Run `question` on the store's current state, and again if a writer replaced that meanwhile."""
    manifest = Manifest.read(folder)
    while True:
        try:
            with connect(folder, manifest, memory_limit) as database:
                return interruptibly(database, question)
        except duckdb.Error as error:
            seen, manifest = manifest, Manifest.read(folder)
            if manifest == seen:
                raise FootfallError(_explain(error)) from None


def interruptibly(database: Database, question: Callable[[Database], Answer]) -> Answer:
    """In a thread, since DuckDB can miss Ctrl-C, and otherwise reports it as an error of its own."""
    with ThreadPoolExecutor(1) as beside:
        answer = beside.submit(question, database)
        try:
            return answer.result()
        finally:
            while not answer.done():  # one try could fall between two queries
                database.interrupt()
                wait([answer], 0.02)


def _explain(error: duckdb.Error) -> str:
    if isinstance(error, duckdb.CatalogException):
        return f"{str(error).splitlines()[0]}\nThe tables are {', '.join(VIEWS)}."
    if isinstance(error, duckdb.OutOfMemoryException):
        return "the query needs more memory than it may take. Raise --memory-limit."
    return str(error)
