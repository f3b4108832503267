"""Where each level's blocks lie."""

import functools
import math
from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.ops.belief import Graph
from gpustyle.ops.noise import random_bits, smooth_noise, stream
from gpustyle.ops.sampling import Pyramid, constant, upright
from gpustyle.ops.window import Window
from gpustyle.painterly.levels import Level
from gpustyle.painterly.target.prepare import Target
from gpustyle.painterly.tiling import halo
from gpustyle.settings.painterly import PainterlySettings

WANDER_WAVELENGTH = 7  # strides; shorter would let neighbours drift apart and leave gaps


@dataclass(frozen=True)
class Blocks:
    """Some of one level's blocks. Those that are not used only fill a fixed capacity, and change nothing."""

    level: Level
    shape: tuple[int, int]  # of the level's whole lattice
    cells: Tensor  # [2, N]: column and row in the lattice
    keys: Tensor  # [N]: 32 random bits, the same in every tile
    centres: Tensor  # [2, N]
    is_used: Tensor  # bool [N]

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, index: Tensor, is_used: Tensor | None = None) -> "Blocks":  # [n], bool [n]
        cells, centres = self.cells.index_select(1, index), self.centres.index_select(1, index)
        is_used = self.is_used[index] if is_used is None else is_used
        return Blocks(self.level, self.shape, cells, self.keys[index], centres, is_used)

    def read(self, image: Pyramid) -> Tensor:  # -> [C, P, N]
        level = self.level
        if not (level.is_aligned and image.image.shape[1:] == image.extent):
            return image.patches(self._placements, level.size, level.points)
        pixels = _pixel_indices(self.centres, level.size, image.extent).view(1, -1)
        return image.image.flatten(1).gather(1, pixels.expand(len(image.image), -1)).view(-1, level.size**2, len(self))

    @functools.cached_property
    def graph(self) -> Graph:
        return Graph.on_grid(self.shape, self.cells, self.is_used)

    @functools.cached_property
    def _placements(self) -> Tensor:
        return upright(self.centres)


@dataclass(frozen=True)
class Lattice:
    """Nested grids over one window of the canvas: each cell holds four of the next level's."""

    window: Window
    tile: Window
    stride: int  # of the coarsest
    overlap: int
    wander: float
    seed: int
    device: torch.device

    @classmethod
    def over(cls, target: Target, settings: PainterlySettings) -> "Lattice":
        device = target.paint.image.device
        return cls(
            target.window, target.tile, settings.stride, settings.overlap, settings.wander, settings.seed, device
        )

    @functools.lru_cache(16)  # noqa: B019 (photos of one size share their lattice)
    def all_blocks(self, level: Level) -> Blocks:
        rows, columns = self._shape(level)
        cells = torch.arange(rows * columns, device=self.device)
        return self._blocks(level, torch.stack([cells % columns, cells // columns]))

    def children(self, level: Level, parents: Blocks) -> Blocks:
        quarters = constant((0, 1, 0, 1, 0, 0, 1, 1), 1, self.device, torch.int64).view(2, 1, 4)
        return self._blocks(level, quarters.add(parents.cells[..., None], alpha=2).flatten(1))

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

    def _blocks(self, level: Level, cells: Tensor) -> Blocks:  # [2, N]
        """The blocks of these cells. Those that the tile and its halo need are used."""
        window, corners = self.window, cells * level.stride - self._border
        in_canvas = torch.stack([corners[0] + window.left, corners[1] + window.top])
        corners -= level.margin
        if self.wander:
            drift = smooth_noise(stream(self.seed, level.number), in_canvas / (level.stride * WANDER_WAVELENGTH))
            corners += (drift * (self.wander * level.stride)).round().long()
        x, y = corners
        wanted = self.tile.grow(halo(level.stride)).intersect(window).relative_to(window)
        # A block that starts within the overlap of the far border would add nothing to its neighbour.
        needed = (x < max(wanted.right - self.overlap, 1)) & (y < max(wanted.bottom - self.overlap, 1))
        needed &= (x > wanted.left - level.size) & (y > wanted.top - level.size)
        keys = random_bits(stream(self.seed, level.number, 1), in_canvas[0].add(in_canvas[1], alpha=100_003))
        return Blocks(level, self._shape(level), cells, keys, corners + level.size / 2, needed)


def _pixel_indices(centres: Tensor, size: int, extent: tuple[int, ...]) -> Tensor:  # [2, N] -> [size, size, N]
    """Beyond the borders, the nearest pixel's."""
    x, y = (centres - size / 2).long()[:, None] + torch.arange(size, device=centres.device)[:, None]
    return x.clamp_(0, extent[1] - 1).add(y.clamp_(0, extent[0] - 1)[:, None], alpha=extent[1])
