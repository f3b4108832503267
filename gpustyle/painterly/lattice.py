"""The levels of blocks, and where their blocks lie."""

import functools
import math
from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.ops.noise import smooth_noise, stream
from gpustyle.ops.window import Window
from gpustyle.painterly.brushes import Brush, brush_for
from gpustyle.painterly.layout import halo
from gpustyle.settings.painterly import PainterlySettings

WANDER_WAVELENGTH = 7  # strides; shorter would let neighbours drift apart and leave gaps


@dataclass(frozen=True)
class Level:
    number: int  # 0 is the coarsest
    stride: int
    margin: int  # how far a block starts before its cell
    size: int
    brush: Brush

    @property
    def points(self) -> int:
        """A side, at which blocks are compared."""
        return min(self.brush.points or self.size, self.size)

    @property
    def shared_points(self) -> int:
        """The rows or columns of points that two neighbours have in common."""
        return round(self.points * (self.size - self.stride) / self.size)

    @property
    def growth(self) -> int:
        return round(self.stride * self.brush.growth)

    @property
    def painted_size(self) -> int:
        return self.size + 2 * self.growth

    @property
    def flow_width(self) -> int:
        """The pixels over which a block's direction is taken."""
        return max(self.stride, 8)

    def rounds(self, settings: PainterlySettings) -> int:
        """How often the level is solved: once, then again with each offer of continuations."""
        return 1 + (settings.continuations and max(settings.continuations + self.brush.extra_rounds, 0))


def levels_of(settings: PainterlySettings) -> list[Level]:
    levels = []
    for number in range(settings.levels):
        stride = settings.stride >> number
        margin = round(stride * settings.spread)
        size = stride + settings.overlap + 2 * margin
        levels.append(Level(number, stride, margin, size, brush_for(stride, settings)))
    return levels


@dataclass(frozen=True)
class Blocks:
    """Some of one level's blocks, row by row."""

    level: Level
    shape: tuple[int, int]  # of the level's whole lattice
    cells: Tensor  # [N], flat indices into the lattice
    keys: Tensor  # [N], the same in every tile, for drawing random numbers
    corners: Tensor  # [N, 2], the x and y of each first pixel

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, index: Tensor | slice) -> "Blocks":
        return Blocks(self.level, self.shape, self.cells[index], self.keys[index], self.corners[index])

    def where(self, chosen: Tensor) -> "Blocks":  # bool [N]
        return self[chosen.nonzero()[:, 0]]

    @functools.cached_property
    def centres(self) -> Tensor:  # [N, 2]
        return self.corners + self.level.size / 2

    @functools.cached_property
    def is_even(self) -> Tensor:  # bool [N]
        return (self.cells // self.shape[1] + self.cells % self.shape[1]) % 2 == 0

    @functools.cached_property
    def neighbours(self) -> Tensor:  # [4, N]
        """The block to the right, below, left and above; the block itself where there is none."""
        rows, columns = self.shape
        own = torch.arange(len(self), device=self.cells.device)
        pitch = columns + 1  # an empty column and two empty rows surround the lattice
        place = self.cells + self.cells // columns + pitch
        occupant = own.new_full(((rows + 2) * pitch,), -1).scatter_(0, place, own)
        found = occupant[torch.stack([place + 1, place + pitch, place - 1, place - pitch])]
        return torch.where(found < 0, own, found)

    @functools.cached_property
    def has_neighbour(self) -> Tensor:  # [4, N], 0 or 1
        return (self.neighbours != torch.arange(len(self), device=self.cells.device)).float()

    @functools.cached_property
    def steps(self) -> Tensor:  # [4, N, 2], from each block's centre to its neighbours'
        return self.centres[self.neighbours] - self.centres


@dataclass(frozen=True)
class Lattice:
    """Nested grids over one window of the photo: each cell holds four of the next level's."""

    window: Window
    tile: Window
    stride: int  # of the coarsest
    overlap: int
    wander: float
    seed: int
    device: torch.device

    @classmethod
    def over(cls, window: Window, tile: Window, settings: PainterlySettings, device: torch.device) -> "Lattice":
        return cls(window, tile, settings.stride, settings.overlap, settings.wander, settings.seed, device)

    @functools.lru_cache(8)  # noqa: B019 (photos of one size share their lattice)
    def all_blocks(self, level: Level) -> Blocks:
        return self._blocks(level, torch.arange(math.prod(self._shape(level)), device=self.device))

    def children(self, level: Level, parents: Blocks) -> Blocks:
        split = torch.zeros(parents.shape, dtype=torch.bool, device=self.device)
        split.view(-1).index_fill_(0, parents.cells, True)
        return self._blocks(level, split[:, None, :, None].expand(-1, 2, -1, 2).flatten().nonzero()[:, 0])

    @property
    def _border(self) -> int:
        """Blocks that wander leave room for another ring."""
        return self.stride if self.wander else 0

    def _shape(self, level: Level) -> tuple[int, int]:
        rows, columns = (
            max(math.ceil((side + 2 * self._border - self.overlap) / self.stride), 1) << level.number
            for side in (self.window.height, self.window.width)
        )
        return rows, columns

    def _blocks(self, level: Level, cells: Tensor) -> Blocks:
        """The blocks of these cells, less those that the tile and its halo do not need."""
        window, shape = self.window, self._shape(level)
        corners = torch.stack([cells % shape[1], cells // shape[1]], 1) * level.stride - self._border
        in_photo = torch.stack([corners[:, 0] + window.left, corners[:, 1] + window.top], 1)
        corners -= level.margin
        if self.wander:
            drift = smooth_noise(stream(self.seed, level.number), in_photo / (level.stride * WANDER_WAVELENGTH))
            corners += (drift * (self.wander * level.stride)).round().long()
        x, y = corners.unbind(1)
        wanted = self.tile.grow(halo(level.stride)).intersect(window).relative_to(window)
        # A block that starts within the overlap of the far border would add nothing to its neighbour.
        needed = (x < max(wanted.right - self.overlap, 1)) & (y < max(wanted.bottom - self.overlap, 1))
        needed &= (x > wanted.left - level.size) & (y > wanted.top - level.size)
        return Blocks(level, shape, cells, in_photo[:, 1] * 100_003 + in_photo[:, 0], corners).where(needed)
