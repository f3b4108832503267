"""How each size of block is handled when matching by tone. The values were found by looking at pictures."""

import math
from typing import NamedTuple

from gpustyle.settings.painterly import PainterlySettings

# Lengths and octaves in this package are tuned for this resolution, where the broadest brush has this stride.
RESOLUTION, STRIDE = 880, 64


class Brush(NamedTuple):
    points: int  # a side, at which blocks are compared; with few, the strokes within a block are free
    coverage: float  # the most of the canvas that it may repaint, worst places first
    tolerance: float  # the error in the canvas that calls for this brush
    memory: float  # the share of the strokes beneath that the brush aims to keep
    whim: float  # noise in that aim, so that flat areas do not all ask for the same patch
    wear: float  # what each use of a place in the painting adds to its distance
    tone_weight: float  # of the mean luma in a match, which matters little as it can be corrected
    motif_cost: float  # of eyes, windows and other things that are not brushwork
    dullness_cost: float  # of places with less brushwork than most of the painting
    contrast: float  # the most gain that a patch may get
    shading: float  # how far a patch's light and shade are pulled to the photo's
    growth: float  # how far paint may run beyond the block, in strides
    slimness: float  # a stroke's length over its width
    firmness: float  # the least share of `hardness` that a smooth stroke keeps
    extra_rounds: int  # of continuations


BRUSHES = (
    Brush(3, 1.00, 0.000, 0.0, 0.8, 3e-4, 0.18, 4, 12, 1.0, 0.7, 0.00, 1.0, 0.15, 2),
    Brush(3, 1.00, 0.065, 0.4, 0.5, 1.5e-4, 0.25, 4, 16, 1.2, 0.6, 0.00, 1.0, 0.2, 0),
    Brush(3, 0.55, 0.080, 0.4, 0.3, 0, 0.50, 3, 14, 1.5, 0.5, 0.25, 1.5, 0.4, 0),
    Brush(4, 0.28, 0.090, 0.4, 0.0, 0, 0.60, 0, 10, 2.0, 0.3, 0.25, 1.5, 1.0, 0),
    Brush(6, 0.05, 0.105, 0.3, 0.0, 0, 0.60, 0, 6, 2.5, 0.0, 0.25, 1.5, 1.0, -1),
)


# Matching by pattern compares every pixel, and does nothing else that the paper does not.
PLAIN = Brush(0, 1, 0.02, 0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 1, 0)


def octaves_skipped(settings: PainterlySettings) -> int:
    """How many halvings coarser than `RESOLUTION` the solve is."""
    return min(max(round(math.log2(RESOLUTION / (settings.resolution or RESOLUTION))), 0), 1)


def canvas_zoom(settings: PainterlySettings) -> float:
    """The part of `stroke_size` that comes from a coarser solve. The rest comes from enlarging the painting.

    Broad strokes need broad blocks too. Fine strokes fit in any block, and a finer solve would be slow.
    """
    return settings.stroke_size ** (0.65 if settings.stroke_size > 1 else 0.25) if settings.resolution else 1


def brush_for(stride: int, settings: PainterlySettings) -> Brush:
    if settings.match == "pattern":
        return PLAIN
    halvings = round(math.log2(STRIDE / stride)) - octaves_skipped(settings)
    return BRUSHES[min(max(halvings, 0), len(BRUSHES) - 1)]
