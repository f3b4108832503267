"""An analogy from coarse to fine. Each level starts from the last, and is swept a few times, tile by tile."""

import functools
import math
from collections.abc import Callable

import torch
from torch import Tensor

from gpustyle.analogies.example import Example, rows_of
from gpustyle.analogies.guides import Guides, size_at
from gpustyle.analogies.pixels import PixelPass
from gpustyle.analogies.sweep import Sweep
from gpustyle.images.picture import Size
from gpustyle.ops.chunks import chunks
from gpustyle.ops.colour import to_ycc
from gpustyle.ops.noise import stream, uniform
from gpustyle.ops.sampling import Pyramid, constant
from gpustyle.ops.window import Window
from gpustyle.progress import Progress
from gpustyle.settings.analogy import AnalogySettings
from gpustyle.texture.positions import position

COARSEST_SIDE = 20  # of the example or the output, at least
COARSE_PIXELS, SMALL_PIXELS = 30_000, 200_000  # a level, or a whole picture, that is no larger costs little
TILE, HALO = 1280, 8
PAINT_WEIGHTS = 0.4, 0.4, 0.4, 0.5  # of Y, Cb, Cr and alpha, against guides of weight 1

Step = Callable[[Tensor | None, Tensor], Tensor]  # places [H, W], if any, and guides [G, H, W] -> places


def solve(image: Tensor, guides: Guides, settings: AnalogySettings, progress: Progress) -> tuple[Tensor, bool]:
    """RGB or RGBA [C, h, w] -> for each pixel of the output, its source's position, [H, W]; and if it is a filter."""
    paint = torch.cat([to_ycc(image[:3] - 0.5), image[3:] - 0.5]).mul_(
        constant(PAINT_WEIGHTS[: len(image)], 3, image.device)
    )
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
            places = _doubled(places, coarser, example, size)
        # The finest levels have the most pixels, and the least left to decide.
        is_coarse = math.prod(size) <= COARSE_PIXELS or level == top or math.prod(guides.size) <= SMALL_PIXELS
        for _ in range(2 * settings.rounds if is_coarse else max(settings.rounds - (level <= top - 4), 1)):
            step = functools.partial(_swept, example, example.penalties(places, settings.evenness), settings)
            places = _by_tile(step, example, places, guides, level, settings.cyclic)
        coarser = example
        progress("solving", 0.9 * 3.0**-level)
    places = _by_tile(last := PixelPass(example), example, places, guides, 0, settings.cyclic)
    for rows in chunks(len(places), places.shape[1], places.device):
        places[rows] = position(*example.rows_and_columns(places[rows]))
    return places, last.is_filter


def _swept(
    example: Example, penalties: Tensor, settings: AnalogySettings, places: Tensor | None, guides: Tensor
) -> Tensor:
    return Sweep(example, places, guides, settings).solve(penalties)


def _doubled(places: Tensor, coarse: Example, fine: Example, size: Size) -> Tensor:
    """On small levels, blocks take their patches from a little aside, or a seam would grow long and straight."""
    doubled, device = places.new_empty(size), places.device
    y, x = (torch.arange(side, dtype=places.dtype, device=device) for side in size)
    for part in chunks(len(y), 8 * len(x), device):
        down, across = (_waves(line) * (math.prod(size) <= SMALL_PIXELS) for line in (x, y[part]))
        rows = ((y[part, None] >> 1) + down).clamp_(0, places.shape[0] - 1)
        columns = ((x >> 1) + across[:, None]).clamp_(0, places.shape[1] - 1)
        top, left = coarse.rows_and_columns(rows_of(places.flatten(), columns.add(rows, alpha=places.shape[1])))
        doubled[part] = fine.place(2 * (top - rows) + y[part, None], 2 * (left - columns) + x)
    return doubled


def _waves(line: Tensor) -> Tensor:  # -> -1, 0 or 1, in runs of four
    return (uniform(stream(0, 0), line.long() >> 2) * 3).to(line.dtype).sub_(1)


def _by_tile(step: Step, example: Example, places: Tensor | None, guides: Guides, level: int, cyclic: bool) -> Tensor:
    """A halo wraps round a cyclic picture. Beyond any other's border, the patches there go on."""
    size, device = size_at(guides.size, level), example.table.device
    result = torch.empty(size, dtype=torch.int32, device=device)
    for tile in Window(0, 0, *size).split(TILE, TILE):
        around = tile._replace(height=tile.height + tile.height % 2, width=tile.width + tile.width % 2).grow(HALO)
        y, x = torch.arange(around.top, around.bottom), torch.arange(around.left, around.right)
        rows, columns = (
            line % side if cyclic else line.clamp(0, side - 1) for line, side in zip((y, x), size, strict=True)
        )
        start = None if places is None else places[rows[:, None].to(device), columns.to(device)].long()
        if start is not None and not cyclic:
            down, across = example.rows_and_columns(start)
            start = example.place(down.add_((y - rows)[:, None].to(device)), across.add_((x - columns).to(device)))
        tile.crop(result).copy_(tile.relative_to(around).crop(step(start, guides.of_target(level, rows, columns))))
    return result
