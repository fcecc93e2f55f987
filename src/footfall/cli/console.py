"""Progress and warnings on standard error, and the account of a run on standard output."""

import sys
import time
from typing import Any, Self

from footfall.progress import Progress
from footfall.terminal import printable

_QUIET_SECONDS = 3.0  # between lines, so that a short run prints none


class Console(Progress):
    """Shows progress as a bar on a terminal, and elsewhere, as in a cron job's mail, as occasional lines.

    If it is quiet, it shows only the warnings that are new.
    """

    def __init__(self, is_quiet: bool = False) -> None:
        self._is_quiet = is_quiet
        self._bar: Any = None
        self._name = ""
        self._quiet_until = time.monotonic() + _QUIET_SECONDS

    def __enter__(self) -> Self:
        if sys.stderr.isatty() and not self._is_quiet:
            from rich import console, progress

            self._bar = progress.Progress(
                progress.SpinnerColumn(),
                *progress.Progress.get_default_columns()[:3],
                progress.TimeElapsedColumn(),
                console=console.Console(stderr=True),
                transient=True,
            )
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def step(self, name: str) -> None:
        self._name = name
        if self._bar:
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._bar.add_task(name, total=None)
        else:
            self._note(name)

    def reach(self, share: float) -> None:
        if self._bar:
            self._bar.update(self._bar.task_ids[0], total=1, completed=share)
        else:
            self._note(f"{self._name}: {share:.0%}")

    def warn(self, message: str) -> None:
        print("Warning:", printable(message), file=sys.stderr)

    def remind(self, message: str) -> None:
        if not self._is_quiet:
            self.warn(message)

    def say(self, account: object) -> None:
        """Print what a command did, as against the answer that it was asked for."""
        if not self._is_quiet:
            print(account, flush=True)

    def _note(self, text: str) -> None:
        if not self._is_quiet and time.monotonic() >= self._quiet_until:
            print(text, file=sys.stderr)
            self._quiet_until = time.monotonic() + _QUIET_SECONDS
