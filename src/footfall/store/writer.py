"""Change a store so that it always holds the state before or the state after.

Data files are written once, under new names, and mean nothing until the manifest lists them.
Replacing the manifest is the only step that changes what a reader sees.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path

from footfall.errors import FootfallError
from footfall.store import claims
from footfall.store.data import SUFFIXES, Data
from footfall.store.location import Location, delete, inside, names_in
from footfall.store.manifest import DATA, Manifest
from footfall.store.pieces import Piece


class Store:
    """A store that is open for writing. Nothing changes for readers until the run ends."""

    def __init__(self, folder: Location, manifest: Manifest, run: str = "") -> None:
        self.folder = folder
        self.manifest = manifest
        # A worker has a current folder of its own.
        self.data = Data(folder.absolute() if isinstance(folder, Path) else folder, run)
        self.settle()

    def settle(self) -> None:
        """The stretches hold all the requests, and are up to date."""
        self.pieces = [
            Piece(it.files["requests"], it.earliest, it.latest, it.rows) for it in self.manifest.stretches
        ]
        self.changed: float = inf  # the time of the earliest request that came or went since

    def touch(self, time: int | None) -> None:
        if time is not None:
            self.changed = min(self.changed, time)


@contextmanager
def writing(folder: Location) -> Iterator[Store]:
    """Claim a store, making it if need be, and commit when the block ends without an error."""
    run, data = uuid.uuid4().hex[-12:], inside(folder, DATA)

    def sweep(files: set[str], manifest: Manifest) -> None:
        delete(data, [it for it in files - manifest.files() if it.endswith(SUFFIXES)])

    def own() -> set[str]:
        return {it for it in names_in(data) if run in it}

    try:
        # Listed before the claim, these cannot be the work of a run that comes after this one.
        found = names_in(data)
        claim = claims.on_disk(folder) if isinstance(folder, Path) else claims.on_object_storage(folder, run)
        with claim as (manifest, commit):
            before = manifest.files()
            sweep(found, manifest)
            try:
                yield Store(folder, manifest, run)
            except BaseException:
                with suppress(OSError):
                    delete(data, list(own()))
                raise
            commit(manifest)  # if this fails it may yet take effect, so then nothing is deleted
            with suppress(OSError):
                sweep(before | own(), manifest)
    except OSError as error:
        raise FootfallError(
            f"cannot write to the store {folder}: {error.strerror or error}. It still holds what it held."
        ) from None
