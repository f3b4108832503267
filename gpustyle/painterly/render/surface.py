"""The detail that the solve is too coarse to hold, at the output's own scale."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.images.picture import Picture
from gpustyle.ops.sampling import Pyramid, blur, grid_scale, resize, sample
from gpustyle.ops.window import Window
from gpustyle.painterly.source.atlas import Atlas

MOST_PIXELS = 24_000_000
SOFTENED = 0.35  # the share of a blur that a patch suffers when it is read between pixels
SHARPENING = 0.6  # makes up for the same loss when the surface is read, for each of its pixels to one of the atlas
ENOUGH = 1.3  # a scan can be enlarged this much before it needs a grain
GRAIN_CELL = 8  # pixels of the atlas over which the grain follows one stroke
FINEST_GRAIN = 16  # the most by which the grain is finer than the atlas


def without_pixel_grid(image: Tensor, sharpening: float = 1) -> Tensor:  # [C, H, W]
    """Drop only the highest frequencies, which would show as a grid once enlarged."""
    once = blur(image)
    return once.lerp_(blur(once), -sharpening)


def surface_pixels(paintings: Sequence[Picture], places: Sequence[Window], zoom: float) -> float:
    return _density(paintings, places, Surface.rounded(zoom)) ** 2 * places[-1].bottom * max(at.width for at in places)


class Surface:
    """The scan's finest luma, which is laid on each stroke where that stroke came from.

    Where the scan is coarser than the output, the brushwork around the same place is shrunk to make a grain as well.
    """

    def __init__(self, atlas: Atlas, zoom: float) -> None:
        """`zoom` is the number of output pixels to one of the atlas, along a side."""
        self.zoom, self.scale = self.rounded(zoom), grid_scale(atlas.paint.extent, 2, atlas.device)
        scanned, density = _scanned(atlas.paintings, atlas.places), _density(atlas.paintings, atlas.places, self.zoom)
        self.enlargement = self.zoom / scanned  # of the scan
        lack = max(math.log2(self.zoom / max(min(scanned, density), 1) / ENOUGH), 0)  # in octaves
        # A scan's own pixels and noise show when it is enlarged, so the grain takes over from them.
        sharpening, strength = SHARPENING * density * max(1 - lack, 0.25), max(1 - 0.15 * lack, 0.5)
        self._detail = _finest_luma(atlas, density, sharpening).mul_(strength)
        self._grain = None
        if lack:
            pitch = 1 / min(scanned, 1)
            self._grain = _grain(atlas, pitch).mul_(min(2 * lack, 1))
            self._shrinkage = min(self.zoom * pitch, FINEST_GRAIN)

    @staticmethod
    def rounded(zoom: float) -> float:
        """Photos of about one size share a surface."""
        return 2 ** (round(4 * math.log2(zoom)) / 4)

    def at(self, points: Tensor) -> tuple[Tensor, Tensor | None]:  # [2, h, w] -> detail, grain [h, w]
        """`points` are those of the atlas times `scale`, so that its sides are 2 long."""
        detail = sample(self._detail, points - 1)[0]
        if self._grain is None:
            return detail, None
        cell = self.scale[:, None] * GRAIN_CELL
        within_cell = (points / cell).frac_().sub_(0.5).mul_(cell * (self._shrinkage - 1))
        return detail, sample(self._grain, within_cell.add_(points).sub_(1))[0]


def _scanned(paintings: Sequence[Picture], places: Sequence[Window]) -> float:
    """Pixels of the best scan to one of the atlas, along a side."""
    return max(math.sqrt(p.height * p.width / (at.height * at.width)) for p, at in zip(paintings, places, strict=True))


def _density(paintings: Sequence[Picture], places: Sequence[Window], zoom: float) -> float:
    """Pixels of the surface to one of the atlas. A small scan is doubled, since a bilinear read would show its grid."""
    atlas_pixels = places[-1].bottom * max(at.width for at in places)
    return min(max(_scanned(paintings, places), 2), max(zoom, 0.25), math.sqrt(MOST_PIXELS / atlas_pixels))


def _finest_luma(atlas: Atlas, density: float, sharpening: float) -> Tensor:  # [1, H * density, W * density]
    """Each scan, less what the canvas holds of it."""
    luma = atlas.paint.image[:1]
    held = without_pixel_grid(torch.lerp(luma, blur(luma), SOFTENED))
    scans = []
    for painting, at in zip(atlas.paintings, atlas.places, strict=True):
        top, bottom, right = (math.ceil(edge * density) for edge in (at.top, at.bottom, at.right))
        size = (bottom - top, right)
        scan = painting.read_luma(atlas.device, size)
        scan.lerp_(blur(scan), -sharpening).sub_(resize(at.crop(held), size, "bicubic"))
        if atlas.is_masked:
            scan *= resize(at.crop(atlas.usable)[None].float(), size) > 0.99
        scans.append(F.pad(scan, (0, math.ceil(luma.shape[2] * density) - right)))
    return torch.cat(scans, 1)


def _grain(atlas: Atlas, pitch: float) -> Tensor:  # [1, H / pitch, W / pitch]
    """The painting's strokes, with their contrast evened out."""
    size = tuple(max(round(side / pitch), 2) for side in atlas.paint.extent)
    luma = resize(atlas.paint.image[:1], size)
    strokes = luma - blur(luma, 3)
    contrast = resize(blur(Pyramid(strokes.abs()).octave(2)), size) + 0.004
    return torch.tanh(strokes.div_(contrast).div_(2)).mul_(2)
