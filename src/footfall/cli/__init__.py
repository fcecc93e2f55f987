"""The `footfall` command."""

import gc
import io
import os
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from math import inf
from pathlib import Path

from footfall.cli.commands import parser
from footfall.cli.console import Console
from footfall.errors import FootfallError
from footfall.terminal import printable

_STOPPED = 130
_CLEARING_SECONDS = 5  # a second signal within these must not cut the clearing up short
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(parser().parse_args(arguments))
    # footfall runs its own threads. Those of BLAS would only compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What goes to a file or a pipe is data, and must not lose what the locale lacks.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        options.pop("run")(Console(options.pop("quiet")), **options)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `footfall sql ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (FootfallError, OSError) as error:
        print("footfall:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return 1
    except MemoryError:
        print("footfall: out of memory. Give a lower --memory-limit or fewer --threads.", file=sys.stderr)
        return 1
    return 0


def program() -> int:
    """`main`, in a process of its own, which leaves no temporary file even if a signal stops it."""
    gc.set_threshold(100_000)  # the data is in arrays, so collections would only walk the libraries' objects
    deaf_until, folder = 0.0, None

    def stop(*_: object) -> None:
        nonlocal deaf_until
        if time.monotonic() >= deaf_until:
            deaf_until = time.monotonic() + _CLEARING_SECONDS
            raise KeyboardInterrupt

    try:
        for number in _STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, stop)
        with suppress(OSError):  # not every command needs one
            folder = tempfile.tempdir = tempfile.mkdtemp(prefix="footfall-")
        return main()
    finally:
        is_stopped, deaf_until = deaf_until > 0, inf
        if folder:
            with suppress(OSError):  # under another name, it is out of reach of tasks that still write
                shutil.rmtree(Path(folder).rename(f"{folder}-gone"))
        if is_stopped:  # whatever a library has made of the interruption
            with suppress(OSError):  # after SIGHUP there is no terminal
                print("footfall: stopped.", file=sys.stderr, flush=True)
            os._exit(_STOPPED)  # Python would wait for the tasks that still run
