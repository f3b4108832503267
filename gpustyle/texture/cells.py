"""The cells that the quilt cuts the output into, and the order in which they are settled."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from gpustyle.texture.regions import dilate

POINTS = 16  # compared along each side of a cell
OVERLAP = 3  # rows of points compared on either side of a border

Wave = tuple[Tensor, Tensor]  # the rows [S] and columns [S] of cells, no two of which touch


class Partition(NamedTuple):
    """The cells along one axis, and the points compared in each. All are on the host."""

    edges: Tensor  # [n + 1], in pixels
    side: int  # of the largest cell
    points: Tensor  # [p], in pixels from a cell's start

    @classmethod
    def cut(cls, pixels: int, side: int, level: int, cyclic: bool) -> "Partition":
        sites = -(-pixels >> level)
        cells = min(max(-(-pixels // side), 1 + cyclic), sites)  # on a torus, a lone cell would border only itself
        edges = (torch.arange(cells + 1) * sites // cells << level).clamp_max(pixels)
        side = -(-sites // cells) << level
        count = min(POINTS, side)
        return cls(edges, side, (2 * torch.arange(-OVERLAP, count + OVERLAP) + 1) * side // (2 * count))

    def links(self, cyclic: bool) -> tuple[Tensor, Tensor]:  # -> [n, 3] each
        """The cell before, the cell after and the cell itself (n for none), and the pixels from each one's start."""
        sizes, cells = self.edges.diff(), torch.arange(len(self.edges) - 1)
        linked = torch.stack([cells - 1, cells + 1, cells], 1) % (len(cells) + (not cyclic))
        return linked, torch.stack([sizes.roll(1), -sizes, 0 * sizes], 1)

    def zones(self) -> Tensor:  # -> bool [3, p]
        """The points about the start, those about the end, and those inside the cell."""
        index = torch.arange(len(self.points))
        return torch.stack([index < 2 * OVERLAP, index.flip(0) < 2 * OVERLAP, index.minimum(index.flip(0)) >= OVERLAP])

    def owners(self, level: int, device: torch.device) -> tuple[Tensor, Tensor]:  # -> [sites] each
        """For each line of a level's sites: its cell, and how many pixels into that it lies."""
        pixels = torch.arange(0, int(self.edges[-1]), 1 << level)
        cell = torch.bucketize(pixels, self.edges, right=True) - 1
        return cell.to(device), (pixels - self.edges[cell]).int().to(device)


def diagonals(rows: int, columns: int, device: torch.device) -> Iterator[Wave]:
    """Every cell, from the top left corner on."""
    every_row = torch.arange(rows, device=device)
    for diagonal in range(rows + columns - 1):
        row = every_row[max(diagonal - columns + 1, 0) : diagonal + 1]
        yield row, diagonal - row


def rings(hole: Tensor, device: torch.device) -> Iterator[Wave]:  # bool [rows, columns], on the host
    """The cells of a hole, from its rim inwards, so that no side's content takes over."""
    # A third colour for the last row and column keeps a torus of odd size apart too.
    down, across = (torch.arange(n).remainder(2).index_fill(0, torch.tensor(n - 1), 2) for n in hole.shape)
    colour = (down[:, None] + across) % 3
    while hole.any():
        rim = hole if hole.all() else hole & dilate(~hole, 1)
        for shade in range(3):
            row, column = (rim & (colour == shade)).nonzero().to(device).T
            yield row, column
        hole = hole & ~rim
