"""The sizes of a job, and its tiles. They follow from the photo's header and the settings alone."""

import math

from gpustyle.images.picture import Picture, Size
from gpustyle.ops.window import Window
from gpustyle.painterly.brushes import canvas_zoom
from gpustyle.settings.painterly import PainterlySettings

TILE = 960  # a solve on the output's own pixels goes tile by tile, on a partition that no budget can change
LONGEST = 8  # a thin strip is solved no longer than this many times `resolution`


def halo(stride: int) -> int:
    """Pixels solved beyond a tile. Eight iterations and the read-out reach ten blocks; larger blocks get fewer."""
    return min(max(240 // stride, 2), 10) * stride


class Layout:
    def __init__(self, photo: Picture, settings: PainterlySettings) -> None:
        sides = (photo.height, photo.width)
        self.output = self.working = _scaled(sides, settings.size / max(sides)) if settings.size else sides
        if settings.resolution:
            side = max(math.sqrt(math.prod(sides)), max(sides) / LONGEST)
            self.working = _scaled(sides, settings.resolution / canvas_zoom(settings) / side)
        self.zoom = max(self.output) / max(self.working)
        self.whole = Window(0, 0, *self.working)

        self._halo, tile = halo(settings.stride), TILE // settings.stride * settings.stride
        self.tile = None if settings.resolution or math.prod(self.working) <= (1.1 * tile) ** 2 else tile
        self.tiles = self.whole.split(tile, tile) if self.tile else [self.whole]

    def solved_pixels(self, stride: int) -> int:
        """The most that blocks of this stride cover in one solve."""
        return (self.tile + 2 * halo(stride)) ** 2 if self.tile else math.prod(self.working)

    def with_halo(self, tile: Window) -> Window:
        return tile.grow(self._halo).intersect(self.whole)


def _scaled(sides: Size, scale: float) -> Size:
    return max(round(sides[0] * scale), 1), max(round(sides[1] * scale), 1)
