"""Find the files that the user means."""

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
MAX_FILE_BYTES = 1 << 40
_SIGNED_BYTES = 1 << 14
_FETCHED_BYTES = 1 << 24


@dataclass(frozen=True)
class Source:
    name: str  # as the user gave it, fit to print
    path: str  # as any worker can open it
    size: int  # 0 for a pipe
    named: bool  # by the user, and not merely found in a folder or by a pattern
    signature: str | None  # tells an unchanged file under any name without reading it all
    content: bytes | None = None  # if it has been fetched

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
                with object_storage() as storage, storage.open(place, block_size=_FETCHED_BYTES) as file:
                    yield file
        except OSError as error:
            raise unreadable(self.name, error) from None


def fetched(sources: Sequence[Source]) -> list[Source]:
    """A few small objects with their content. Asked for in turn, each would cost a round trip."""
    small = [it.path for it in sources if it.size < _FETCHED_BYTES and isinstance(locate(it.path), str)]
    if not small:
        return list(sources)
    try:
        with object_storage() as storage:
            contents = storage.cat_ranges(small, None, None, on_error="return")
    except OSError as error:
        raise unreadable(small[0], error) from None
    # One that failed is opened again when its turn comes, and explained then.
    found = {path: it for path, it in zip(small, contents, strict=True) if isinstance(it, bytes)}
    return [replace(it, content=found.get(it.path)) for it in sources]


def find_sources(arguments: Sequence[str]) -> list[Source]:
    """Expand folders and patterns. Each file comes once, however often it is named."""
    sources: dict[str, Source] = {}
    for argument in arguments:
        if argument == STANDARD_INPUT:
            sources[argument] = Source("standard input", argument, 0, True, None)
        elif isinstance(address := locate(argument), str):
            sources |= {it.path: it for it in _objects(address) if it.path not in sources}
        else:
            paths = _expand(os.path.expanduser(argument))  # noqa: PTH111 - Path would respell the name
            for path in paths:
                sources.setdefault(os.path.realpath(path), _source(path, paths == [argument]))
    return list(sources.values())


def _objects(address: str) -> list[Source]:
    """The object of that name, or else those under that prefix or fitting that pattern."""
    try:
        with object_storage() as storage:
            found = storage.find(address, detail=True)
            if not found and glob.has_magic(address):
                for key, entry in storage.glob(address, detail=True).items():
                    found |= {key: entry} if entry["type"] == "file" else storage.find(key, detail=True)
    except OSError as error:
        raise unreadable(address, error) from None
    stores = tuple(it.removesuffix(MANIFEST) for it in found if it.endswith(f"/{MANIFEST}"))
    sources = []
    for key, entry in sorted(found.items()):
        path = f"s3://{key}"
        is_passed_over = key.startswith(stores) or key.endswith("/") or "/." in path[len(address) :]
        if path == address or not is_passed_over:
            size, signature = (
                _checked(entry["size"], path),
                _digest(f"{entry['size']} {entry['ETag']}".encode()),
            )
            sources.append(Source(printable(path), path, size, path == address, signature))
    if not sources:
        raise FootfallError(f"there are no logs at {printable(address)}")
    return sources


def _expand(argument: str) -> list[str]:
    found = [argument] if os.path.lexists(argument) else sorted(glob.glob(argument, recursive=True))  # noqa: PTH207
    if not found:
        raise FootfallError(f"there is no file or folder {printable(argument)}")
    paths = [path for it in found for path in (_walk(it) if os.path.isdir(it) else [it])]  # noqa: PTH112
    if not paths:
        raise FootfallError(f"there are no logs in {printable(argument)}")
    return paths


def _walk(folder: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise unreadable(error.filename, error)

    for parent, folders, files in os.walk(folder, onerror=refuse):
        if MANIFEST in files:  # a store kept among the logs
            folders.clear()
            continue
        folders[:] = sorted(it for it in folders if not it.startswith("."))
        paths = (Path(parent, it) for it in sorted(files) if not it.startswith("."))
        yield from (str(path) for path in paths if path.is_file())


def _source(path: str, named: bool) -> Source:
    whole = Path(path).absolute()
    try:
        status = whole.stat()
        if not stat.S_ISREG(status.st_mode):
            return Source(printable(path), str(whole), 0, named, None)
        size = _checked(status.st_size, path)
        signed = f"{size} {status.st_mtime_ns}".encode()
        with whole.open("rb") as file:
            for offset in (0, max(0, size - _SIGNED_BYTES)):
                file.seek(offset)
                signed += file.read(_SIGNED_BYTES)
    except OSError as error:
        raise unreadable(path, error) from None
    return Source(printable(path), str(whole), size, named, _digest(signed))


def _checked(size: int, path: str) -> int:
    if size > MAX_FILE_BYTES:
        raise FootfallError(f"{printable(path)} is larger than the limit of 1 TiB a file. Split it.")
    return size


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()


def unreadable(path: str, error: Exception) -> FootfallError:
    return FootfallError(f"cannot read {printable(path)}: {getattr(error, 'strerror', None) or error}")
