"""A GIF, or an animated PNG, WebP or AVIF, as a clip."""

import functools
import itertools
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageSequence

from gpustyle.images.decode.refusal import Unreadable
from gpustyle.images.input_file import InputFile
from gpustyle.video.colour import profile_conversion
from gpustyle.video.read.reader import LazyFrame, NotAClip, See, Survey, check_size, thumbnail_of
from gpustyle.video.transparency import is_opaque, with_alpha

_HASTY_MS, _USUAL_MS = 10, 100  # browsers show a frame that asks for no more than the first for the second


class Animation:
    def __init__(self, path: Path, name: str) -> None:
        self.name, self.files = name, [InputFile(path, name)]
        with self._opened() as animation, self.files[0].reading():
            if animation.format == "GIF":
                _check_ending(path)
            if not getattr(animation, "is_animated", False):
                raise NotAClip.still(name)

    def survey(self, see: See) -> Survey:
        times, has_alpha = array("q", [0]), False
        with self.files[0].reading(), self._opened() as animation:
            check_size(size := (animation.height, animation.width), self.name)
            count, plays = getattr(animation, "n_frames", 1), _plays(animation)
            for number, frame in enumerate(PIL.ImageSequence.Iterator(animation)):
                pixels = np.array(frame.convert("RGBA"))
                duration = round(frame.info.get("duration", 0))
                times.append(times[-1] + (duration if duration > _HASTY_MS else _USUAL_MS))
                has_alpha = has_alpha or not is_opaque(pixels)
                see(thumbnail_of(with_alpha(pixels, has_alpha)), (number + 1) / count)
        return Survey(size, times, Fraction(1, 1000), [0], has_alpha, plays=plays)

    def decode(self, entry: int, survey: Survey) -> Iterator[LazyFrame]:
        def frame(number: int) -> np.ndarray:
            with self.files[0].reading():
                animation.seek(number)
                return with_alpha(to_srgb(np.array(animation.convert("RGBA"))), survey.has_alpha)

        with self._opened() as animation:
            to_srgb = profile_conversion(animation.info.get("icc_profile"))
            for number in itertools.count(entry):
                yield functools.partial(frame, number)

    @contextmanager
    def _opened(self) -> Iterator[PIL.Image.Image]:
        with self.files[0].reading():
            try:
                animation = PIL.Image.open(self.files[0].path, formats=("GIF", "PNG", "WEBP", "AVIF"))
            except PIL.Image.DecompressionBombError:
                raise Unreadable("its frames are too large") from None
        with animation:
            yield animation


def _plays(animation: PIL.Image.Image) -> int:
    """A GIF counts the repeats after the first play."""
    loop = animation.info.get("loop")
    return 1 if loop is None else loop + (loop > 0 and animation.format == "GIF")


def _check_ending(path: Path) -> None:
    """A GIF does not say how many frames it has, so only its last bytes show that none is missing."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 256, 0))
        if not file.read().rstrip(b"\0\r\n ").endswith(b";"):
            raise EOFError("its end is missing")
