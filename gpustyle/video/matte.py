"""Laying painted frames over their clip: through the mask, and under the clip's transparency."""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np
import torch

from gpustyle.compositing import check_selects
from gpustyle.errors import GpustyleError
from gpustyle.images import mask as mask_rules
from gpustyle.images.encode import quantise
from gpustyle.images.picture import Picture, Size
from gpustyle.painterly.masks import check_shapes
from gpustyle.settings.painterly import PainterlySettings
from gpustyle.video.clip import Clip
from gpustyle.video.read.movie import Movie
from gpustyle.video.transparency import blend


def check_mask(mask: Picture | Clip, clip: Clip) -> None:
    frame = clip.picture(0)
    check_shapes(frame, frame, PainterlySettings(mask=mask.picture(0) if isinstance(mask, Clip) else mask))
    if isinstance(mask, Picture):
        check_selects(mask)
    elif len(mask) != len(clip):
        raise GpustyleError(f"{mask.name} has {len(mask):,} frames, but {clip.name} has {len(clip):,}")


class Compositor:
    """Is given the painted frames of `numbers`, in order."""

    def __init__(self, clip: Clip, mask: Picture | Clip | None, size: Size, numbers: range) -> None:
        self._size, self._has_alpha = size, clip.has_alpha
        self._strengths = None if mask is None else _strengths(mask, size, numbers)
        self._originals = clip.pixels(numbers) if self._strengths or clip.has_alpha else None

    def __call__(self, painted: np.ndarray) -> np.ndarray:  # [H, W, 3] -> [H, W, 3 or 4]
        if self._originals is None:
            return painted
        original = _resized(next(self._originals), self._size)
        if self._strengths:
            painted = blend(original[..., :3], painted, next(self._strengths))
        return np.dstack([painted, original[..., 3]]) if self._has_alpha else painted


def _strengths(mask: Picture | Clip, size: Size, numbers: range) -> Iterator[np.ndarray]:  # -> [H, W], uint8
    if isinstance(mask, Picture):
        return itertools.repeat(quantise(mask.read_mask(torch.device("cpu"), size)[None], 8)[..., 0])
    levels = torch.linspace(0, 1, 256)[:, None]
    is_lossy = isinstance(mask.reader, Movie) or mask.reader.files[0].path.suffix.lower() in (".jpg", ".jpeg")
    table = (255 * mask_rules.strength(levels, mask_rules.brightness, is_lossy)).round().byte().numpy()

    def strength(pixels: np.ndarray) -> np.ndarray:
        """A matte with transparency selects what it covers."""
        planes = cv2.split(np.ascontiguousarray(pixels))
        level = planes[3] if mask.has_alpha else cv2.max(cv2.max(planes[0], planes[1]), planes[2])
        return _resized(cv2.LUT(level, table), size)

    return map(strength, mask.pixels(numbers))


def _resized(pixels: np.ndarray, size: Size) -> np.ndarray:
    if pixels.shape[:2] == size:
        return pixels
    method = cv2.INTER_AREA if size[0] < len(pixels) else cv2.INTER_LINEAR_EXACT
    return cv2.resize(np.ascontiguousarray(pixels), size[::-1], interpolation=method)
