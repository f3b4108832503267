"""A folder of pictures as a clip."""

import functools
import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from gpustyle.errors import GpustyleError
from gpustyle.images import vips
from gpustyle.images.colour import to_srgb
from gpustyle.images.decode import decode_file
from gpustyle.images.input_file import InputFile
from gpustyle.images.paths import pictures_in
from gpustyle.video.read.reader import LazyFrame, See, Survey, check_size, thumbnail_of
from gpustyle.video.transparency import is_opaque, with_alpha


class FrameFolder:
    def __init__(self, path: Path, name: str, fps: float) -> None:
        self.name, self._rate = name, _exact_rate(fps)
        paths = sorted(pictures_in(path), key=_natural_order)
        self.files = [InputFile(each, f"{each.name} in {name}") for each in paths]
        if not self.files:
            raise GpustyleError(f"cannot read {name}: the folder holds no pictures")

    def survey(self, see: See) -> Survey:
        height, width, has_alpha = 0, 0, False
        for number, file in enumerate(self.files):
            pixels = _read(file)
            if number == 0:
                height, width = pixels.shape[:2]
            elif pixels.shape[:2] != (height, width):
                raise GpustyleError(
                    f"{file.name} is {pixels.shape[1]} x {pixels.shape[0]}, but {self.files[0].path.name} is "
                    f"{width} x {height}; all frames must have one size"
                )
            has_alpha = has_alpha or not is_opaque(pixels)
            see(thumbnail_of(with_alpha(pixels, has_alpha)), (number + 1) / len(self.files))
        count = len(self.files)
        return Survey((height, width), range(count + 1), 1 / self._rate, range(count), has_alpha)

    def decode(self, entry: int, survey: Survey) -> Iterator[LazyFrame]:
        def frame(number: int) -> np.ndarray:
            return with_alpha(_read(self.files[number]), survey.has_alpha)

        return (functools.partial(frame, number) for number in range(entry, len(self.files)))


def _read(file: InputFile) -> np.ndarray:  # -> [H, W, 3 or 4], uint8
    with file.reading():
        image = to_srgb(decode_file(file.path, file.name), False, file.name)
        check_size((image.height, image.width), file.name)
        pixels = vips.upright_array(image)
    if pixels.dtype != np.uint8:
        pixels = ((pixels.astype(np.uint32) + 128) // 257).astype(np.uint8)
    return pixels if pixels.shape[-1] >= 3 else np.dstack([pixels[..., :1], pixels[..., :1], pixels])


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """frame2 comes before frame10."""
    parts = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _exact_rate(fps: float) -> Fraction:
    """29.97 and 23.976 are short for the rates of NTSC."""
    ntsc = Fraction(round(fps * 1.001) * 1000, 1001)
    return ntsc if fps > 20 and abs(ntsc - fps) < 0.005 else Fraction(fps).limit_denominator(1000)
