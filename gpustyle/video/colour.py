"""Between the colours that a movie stores and sRGB. Codes are those of ITU-T H.273."""

import io
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import PIL.Image
from av import VideoFrame
from av.video.reformatter import ColorRange, Interpolation
from PIL import ImageCms

from gpustyle.images.colour_tags import ColourTags

Conversion = Callable[[np.ndarray], np.ndarray]  # [H, W, 3 or 4] -> uint8 sRGB, with any alpha as it was

# The same bytes on any processor, and no colour rounded down.
EXACT = Interpolation.ACCURATE_RND | Interpolation.BITEXACT | Interpolation.FULL_CHR_H_INT

_BT709, _UNSTATED, _BT601 = 1, 2, 6
_USUAL_MATRICES = (_BT709, 5, _BT601)
MATRICES = (0, *_USUAL_MATRICES, 4, 7, 9)  # that FFmpeg converts
# Television's colours are so near to sRGB's that they are painted as they are, and the output states the same ones.
_TV_PRIMARIES, _TV_CURVES = (_BT709, 5, _BT601, 7), (_BT709, 4, 5, _BT601, 7, 13)


class Coding(NamedTuple):
    matrix: int
    range: int
    primaries: int
    curve: int

    @classmethod
    def of(cls, frame: VideoFrame) -> "Coding":
        """What a frame leaves unstated is taken as players take it."""
        is_hd = max(frame.width, frame.height) >= 1280 or min(frame.width, frame.height) > 576
        is_full = frame.color_range == ColorRange.JPEG
        return cls(
            frame.colorspace if frame.colorspace not in (_UNSTATED, 3) else _BT709 if is_hd else _BT601,
            int(ColorRange.JPEG if is_full else ColorRange.MPEG),
            frame.color_primaries if frame.color_primaries not in (0, _UNSTATED, 3) else _BT709,
            frame.color_trc if frame.color_trc not in (0, _UNSTATED, 3) else _BT709,
        )

    @property
    def is_television(self) -> bool:
        return self.primaries in _TV_PRIMARIES and self.curve in _TV_CURVES

    @property
    def tags(self) -> ColourTags:
        return ColourTags.from_codes(self.primaries, self.curve)

    def for_output(self) -> "Coding":
        if not self.is_television:
            return REC_709
        return self if self.matrix in _USUAL_MATRICES else self._replace(matrix=_BT709, range=REC_709.range)


REC_709 = Coding(_BT709, int(ColorRange.MPEG), _BT709, _BT709)


def profile_conversion(profile: bytes | None) -> Conversion:
    if not profile:
        return lambda pixels: pixels
    spaces = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
    transform = ImageCms.buildTransform(*spaces, "RGB", "RGB", ImageCms.Intent.RELATIVE_COLORIMETRIC)

    def convert(pixels: np.ndarray) -> np.ndarray:
        return np.dstack([np.asarray(transform.apply(PIL.Image.fromarray(pixels[..., :3]))), pixels[..., 3:]])

    return convert
