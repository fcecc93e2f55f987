"""Expand the user's paths, folders, patterns and S3 addresses into sources that can be opened."""

import glob
import hashlib
import io
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from footfall.errors import FootfallError
from footfall.store.location import locate, object_storage
from footfall.store.manifest import MANIFEST
from footfall.terminal import printable

STANDARD_INPUT = "-"
MAX_FILE_BYTES = 1 << 40  # a larger file is a mistake, such as a disk image
HARMLESS_BYTES = 1 << 28  # so much is read in a moment, even if it turns out to be no log
UNREADABLE = "unreadable"  # the kind of refusal that may pass, unlike one for a file's content
_SIGNATURE_BYTES = 1 << 14  # hashed at each end of a file; enough to hold many lines
_FETCH_BYTES = 1 << 24  # asked of object storage at once, so that round trips count for little


class Refusal(FootfallError):
    """A source is not read, which stops a run only if no other is a log."""

    def __init__(self, name: str, reason: str, kind: str = "foreign") -> None:
        super().__init__(name, reason, kind)  # all of them, so that a worker can send it back
        self.name, self.reason, self.kind = name, reason, kind

    def __str__(self) -> str:
        return f"cannot read {self.name}: {self.reason}"


@dataclass(frozen=True)
class Source:
    """A log to read: a file, a pipe or an object in S3."""

    name: str  # as the user gave it, fit to print
    path: str  # as any worker can open it
    size: int  # 0 for a pipe
    named: bool  # by the user, and not merely found in a folder or by a pattern
    signature: str | None  # a cheap hash that identifies an unchanged file under any name
    content: bytes | None = None  # if it has been fetched
    refusal: Refusal | None = None  # if it is plain without reading that it is of no use

    @property
    def is_pipe(self) -> bool:
        return self.signature is None

    @contextmanager
    def open(self) -> Iterator[Any]:
        try:
            if self.content is not None:
                yield io.BytesIO(self.content)
            elif self.path == STANDARD_INPUT:
                yield sys.stdin.buffer
            elif isinstance(place := locate(self.path), Path):
                with place.open("rb") as file:
                    yield file
            else:
                with object_storage() as storage, storage.open(place, block_size=_FETCH_BYTES) as file:
                    yield file
        except OSError as error:
            raise unreadable(self.name, error) from None


def fetched(sources: Sequence[Source]) -> list[Source]:
    """The sources, with the content of small S3 objects fetched concurrently to save round trips."""
    small = [
        source.path
        for source in sources
        if source.size < _FETCH_BYTES and isinstance(locate(source.path), str)
    ]
    if not small:
        return list(sources)
    try:
        with object_storage() as storage:
            contents = storage.cat_ranges(small, None, None, on_error="return")
    except OSError as error:
        raise unreadable(small[0], error) from None
    # One that failed is opened again when its turn comes, and explained then.
    found = {path: body for path, body in zip(small, contents, strict=True) if isinstance(body, bytes)}
    return [replace(source, content=found.get(source.path)) for source in sources]


def find_sources(arguments: Sequence[str]) -> list[Source]:
    """Expand folders and patterns. Each file comes once, however often it is named."""
    sources: dict[str, Source] = {}
    for argument in arguments:
        if argument == STANDARD_INPUT:
            sources[argument] = Source("standard input", argument, 0, True, None)
        elif isinstance(address := locate(argument), str):
            sources |= {
                source.path: source for source in _list_objects(address) if source.path not in sources
            }
        else:
            paths = _expand(os.path.expanduser(argument))  # noqa: PTH111 - Path would respell the name
            for path in paths:
                sources.setdefault(os.path.realpath(path), _source(path, paths == [argument]))
    if sources and all(source.refusal and source.refusal.kind == UNREADABLE for source in sources.values()):
        raise next(source.refusal for source in sources.values() if source.refusal)
    return list(sources.values())


def _list_objects(address: str) -> list[Source]:
    """The S3 object at an address, or else all that have it as a prefix or match it as a pattern."""
    try:
        with object_storage() as storage:
            found = storage.find(address, detail=True)
            if not found and glob.has_magic(address):
                for key, entry in storage.glob(address, detail=True).items():
                    found |= {key: entry} if entry["type"] == "file" else storage.find(key, detail=True)
    except OSError as error:
        raise unreadable(address, error) from None
    stores = tuple(key.removesuffix(MANIFEST) for key in found if key.endswith(f"/{MANIFEST}"))
    sources = []
    for key, entry in sorted(found.items()):
        path = f"s3://{key}"
        is_skipped = key.startswith(stores) or key.endswith("/") or "/." in path[len(address) :]
        if path == address or not is_skipped:
            name, size = printable(path), entry["size"]
            signature = _digest(f"{size} {entry['ETag']}".encode())
            sources.append(Source(name, path, size, path == address, signature, refusal=_refusal(name, size)))
    if not sources:
        raise FootfallError(f"there are no logs at {printable(address)}")
    return sources


def _expand(argument: str) -> list[str]:
    found = [argument] if os.path.lexists(argument) else sorted(glob.glob(argument, recursive=True))  # noqa: PTH207
    if not found:
        raise FootfallError(f"there is no file or folder {printable(argument)}")
    paths = [path for match in found for path in (_walk(match) if os.path.isdir(match) else [match])]  # noqa: PTH112
    if not paths:
        raise FootfallError(f"there are no logs in {printable(argument)}")
    return paths


def _walk(folder: str) -> Iterator[str]:
    """The files under a folder, without hidden ones and those of a store, and what cannot be looked into."""
    errors: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=errors.append):
        if MANIFEST in files:  # a store kept among the logs
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (str(Path(parent, name)) for name in sorted(files) if not name.startswith("."))
        # Path's methods of these names raise where a folder is closed.
        yield from (path for path in paths if os.path.isfile(path) or not os.path.exists(path))  # noqa: PTH110, PTH113
    yield from (error.filename for error in errors)


def _source(path: str, named: bool) -> Source:
    name, absolute = printable(path), Path(path).absolute()
    try:
        status = absolute.stat()
        if stat.S_ISDIR(status.st_mode):
            raise PermissionError("the folder cannot be listed")
        if not stat.S_ISREG(status.st_mode):
            return Source(name, str(absolute), 0, named, None)
        size, ends = status.st_size, b""
        with absolute.open("rb") as file:
            for offset in (0, max(0, size - _SIGNATURE_BYTES)):
                file.seek(offset)
                ends += file.read(_SIGNATURE_BYTES)
    except OSError as error:
        return Source(name, str(absolute), 0, named, "", refusal=unreadable(path, error))
    signature = _digest(f"{size} {status.st_mtime_ns}".encode() + ends)
    return Source(name, str(absolute), size, named, signature, refusal=_refusal(name, size, ends))


def _refusal(name: str, size: int, ends: bytes | None = None) -> Refusal | None:
    """Why a file is not worth reading, to go by its size and its first and last bytes."""
    if size > MAX_FILE_BYTES:
        return Refusal(name, "it is larger than the limit of 1 TiB a file. Split it.")
    # A log that was rotated by truncation begins with NULs, but ends with its lines.
    if size > HARMLESS_BYTES and ends and not ends.strip(b"\0"):
        return Refusal(name, "it begins and ends with NULs, as no log does.")
    return None


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()


def unreadable(path: str, error: Exception) -> Refusal:
    return Refusal(printable(path), str(getattr(error, "strerror", None) or error), UNREADABLE)
