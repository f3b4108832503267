"""The cells that the quilt cuts the output into, and the order in which they are settled. All is on the host."""

from typing import NamedTuple

import numpy as np

POINTS = 14  # compared along each side of a cell
OVERLAP = 2  # rows of points compared on either side of a border


class Partition(NamedTuple):
    """The cells along one axis."""

    edges: np.ndarray  # [n + 1], in pixels
    side: int  # of the largest cell
    cyclic: bool

    @classmethod
    def cut(cls, pixels: int, side: int, level: int, cyclic: bool) -> "Partition":
        sites = -(-pixels >> level)
        cells = min(max(-(-pixels // side), 1 + cyclic), sites)  # on a torus, a lone cell would border only itself
        edges = np.minimum(np.arange(cells + 1) * sites // cells << level, pixels)
        return cls(edges, -(-sites // cells) << level, cyclic)

    @property
    def cells(self) -> int:
        return len(self.edges) - 1

    @property
    def pixels(self) -> int:
        return int(self.edges[-1])

    def points(self) -> tuple[np.ndarray, np.ndarray]:  # -> [p], [2 OVERLAP]
        """Pixels from a cell's start to the points along it, and from a border to those that straddle it."""
        count = min(POINTS, self.side)
        along, straddling = np.arange(count), np.arange(-OVERLAP, OVERLAP)
        return (2 * along + 1) * self.side // (2 * count), (2 * straddling + 1) * self.side // (2 * count)

    def linked(self, steps: np.ndarray) -> np.ndarray:  # [N] -> [n, N]
        """The cell so many steps on from each, or n if there is none."""
        cells = np.arange(self.cells)[:, None] + steps
        return cells % self.cells if self.cyclic else np.where((cells < 0) | (cells >= self.cells), self.cells, cells)

    def gaps(self, steps: np.ndarray) -> np.ndarray:  # [N] of -1, 0 and 1 -> [n, N]
        """The pixels from the start of that cell to the start of each."""
        sizes = np.diff(self.edges)[:, None]
        return (steps < 0) * np.roll(sizes, 1) - (steps > 0) * sizes

    def turns(self) -> np.ndarray:  # -> [n]
        """When each cell is settled: from the middle outwards, and never along with a neighbour."""
        turns = abs(np.arange(self.cells) - self.cells // 2)
        turns[0] += self.cyclic and self.cells % 2 and self.cells > 1
        return turns


class Schedule:
    """The cells in waves, which are diamonds about the middle. They are numbered in that order, and `count` is none."""

    def __init__(self, down: Partition, across: Partition) -> None:
        self.down, self.across, self.count = down, across, down.cells * across.cells
        turns = (down.turns()[:, None] + across.turns()).ravel()
        self.rows, self.columns = np.divmod(turns.argsort(kind="stable"), across.cells)
        self.starts = np.stack([down.edges[self.rows], across.edges[self.columns]], 1)  # [cells, 2], in pixels
        self.wave_sizes: list[int] = np.bincount(turns).tolist()
        self.numbers = np.full((down.cells + 1, across.cells + 1), self.count, np.int32)
        self.numbers[self.rows, self.columns] = np.arange(self.count)
        self._waves = np.append(np.sort(turns), len(self.wave_sizes)).astype(np.int32)

    def earlier(self, steps: np.ndarray) -> np.ndarray:  # rows and columns [2, N] -> [cells, N]
        """The cell that far from each, if it is in an earlier wave."""
        return self._linked(steps, np.less)

    def alongside(self, steps: np.ndarray) -> np.ndarray:
        """Likewise, if it is in the same wave."""
        return self._linked(steps, np.equal)

    def _linked(self, steps: np.ndarray, relation: np.ufunc) -> np.ndarray:
        cells = self.numbers[self.down.linked(steps[0])[self.rows], self.across.linked(steps[1])[self.columns]]
        return np.where(relation(self._waves[cells], self._waves[:-1, None]), cells, self.count)
