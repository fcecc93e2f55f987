"""What every stage is given: the settings, somewhere to report, and the cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from footfall.progress import Progress
from footfall.settings import Settings

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Job:
    settings: Settings = field(default_factory=Settings)
    progress: Progress = field(default_factory=Progress)
    executor: Executor | None = None

    def spread(self, function: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
        """As `map`, but on the executor if there is one. The function and its tasks must be picklable."""
        return self.executor.map(function, tasks) if self.executor else self.map(function, tasks)

    def map(self, function: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
        """Run tasks on all cores and yield their outcomes in order.

        Tasks are drawn only as cores come free, which bounds memory. How work is cut into tasks
        must never depend on the thread count, or results would.
        """
        threads = self.settings.thread_count
        pool = ThreadPoolExecutor(threads)
        running: deque[Future[Outcome]] = deque()
        try:
            for task in tasks:
                running.append(pool.submit(function, task))
                if len(running) > threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
