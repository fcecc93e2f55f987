"""Change a store so that it always holds the state before or the state after.

Data files are written once, under new names, and mean nothing until the manifest lists them.
Replacing the manifest is the only step that changes what a reader sees.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from footfall.errors import FootfallError
from footfall.store.data import PRIVATE_FILE, Data, create
from footfall.store.manifest import DATA, MANIFEST, Manifest

_LOCK = "footfall.lock"
_DRAFT = "footfall.json.new"
_PRIVATE_FOLDER = 0o700


class Store:
    """A store that is open for writing. Nothing changes for readers until `commit`."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self.data = Data(folder)

    def commit(self) -> None:
        _sync_folder(self.folder / DATA)
        with create(self.folder / _DRAFT) as sink:
            sink.write(self.manifest.to_json().encode())
        (self.folder / _DRAFT).replace(self.folder / MANIFEST)
        _sync_folder(self.folder)

    def sweep(self) -> None:
        """Delete the data files that the committed manifest does not list."""
        listed = {file for files in Manifest.read(self.folder).tables().values() for file in files}
        for path in (self.folder / DATA).glob("*.parquet"):
            if path.name not in listed:
                with suppress(PermissionError):  # Windows, while a reader has it open
                    path.unlink()


@contextmanager
def writing(folder: Path) -> Iterator[Store]:
    """Lock a store, making it if need be, and commit when the block ends without an error."""
    try:
        _claim(folder)
        with FileLock(folder / _LOCK, timeout=0, mode=PRIVATE_FILE):
            is_new = not (folder / MANIFEST).exists()
            store = Store(folder, Manifest() if is_new else Manifest.read(folder))
            if is_new:
                store.commit()
            (folder / DATA).mkdir(_PRIVATE_FOLDER, exist_ok=True)
            store.sweep()
            try:
                yield store
                store.commit()
            finally:
                store.sweep()
    except Timeout:
        raise FootfallError(
            f"another footfall is writing to the store {folder}. Try again when it has finished."
        ) from None
    except OSError as error:
        raise FootfallError(
            f"cannot write to the store {folder}: {error.strerror or error}. It still holds what it held."
        ) from None


def _claim(folder: Path) -> None:
    if (folder / MANIFEST).exists():
        return
    if folder.exists() and (not folder.is_dir() or {it.name for it in folder.iterdir()} - {_LOCK, _DRAFT}):
        raise FootfallError(f"{folder} exists and is not a footfall store. Name a new or empty folder.")
    folder.mkdir(_PRIVATE_FOLDER, parents=True, exist_ok=True)
    folder.chmod(_PRIVATE_FOLDER)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # not every system can sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
