"""Everything that a job reads, opened before any of it is decoded."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import av
import cv2
import torch

from gpustyle.bundled import painting_path
from gpustyle.images.picture import Picture, open_picture
from gpustyle.painterly.api import Paintings
from gpustyle.settings.definition import settings_of
from gpustyle.settings.video import VideoSettings
from gpustyle.video.read import open_reader
from gpustyle.video.read.reader import NotAClip, Reader


class Inputs:
    def __init__(self, clip: str | os.PathLike[str], painting: Paintings, settings: VideoSettings) -> None:
        self.reader = open_reader(clip, "clip", settings.fps)
        given: Sequence[Any] = painting if isinstance(painting, list | tuple) else [painting] * (painting is not None)
        self.paintings = [
            open_picture(painting_path(each) if isinstance(each, str | os.PathLike) else each, "painting")
            for each in given
        ]
        self.mask = _open_mask(settings.mask)
        self.record = settings.record()
        unmasked = dataclasses.replace(settings, mask=None)
        self.settings = dataclasses.replace(unmasked, **_with_images(unmasked, _open_image))

    @property
    def paths(self) -> list[Path]:
        sources = self.reader, self.mask, *self.paintings, *(image for _, image in self.settings.images())
        return [part.path for source in sources for part in _parts(source) if part.path]

    def label(self, *others: str) -> str:
        """Equal only for jobs that make the same pieces."""
        digests = [[part.digest() for part in _parts(source)] for source in (self.reader, self.mask, *self.paintings)]
        images = _with_images(self.settings, lambda name, column, picture: picture.digest())
        names = [file.path.name for file in self.reader.files]  # frames keep theirs
        libraries = torch.__version__, av.__version__, cv2.__version__
        decided_by = json.dumps([self.record, digests, images, names, libraries, others])
        return hashlib.sha256(decided_by.encode()).hexdigest()[:24]


def _with_images(settings: VideoSettings, change: Callable[[str, str, Any], Any]) -> dict[str, Any]:
    """The settings that hold images, with each changed. `change` is told its setting and its column."""
    declared = (each for each in settings_of(VideoSettings).values() if each.is_image)
    return {each.name: each.with_images(settings.value_of(each.name), partial(change, each.name)) for each in declared}


def _open_image(name: str, column: str, image: Any) -> Picture:
    return open_picture(image, name if column in (name, "IMAGE") else f"{name} {column.lower()}")


def _open_mask(mask: Any) -> Picture | Reader | None:
    if isinstance(mask, str | os.PathLike):
        with suppress(NotAClip):
            return open_reader(mask, "mask")
    return None if mask is None else open_picture(mask, "mask")


def _parts(source: Picture | Reader | None) -> Sequence[Any]:
    return [] if source is None else [source] if isinstance(source, Picture) else source.files
