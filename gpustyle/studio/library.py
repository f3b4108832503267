"""The pictures that the studio may read: the built-in ones, and copies of those that it was given."""

import functools
import re
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from gpustyle import PAINTINGS, GpustyleError, Picture, open_picture
from gpustyle.studio.notes import taking_notes

REDUCED_SIDE = 1280

Size = tuple[int, int]  # height, width


@dataclass(frozen=True)
class Entry:
    id: str  # a built-in painting's is its name
    role: str  # photo or painting
    name: str
    size: Size
    path: Path
    reduced: Path  # for drafts and thumbnails, which cannot wait for a large file to be decoded
    notes: tuple[str, ...] = ()  # what reading it warned of

    @property
    def is_built_in(self) -> bool:
        return self.id in PAINTINGS

    def described(self) -> dict[str, Any]:
        facts = {"id": self.id, "role": self.role, "name": self.name, "notes": self.notes}
        if built_in := PAINTINGS.get(self.id):
            facts |= {"painter": built_in.painter, "suits": built_in.suits}
        return facts | {"height": self.size[0], "width": self.size[1]}


class Library:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: dict[Path, str] = {}
        self.entries: dict[str, Entry] = {}
        self._opened = functools.lru_cache(8)(_open_again)
        for each in PAINTINGS.values():
            picture = open_picture(each.path, "painting")
            size = picture.height, picture.width
            self.entries[each.name] = Entry(each.name, "painting", each.title, size, each.path, each.path)

    def __getitem__(self, key: str) -> Entry:
        if key not in self.entries:
            raise GpustyleError(f"the studio has no picture {key!r}")
        return self.entries[key]

    def header(self, key: str, reduced: bool = False) -> Picture:
        """Opened, but perhaps not decoded."""
        entry = self[key]
        return self._opened(entry.reduced if reduced else entry.path, entry.role)

    def picture(self, key: str, reduced: bool = False) -> Picture:
        """Those in use stay decoded."""
        picture = self.header(key, reduced)
        picture.decode_ahead()
        return picture

    def add(self, file: BinaryIO, name: str, role: str) -> Entry:
        """Keep a copy, if all of it can be read. Of `name`, only a plain suffix reaches the disk."""
        key, suffix = secrets.token_hex(6), re.search(r"\.[a-z0-9]{1,5}\Z", name.lower())
        path, reduced = self._folder / f"{key}{suffix[0] if suffix else ''}", self._folder / f"{key}-reduced.tif"
        self._names |= {path: name, reduced: name}
        try:
            with path.open("wb") as copy:
                shutil.copyfileobj(file, copy)
            with taking_notes() as notes:
                picture = open_picture(path, role)
            size = picture.height, picture.width
            picture.to_pil(size=fitted(size, min(REDUCED_SIDE, max(size)))).save(reduced)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        self.entries[key] = Entry(key, role, name, size, path, reduced, tuple(map(self.with_users_names, notes)))
        return self.entries[key]

    def add_file(self, path: Path, role: str) -> Entry:
        """A copy too, so that an editor may save over the file while the studio is open."""
        if built_in := next((each for each in self.entries.values() if (each.path, each.role) == (path, role)), None):
            return built_in
        with (open_picture(path, role).path or path).open("rb") as file:
            try:
                return self.add(file, path.name, role)
            except GpustyleError as error:
                raise GpustyleError(self.with_users_names(str(error))) from None

    def with_users_names(self, message: str) -> str:
        """A message should name the user's file, not the copy."""
        for path, name in list(self._names.items()):
            message = message.replace(str(path), name)
        return message


def fitted(size: Size, long_side: int) -> Size:
    height, width = (max(round(side * long_side / max(size)), 1) for side in size)
    return height, width


def _open_again(path: Path, role: str) -> Picture:
    """Without the warnings, which its entry has already."""
    with taking_notes():
        return open_picture(path, role)
