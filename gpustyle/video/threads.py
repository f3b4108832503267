"""Reading and writing while frames are painted."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self, TypeVar

import torch

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_MOST_THREADS = 8


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Each item is fetched in a thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


def mapped_ahead(work: Callable[[Item], Outcome], items: Iterator[Item], device: torch.device) -> Iterator[Outcome]:
    """In order. Beside a GPU the host's cores are free, so several items are worked on at once."""
    threads = 1 if device.type == "cpu" else min(torch.get_num_threads(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        coming: deque[Future[Outcome]] = deque()
        for item in items:
            coming.append(pool.submit(work, item))
            if len(coming) > threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


class Backlog:
    """Tasks for other threads. With one thread they run in order, and none runs after one has failed."""

    def __init__(self, threads: int, longest: int) -> None:
        self._pool, self._longest, self._has_failed = ThreadPoolExecutor(threads), longest, False
        self._tasks: deque[Future] = deque()

    def add(self, task: Callable[..., object], *arguments: Any) -> None:
        """Waits while the backlog is full, and raises the error of any earlier task."""
        while self._tasks and (len(self._tasks) >= self._longest or self._tasks[0].done()):
            self._tasks.popleft().result()
        self._tasks.append(self._pool.submit(self._run, task, arguments))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        self._pool.shutdown()
        if error_type is None:
            for task in self._tasks:
                task.result()

    def _run(self, task: Callable[..., object], arguments: tuple[Any, ...]) -> None:
        try:
            if not self._has_failed:
                task(*arguments)
        except BaseException:
            self._has_failed = True
            raise
