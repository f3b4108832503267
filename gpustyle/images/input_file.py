"""An input file, held to the bytes that it had when it was opened."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from gpustyle.bundled import pack_path, unpack_path
from gpustyle.errors import GpustyleError
from gpustyle.images import vips
from gpustyle.images.decode import read_errors


class Stamp(NamedTuple):
    """Equal only for the same unchanged file. A copy can forge the time of the last write, but not of the change."""

    device: int
    inode: int
    size: int
    written_ns: int
    changed_ns: int

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        status = path.stat()
        return cls(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class InputFile:
    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        self._digest: str | None = None
        self._travelled = False
        with read_errors(name):
            self.stamp = Stamp.of(path)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """What the block read is from the original bytes, or else it raises. A change is named before any damage."""
        with read_errors(self.name), vips.letting_go():
            self._check_unchanged()
            try:
                yield
            finally:
                self._check_unchanged()

    def digest(self) -> str:
        with self.reading():
            digest = self._digest or self._hash()
        self._digest = digest
        return digest

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"path": pack_path(self.path), "_digest": self._digest or self.digest(), "_travelled": True}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, path=unpack_path(state["path"]))

    def _hash(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _check_unchanged(self) -> None:
        stamp = Stamp.of(self.path)
        if self._travelled and stamp != self.stamp and self._hash() == self._digest:
            self.stamp = stamp  # another host has its own mount of the file, or its own copy
        self._travelled = False
        if stamp != self.stamp:
            raise GpustyleError(f"cannot read {self.name}: the file changed while it was in use")
