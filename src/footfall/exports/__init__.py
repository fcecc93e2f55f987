"""A store's tables as files for other tools."""

FORMATS = ("csv", "parquet", "json", "duckdb", "sqlite")
