"""Paths as people type them."""

import glob
import os
from pathlib import Path

_PICTURE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".heic", ".heif", ".hif", ".avif", ".webp"),
    *(".gif", ".bmp", ".ppm", ".jp2", ".tga", ".psd"),
}


def user_path(path: str | os.PathLike[str]) -> Path:
    """`~/a.png` is in the home folder, and `~a.png` is only a name, on which `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def matching_files(pattern: str, folder: Path) -> list[Path]:
    """The files that a glob matches from `folder`, in order."""
    # Cameras write .JPG, and *.jpg should find the same files on every system.
    stem, extension = os.path.splitext(os.path.expanduser(pattern.replace("\\", "/")))  # noqa: PTH111, PTH122
    if extension[1:].isalnum():
        extension = "." + "".join(f"[{letter.lower()}{letter.upper()}]" for letter in extension[1:])
    found = (folder / name for name in glob.iglob(stem + extension, root_dir=folder, recursive=True))  # noqa: PTH207
    return sorted(path for path in found if not path.is_dir())


def pictures_in(folder: Path) -> list[Path]:
    return [path for path in matching_files("*", folder) if path.suffix.lower() in _PICTURE_SUFFIXES]
