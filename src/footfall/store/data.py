"""A store's data files."""

import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from footfall.columns import TEXT
from footfall.errors import FootfallError
from footfall.store.manifest import DATA

PRIVATE_FILE = 0o600
# Sorted or slowly changing numbers, which differences store in a few bits each.
_STEADY = {"line", "time", "session_id", "url_id", "started", "ended"}


@dataclass(frozen=True)
class Data:
    """Reads and writes the data files of the store in `folder`. Any thread or process may use it."""

    folder: Path

    def path(self, file: str) -> Path:
        return self.folder / DATA / file

    def write(self, name: str, table: pa.Table) -> str:
        """Write one data file and return its name."""
        file = f"{name}-{uuid.uuid4().hex}.parquet"
        steady = _STEADY.intersection(table.column_names)
        with create(self.path(file)) as sink:
            pq.write_table(
                table,
                sink,
                compression="zstd",
                use_dictionary=[it for it in table.column_names if it not in steady],
                column_encoding=dict.fromkeys(steady, "DELTA_BINARY_PACKED"),
                write_statistics=sorted(steady),
                dictionary_pagesize_limit=1 << 26,
                row_group_size=1 << 22,
                store_schema=False,
            )
        return file

    def write_all(self, tables: Mapping[str, pa.Table]) -> dict[str, list[str]]:
        return {name: [self.write(name, table)] for name, table in tables.items()}

    def read(self, file: str, columns: list[str] | None = None) -> pa.Table:
        """Text comes as dictionary arrays."""
        path = self.path(file)
        try:
            metadata = pq.read_metadata(path)
            texts = [it.name for it in metadata.schema.to_arrow_schema() if it.type in (pa.string(), TEXT)]
            with pq.ParquetFile(path, metadata=metadata, read_dictionary=texts) as opened:
                return opened.read(columns, use_threads=False)
        except (FileNotFoundError, pa.ArrowInvalid):
            raise FootfallError(
                f"{path} is missing or damaged. Restore it, or read the logs into a new store."
            ) from None

    def read_all(self, files: Sequence[str], columns: list[str] | None = None) -> pa.Table:
        return pa.concat_tables(self.read(it, columns) for it in files)


@contextmanager
def create(path: Path) -> Iterator[pa.NativeFile]:
    path.touch(PRIVATE_FILE)
    with pa.OSFile(str(path), "wb") as sink:
        yield sink
        os.fsync(sink.fileno())
