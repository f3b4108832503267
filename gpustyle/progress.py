"""How long work reports: a callback for the user, and a stopwatch for the record."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Called with the name of an activity, such as "solving" or "rendering", and how much of it is done, 0 to 1.
Progress = Callable[[str, float], None]


def no_progress(activity: str, done: float) -> None:
    """The default callback."""


class Stopwatch:
    """Seconds per stage. A stage's time leaves out the stages inside it.

    It never waits for a GPU, so queued work counts towards the next stage that does wait.
    """

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start, counted = time.perf_counter(), sum(self.seconds.values())
        try:
            yield
        finally:
            inner = sum(self.seconds.values()) - counted
            self.seconds[stage] += max(time.perf_counter() - start - inner, 0)

    def add(self, other: "Stopwatch", share: float) -> None:
        """Count work that had only a share of the machine."""
        for stage, seconds in other.seconds.items():
            self.seconds[stage] += share * seconds
