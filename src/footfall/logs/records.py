"""Write files whose records are no lines as JSON Lines: Parquet, and batches of JSON records."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from footfall.columns import join, raw
from footfall.logs.parsing.expressions import evaluate

PARQUET_MAGIC = b"PAR1"
# How a line starts that has many records, in OpenTelemetry's file format and in Azure's Event Hubs.
BATCH_START = rb'\{ ?"(resourceLogs|records)": ?\['
_PARQUET_ROWS = 8192  # converted at once; a few megabytes of text


def from_parquet(stream: Any) -> Iterator[bytes]:
    """A line for each row."""
    import pyarrow.parquet as pq

    for batch in pq.ParquetFile(stream).iter_batches(_PARQUET_ROWS, use_threads=False):
        rows = evaluate("select to_json(row)::text from input", {"row": batch.to_struct_array()}, {})
        yield raw(join(rows.column(0).combine_chunks().cast(pa.string()), "\n"))[0].tobytes()


def from_batch(line: bytes) -> bytes:
    """A line for each record of a batch. Any other line stays as it is."""
    try:
        batch = json.loads(line)
        records = batch.get("records") or [
            _plain(record)
            for resource in batch["resourceLogs"]
            for scope in resource.get("scopeLogs", ())
            for record in scope.get("logRecords", ())
        ]
        return "".join(json.dumps(record) + "\n" for record in records).encode()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return line


def _plain(value: Any) -> Any:
    """OTLP's typed values and lists of keys, as plain JSON."""
    if isinstance(value, list):
        if all(isinstance(pair, dict) and "key" in pair for pair in value):
            return {pair["key"]: _plain(pair.get("value")) for pair in value}
        return list(map(_plain, value))
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and (name := next(iter(value))).endswith(("Value", "values")):
        return _plain(value[name])
    return {name: _plain(child) for name, child in value.items()}
