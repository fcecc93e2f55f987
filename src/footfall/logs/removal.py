"""Take lines out of stored logs."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from footfall.columns import Mask, compacted
from footfall.store.manifest import Log
from footfall.store.writer import Store


def remove_lines(log: Log, store: Store, unwanted: Callable[[pa.Table], Mask]) -> pa.Table:
    """Rewrite the data files that hold unwanted rows: requests first, then rejects, which have no time.

    Returns the number and time of each line that went.
    """
    gone = [pa.schema({"line": pa.int64(), "time": pa.timestamp("us")}).empty_table()]

    def sift(name: str, files: list[str]) -> tuple[list[str], int]:
        kept_files, count = [], 0
        for file in files:
            table = store.data.read(file)
            goes = unwanted(table)
            if goes.any():
                gone.append(
                    table.select([it for it in ("line", "time") if it in table.schema.names]).filter(goes)
                )
            if not goes.all():
                kept_files.append(
                    store.data.write(name, compacted(table.filter(~goes))) if goes.any() else file
                )
            count += int((~goes).sum())
        return kept_files, count

    log.requests, log.request_count = sift("parsed", log.requests)
    log.rejects, log.reject_count = sift("rejects", log.rejects)
    return pa.concat_tables(gone, promote_options="default")


def keep_forgotten(log: Log, store: Store) -> None:
    """Drop the lines that were forgotten from an earlier copy of this log."""
    if files := store.manifest.forgotten.get(log.opening):
        forgotten = pa.concat_tables(map(store.data.read, files))
        lines, times = (forgotten[it].cast(pa.int64()).fill_null(-1).to_numpy() for it in ("line", "time"))

        def was_forgotten(table: pa.Table) -> Mask:
            if "time" not in table.schema.names:
                return np.isin(table["line"], lines[times < 0])
            # Another server's log may open with the same line, so the time must match too.
            return np.isin(
                table["line"].to_numpy() + table["time"].cast(pa.int64()).to_numpy(), lines + times
            )

        remove_lines(log, store, was_forgotten)
