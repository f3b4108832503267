"""An analogy from coarse to fine. Each level starts from the last, and is swept a few times, tile by tile."""

import math

import torch
from torch import Tensor

from gpustyle.analogies.example import Example, weighted_paint
from gpustyle.analogies.guides import Guides, size_at
from gpustyle.analogies.levels import SMALL_PIXELS, by_tile, doubled, swept
from gpustyle.analogies.pixels import PixelPass
from gpustyle.ops.chunks import chunks
from gpustyle.ops.noise import stream
from gpustyle.ops.sampling import Pyramid
from gpustyle.progress import Progress
from gpustyle.settings.analogy import AnalogySettings
from gpustyle.texture.positions import position

COARSEST_SIDE = 20  # of the example or the output, at least
COARSE_PIXELS = 30_000  # a level that is no larger costs little


def solve(image: Tensor, guides: Guides, settings: AnalogySettings, progress: Progress) -> tuple[Tensor, bool]:
    """RGB or RGBA [C, h, w] -> for each pixel of the output, its source's position, [H, W]; and if it is a filter."""
    paint = weighted_paint(image)
    pyramid = Pyramid(torch.cat([paint, guides.of_example]))
    top = max(int(math.log2(min(*image.shape[1:], *guides.size) / COARSEST_SIDE)), 0)
    places: Tensor | None = None
    coarser: Example | None = None
    for level in reversed(range(top + 1)):
        example, size = (
            Example(pyramid.octave(level), len(paint), stream(settings.seed, level)),
            size_at(guides.size, level),
        )
        if places is not None and coarser:
            places = doubled(places, coarser, example, size)
        # The finest levels have the most pixels, and the least left to decide.
        is_coarse = math.prod(size) <= COARSE_PIXELS or level == top or math.prod(guides.size) <= SMALL_PIXELS
        for _ in range(2 * settings.rounds if is_coarse else max(settings.rounds - (level <= top - 4), 1)):
            places = swept(example, places, guides, level, settings)
        coarser = example
        progress("solving", 0.9 * 3.0**-level)
    places = by_tile(last := PixelPass(example), example, places, guides, 0, settings.cyclic)
    for rows in chunks(len(places), places.shape[1], places.device):
        places[rows] = position(*example.rows_and_columns(places[rows]))
    return places, last.is_filter
