"""Writing a file so that it is either whole or as it was."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpustyle.errors import GpustyleError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds."""
    target = Path(os.path.realpath(path))  # a link is written through, not replaced
    prefix = f"{working_prefix(target)}.partial-"
    partial = target.with_name(f"{prefix}{os.getpid()}-{secrets.token_hex(4)}{target.suffix}")
    with write_errors(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(target.parent, prefix)
        try:
            yield partial
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            with suppress(OSError):  # no earlier file, or a drive without permissions
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            with suppress(OSError):  # gone if all went well; if it is still open, the next write removes it
                partial.unlink()


def write_text(text: str, path: str | os.PathLike[str]) -> None:
    with atomic_write(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def working_prefix(path: Path) -> str:
    """How the hidden working files beside `path` begin. A hash keeps them short, and free of pattern characters."""
    return f".gpustyle-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}"


@contextmanager
def write_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GpustyleError(f"cannot write {path}: {error.strerror or error}") from error


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Delete what killed processes left half written."""
    for partial in folder.glob(f"{prefix}*"):
        import psutil

        if not psutil.pid_exists(int(partial.name.removeprefix(prefix).partition("-")[0])):
            partial.unlink(missing_ok=True)
