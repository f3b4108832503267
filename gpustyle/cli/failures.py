"""Carrying on past a photo that cannot be painted."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpustyle.cli.terminal import say, some_of
from gpustyle.cluster import ClusterLost
from gpustyle.errors import GpustyleError


class Failures:
    """The photos that went wrong, in any thread. Without `carry_on`, the first error is the command's."""

    def __init__(self, carry_on: bool) -> None:
        self.photos: dict[Path, None] = {}
        self._carry_on = carry_on
        self._unsaid: deque[tuple[Path, str]] = deque()

    @contextmanager
    def of(self, photo: Path) -> Iterator[None]:
        try:
            yield
        except GpustyleError as error:
            if not self._carry_on or isinstance(error, ClusterLost):
                raise
            self.photos[photo] = None
            self._unsaid.append((photo, str(error)))

    def report(self) -> None:
        """One line for each new cause, however many photos it stopped."""
        by_cause = defaultdict(list)
        while self._unsaid:
            photo, cause = self._unsaid.popleft()
            by_cause[cause].append(photo)
        for cause, photos in by_cause.items():
            is_named = len(photos) == 1 and f"photo {photos[0]}" in cause
            say(f"gpustyle: {cause}" if is_named else f"gpustyle: {some_of(photos)}: {cause}")
