"""What every command shows: progress, notes, and errors as one line."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gpustyle.errors import GpustyleError
from gpustyle.progress import Progress


def say(message: object) -> None:
    print(message, file=sys.stderr)


@contextmanager
def one_line_errors(program: str) -> Iterator[None]:
    """Show warnings as notes, and end with one line and a non-zero status on an error that the user can fix."""
    warnings.showwarning = lambda message, *_: say(f"{program}: note: {message}")
    try:
        yield
    except (GpustyleError, OSError) as error:
        sys.exit(f"{program}: {error}")
    except KeyboardInterrupt:
        say(f"{program}: interrupted")
        sys.exit(130)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A callback that draws a bar with the time remaining, if standard error is a terminal."""
    bar: Any = None

    def update(job: str, done: float) -> None:
        nonlocal bar
        if not sys.stderr.isatty():
            return
        if bar is None:
            from tqdm import tqdm

            bar = tqdm(desc=job, total=1, leave=False, bar_format="{l_bar}{bar}| {remaining} left")
        if bar.desc != job:
            bar.desc = job
            bar.reset()
        bar.update(done - bar.n)

    try:
        yield update
    finally:
        if bar is not None:
            bar.close()
