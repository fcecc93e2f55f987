"""Follow growing logs into a store, across their rotation."""

import glob
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from footfall.errors import FootfallError
from footfall.logs.sources import Source, find_sources
from footfall.pipeline import ingest, mine
from footfall.progress import Progress
from footfall.store.claims import turn
from footfall.store.location import Location
from footfall.store.manifest import Manifest

# Rotation adds a number or a date: access.log.1 and access.log-20260310.gz, or Caddy's access-2026-03-10T….
_ROTATED = ("{name}[._-][0-9]*", "{stem}-[0-9][0-9][0-9][0-9]-*{suffix}*")
_QUICK_FIT_SECONDS = 15  # a fit this short can go with every update, and new lines still show within a minute
_FIT_SHARE = 0.1  # of the time, at most, goes to fits that take longer


class Watcher:
    """Adds what is new in some logs to a store. The store's own checks keep any line from counting twice.

    Adding lines clears a store's models. So if it has been mined, they are fitted again: in the same step if
    that is quick, and otherwise now and then.
    """

    def __init__(
        self, store: Location, logs: Sequence[str], options: Mapping[str, Any], progress: Progress
    ) -> None:
        if not isinstance(store, Path):  # there the latest writer wins, so no nightly run would ever end
            raise FootfallError(
                "--watch needs a store in a folder. Add lines to this one with footfall ingest."
            )
        self._store, self._logs, self._options, self._progress = store, logs, options, progress
        self._began, self._read = time.time(), set[str | None]()
        self._fit_seconds = float("inf")
        self._fitted_at: float | None = None
        if pipe := next((source for source in find_sources(logs) if source.is_pipe), None):
            raise FootfallError(f"cannot watch {pipe.name}, which is no file. Name the log's file or folder.")

    def update(self) -> None:
        with turn(self._store):
            self.add_lines()
            self._renew_models()

    def add_lines(self) -> None:
        """Read the logs if any has changed."""
        sources = self._sources()
        signatures = {source.signature for source in sources}
        if signatures <= self._read:
            return
        names = [source.name if Path(source.name).exists() else source.path for source in sources]
        if self._fit_seconds <= _QUICK_FIT_SECONDS:
            self._fit(names)
        else:
            ingest(names, store=self._store, progress=self._progress, **self._reading_options(names))
        self._read = signatures

    def _renew_models(self) -> None:
        """Fit the models that new lines have cleared, unless the last fit is too recent for what it took."""
        manifest = Manifest.read(self._store)
        is_due = not self._fitted_at or time.monotonic() - self._fitted_at > self._fit_seconds / _FIT_SHARE
        if is_due and manifest.profiles and not manifest.is_fresh(manifest.profiles):
            self._fit([])

    def _fit(self, names: Sequence[str]) -> None:
        began, profiles = time.monotonic(), Manifest.read(self._store).profiles
        options: dict[str, Any] = {"method": profiles.method, "seed": profiles.seed} if profiles else {}
        options |= self._reading_options(names)
        mine(names, store=self._store, report=None, progress=self._progress, **options)
        self._fitted_at = time.monotonic()
        self._fit_seconds = self._fitted_at - began

    def _sources(self) -> list[Source]:
        """The logs, and those of their rotations that were written to since the watch began."""
        found: list[Source] = []
        for log in self._logs:
            with suppress(FootfallError):  # in the middle of a rotation, there is no such file
                found += find_sources([log])
        rotated = {}
        for path in {Path(name).expanduser() for name in (*self._logs, *(source.name for source in found))}:
            parts = {part: glob.escape(getattr(path, part)) for part in ("name", "stem", "suffix")}
            for file in (file for pattern in _ROTATED for file in path.parent.glob(pattern.format(**parts))):
                with suppress(OSError):  # it was rotated again just now
                    rotated[str(file)] = file.stat().st_mtime
        return found + find_sources(
            sorted(file for file, written in rotated.items() if written >= self._began)
        )

    def _reading_options(self, names: Sequence[str]) -> dict[str, Any]:
        """The given options, over the formats in which the store last read these files."""
        known: dict[str, Any] = {}
        with suppress(FootfallError):  # there is no store yet
            files = {Path(name).name for name in names}
            for log in Manifest.read(self._store).logs:
                known = log.options if Path(log.file).name in files else known
        formats = {name: known.get(name) for name in ("log_format", "time_format")}
        return formats | {name: value for name, value in self._options.items() if value is not None}
