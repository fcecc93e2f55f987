"""Ask a store questions in SQL. Readers take no lock."""

import glob
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypeVar

import duckdb

from footfall.errors import FootfallError
from footfall.settings import Settings
from footfall.store.location import Location
from footfall.store.manifest import DATA, Manifest
from footfall.store.schema import STORED, VIEWS
from footfall.store.selection import EVERYTHING, NARROWED, Selection

Database: TypeAlias = duckdb.DuckDBPyConnection
Answer = TypeVar("Answer")
_BYTES_FOR_A_THREAD = 1 << 27
_MOST_JOINS = 32  # each costs time to plan
# In an older store, the columns that these gained are NULL.
_GROWING = ("requests", "sessions", "rules", "profiles", "topics")
_OFTEN_READ = ("whole.sessions", "whole.page_views", "whole.assignments", "stored.urls", "stored.safe_urls")
_IS_VIEW = "from duckdb_views() where schema_name = ? and view_name = ?"
_DEFAULTS = Settings()


@contextmanager
def engine(settings: Settings = _DEFAULTS) -> Iterator[Database]:
    """An empty database that downloads nothing and spills only to a private folder.

    It gets half of the memory limit. The rest is for Python, the answers, and what DuckDB does not count.
    """
    with tempfile.TemporaryDirectory(prefix="footfall-") as spill:
        share = max(settings.memory_limit // 2, _BYTES_FOR_A_THREAD)
        config = {
            "autoinstall_known_extensions": False,
            "temp_directory": spill,
            "memory_limit": f"{share}B",
            "threads": min(settings.thread_count, share // _BYTES_FOR_A_THREAD),
        }
        with duckdb.connect(config=config) as database:  # type: ignore[arg-type]
            database.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
            yield database


@contextmanager
def connect(
    folder: Location, manifest: Manifest, settings: Settings = _DEFAULTS, selection: Selection = EVERYTHING
) -> Iterator[Database]:
    """A database with the public views, which read the manifest's tables in the schema `stored`."""
    sites, narrowed = (
        manifest.sessions.sites,
        {name: f"from whole.{name}" for name in NARROWED} | selection.replacements(),
    )
    variables = {
        "default_site": f"{_literal(sites.default)}::text",
        "unlabelled_site": f"{_literal(sites.unlabelled)}::text",
    }
    statements = [
        "create schema stored; create schema whole; create schema empty; create schema kept",
        *(f"set variable {name} = {value}" for name, value in variables.items()),
    ]
    for name, query in _stored_queries(folder, manifest).items():
        table = f"{'whole' if name in narrowed else 'stored'}.{name}"
        if query is None:
            statements.append(f"create table {table} ({STORED[name]})")
        elif name in _GROWING:
            statements.append(f"create table empty.{name} ({STORED[name]})")
            statements.append(f"create view {table} as from empty.{name} union all by name ({query})")
        else:
            statements.append(f"create view {table} as {query}")
    statements += [f"create view stored.{name} as {query}" for name, query in narrowed.items()]
    statements += [f"create view {name} as {query}" for name, query in VIEWS.items()]
    with engine(settings) as database:
        if not isinstance(folder, Path):
            from footfall.store.listing import Listing

            database.register_filesystem(Listing(f"{folder}/{DATA}"))
        for name, rows in selection.rule_tables.items():
            database.register(f"selected_{name}", rows)
        database.execute(";".join(statements))
        if selection:
            selection.narrow(database)
        yield database


def keep_in_memory(database: Database) -> None:
    """Load the tables that most questions read, for a connection that will be asked many."""
    for table in _OFTEN_READ:
        if database.execute(_IS_VIEW, table.split(".")).fetchall():
            database.execute(
                f"""create table kept.{(name := table.replace(".", "_"))} as from {table};
                create or replace view {table} as from kept.{name}"""
            )


def _stored_queries(folder: Location, manifest: Manifest) -> dict[str, str | None]:
    """The query that reads each stored table, or None if it has no files."""
    tables = manifest.tables()
    tables["page_views"] = tables.get("page_views", []) + tables.get("carried_views", [])
    queries = {name: f"from {_scan(folder, tables[name])}" if tables.get(name) else None for name in STORED}
    if labels := tables.get("labels"):
        # A positional join runs on one thread, so there are several, each on a run of partitions.
        step = -(-len(labels) // _MOST_JOINS)
        joins = [
            f"from {_scan(folder, tables['requests'][start : start + step])} "
            f"positional join {_scan(folder, labels[start : start + step])}"
            for start in range(0, len(labels), step)
        ]
        # DuckDB expects no rows of a positional join, so it would build its hash tables on all requests.
        # This product has no rows, and is expected to have very many.
        largest = max(manifest.partitions, key=lambda partition: partition.rows)
        product = ", ".join(_scan(folder, [file]) for file in (largest.requests, largest.derived["labels"]))
        queries["requests"] = " union all ".join(
            [f"from {product} where line < 0 and session_id < 0", *joins]
        )
    return queries


def _literal(text: str | None) -> str:
    """Text as an SQL literal. A view cannot take bound values, and binding any would import NumPy."""
    return "null" if text is None else "'{}'".format(text.replace("'", "''"))


def _scan(folder: Location, files: list[str]) -> str:
    data = f"{folder.resolve() if isinstance(folder, Path) else folder}/{DATA}"
    listed = ", ".join(_literal(glob.escape(f"{data}/{file}")) for file in files)
    return f"read_parquet([{listed}], hive_partitioning = false)"


def ask(
    folder: Location,
    question: Callable[[Database, Manifest], Answer],
    settings: Settings = _DEFAULTS,
    selection: Selection = EVERYTHING,
) -> Answer:
    """Run `question` on one state of the store, and again if a writer replaced that meanwhile."""
    manifest = Manifest.read(folder)
    while True:
        try:
            with connect(folder, manifest, settings, selection) as database:
                return interruptibly(partial(question, database, manifest), database)
        except duckdb.Error as error:
            seen, manifest = manifest, Manifest.read(folder)
            if manifest == seen:
                manifest.check_files(folder)
                raise FootfallError(_explain(error)) from None


def interruptibly(question: Callable[[], Answer], database: Database) -> Answer:
    """Ask in a thread, since DuckDB can miss Ctrl-C, and otherwise reports it as an error of its own."""
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(question)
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
