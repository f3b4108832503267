"""The places of one level of an analogy: taken over from the last level, and improved tile by tile."""

import math
from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from gpustyle.analogies.example import Example, rows_of
from gpustyle.analogies.guides import size_at
from gpustyle.analogies.sweep import Sweep
from gpustyle.images.picture import Size
from gpustyle.ops.chunks import chunks
from gpustyle.ops.noise import stream, uniform
from gpustyle.ops.window import Window
from gpustyle.settings.analogy import AnalogySettings

SMALL_PIXELS = 200_000
TILE, HALO = 1280, 8

Step = Callable[[Tensor | None, Tensor], Tensor]  # places [H, W], if any, and guides [G, H, W] -> places


class Targets(Protocol):
    """The guides over the output."""

    size: Size

    def of_target(self, level: int, rows: Tensor, columns: Tensor) -> Tensor: ...  # [h], [w] -> [G, h, w]


def swept(example: Example, places: Tensor | None, guides: Targets, level: int, settings: AnalogySettings) -> Tensor:
    penalties = example.penalties(places, settings.evenness)

    def step(start: Tensor | None, wanted: Tensor) -> Tensor:
        return Sweep(example, start, wanted, settings).solve(penalties)

    return by_tile(step, example, places, guides, level, settings.cyclic)


def doubled(places: Tensor, coarse: Example, fine: Example, size: Size) -> Tensor:
    """On small levels, blocks take their patches from a little aside, or a seam would grow long and straight."""
    result, device = places.new_empty(size), places.device
    y, x = (torch.arange(side, dtype=places.dtype, device=device) for side in size)
    for part in chunks(len(y), 8 * len(x), device):
        down, across = (_waves(line) * (math.prod(size) <= SMALL_PIXELS) for line in (x, y[part]))
        rows = ((y[part, None] >> 1) + down).clamp_(0, places.shape[0] - 1)
        columns = ((x >> 1) + across[:, None]).clamp_(0, places.shape[1] - 1)
        top, left = coarse.rows_and_columns(rows_of(places.flatten(), columns.add(rows, alpha=places.shape[1])))
        result[part] = fine.place(2 * (top - rows) + y[part, None], 2 * (left - columns) + x)
    return result


def _waves(line: Tensor) -> Tensor:  # -> -1, 0 or 1, in runs of four
    return (uniform(stream(0, 0), line.long() >> 2) * 3).to(line.dtype).sub_(1)


def by_tile(step: Step, example: Example, places: Tensor | None, guides: Targets, level: int, cyclic: bool) -> Tensor:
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
