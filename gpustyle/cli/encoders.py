"""Encoding finished pictures in the background, while the next is painted."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from types import TracebackType
from typing import NamedTuple, Self

from gpustyle.progress import Progress

# A GPU paints a picture several times faster than one core compresses it.
_LANES = min(max((os.cpu_count() or 1) // 2, 1), 8)


class _Encoding(NamedTuple):
    future: Future[None]
    needed_bytes: int


class Encoders:
    """Leaving the block waits for them. After Ctrl-C they stop at once, and their files stay as they were."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_LANES)
        self._running: list[_Encoding] = []
        self._stopped = threading.Event()

    @property
    def needed_bytes(self) -> int:
        """What those that are running may yet take."""
        return sum(each.needed_bytes for each in self._running if not each.future.done())

    def start(self, encode: Callable[[Progress], None], needed_bytes: int) -> None:
        self._running.append(_Encoding(self._threads.submit(encode, self._heed_stop), needed_bytes))
        self.wait(leaving=_LANES)

    def wait(self, leaving: int = 0) -> None:
        while len(self._running) > leaving:
            self._running.pop(0).future.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if not isinstance(error, KeyboardInterrupt):
                self.wait()
        finally:
            self._stopped.set()
            self._threads.shutdown()

    def _heed_stop(self, activity: str, done: float) -> None:
        if self._stopped.is_set():
            raise CancelledError
