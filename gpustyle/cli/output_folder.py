"""The folder that many photos are painted into: which photos to leave out, and a name of its own for each output."""

import itertools
import os
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from gpustyle.cli.terminal import some_of
from gpustyle.errors import GpustyleError
from gpustyle.images.atomic import partial_file, write_errors
from gpustyle.images.formats import names_format
from gpustyle.images.record import read_record

_CAMERA_SUFFIXES = {".heic", ".heif", ".hif", ".jfif", ".jpe"}  # lossy already, and several times larger as PNG
_LONGEST_STEM, _LONGEST_TAG = 180, 32  # bytes; with all that may be added, a name stays within the usual 255


class OutputFolder:
    def __init__(self, path: Path, shared_inputs: Iterable[Path]) -> None:
        """`shared_inputs` are the paintings, masks and config."""
        self._path, self._identity, self._shared = path, _identity(path), set(map(_identity, shared_inputs))

    def photos_among(self, files: Sequence[Path]) -> list[Path]:
        """Each file once, without what a glob catches by the way: paintings, masks, and this folder's outputs."""
        firsts: dict[Hashable, Path] = {}
        for file in files:
            firsts.setdefault(_identity(file), file)
        earlier = dict.fromkeys(file for file in firsts.values() if self._holds(file) and _is_painted(file))
        photos = [file for file in firsts.values() if file not in earlier]
        if not photos:
            raise GpustyleError(
                f"every photo is an earlier output in {self._path}; to paint them again, choose another folder"
            )
        if earlier:
            warnings.warn(f"left out, as earlier outputs: {some_of(list(earlier))}", stacklevel=2)
        shared = [photo for photo in photos if _identity(photo) in self._shared]
        if len(shared) in (0, len(photos)):  # a painting may be painted with itself
            return photos
        warnings.warn(f"left out, as a painting, mask or config: {some_of(shared)}", stacklevel=2)
        return [photo for photo in photos if photo not in shared]

    def make(self) -> None:
        with write_errors(self._path):
            if self._path.is_file():
                raise GpustyleError(f"cannot write {self._path}: it is a file, not a folder")
            with partial_file(self._path / "trial"):
                pass

    def outputs(self, suffixes: Mapping[Path, str], endings: Sequence[str]) -> dict[Path, list[Path]]:
        """A path for each photo and ending, whatever the photos' order. Only earlier outputs may be replaced."""
        inputs = self._shared | set(map(_identity, suffixes))
        stems = {photo: _cut(photo.stem, _LONGEST_STEM) + "_painted" * self._holds(photo) for photo in suffixes}
        for tags_for in (_folder_tags, lambda rivals: _format_tags(rivals, suffixes)):
            for rivals in _groups(suffixes, lambda photo: _folded(stems[photo] + suffixes[photo])):
                stems.update({photo: "_".join([stems[photo], *tags]) for photo, tags in tags_for(rivals).items()})

        def is_free(path: Path) -> bool:
            if _folded(path.name) in taken:
                return False
            return not os.path.lexists(path) or (_identity(path) not in inputs and _is_painted(path))

        taken: set[str] = set()
        outputs = {}
        for photo in sorted(suffixes, key=lambda photo: (stems[photo] != photo.stem, str(photo))):
            choices = ([self._path / (stem + end + suffixes[photo]) for end in endings] for stem in _from(stems[photo]))
            outputs[photo] = next(paths for paths in choices if all(map(is_free, paths)))
            taken.update(_folded(path.name) for path in outputs[photo])
        return outputs

    def _holds(self, file: Path) -> bool:
        return _identity(file.parent) == self._identity


def output_suffix(photo: Path, has_alpha: bool) -> str:
    """The photo's own, if that format can be written."""
    if names_format(photo):
        return photo.suffix
    return ".jpg" if photo.suffix.lower() in _CAMERA_SUFFIXES and not has_alpha else ".png"


def _folder_tags(rivals: Sequence[Path]) -> dict[Path, list[str]]:
    """The nearest of their folders whose names differ."""
    folders = [Path(os.path.abspath(photo)).parent.parts[:0:-1] for photo in rivals]  # noqa: PTH100 (keeps links)
    names = next((level for level in itertools.zip_longest(*folders) if len(set(level)) > 1), ())
    return {photo: [_cut(name, _LONGEST_TAG)] for photo, name in zip(rivals, names, strict=False) if name}


def _format_tags(rivals: Sequence[Path], suffixes: Mapping[Path, str]) -> dict[Path, list[str]]:
    """The format that a photo had, if its output has another."""
    changed = [photo for photo in rivals if photo.suffix not in ("", suffixes[photo])]
    return {photo: [_cut(photo.suffix[1:].lower(), 4)] for photo in changed}


def _groups(photos: Iterable[Path], name_of: Callable[[Path], str]) -> list[list[Path]]:
    """The photos that share a name."""
    by_name = defaultdict(list)
    for photo in photos:
        by_name[name_of(photo)].append(photo)
    return [group for group in by_name.values() if len(group) > 1]


def _from(stem: str) -> Iterator[str]:
    return itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))


def _cut(name: str, most_bytes: int) -> str:
    return next(name[:end] for end in range(len(name), -1, -1) if len(os.fsencode(name[:end])) <= most_bytes)


def _folded(name: str) -> str:
    """Some drives ignore case, and how an accent is encoded."""
    return unicodedata.normalize("NFC", name).casefold()


def _identity(path: Path) -> Hashable:
    """The same for one file under any name."""
    try:
        status = path.stat()
    except OSError:
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()  # some network drives number no file


def _is_painted(path: Path) -> bool:
    try:
        return (read_record(path) or {}).get("task") == "stylize"
    except GpustyleError:
        return False
