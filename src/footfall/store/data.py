"""A store's data files."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from footfall.columns import TEXT
from footfall.errors import FootfallError
from footfall.store import location
from footfall.store.location import Location, inside
from footfall.store.manifest import DATA

DRAFT = "draft"  # the name of files that only pass from one task to another, and that no manifest lists
# Sorted or slowly changing numbers, which differences store in a few bits each.
_STEADY = {"line", "time", "session_id", "url_id", "started", "ended"}


@dataclass(frozen=True)
class Data:
    """Reads and writes the data files of the store in `folder`. Any thread or process may use it."""

    folder: Location
    run: str = ""  # marks the names of the files that one run writes

    def path(self, file: str) -> Location:
        return inside(inside(self.folder, DATA), file)

    def write(self, name: str, table: pa.Table) -> str:
        """Write one data file and return its name."""
        file, sink = f"{name}-{self.run}{uuid.uuid4().hex[-12:]}.parquet", pa.BufferOutputStream()
        steady = _STEADY.intersection(table.column_names)
        pq.write_table(
            table,
            sink,
            compression="lz4" if name == DRAFT else "zstd",
            use_dictionary=[it for it in table.column_names if it not in steady],
            column_encoding=dict.fromkeys(steady, "DELTA_BINARY_PACKED"),
            write_statistics=sorted(steady),
            dictionary_pagesize_limit=1 << 28,
            row_group_size=1 << 22,
            store_schema=False,
        )
        try:
            location.write(self.path(file), sink.getvalue(), durable=name != DRAFT)
        except FileNotFoundError:
            raise FootfallError(
                f"the store {self.folder} is gone, or a worker cannot see it. On a cluster, "
                "give --store a folder that all machines share, or an s3:// address."
            ) from None
        return file

    def write_all(self, tables: Mapping[str, pa.Table]) -> dict[str, list[str]]:
        return {name: [self.write(name, table)] for name, table in tables.items()}

    def read(self, file: str, columns: list[str] | None = None) -> pa.Table:
        """Text comes as dictionary arrays."""
        path = self.path(file)
        try:
            source = path if isinstance(path, Path) else pa.py_buffer(location.read(path))
            metadata = pq.read_metadata(source)
            texts = [it.name for it in metadata.schema.to_arrow_schema() if it.type in (pa.string(), TEXT)]
            with pq.ParquetFile(source, metadata=metadata, read_dictionary=texts) as opened:
                return opened.read(columns, use_threads=False)
        except (FileNotFoundError, pa.ArrowInvalid):
            raise FootfallError(
                f"{path} is missing or damaged. Restore it, or read the logs into a new store."
            ) from None

    def read_all(self, files: Sequence[str], columns: list[str] | None = None) -> pa.Table:
        return pa.concat_tables(self.read(it, columns) for it in files)
