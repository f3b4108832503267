"""Checking, before the work, that its output can be written and will destroy nothing."""

import os
from collections.abc import Iterable
from pathlib import Path

from gpustyle.bundled import is_bundled
from gpustyle.errors import GpustyleError
from gpustyle.images.atomic import partial_file, write_errors
from gpustyle.images.formats import check_pixel_limit, format_of
from gpustyle.images.paths import user_path


def check_destination(
    path: str | os.PathLike[str], inputs: Iterable[Path | None], size: tuple[int, int] | None = None
) -> Path:
    """Check that a picture of `size`, (height, width), can be saved at `path`, and make its folder."""
    path = Path(path)
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        file_format = format_of(path)
        if size is not None:
            check_pixel_limit(*size, f"output {path}")
            if max(size) > file_format.longest_side:
                raise GpustyleError(
                    f"cannot write {path}: {file_format.name} holds at most {file_format.longest_side:,} pixels "
                    f"on a side, and the picture is {size[1]} x {size[0]}; use .png or .tif"
                )
    return check_writable(path, inputs)


def check_writable(path: str | os.PathLike[str], inputs: Iterable[Path | None]) -> Path:
    """Check that a file of any kind can be saved at `path`, and make its folder."""
    path = user_path(path)
    with write_errors(path):
        target = Path(os.path.realpath(path))
        if target.exists():
            if not target.is_file():
                raise GpustyleError(f"cannot write {path}: it is {'a folder' if target.is_dir() else 'not a file'}")
            if any(source is not None and Path(source).exists() and target.samefile(source) for source in inputs):
                raise GpustyleError(f"cannot write {path}: it is one of the inputs; choose another name")
            if is_bundled(target):
                raise GpustyleError(f"cannot write {path}: it is part of gpustyle; choose another name")
            if not os.access(target, os.W_OK):
                raise GpustyleError(f"cannot write {path}: it is read-only")
        if blocker := next((folder for folder in target.parents if folder.is_file()), None):
            raise GpustyleError(f"cannot write {path}: {blocker} is a file, not a folder")
        with partial_file(target):
            return path


def check_distinct(paths: Iterable[Path]) -> None:
    taken = set()
    for path in paths:
        if (real := os.path.realpath(path).casefold()) in taken:  # some drives ignore case
            raise GpustyleError(f"cannot write {path}: two of this command's outputs would have that name")
        taken.add(real)


def with_ending(path: Path, ending: str) -> Path:
    return path.parent / (path.stem + ending + path.suffix)
