"""The output as a lattice of sites, and the sweep that both methods run over it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.texture.atlas import ROW, UNKNOWN, position, take

BAND_SITES = 2**24  # a sweep lists the sites of one band of rows at a time, which bounds its memory


@dataclass(frozen=True)
class Canvas:
    height: int
    width: int
    cyclic: bool = False
    hole: Tensor | None = None  # bool [H, W]: if given, every other pixel is its own source

    def shape(self, level: int) -> tuple[int, int]:
        return -(-self.height >> level), -(-self.width >> level)


class Sites(NamedTuple):
    texture: Tensor  # int32 [S]
    place: Tensor  # int32 [S]: which site of its texture, for random numbers
    around: Tensor  # int32 [S, 1 + D]: the source of each site, then those of its neighbours


def neighbourhood(order: int, square: bool) -> list[tuple[int, int]]:
    """The offsets (dy, dx) of a site's neighbours, nearest first."""
    span = range(-order, order + 1)
    offsets = [(dy, dx) for dy in span for dx in span if (dy or dx) and (square or dy * dy + dx * dx <= order)]
    return sorted(offsets, key=lambda offset: offset[0] ** 2 + offset[1] ** 2)


def colour_line(length: int, period: int, cyclic: bool) -> list[int]:
    """A colour for each row or column, such that two of one colour are at least `period` apart."""
    whole = length - length % period if cyclic else length
    return [i % period for i in range(whole)] + list(range(period, period + length - whole))


class Lattice:
    """Sites 2^level pixels apart, each holding the position in the sample that it copies."""

    def __init__(self, canvas: Canvas, level: int, neighbours: list[tuple[int, int]], count: int, device: torch.device):
        self.canvas, self.level, self.neighbours, self.device = canvas, level, neighbours, device
        self.height, self.width = canvas.shape(level)
        self.radius = radius = max(dy for dy, _ in neighbours)
        self.offsets = torch.tensor([(0, 0), *neighbours], dtype=torch.int32, device=device)  # [1 + D, 2]
        self.moves = position(*(self.offsets << level).T)  # [1 + D]: the same offsets in the sample
        # The margin makes every neighbour one addition away. It stays unknown, unless the canvas is a torus.
        shape = (count, self.height + 2 * radius, self.width + 2 * radius)
        self.padded = torch.full(shape, UNKNOWN, dtype=torch.int32, device=device)
        self.sources = self.padded[:, radius:-radius, radius:-radius]  # [B, h, w]
        if canvas.cyclic:
            self._wraps = self._wrap(self.height, canvas.height), self._wrap(self.width, canvas.width)

    def finer(self, inherit: bool) -> "Lattice":
        """The next level. A site keeps its source; the three new ones beside it continue it, or are unknown."""
        child = Lattice(self.canvas, self.level - 1, self.neighbours, len(self.padded), self.device)
        for dy, dx in [(0, 0), (0, 1), (1, 0), (1, 1)] if inherit else [(0, 0)]:
            children = child.sources[:, dy::2, dx::2]
            children.copy_(self.sources[:, : children.shape[1], : children.shape[2]])
            children += (dy * ROW + dx) << child.level
        return child

    def pin(self, free: Tensor) -> None:  # bool [h, w]
        """Make every other site its own source."""
        rows, columns = (torch.arange(n, dtype=torch.int32, device=self.device) << self.level for n in free.shape)
        self.sources.copy_(torch.where(free, self.sources, position(rows[:, None], columns)))

    def seams(self, rows: slice) -> Tensor:  # -> bool [B, rows, w]
        """The sites that do not continue one of their four nearest neighbours."""
        radius = self.radius
        band = self.padded[:, rows.start + radius - 1 : rows.stop + radius + 1, radius - 1 : self.width + radius + 1]
        down = band[:, 1:, 1:-1] != band[:, :-1, 1:-1] + (ROW << self.level)
        across = band[:, 1:-1, 1:] != band[:, 1:-1, :-1] + (1 << self.level)
        if not self.canvas.cyclic:
            across[:, :, 0] = across[:, :, -1] = False
            down[:, 0] &= rows.start > 0
            down[:, -1] &= rows.stop < self.height
        return down[:, 1:] | down[:, :-1] | across[:, :, 1:] | across[:, :, :-1]

    def sweep(
        self,
        free: Tensor | None,  # bool [h, w]: the sites that may change, if not all
        choose: Callable[[Sites], Tensor],
        period: int,
        elements_each: int,  # the size of the largest tensor that `choose` makes for a site
        seams_only: bool,
    ) -> None:
        """Give each active site the source that `choose` returns, phase by phase.

        Sites of one phase are `period` apart and change together. With a period above the radius none of them sees
        another, so the result equals that of visiting them one by one.
        """
        _, height, width = self.padded.shape
        flat = self.padded.view(-1)
        steps = self.offsets[:, 0] * width + self.offsets[:, 1]
        band = max(BAND_SITES // self.width, 1)
        for top in range(0, self.height, band):
            self._close_torus()
            rows = slice(top, min(top + band, self.height))
            active = self.seams(rows) if seams_only else torch.ones_like(self.sources[:, rows], dtype=torch.bool)
            for sites in self.phases(active if free is None else active & free[rows], rows, period):
                texture = sites // (height * width)
                place = sites - texture * (height * width)
                chosen = [
                    choose(Sites(texture[part], place[part], take(flat, sites[part, None] + steps)))
                    for part in chunks(len(sites), elements_each, self.device)
                ]
                flat[sites] = torch.cat(chosen)
                self._close_torus()

    def phases(self, active: Tensor, rows: slice, period: int) -> list[Tensor]:  # bool [B, rows, w] -> int32 [S] each
        """The active sites as indices into `padded`, by phase. This is the only place where a sweep waits for a GPU."""
        _, height, width = self.padded.shape
        row_colour, column_colour = (
            torch.tensor(colour_line(length, period, self.canvas.cyclic), dtype=torch.int16, device=self.device)
            for length in (self.height, self.width)
        )
        texture, row, column = active.nonzero().int().T
        row = row + rows.start
        phase, order = (take(row_colour, row) * (2 * period) + take(column_colour, column)).sort(stable=True)
        sites = take((texture * height + row + self.radius) * width + column + self.radius, order)
        sizes = torch.unique_consecutive(phase, return_counts=True)[1]
        return list(sites.split(sizes.tolist())) if len(sites) else []

    def _wrap(self, sites: int, pixels: int) -> tuple[Tensor, Tensor, Tensor]:
        """For one axis: the margin's lines, the lines that they repeat, and how many pixels further on they lie."""
        margin = torch.tensor([*range(-self.radius, 0), *range(sites, sites + self.radius)], device=self.device)
        overshoot = (sites << self.level) - pixels
        return margin + self.radius, margin % sites + self.radius, (margin // sites * overshoot).int()

    def _close_torus(self) -> None:
        if self.canvas.cyclic:
            (rows, from_rows, down), (columns, from_columns, across) = self._wraps
            self.padded[:, rows] = self.padded[:, from_rows] + down[:, None] * ROW
            self.padded[:, :, columns] = self.padded[:, :, from_columns] + across


def any_in_block(mask: Tensor, level: int) -> Tensor:  # bool [H, W] -> [h, w]
    """For each site of a level, whether `mask` holds in one of the pixels that it stands for."""
    for _ in range(level):
        mask = F.pad(mask, (0, mask.shape[1] % 2, 0, mask.shape[0] % 2))
        mask = mask[::2] | mask[1::2]
        mask = mask[:, ::2] | mask[:, 1::2]
    return mask
