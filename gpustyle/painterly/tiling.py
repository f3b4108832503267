"""The sizes of the canvas and the output, and the tiles. They follow from the photo's size and the settings."""

import math

from gpustyle.images.picture import Picture, Size
from gpustyle.ops.window import Window
from gpustyle.painterly.method import method_for
from gpustyle.settings.painterly import PainterlySettings

# A solve on the output's own pixels goes tile by tile, on a partition that no budget can change.
TILE = 792  # the most, so that one with its halo fits in 2 GB. A picture a third wider needs no halo, and is not cut
LONGEST = 8  # a thin strip is solved no longer than this many times `resolution`


def halo(stride: int) -> int:
    """Pixels solved beyond a tile. Eight iterations and the read-out reach ten blocks; larger blocks get fewer."""
    return min(max(240 // stride, 2), 10) * stride


def canvas_zoom(settings: PainterlySettings) -> float:
    """The part of `stroke_size` that comes from a smaller canvas. The rest comes from enlarging the painting.

    Broad strokes need broad blocks too. Fine strokes fit in any block, and a larger canvas would be slow.
    """
    return settings.stroke_size ** (0.65 if settings.stroke_size > 1 else 0.25) if settings.resolution else 1


class Tiling:
    def __init__(self, photo: Picture, settings: PainterlySettings) -> None:
        sides = (photo.height, photo.width)
        self.output = self.canvas = _scaled(sides, settings.long_side / max(sides)) if settings.long_side else sides
        if settings.resolution:
            side = max(math.sqrt(math.prod(sides)), max(sides) / LONGEST)
            self.canvas = _scaled(sides, settings.resolution / canvas_zoom(settings) / side)
        self.zoom = max(self.output) / max(self.canvas)
        # A touch needs the photo's pixels, and room to look like paint. The first level belongs to every picture.
        room = min(max(sides) / max(self.canvas) * 1.25, self.zoom / 1.5)
        self.touches = tuple(level for level in method_for(settings).touches if level.zoom <= max(room, 2))
        self.whole = Window(0, 0, *self.canvas)

        # The smallest tile that needs no more of them, so that none is a sliver inside a full halo.
        strides = [math.ceil(side / settings.stride) for side in self.canvas]
        tile = (
            max(math.ceil(count / math.ceil(count / (TILE // settings.stride))) for count in strides) * settings.stride
        )
        self._halo = halo(settings.stride)
        self.tile = None if settings.resolution or math.prod(self.canvas) <= (TILE * 4 // 3) ** 2 else tile
        self.tiles = self.whole.split(tile, tile) if self.tile else [self.whole]

    def size_at(self, zoom: int) -> Size:
        return self.canvas[0] * zoom, self.canvas[1] * zoom

    def solved_pixels(self, stride: int) -> int:
        """The most that blocks of this stride cover in one solve."""
        return (self.tile + 2 * halo(stride)) ** 2 if self.tile else math.prod(self.canvas)

    def with_halo(self, tile: Window) -> Window:
        return tile.grow(self._halo).intersect(self.whole)


def _scaled(sides: Size, scale: float) -> Size:
    return max(round(sides[0] * scale), 1), max(round(sides[1] * scale), 1)
