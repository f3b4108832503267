"""Writing a file so that it is either whole or as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpustyle.errors import GpustyleError
from gpustyle.images.working_files import discard, working_file


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file with the same suffix, which replaces `path` if the block succeeds."""
    target = Path(os.path.realpath(path))  # a link is written through, not replaced
    with write_errors(path), partial_file(target) as partial:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        with suppress(OSError):  # no earlier file, or a drive without permissions
            shutil.copymode(target, partial)
        partial.replace(target)


@contextmanager
def partial_file(target: Path) -> Iterator[Path]:
    """An empty file beside `target`, whose folder is made. It goes at the end of the block."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with working_file(target, "partial", secrets.token_hex(4) + target.suffix) as partial:
        try:
            partial.touch(exist_ok=False)  # its mode follows the umask, which that of a file made by libvips would not
            yield partial
        finally:
            discard(partial)


def write_text(text: str, path: str | os.PathLike[str]) -> None:
    with atomic_write(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


@contextmanager
def write_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GpustyleError(f"cannot write {path}: {error.strerror or error}") from error
