"""The detail that the solve is too coarse to hold, at the output's own scale."""

import math

import torch
from torch import Tensor

from gpustyle.images.picture import Picture
from gpustyle.ops.colour import to_luma
from gpustyle.ops.sampling import blur, halve, resize, sample
from gpustyle.ops.window import Window
from gpustyle.painterly.atlas import Atlas

MOST_PIXELS = 24_000_000
SOFTENED = 0.35  # the share of a blur that a patch suffers when it is read between pixels
SHARPENING = 0.4  # makes up for the same loss when the scan is read
GRAIN_CELL = 8  # pixels of the atlas over which grain follows one stroke
FINEST_GRAIN = 12  # the most by which grain is finer than the atlas


def without_pixel_grid(image: Tensor) -> Tensor:  # [C, H, W]
    """Drop only the highest frequencies, which would show as a grid once enlarged."""
    once = blur(image)
    return blur(once).neg_().add_(once, alpha=2)


def scan_density(paintings: list[Picture], places: list[Window]) -> float:
    """Pixels of the best scan to one of the atlas, along a side."""
    return max(math.sqrt(p.height * p.width / (at.height * at.width)) for p, at in zip(paintings, places, strict=True))


class Surface:
    """The scan's finest luma, which is laid on each stroke where that stroke came from.

    Where the scan is coarser than the output, the brushwork around the same place is shrunk to make a grain as well.
    """

    def __init__(self, atlas: Atlas, zoom: float) -> None:
        """`zoom` is the number of output pixels to one of the atlas."""
        self.zoom, self._extent = self.rounded(zoom), atlas.pyramid.extent
        scanned = scan_density(list(atlas.paintings), atlas.places)
        density = self.density(scanned, self.zoom, math.prod(self._extent))
        self._detail = _finest_luma(atlas, density)
        self.shortfall = self.zoom / min(scanned, density)  # how much the scan is enlarged
        self._grain = None
        if self.shortfall > 1.15:
            self._grain, pitch = _grain(atlas, min(scanned, 1))
            self._grain *= min(math.log2(self.shortfall) + 0.2, 1)
            self._shrinkage = min(max(self.zoom * pitch, 1), FINEST_GRAIN)

    @staticmethod
    def rounded(zoom: float) -> float:
        """Photos of about one size share a surface."""
        return 2 ** (round(4 * math.log2(zoom)) / 4)

    @staticmethod
    def density(scanned: float, zoom: float, atlas_pixels: int) -> float:
        """Pixels of the surface to one of the atlas. A small scan is doubled, as a bilinear read would show its grid."""
        return min(max(scanned, 2), max(zoom, 0.1), math.sqrt(MOST_PIXELS / atlas_pixels))

    def at(self, points: Tensor) -> tuple[Tensor, Tensor | None]:  # [2, h, w] in the atlas -> detail, grain [h, w]
        detail = self._read(self._detail, points)
        if self._grain is None:
            return detail, None
        within_cell = (points / GRAIN_CELL).frac_().sub_(0.5).mul_(GRAIN_CELL * (self._shrinkage - 1))
        return detail, self._read(self._grain, within_cell.add_(points))

    def _read(self, image: Tensor, points: Tensor) -> Tensor:
        height, width = self._extent
        return sample(image, torch.stack([points[0] * (2 / width), points[1] * (2 / height)], -1).sub_(1))[:, 0]


def _finest_luma(atlas: Atlas, density: float) -> Tensor:  # [1, H * density, W * density]
    """Each scan, less what the canvas holds of it."""
    luma = atlas.pyramid.image[:1]
    held = without_pixel_grid(torch.lerp(luma, blur(luma), SOFTENED))

    def scaled(side: int) -> int:
        return round(side * density)

    detail = luma.new_zeros(1, *map(scaled, atlas.pyramid.extent))
    for painting, at in zip(atlas.paintings, atlas.places, strict=True):
        place = Window(scaled(at.top), 0, scaled(at.bottom) - scaled(at.top), scaled(at.right))
        size = place.height, place.width
        scan = to_luma(painting.read(atlas.device, size)[:3])
        scan = scan.lerp_(blur(scan), -SHARPENING).sub_(resize(at.crop(held), size, "bicubic"))
        if atlas.is_masked:
            scan *= resize(at.crop(atlas.usable)[None].float(), size) > 0.99
        place.crop(detail).copy_(scan)
    return detail


def _grain(atlas: Atlas, scanned: float) -> tuple[Tensor, float]:
    """The painting's strokes with their contrast evened out, [1, h, w], and its pixel's size in the atlas."""
    pitch = 1.5 / scanned  # a scan's very finest band is noise, with no direction
    size = tuple(max(round(side / pitch), 2) for side in atlas.pyramid.extent)
    luma = resize(atlas.pyramid.image[:1], size)
    strokes = luma - blur(luma)
    contrast = resize(blur(halve(halve(strokes.abs()))), size) + 0.002
    return 2 * torch.tanh(strokes / (2 * contrast)), pitch
