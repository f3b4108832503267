"""A movie's frames as a player shows them: upright, with square pixels, in sRGB."""

import functools
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from av import VideoFrame
from av.sidedata.sidedata import Type
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from gpustyle.images.decode.refusal import Unreadable
from gpustyle.images.picture import Size
from gpustyle.video.colour import EXACT, MATRICES, Coding, Conversion, profile_conversion
from gpustyle.video.cuts import THUMBNAIL
from gpustyle.video.read.hdr import ToneMap
from gpustyle.video.transparency import with_alpha


class View:
    """Of one decoder. The first frame sets the shape, so any later one of another size is stretched to it."""

    def __init__(self, first: VideoFrame, pixel_aspect: Fraction) -> None:
        self.coding, self._turn = Coding.of(first), _Turn.of(first)
        if self.coding.matrix not in MATRICES and not first.format.is_rgb:
            raise Unreadable("its colours are in ICtCp, YCgCo or the like; export it in Rec. 709")
        self._unturned = _with_square_pixels(first.height, first.width, pixel_aspect)
        self.size = self._unturned[::-1] if self._turn.swaps_axes else self._unturned
        self.may_have_alpha = first.format.has_palette or any(part.is_alpha for part in first.format.components)
        self._reformatter = VideoReformatter()

    def pixels(self, frame: VideoFrame, has_alpha: bool) -> np.ndarray:  # -> [H, W, 3 or 4]
        layouts = ("rgb48le", "rgba64le") if self.coding.tags.is_hdr else ("rgb24", "rgba")
        stored = self._rgb(frame, self._unturned, layouts[has_alpha], Interpolation.BICUBIC | EXACT)
        return with_alpha(self._turn(self._to_srgb(stored)), has_alpha)

    def thumbnail(self, frame: VideoFrame) -> np.ndarray:  # -> [h, w, 4], as stored
        return self._rgb(frame, THUMBNAIL, "rgba", Interpolation.AREA | EXACT)

    @functools.cached_property
    def _to_srgb(self) -> Conversion:
        if self.coding.tags.is_hdr:
            return ToneMap(self.coding)
        return profile_conversion(None if self.coding.is_television else self.coding.tags.profile(grey=False))

    def _rgb(self, frame: VideoFrame, size: Size, layout: str, method: Interpolation) -> np.ndarray:
        if not frame.format.is_rgb:
            frame.colorspace = self.coding.matrix
        height, width = size
        return self._reformatter.reformat(
            frame, width, height, layout, interpolation=method, dst_color_range=ColorRange.JPEG, threads=1
        ).to_ndarray()


@dataclass(frozen=True)
class _Turn:
    """One of the eight ways to lay a picture down."""

    swaps_axes: bool = False
    down: int = 1
    across: int = 1

    @classmethod
    def of(cls, frame: VideoFrame) -> "_Turn":
        if (matrix := frame.side_data.get(Type.DISPLAYMATRIX)) is None:
            return cls()
        # The stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        swaps_axes = abs(b) > abs(a)
        down, across = (b, c) if swaps_axes else (d, a)
        return cls(swaps_axes, -1 if down < 0 else 1, -1 if across < 0 else 1)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:  # [H, W, C]
        return (pixels.swapaxes(0, 1) if self.swaps_axes else pixels)[:: self.down, :: self.across]


def _with_square_pixels(height: int, width: int, pixel_aspect: Fraction) -> Size:
    """One side is stretched, as browsers do, and to an even length, which every codec takes."""
    if abs(pixel_aspect - 1) * width < 1:
        return height, width
    if pixel_aspect > 1:
        return height, 2 * round(width * pixel_aspect / 2)
    return 2 * round(height / pixel_aspect / 2), width
