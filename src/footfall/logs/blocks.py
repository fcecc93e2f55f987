"""Turn a file, compressed or not, into blocks of whole lines of valid UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from isal import isal_zlib
from xopen import xopen

from footfall.logs import records
from footfall.logs.sources import HARMLESS_BYTES, Refusal, Source, unreadable

BLOCK_BYTES = 1 << 24  # enough lines to spread the fixed cost of detecting their format
MAX_LINE_BYTES = 1 << 20  # servers limit a request's headers to far less
MAX_EXPANSION = 1000  # an archive that unpacks to more times its size is a decompression bomb
_CHUNK_BYTES = 1 << 20  # read at once; small enough to stay in the cache while it is checked
_ARCHIVE_BYTES = 1 << 15  # read at once from an archive; small, since a read that meets damage is lost
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_TRAILER_BYTES = 8  # the checksum and the length
_GZIP_WBITS = 16 + isal_zlib.MAX_WBITS  # zlib's code for a stream with gzip's header and checksum


class _CountingReader(io.RawIOBase):
    """A stream that counts the bytes read. It has no name, so xopen picks the codec by content."""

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
    """An iterator over a source's text, in blocks of whole lines. Only the last may lack a line end.

    A byte-order mark picks the encoding. Bytes that are no UTF-8 become `\\xNN`, as servers write them.
    Of a line past the limit, only enough is sure to be kept to show that it is.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.bytes_read = 0
        self.damage: str | None = None  # why an archive ended early

    def __iter__(self) -> Iterator[memoryview]:
        parts: list[bytes | memoryview] = []
        size, tail, dropped, has_line = 0, b"", 0, False
        for data in _unbatched(_normalise_line_ends(_as_utf8(self._chunks()))):
            end = data.rfind(b"\n") + 1
            if end:
                parts += [tail, memoryview(data)[:end]]
                size, tail, has_line = size + len(tail) + end, b"", True
            if len(tail) <= MAX_LINE_BYTES:
                tail += data[end:]
            elif not has_line and (dropped := dropped + len(data)) > HARMLESS_BYTES:
                raise Refusal(self.source.name, "its first 256 MiB have no line end, so it is no access log.")
            if size >= BLOCK_BYTES:
                yield joined(parts)
                parts, size = [], 0
        if last := joined([*parts, tail]):
            yield last

    def _chunks(self) -> Iterator[bytes]:
        """The source's decompressed bytes, up to any damage. No chunk is empty."""
        expanded = 0
        with self.source.open() as stream:
            counter = _CountingReader(self.source, stream)
            buffered: io.BufferedReader = io.BufferedReader(counter)
            try:
                if is_parquet := buffered.peek().startswith(records.PARQUET_MAGIC):
                    counter.count = self.source.size  # it is read from its end, and by columns
                    stream = stream if stream.seekable() else io.BytesIO(buffered.read())
                for chunk in filter(
                    None, records.from_parquet(stream) if is_parquet else _decompress(buffered)
                ):
                    expanded, self.bytes_read = expanded + len(chunk), counter.count
                    if expanded > max(HARMLESS_BYTES, MAX_EXPANSION * counter.count):
                        raise Refusal(
                            self.source.name,
                            f"it unpacks to more than {MAX_EXPANSION:,} times its size, which no log does. "
                            "If it is one, unpack it first.",
                        )
                    yield chunk
            except Refusal:
                raise
            except Exception as error:  # each codec has an error type of its own
                self.damage = "cut short" if isinstance(error, EOFError) else "damaged"


def _unbatched(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Give each record a line of its own, if the text begins with a batch of them."""
    first, tail = next(chunks, b""), b""
    if re.match(records.BATCH_START, first):
        for chunk in chain([first], chunks):
            *lines, tail = (tail + chunk).split(b"\n")
            yield from (records.from_batch(line + b"\n") for line in lines)
            if len(tail) > BLOCK_BYTES:  # far more than a collector sends at once
                break
        first = records.from_batch(tail)
    yield from chain([first], chunks)


def _decompress(stream: io.BufferedReader) -> Iterator[bytes]:
    if stream.peek().startswith(_GZIP_MAGIC):
        return _gunzip(stream)
    file: Any = xopen(stream, "rb", threads=0)
    return iter(lambda: file.read1(_CHUNK_BYTES if file is stream else _ARCHIVE_BYTES), b"")


def _gunzip(stream: io.BufferedReader) -> Iterator[bytes]:
    """Unpack each member of a gzip stream, and raise EOFError after the last bytes of a truncated one.

    isal's file reader drops the text before a cut, and the standard library's takes over twice as long.
    """
    member = isal_zlib.decompressobj(_GZIP_WBITS)
    while packed := stream.read(_ARCHIVE_BYTES):
        # The trailer goes in last and alone, so that a wrong checksum costs no text.
        trailer = len(packed) if stream.peek() else -_GZIP_TRAILER_BYTES
        for data in packed[:trailer], packed[trailer:]:
            while data := data.lstrip(b"\0") if member.eof else data:  # NULs may pad a member
                if member.eof:
                    member = isal_zlib.decompressobj(_GZIP_WBITS)
                yield member.decompress(data)
                data = member.unused_data
    if not member.eof:
        raise EOFError


def joined(parts: Sequence[Any]) -> memoryview:
    """Concatenate buffers. Unlike `bytes.join`, this releases the GIL."""
    return np.concatenate([np.frombuffer(part, np.uint8) for part in parts]).data


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    first = b""
    while len(first) < len(codecs.BOM_UTF8) and (more := next(chunks, None)):
        first += more
    is_utf16 = first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    decoder = codecs.getincrementaldecoder("utf-16" if is_utf16 else "utf-8")("backslashreplace")
    for chunk in chain([first.removeprefix(codecs.BOM_UTF8)], chunks):
        is_ascii = not is_utf16 and not decoder.getstate()[0] and chunk.isascii()
        yield chunk if is_ascii else decoder.decode(chunk).encode()
    yield decoder.decode(b"", final=True).encode()


def _normalise_line_ends(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Turn CRLF and CR into LF, and drop NULs."""
    after_return = False
    for chunk in chunks:
        if b"\0" in chunk:  # rotation by truncation leaves a run of NULs where the old lines were
            chunk = chunk.replace(b"\0", b"")
        if chunk:
            chunk, after_return = chunk.removeprefix(b"\n") if after_return else chunk, chunk.endswith(b"\r")
            yield chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk
