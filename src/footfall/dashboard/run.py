"""Serve a store's dashboard, and keep it up with the store and with any watched logs."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from footfall.dashboard.app import dashboard_app
from footfall.dashboard.guards import LOOPBACK
from footfall.dashboard.pages import prepare
from footfall.dashboard.snapshot import LiveStore
from footfall.dashboard.watch import Watcher
from footfall.progress import Progress
from footfall.serve.reloading import CHECK_SECONDS
from footfall.serve.server import run
from footfall.settings import Settings
from footfall.store.location import locate

WATCH_SECONDS = 15.0  # leaves most of a minute for reading the lines and loading the store


class _NewWarnings(Progress):
    """Passes each warning on once, and no progress, since the same job runs again and again."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._given = progress, set[str]()

    def warn(self, message: str) -> None:
        if message not in self._given:
            self._given.add(message)
            self._progress.warn(message)

    def remind(self, message: str) -> None:
        """The store's last run gave it."""


def run_dashboard(
    store: str,
    port: int,
    logs: Sequence[str],
    options: Mapping[str, Any],
    progress: Progress,
    announce: Callable[[str], None],
) -> None:
    """Serve until interrupted. `announce` is given the address, once connections are taken."""
    Settings.read(options)
    folder, warnings = locate(store), _NewWarnings(progress)
    jobs: dict[str, tuple[Callable[[], object], float]] = {}
    if logs:
        watcher = Watcher(folder, logs, options, warnings)
        progress.step("Reading logs")
        watcher.add_lines()
        jobs["New lines are not being added"] = watcher.update, WATCH_SECONDS
    progress.step("Loading the store")
    live = LiveStore(folder, options, prepare)
    jobs["This is the store as it was last read"] = live.refresh, CHECK_SECONDS

    def repeat(trouble: str, job: Callable[[], object], seconds: float) -> None:
        while not stopped.wait(seconds):
            try:
                job()
                live.problems.pop(trouble, None)
            except Exception as error:  # whatever it was, the next try may work, and the page must say so
                live.problems[trouble] = f"{trouble}: {error}"
                warnings.warn(live.problems[trouble])

    stopped = threading.Event()
    for trouble, (job, seconds) in jobs.items():
        threading.Thread(target=repeat, args=(trouble, job, seconds), daemon=True).start()
    try:
        run(dashboard_app(live, is_watching=bool(logs)), LOOPBACK, port, announce)
    finally:
        stopped.set()
