"""How each size of block is handled when matching by tone. The values were found by looking at pictures."""

import math
from typing import Any, NamedTuple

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


# One row for each field, from the broadest brush to the finest.
_TABLE: dict[str, tuple[Any, ...]] = {
    "points": (3, 3, 3, 4, 6),
    "coverage": (1, 1, 0.55, 0.25, 0.055),
    "tolerance": (0, 0.075, 0.1, 0.11, 0.105),
    "memory": (0, 0.4, 0.4, 0.4, 0.3),
    "whim": (0.8, 0.5, 0.3, 0, 0),
    "wear": (8e-4, 3e-4, 0, 0, 0),
    "tone_weight": (0.18, 0.25, 0.5, 0.6, 0.6),
    "motif_cost": (5, 5, 3, 0, 0),
    "dullness_cost": (16, 20, 22, 18, 10),
    "contrast": (1, 1.2, 1.5, 2, 2.5),
    "shading": (0.7, 0.6, 0.5, 0.3, 0),
    "growth": (0, 0, 0.25, 0.25, 0.25),
    "slimness": (1, 1, 1.5, 1.5, 1.5),
    "firmness": (0.15, 0.2, 0.4, 1, 1),
    "extra_rounds": (2, 0, 0, 0, -1),
}
BRUSHES = tuple(map(Brush, *(_TABLE[field] for field in Brush._fields)))

# Matching by pattern compares every pixel, and does nothing else that the paper does not.
PLAIN = Brush._make([0] * len(Brush._fields))._replace(coverage=1, tolerance=0.02, slimness=1, firmness=1)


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
