"""Follow a store, so that a server always has its latest recommender at hand."""

import logging
import os
import threading
import time
import weakref

from footfall.errors import FootfallError
from footfall.recommend.recommender import NotMined, Recommender, version_of
from footfall.store.location import locate
from footfall.store.manifest import Manifest

CHECK_SECONDS = 1.0
_log = logging.getLogger("footfall")


class Latest:
    """A thread reads each new recommender, so no request waits for one. While there is none, it is None."""

    def __init__(self, store: str | os.PathLike[str]) -> None:
        self._store, self._trouble = locate(store), ""
        self._recommender: Recommender | None = None
        try:
            self._load()
        except NotMined as error:
            _log.warning("Nothing is suggested for now: %s", error)
        self._follow()

    def get(self) -> Recommender | None:
        if not self._thread.is_alive():  # threads do not survive a fork
            self._follow()
        return self._recommender

    def check(self) -> None:
        try:
            if not (version := version_of(Manifest.read(self._store))):
                self._recommender = None  # it had requests that are now forgotten
            elif not self._recommender or version != self._recommender.version:
                self._load()
            self._trouble = ""
        except (FootfallError, OSError) as error:
            if str(error) != self._trouble:
                _log.warning("Keeping the last recommender: %s", error)
            self._trouble = str(error)

    def _load(self) -> None:
        recommender = Recommender(self._store)
        recommender.pages_json(recommender.answer([], 1, None))  # the first answer loads the compiled code
        self._recommender = recommender

    def _follow(self) -> None:
        self._thread = threading.Thread(
            target=_keep_checking, args=[weakref.WeakMethod(self.check)], daemon=True
        )
        self._thread.start()


def _keep_checking(reference: weakref.WeakMethod) -> None:  # type: ignore[type-arg]
    """Ends when the application has gone."""
    while time.sleep(CHECK_SECONDS) or (check := reference()):  # type: ignore[func-returns-value]
        check()
        del check
