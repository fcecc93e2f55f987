"""Turn a file, compressed or not, into blocks of whole lines of valid UTF-8."""

import codecs
import io
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from xopen import xopen

from footfall.errors import FootfallError
from footfall.logs.sources import Source, unreadable

BLOCK_BYTES = 1 << 24
MAX_LINE_BYTES = 1 << 20
MAX_EXPANSION = 1000  # checked only once an archive has given _HARMLESS_BYTES
_HARMLESS_BYTES = 1 << 28
_CHUNK_BYTES = 1 << 20


class PastLimit(FootfallError):
    """A line or an archive is beyond what any server writes."""


class _Counter(io.RawIOBase):
    """Counts the bytes read. It has no name, so xopen goes by content and not by file ending."""

    def __init__(self, source: Source, stream: Any) -> None:
        self.source, self.stream, self.count = source, stream, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size: int = self.stream.readinto(buffer)
        except Exception as error:  # of any file system, which must not pass for damage to an archive
            raise unreadable(self.source.name, error) from None
        self.count += size
        return size


class Blocks:
    """A source's text in blocks. Only the last one may lack a line end.

    A byte-order mark picks the encoding. Bytes that are no UTF-8 become `\\xNN`, as servers write them.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.bytes_read = 0
        self.damage: str | None = None  # why an archive ended early

    def __iter__(self) -> Iterator[memoryview]:
        pieces: list[bytes | bytearray | memoryview] = []
        size, tail = 0, b""
        for data in _with_plain_line_ends(_as_utf8(self._chunks())):
            end = data.rfind(b"\n") + 1
            if len(tail) + (data.find(b"\n") if end else len(data)) > MAX_LINE_BYTES:
                raise PastLimit(f"{self.source.name} is no access log: it has a line of more than 1 MiB.")
            if end:
                pieces += [tail, memoryview(data)[:end]]
                size, tail = size + len(tail) + end, b""
            tail += data[end:]
            if size >= BLOCK_BYTES:
                yield joined(pieces)
                pieces, size = [], 0
        if last := joined([*pieces, tail]):
            yield last

    def _chunks(self) -> Iterator[bytearray]:
        expanded = 0
        with self.source.open() as stream:
            counter = _Counter(self.source, stream)
            plain: Any = xopen(io.BufferedReader(counter), "rb", threads=0)
            while chunk := self._read(plain):
                expanded, self.bytes_read = expanded + len(chunk), counter.count
                if expanded > max(_HARMLESS_BYTES, MAX_EXPANSION * counter.count):
                    raise PastLimit(
                        f"{self.source.name} unpacks to more than {MAX_EXPANSION:,} times its size, "
                        "which no log does. If it is one, unpack it first."
                    )
                yield chunk

    def _read(self, plain: io.BufferedIOBase) -> bytearray:
        if self.damage:
            return bytearray()
        # The fast gzip reader raises when it meets a cut. What precedes the cut is then only in the buffer
        # that it was filling, so it is given ours, past the wrapper that would use one of its own.
        buffer = bytearray(_CHUNK_BYTES // (16 if 0 < self.source.size < _CHUNK_BYTES else 1))
        try:
            del buffer[getattr(plain, "_buffer", plain).readinto1(buffer) :]
        except FootfallError:
            raise
        except Exception as error:  # each codec has an error type of its own
            self.damage = "cut short" if isinstance(error, EOFError) else "damaged"
            return buffer.rstrip(b"\0")
        return buffer


def joined(pieces: Sequence[Any]) -> memoryview:
    """Unlike `bytes.join`, this lets other threads run meanwhile."""
    return np.concatenate([np.frombuffer(it, np.uint8) for it in pieces]).data


def _as_utf8(chunks: Iterator[bytearray]) -> Iterator[bytes | bytearray]:
    first = bytearray()
    while len(first) < len(codecs.BOM_UTF8) and (more := next(chunks, None)):
        first += more
    is_wide = first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    decoder = codecs.getincrementaldecoder("utf-16" if is_wide else "utf-8")("backslashreplace")
    for chunk in chain([first.removeprefix(codecs.BOM_UTF8)], chunks):
        is_plain = not is_wide and not decoder.getstate()[0] and chunk.isascii()
        yield chunk if is_plain else decoder.decode(chunk).encode()
    yield decoder.decode(b"", final=True).encode()


def _with_plain_line_ends(chunks: Iterator[bytes | bytearray]) -> Iterator[bytes | bytearray]:
    after_return = False
    for chunk in chunks:
        if b"\0" in chunk:  # rotation by truncation leaves a run of NULs where the old lines were
            chunk = chunk.replace(b"\0", b"")
        if chunk:
            chunk, after_return = chunk.removeprefix(b"\n") if after_return else chunk, chunk.endswith(b"\r")
            yield chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk
