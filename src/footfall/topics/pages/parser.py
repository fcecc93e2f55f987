"""Parse documents within limits of time and memory.

A document can cost a parser the square of its size, or far more if it is compressed, and neither the HTML
parser nor PDFium can be interrupted. So all but small documents go to a child process, which runs this
module and ends when one is too much for it.
"""

import faulthandler
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from typing import Self

from footfall.topics.pages.fetched import BINARY_KINDS, Fetched
from footfall.topics.pages.text import Document, read_document

MOST_SECONDS, _MOST_BYTES = 10.0, 512 << 20  # for one document; an honest one of 20 MiB needs less
_SMALL_BYTES, _SMALL_PRODUCT = 32 << 10, 4 << 20  # see `_is_small`


class Parser:
    """Parses one document at a time. Its child process starts when first needed, and again after it ends."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def parse(self, fetched: Fetched) -> Document | None:
        """None if the document is damaged, is not what it claims to be, or exceeds a limit."""
        if _is_small(fetched):
            return read_document(fetched)
        child = self._child = self._child or subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(MOST_SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        assert child.stdin and child.stdout
        try:
            pickle.dump(fetched, child.stdin)
            child.stdin.flush()
            document: Document | None = pickle.load(child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._stop()
            return None
        return document

    def _stop(self) -> None:
        if self._child:
            with suppress(OSError), self._child:  # which closes the pipes and waits
                self._child.kill()
        self._child = None


def _is_small(fetched: Fetched) -> bool:
    """Whether a document is harmless, even if each of its tags and lines makes the parser copy all of it."""
    body = fetched.body
    if fetched.kind in BINARY_KINDS or len(body) > _SMALL_BYTES:
        return False
    return len(body) * (body.count(b"<") + body.count(b"\n")) <= _SMALL_PRODUCT


def _serve(seconds: float) -> None:
    """Answer each document on standard input, until its end raises EOFError."""
    if sys.platform == "linux":  # other systems do not enforce the limit
        import resource

        with suppress(ValueError):  # a lower one is in force
            resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    while True:
        fetched = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(seconds, exit=True)  # its watchdog needs no help from Python
        document = read_document(fetched)
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(document, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve(float(sys.argv[1]))
