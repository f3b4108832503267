"""Encoding painted frames."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from gpustyle.errors import GpustyleError
from gpustyle.images.destination import check_writable
from gpustyle.images.paths import user_path
from gpustyle.images.picture import Size
from gpustyle.video.clip import Clip
from gpustyle.video.inputs import Inputs
from gpustyle.video.write.codecs import CONTAINERS
from gpustyle.video.write.folder import FolderWriter, check_folder
from gpustyle.video.write.gif import GifWriter
from gpustyle.video.write.movie import MovieWriter
from gpustyle.video.write.writer import Writer

_SUFFIXES = (*CONTAINERS, ".gif")


class Output:
    def __init__(self, given: str | os.PathLike[str], inputs: Sequence[Path]) -> None:
        """Checks that it can be written, and would destroy nothing but an earlier output."""
        if not isinstance(given, str | os.PathLike) or not os.fspath(given):
            raise GpustyleError(f"output must be the path of a file or a folder, not {given!r}")
        self.path = path = user_path(given)
        is_folder = os.fspath(given).endswith(("/", os.sep)) or os.path.isdir(path) or not path.suffix  # noqa: PTH112
        self.suffix = "" if is_folder else path.suffix.lower()
        if is_folder:
            check_folder(path, inputs)
        elif self.suffix in _SUFFIXES:
            check_writable(path, inputs)
        else:
            raise GpustyleError(
                f"cannot write {path}: its name must end in one of {', '.join(_SUFFIXES)}, or in / for a folder"
            )

    def writer(self, clip: Clip, size: Size, inputs: Inputs) -> Writer:
        if self.suffix in CONTAINERS:
            return MovieWriter(self.path, clip, size, is_resized=inputs.settings.size is not None)
        if clip.survey.has_sound:
            warnings.warn(f"{self.path} cannot hold the sound of {clip.name}", stacklevel=1)
        if self.suffix:
            return GifWriter(self.path, clip, size)
        return FolderWriter(self.path, clip, size, inputs.record)
