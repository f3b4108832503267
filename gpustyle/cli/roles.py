"""Which of the paths on a `stylize` command line are photos, which are paintings, and whether OUT is a folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpustyle.bundled import DEFAULT, PAINTINGS, SAMPLES, painting_name, painting_path
from gpustyle.cli.terminal import counted, some_of
from gpustyle.errors import GpustyleError
from gpustyle.images.paths import matching_files, pictures_in, user_path

_FOLDER_FORM = "gpustyle stylize PHOTO [PHOTO ...] --painting PAINTING -o FOLDER/"
_USUAL_PAINTINGS = 2  # more than these after a photo may well be a glob of photos


@dataclass(frozen=True)
class Roles:
    photos: list[Path]
    paintings: list[Path]
    output: Path
    is_folder: bool
    doubt: str | None = None  # if the user may have meant something else

    def describe(self, photos: Sequence[Path]) -> str:
        """What the pictures of these photos were made from."""
        names = some_of([photo.name if photo.parent == SAMPLES else photo for photo in photos])
        subject = f"photo {names}" if len(photos) == 1 else f"{counted(len(photos), 'photo')} ({names})"
        style = " + ".join(map(painting_name, self.paintings))
        if len(self.paintings) == 1:
            return f"{subject} and painting {style}"
        return f"{subject} and {len(self.paintings)} paintings as one style: {style}"


def read_roles(files: Sequence[str], flagged: Sequence[str], output: str) -> Roles:
    """`flagged` are the values of --painting. With none, all `files` but the first are paintings."""
    path = user_path(output)
    is_folder = output.endswith(("/", os.sep)) or os.path.isdir(path) or not path.suffix  # noqa: PTH112 (long names)
    if not flagged:
        if is_folder:
            raise GpustyleError(
                f"{output} names a folder. To paint each photo into it, name the painting with --painting: "
                f"{_FOLDER_FORM}. For one picture, give a file such as {path / 'painted.jpg'}"
            )
        paintings = [painting_path(each) for each in files[1:]] or [DEFAULT.path]
        doubt = f"every file after the first is taken as a painting; to paint many photos, use {_FOLDER_FORM}"
        return Roles([Path(files[0])], paintings, path, False, doubt if len(paintings) > _USUAL_PAINTINGS else None)

    if name := next((each for each in files if each in PAINTINGS and not os.path.lexists(each)), None):
        raise GpustyleError(f"{name} is among the photos; give each painting its own flag: --painting {name}")
    photos = [photo for each in files for photo in _photos_in(each)]
    if not photos:
        raise GpustyleError(f"there are no photos in {some_of(files)}")
    if len(photos) > 1 and not is_folder:
        raise GpustyleError(
            f"{len(photos)} photos ({some_of(photos)}) need a folder as the output, not {output}; "
            "give one such as -o out/"
        )
    return Roles(photos, [painting_path(each) for each in flagged], path, is_folder)


def _photos_in(given: str) -> list[Path]:
    """A file, the pictures in a folder, or the matches of a glob, which a shell on Windows leaves to the program."""
    path = user_path(given)
    if os.path.isdir(path):  # noqa: PTH112
        return pictures_in(path)
    return [path] if os.path.lexists(path) else matching_files(given, Path()) or [path]
