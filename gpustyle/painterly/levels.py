"""The sizes of block, from coarse to fine, and the brush that each is painted with."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from gpustyle.settings.painterly import PainterlySettings

# The look is tuned for a canvas of this resolution, on which the broadest brush has this stride.
RESOLUTION, STRIDE = 880, 64


class Brush(NamedTuple):
    """One column of the look's lists. The defaults do nothing that the paper does not."""

    points: int = 0  # every pixel
    growth: float = 0
    reduction: float = 1
    tone_weight: float = 0
    guide_weight: float = 0
    boldness: float = 0
    motif_cost: float = 0
    dullness_cost: float = 0
    coverage: float = 1
    tolerance: float = 0.02
    detail_octaves: float = 2.4
    retention: float = 0
    jitter: float = 0
    reuse_cost: float = 0
    extra_rounds: int = 0
    contrast: float = 1
    shading: float = 0
    slimness: float = 1
    firmness: float = 1


@dataclass(frozen=True)
class Level:
    number: int  # 0 is the coarsest
    stride: int
    margin: int  # how far a block starts before its cell
    size: int
    turns: bool
    rounds: int  # it is solved once, then again with each offer of continuations
    brush: Brush
    zoom: int = 1  # its pixels to one of the canvas, along a side

    @property
    def points(self) -> int:
        """A side, at which blocks are compared."""
        return min(self.brush.points or self.size, self.size)

    @property
    def is_aligned(self) -> bool:
        """Whether those points are whole pixels, of both the photo and the painting."""
        return self.points == self.size and not self.turns

    @property
    def shared_points(self) -> int:
        """The rows or columns of points that two neighbours have in common."""
        return round(self.points * (self.size - self.stride) / self.size)

    @property
    def has_fixed_rims(self) -> bool:
        """Whether a patch of the bank is only scaled on its way to any block."""
        return self.is_aligned and not self.brush.points and self.shared_points > 0

    @property
    def painted_size(self) -> int:
        return self.size + 2 * round(self.stride * self.brush.growth)

    @property
    def reach(self) -> float:
        """How far from its centre a patch may read. One that turns sweeps a circle, and is read between pixels."""
        return self.brush.reduction * self.painted_size / math.sqrt(2) + 2 if self.turns else self.painted_size / 2

    @property
    def flow_width(self) -> int:
        """The pixels over which a block's direction is taken."""
        return max(self.stride, 4)


def levels_of(settings: PainterlySettings, has_brushes: bool) -> tuple[Level, ...]:
    levels = []
    for number in range(settings.levels):
        stride = settings.stride >> number
        margin, brush = round(stride * settings.spread), _brush_for(stride, settings) if has_brushes else Brush()
        rounds = 1 + (settings.continuations and max(settings.continuations + brush.extra_rounds, 0))
        levels.append(
            Level(number, stride, margin, stride + settings.overlap + 2 * margin, settings.turn, rounds, brush)
        )
    return tuple(levels)


def touch_levels(settings: PainterlySettings) -> tuple[Level, ...]:
    """All are the finest brush's. Each has pixels half as wide as the last, from half the canvas's."""
    brush, zooms = _brush_for(1, settings), [2 << number for number in range(settings.touches)]
    # A smaller touch is a smaller piece of paint. A miniature would show its weave as speckle.
    brushes = (brush._replace(reduction=brush.reduction * 2 / zoom) for zoom in zooms)
    return tuple(Level(settings.levels + n, 4, 1, 6, True, 1, each, zooms[n]) for n, each in enumerate(brushes))


def overview_octave(settings: PainterlySettings) -> int:
    """The octave of the canvas that has half of `RESOLUTION`, or 0. Pictures are analysed there."""
    return int((settings.resolution or RESOLUTION) > RESOLUTION / math.sqrt(2))


def _brush_for(stride: int, settings: PainterlySettings) -> Brush:
    halvings = round(math.log2(STRIDE / stride)) - (1 - overview_octave(settings))
    column = min(max(halvings, 0), len(settings.look.points) - 1)
    return Brush(*(getattr(settings.look, name)[column] for name in Brush._fields))
