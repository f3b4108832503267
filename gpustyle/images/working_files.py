"""The hidden files beside an output, each of which belongs to one writer.

A writer takes the first free slot of the output by locking that slot's ledger, which names the working file. A lock
is seen from every host and ends with its process, so whatever an unlocked ledger names was abandoned. The names of
ledgers are known in advance, so no folder is listed.
"""

import hashlib
import itertools
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def working_file(output: Path, kind: str, label: str) -> Iterator[Path]:
    """A path that no other writer uses. A file or folder left there passes to the next with the same `label`."""
    ledgers = _ledgers(output, kind)
    for ledger in ledgers:
        with _slot(ledger, label) as path:
            if path:
                for later in itertools.takewhile(Path.exists, ledgers):
                    with _slot(later, label=""):
                        pass
                yield path
                return


def has_working_file(output: Path, kind: str) -> bool:
    return next(_ledgers(output, kind)).exists()


def discard(path: Path) -> None:
    """Failing to tidy up must not hide how the work ended. The ledger then stays, for the next writer to try."""
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _ledgers(output: Path, kind: str) -> Iterator[Path]:
    short_name = hashlib.sha256(os.fsencode(output.name)).hexdigest()[:12]
    return (output.with_name(f".gpustyle-{short_name}.{kind}-{slot}.lock") for slot in itertools.count())


@contextmanager
def _slot(ledger: Path, label: str) -> Iterator[Path | None]:
    """The slot's working file, or None if the slot is another writer's."""
    file = _open_locked(ledger)
    if file is None:
        yield None
        return
    with file:
        earlier = re.sub(r"[/\\:\0]", "", file.read(255).decode(errors="ignore"))  # it can name no other folder
        path, abandoned = (ledger.with_name(f"{ledger.stem}-{name}") for name in (label, earlier))
        try:
            if abandoned != path:
                discard(abandoned)
                file.seek(0)
                file.truncate(file.write(label.encode()))
            yield path
        finally:
            if not path.exists():
                if sys.platform == "win32":
                    file.close()  # an open file cannot be removed there
                discard(ledger)


def _open_locked(ledger: Path) -> BinaryIO | None:
    flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0)
    try:
        file = open(ledger, "r+b", buffering=0, opener=lambda name, _: os.open(name, flags, 0o666))  # noqa: SIM115
    except OSError:
        if not os.path.lexists(ledger):
            raise
        return None  # another user's
    with suppress(FileNotFoundError):  # its last holder may have removed it between the opening and the locking
        if _lock(file) and os.path.samestat(os.fstat(file.fileno()), ledger.stat()):
            return file
    file.close()
    return None


def _lock(file: BinaryIO) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # any other error is from a drive without locks, which must still be writable
        return not isinstance(error, BlockingIOError | PermissionError)
    return True
