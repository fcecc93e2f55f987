"""How one run gets to change a store, and replaces its manifest in one step."""

import errno
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeAlias

import msgspec
from filelock import FileLock, Timeout

from footfall.errors import FootfallError
from footfall.store import location
from footfall.store.location import PRIVATE_FILE, PRIVATE_FOLDER, Location, inside, object_storage
from footfall.store.manifest import DATA, FORMAT_VERSION, MANIFEST, Manifest

_LOCK = "footfall.lock"
_TURN = "footfall.turn"
_NEXT = "footfall.json.new"
_IN_ONE_PART = 1 << 30  # bytes; a write in several parts takes no condition
Claim: TypeAlias = tuple[Manifest, Callable[[Manifest], None]]  # the store's state, and how to replace it


def turn(folder: Path) -> FileLock:
    """The lock that a watcher holds around each of its many runs. Other runs wait for it."""
    return FileLock(folder / _TURN, mode=PRIVATE_FILE, is_singleton=True)


@contextmanager
def on_disk(folder: Path) -> Iterator[Claim]:
    """Claim a folder with a file lock, which the system frees when its holder dies."""

    def commit(manifest: Manifest) -> None:
        _sync_folder(folder / DATA)
        location.write(folder / _NEXT, manifest.to_json())
        _replace(folder / _NEXT, folder / MANIFEST)
        _sync_folder(folder)

    if not (folder / MANIFEST).exists():
        _must_be_empty(folder)
        folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        folder.chmod(PRIVATE_FOLDER)
    try:
        with turn(folder) if (folder / _TURN).exists() else nullcontext():
            held = FileLock(folder / _LOCK, timeout=0, mode=PRIVATE_FILE).acquire()
        with held:
            if not (folder / MANIFEST).exists():
                commit(Manifest(format_version=FORMAT_VERSION))
            (folder / DATA).mkdir(PRIVATE_FOLDER, exist_ok=True)
            yield Manifest.read(folder), commit
    except Timeout:
        raise _busy(folder) from None


@contextmanager
def on_object_storage(folder: str, run: str) -> Iterator[Claim]:
    """Claim a store by optimistic locking: nothing there frees a dead run's lock, so the latest run wins.

    It marks the manifest as its own. Each write is on condition that the manifest is the one last seen,
    so an earlier run that is still alive cannot commit.
    """
    file = inside(folder, MANIFEST)

    def version() -> str | None:
        with object_storage() as storage, suppress(FileNotFoundError):
            return str(storage.info(file)["ETag"])
        return None

    seen = version()

    def put(manifest: bytes) -> None:
        nonlocal seen
        marked = msgspec.json.encode(msgspec.json.decode(manifest) | {"run": run})
        if version() != seen:  # not every server heeds the condition
            raise OSError(errno.EBUSY, "its manifest has changed")
        condition = {"IfMatch": seen} if seen else {"IfNoneMatch": "*"}
        try:
            with object_storage() as storage:
                seen = storage.pipe_file(file, marked, chunksize=_IN_ONE_PART, **condition)["ETag"]
        except OSError:
            # If only the answer to a write is lost, its retry fails the condition because of it.
            if (current := version()) is None or location.read(file) != marked:
                raise
            seen = current

    if not seen:
        _must_be_empty(folder)
    manifest = Manifest.read(folder) if seen else Manifest(format_version=FORMAT_VERSION)
    try:
        put(location.read(file) if seen else manifest.to_json())  # as it lies, since it may be of format 1
        yield manifest, lambda changed: put(changed.to_json())
    except (FootfallError, OSError):
        if version() != seen:
            raise _busy(folder) from None
        raise


def _must_be_empty(folder: Location) -> None:
    if (isinstance(folder, Path) and folder.is_file()) or location.file_sizes(folder).keys() - {_LOCK, _NEXT}:
        raise FootfallError(f"{folder} exists and is not a footfall store. Name a new or empty folder.")


def _busy(folder: Location) -> FootfallError:
    return FootfallError(
        f"another footfall is writing to the store {folder}. Try again when it has finished."
    )


def _replace(new: Path, old: Path) -> None:
    for _ in range(20):
        with suppress(PermissionError):  # Windows, while a reader has the old file open
            new.replace(old)
            return
        time.sleep(0.05)
    new.replace(old)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # not every system can sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
