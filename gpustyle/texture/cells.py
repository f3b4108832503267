"""The cells that the quilt cuts the output into, and the order in which they are settled."""

from typing import NamedTuple

import torch
from torch import Tensor

POINTS = 14  # compared along each side of a cell
OVERLAP = 2  # rows of points compared on either side of a border


class Partition(NamedTuple):
    """The cells along one axis. Its tensors are on the host."""

    edges: Tensor  # [n + 1], in pixels
    side: int  # of the largest cell
    cyclic: bool

    @classmethod
    def cut(cls, pixels: int, side: int, level: int, cyclic: bool) -> "Partition":
        sites = -(-pixels >> level)
        cells = min(max(-(-pixels // side), 1 + cyclic), sites)  # on a torus, a lone cell would border only itself
        edges = (torch.arange(cells + 1) * sites // cells << level).clamp_max(pixels)
        return cls(edges, -(-sites // cells) << level, cyclic)

    @property
    def cells(self) -> int:
        return len(self.edges) - 1

    def points(self) -> tuple[Tensor, Tensor]:  # -> [p], [2 OVERLAP]
        """Pixels from a cell's start to the points along it, and from a border to those that straddle it."""
        count = min(POINTS, self.side)
        along, straddling = torch.arange(count), torch.arange(-OVERLAP, OVERLAP)
        return (2 * along + 1) * self.side // (2 * count), (2 * straddling + 1) * self.side // (2 * count)

    def linked(self, steps: Tensor) -> Tensor:  # [N] -> [n, N]
        """The cell so many steps on from each, or n if there is none."""
        cells = torch.arange(self.cells)[:, None] + steps
        return cells % self.cells if self.cyclic else cells.masked_fill((cells < 0) | (cells >= self.cells), self.cells)

    def gaps(self, steps: Tensor) -> Tensor:  # [N] of -1, 0 and 1 -> [n, N]
        """The pixels from the start of that cell to the start of each."""
        sizes = self.edges.diff()[:, None]
        return (steps < 0) * sizes.roll(1) - (steps > 0) * sizes

    def turns(self) -> Tensor:  # -> [n]
        """When each cell is settled: from the middle outwards, and never along with a neighbour."""
        turns = (torch.arange(self.cells) - self.cells // 2).abs()
        turns[0] += self.cyclic and self.cells % 2 and self.cells > 1
        return turns


def waves(down: Partition, across: Partition) -> tuple[Tensor, Tensor, list[int]]:  # -> [cells], [cells], [waves]
    """The row and column of every cell, in diamonds about the middle, and the number of cells in each diamond."""
    turns, order = (down.turns()[:, None] + across.turns()).flatten().sort(stable=True)
    return order // across.cells, order % across.cells, turns.bincount().tolist()
