"""A store's data files on object storage, as DuckDB reads them."""

from datetime import datetime
from typing import Any

from fsspec import AbstractFileSystem

from footfall.errors import FootfallError
from footfall.store.location import object_storage

_BLOCK_BYTES = 1 << 20


class Listing(AbstractFileSystem):  # type: ignore[misc]
    """DuckDB asks about each file many times. As data files never change, one listing answers it all."""

    protocol = "s3"
    cachable = False

    def __init__(self, folder: str) -> None:
        super().__init__()
        try:
            with object_storage() as storage:
                self._storage, self._entries = storage, storage.find(folder, detail=True)
        except OSError as error:
            raise FootfallError(f"cannot list {folder}: {error.strerror or error}") from None

    def info(self, path: str, **_: Any) -> Any:
        if (entry := self._entries.get(self._strip_protocol(path))) is None:
            raise FileNotFoundError(path)
        return entry

    def modified(self, path: str) -> datetime:
        time: datetime = self.info(path)["LastModified"]
        return time

    def _open(self, path: str, *_: Any, **__: Any) -> Any:
        entry = self.info(path)
        file = self._storage.open(path, block_size=_BLOCK_BYTES, size=entry["size"])
        file.details = entry  # or it would ask for them
        return file
