"""Decoding clips."""

import os
import re

from gpustyle.errors import GpustyleError
from gpustyle.images.decode.refusal import MOVIE_SIGNATURE, Unreadable, read_errors
from gpustyle.images.paths import user_path
from gpustyle.settings.video import FOLDER_FPS
from gpustyle.video.read.animation import Animation
from gpustyle.video.read.folder import FrameFolder
from gpustyle.video.read.movie import Movie
from gpustyle.video.read.reader import NotAClip, Reader

_ANIMATION = rb"(?s)GIF8|\x89PNG|RIFF....WEBP|....ftypavis"
_STILL = rb"(?s)\xff\xd8|II[*+]\x00|MM\x00[*+]|BM|....ftyp(he[iv][cxms]|mif1|avif)"


def open_reader(source: str | os.PathLike[str], role: str, fps: float | None = None) -> Reader:
    """Nothing is decoded yet. `role` names the clip in messages."""
    if not isinstance(source, str | os.PathLike):
        raise GpustyleError(f"{role} must be the path of a video or of a folder of frames, not {type(source).__name__}")
    path, name = user_path(source).absolute(), f"{role} {os.fspath(source)}"
    with read_errors(name):
        if path.is_dir():
            return FrameFolder(path, name, fps or FOLDER_FPS)
        if path.exists() and not path.is_file():
            raise Unreadable("it is not a file")
        with path.open("rb") as file:
            start = file.read(12)
        if not start:
            raise Unreadable("the file is empty")
    is_animation = re.match(_ANIMATION, start)
    if not is_animation and re.match(_STILL, start):
        raise NotAClip.still(name)
    if not (is_animation or re.match(MOVIE_SIGNATURE, start)):
        raise NotAClip(f"cannot read {name}: it is not an MP4, MOV, WebM or GIF, or its start is damaged")
    if fps:
        raise GpustyleError(f"fps is for a folder of frames; {name} keeps its own timing")
    return Animation(path, name) if is_animation else Movie(path, name)
