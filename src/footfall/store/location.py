"""Files in a folder or on object storage, behind the same few functions."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from footfall.errors import FootfallError
from footfall.terminal import printable

Location: TypeAlias = Path | str  # a folder, or an address such as s3://bucket/prefix
PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700
_RETRIES = {"mode": "standard", "total_max_attempts": 6}


def locate(name: str | os.PathLike[str]) -> Location:
    text = os.fspath(name)
    if "://" not in text:
        return Path(text)
    if not text.startswith("s3://") or not text[len("s3://") :].strip("/"):
        raise FootfallError(
            f"{printable(text)} is an address, and footfall opens only those like s3://bucket/name. "
            "Name a file or folder, or such an address."
        )
    return text.rstrip("/")


def inside(folder: Location, name: str) -> Location:
    return folder / name if isinstance(folder, Path) else f"{folder}/{name}"


@contextmanager
def object_storage() -> Iterator[Any]:
    """The fsspec file system for s3://, which pages listings and retries. Any failure is an OSError."""
    try:
        import s3fs
        from botocore.exceptions import BotoCoreError
    except ImportError:
        raise FootfallError(
            's3:// needs the extra "s3". In footfall\'s checkout, run: pip install ".[s3]"'
        ) from None
    try:
        yield s3fs.S3FileSystem(use_listings_cache=False, config_kwargs={"retries": _RETRIES})
    except BotoCoreError as error:
        raise OSError(f"{error}. Check the AWS credentials, and AWS_ENDPOINT_URL if you set it") from None


def read(file: Location) -> bytes:
    if isinstance(file, Path):
        return file.read_bytes()
    with object_storage() as storage:
        return bytes(storage.cat_file(file))


def write(file: Location, content: Any, durable: bool = True) -> None:
    """Write a file that, on a disk, only its owner can read."""
    if isinstance(file, Path):
        file.touch(PRIVATE_FILE)
        with file.open("wb") as sink:
            sink.write(content)
            if durable:
                sink.flush()
                os.fsync(sink.fileno())
    else:
        with object_storage() as storage:
            storage.pipe_file(file, bytes(content))


def file_sizes(folder: Location) -> dict[str, int]:
    """The bytes of each entry of a folder, by name. Empty if there is no such folder."""
    try:
        if isinstance(folder, Path):
            sizes = {}
            for entry in folder.iterdir():
                with suppress(FileNotFoundError):  # a writer may delete it meanwhile
                    sizes[entry.name] = entry.stat().st_size
            return sizes
        with object_storage() as storage:
            listed = storage.ls(folder, detail=True)
        # A console marks an empty folder with an object of the folder's own name.
        return {name: entry["size"] for entry in listed if (name := entry["name"].rpartition("/")[2])}
    except (FileNotFoundError, NotADirectoryError):
        return {}


def delete(folder: Location, names: Sequence[str]) -> None:
    if isinstance(folder, Path):
        for name in names:
            with suppress(PermissionError):  # Windows, while a reader has it open
                (folder / name).unlink(missing_ok=True)
    elif names:
        with object_storage() as storage:
            storage.rm([inside(folder, name) for name in names])
