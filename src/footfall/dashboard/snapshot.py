"""One state of a store, held open in memory, and the swap to each new state."""

import threading
from collections.abc import Callable, Hashable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

import duckdb

from footfall.errors import FootfallError
from footfall.queries.goals import suggest_goals
from footfall.queries.public import keep_public
from footfall.settings import Settings
from footfall.store.conditions import Condition
from footfall.store.location import Location
from footfall.store.manifest import Manifest, digest_of
from footfall.store.query import connect
from footfall.store.selection import Selection

Answer = TypeVar("Answer")
_KEPT_ANSWERS = 500  # some thirty pages' worth, so that Back and a change of tab ask little anew


@dataclass(frozen=True)
class Scope:
    """The parts of a selection that an address can choose."""

    start: int
    end: int
    where: tuple[Condition, ...] = ()
    has_likely_goals: bool = False  # whether suggested goals stand in, if the store has none

    def and_where(self, name: str, value: str) -> "Scope":
        return replace(self, where=(*self.where, Condition(name, value)))


class Snapshot:
    """The public part of a store's visits. Its database answers one thread at a time."""

    def __init__(self, store: Location, manifest: Manifest, options: Mapping[str, Any]) -> None:
        self.manifest, self.digest = manifest, digest_of(manifest.to_json())
        self.settings = settings = Settings.read(options, None, manifest.settings)
        self.everything = Selection.of(settings, manifest)
        with ExitStack() as stack:
            self.database = stack.enter_context(connect(store, manifest, settings))
            likely = [] if settings.goals else suggest_goals(self.database, manifest, self.everything)
            self.likely_goals = {goal.step: goal.step for goal in likely}
            keep_public(self.database, manifest, settings)
            self.close = stack.pop_all().close
        self._answer = lru_cache(_KEPT_ANSWERS)(self._query)

    def ask(
        self, query: Callable[..., Answer], scope: Scope, *values: Hashable, **options: Hashable
    ) -> Answer:
        """Call a function of `footfall.queries`, or remember what it answered."""
        answer: Answer = self._answer(query, scope, *values, **options)
        return answer

    def selection(self, scope: Scope) -> Selection:
        goals = self.settings.goals or (self.likely_goals if scope.has_likely_goals else {})
        return replace(self.everything, start=scope.start, end=scope.end, where=scope.where, goals=goals)

    def _query(self, query: Callable[..., Any], scope: Scope, *values: Any, **options: Any) -> Any:
        return query(self.database, self.manifest, self.selection(scope), *values, **options)


class LiveStore:
    """A store's latest snapshot. The old one goes on answering while a new one is made and prepared."""

    def __init__(
        self, store: Location, options: Mapping[str, Any], prepare: Callable[[Snapshot], object]
    ) -> None:
        self._store, self._options, self._prepare = store, options, prepare
        self._loading, self._asking = threading.Lock(), threading.Lock()
        self.problems: dict[str, str] = {}  # what keeps each background job from its work
        self._snapshot = self._load(Manifest.read(store))

    @property
    def state(self) -> str:
        """Changes whenever a page would."""
        return digest_of(self._snapshot.digest, dict(self.problems))

    def refresh(self) -> bool:
        """Load the store again if it has changed, and say whether it had."""
        with self._loading:
            if (manifest := Manifest.read(self._store)) == self._snapshot.manifest:
                return False
            new = self._load(manifest)
            with self._asking:
                old, self._snapshot = self._snapshot, new
            old.close()
            return True

    def ask(self, question: Callable[[Snapshot], Answer]) -> Answer:
        """Run `question` on one snapshot, and on the next if a writer has removed a file that it read."""
        while True:
            try:
                with self._asking:
                    asked = self._snapshot
                    return question(asked)
            except duckdb.Error as error:
                if not self.refresh() and asked is self._snapshot:
                    raise FootfallError(str(error)) from None

    def _load(self, manifest: Manifest) -> Snapshot:
        while True:
            try:
                self._prepare(snapshot := Snapshot(self._store, manifest, self._options))
                return snapshot
            except duckdb.Error as error:
                seen, manifest = manifest, Manifest.read(self._store)
                if manifest == seen:
                    manifest.check_files(self._store)
                    raise FootfallError(str(error)) from None
