"""What every command shows: progress, notes, and errors as one line."""

import errno
import io
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gpustyle.errors import GpustyleError, memory_shortage
from gpustyle.progress import Progress

_MOST_NAMED = 4


def say(message: object) -> None:
    if sys.stderr.isatty():
        from tqdm import tqdm

        tqdm.write(str(message), sys.stderr)  # above the bar, if there is one
    else:
        print(message, file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some_of(names: Sequence[object]) -> str:
    """All of a few names, or the first of many."""
    if len(names) <= _MOST_NAMED:
        return ", ".join(map(str, names))
    return f"{some_of(names[: _MOST_NAMED - 1])} and {len(names) - _MOST_NAMED + 1:,} more"


def list_lines(lines: Iterable[object]) -> None:
    """Print in UTF-8, whatever the system's code page. If the reader leaves early, as `head` does, end quietly."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        print(*lines, sep="\n", flush=True)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second is how Windows says it
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
        sys.exit()


@contextmanager
def one_line_errors(program: str) -> Iterator[None]:
    """Show warnings as notes, and end with one line and a non-zero status on an error that the user can fix."""
    warnings.showwarning = lambda message, *_: say(f"{program}: note: {message}")
    try:
        yield
    except (GpustyleError, OSError) as error:
        sys.exit(f"{program}: {error}")
    except (MemoryError, RuntimeError) as error:
        if shortage := memory_shortage(error):
            sys.exit(f"{program}: {shortage}")
        raise
    except KeyboardInterrupt:
        say(f"{program}: interrupted")
        sys.exit(130)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A callback that draws a bar with the time remaining, if standard error is a terminal."""
    bar: Any = None

    def update(activity: str, done: float) -> None:
        nonlocal bar
        if not sys.stderr.isatty():
            return
        if bar is None:
            from tqdm import tqdm

            bar = tqdm(desc=activity, total=1, leave=False, bar_format="{l_bar}{bar}| {remaining} left")
        if bar.desc != activity:
            bar.desc = activity
            bar.reset()
        bar.update(done - bar.n)

    try:
        yield update
    finally:
        if bar is not None:
            bar.close()
