"""Cutting between the quilt's patches along the paths of least difference, as Efros and Freeman do.

The patches of each row of cells are first joined into a strip, and the strips are then joined to each other. A cut may
stray up to the middle of either cell. Each is found over twice its cell's length, so that it runs on into the next.
Lines are counted in sites, and N borders are cut at once.
"""

import itertools
from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.ops.noise import smooth_noise, stream
from gpustyle.texture.batch import Batch
from gpustyle.texture.cells import Partition
from gpustyle.texture.gaussian import DEVIATION, unpack
from gpustyle.texture.grid import Grid
from gpustyle.texture.positions import Raster, position

MISFIT = 24 * DEVIATION**2  # the cost of a site that only one side can fill, where a cut could not fade
MEANDER = 0.9  # unlike samples differ everywhere, so in a mix the costs vary by this share, in smooth waves
WAVES = 2.5  # of those to a cell
POINTS = 4  # compared along each side of a site
FORGIVEN = 0.7  # of a difference in tone, which will become a slope
_BEYOND = 2


class Axis:
    """A `Partition` in sites. Two more cells lie beyond each end: on a torus, those of the other end."""

    def __init__(self, partition: Partition, level: int, device: torch.device) -> None:
        edges, self.cells, self.side = partition.edges, partition.cells, partition.side >> level
        extended = np.arange(-_BEYOND, self.cells + _BEYOND)
        numbers = extended % self.cells if partition.cyclic else extended.clip(0, self.cells - 1)
        starts = edges[numbers] + extended // self.cells * partition.pixels * partition.cyclic
        edges = -(-edges >> level)
        tables = numbers, starts, edges, (edges[1:] + edges[:-1]) // 2  # the first two are of the extended cells
        self.numbers, self.starts, self.edges, self.middles = (torch.from_numpy(each).to(device) for each in tables)
        self.reach, self.lead = max(int(np.diff(edges).min()) // 2, 1), (self.side + 1) // 2
        self.over = torch.arange(-self.reach, self.reach, device=device)  # from a border
        self.along = torch.arange(-self.lead, self.side + self.lead, device=device)  # from the start of a cell

    def cell_of(self, lines: Tensor) -> Tensor:
        return torch.bucketize(lines, self.edges[1:-1], right=True)

    def side_of(self, strays: Tensor, lines: Tensor, cell: Tensor, along: Tensor) -> Tensor:
        """The cell that has these lines once cut, at this index `along` this `cell` of the other axis."""
        border, (_, _, cells, length) = torch.bucketize(lines, self.middles, right=True), strays.shape
        stray = _looked_up(strays, (border * cells + cell) * length + along.clamp(0, length - 1))
        return border - (lines - self.edges[border] < stray).long()


class Cuts:
    def __init__(
        self,
        grid: Grid,
        batch: Batch,
        corners: Tensor,  # [B, rows, columns]: the source of each cell's first pixel
        partitions: tuple[Partition, Partition],
        features: Raster,
        fits: Raster,  # where a site's whole block is usable
    ) -> None:
        self.grid, self.batch, self.features, self.fits, self.textures = grid, batch, features, fits, batch.textures
        self.down, self.across = down, across = [Axis(each, grid.level, grid.device) for each in partitions]
        # The source that each patch would give the output's first pixel. Wrapping round in 32 bits does no harm.
        self.origins = corners[:, down.numbers[:, None], across.numbers] - position(down.starts[:, None], across.starts)
        self.points = grid.points(POINTS)

    def solve(self) -> None:
        """Give the grid's sites their sources."""
        down, across, grid = self.down, self.across, self.grid
        upright = self._strays(across, down, lambda column, x, y, row: self._patch(row, column, y, x))

        def strip(row: Tensor, y: Tensor, x: Tensor, *_: Tensor) -> Tensor:
            along = y - (down.starts[row + _BEYOND] >> grid.level) + down.lead
            return self._patch(row, across.side_of(upright, x, down.numbers[row + _BEYOND], along), y, x)

        lying = self._strays(down, across, strip)
        x = torch.arange(grid.width, device=grid.device)[None, None]
        column = across.cell_of(x)
        for rows in chunks(grid.height, 8 * len(self.origins) * grid.width, grid.device):
            y = torch.arange(rows.start, rows.stop, device=grid.device)[None, :, None]
            cut = strip(down.side_of(lying, y, column, x - across.edges[column] + across.lead), y, x)
            straight = self._patch(down.cell_of(y), column, y, x)
            grid.sources[:, rows] = torch.where(self.fits.at(self.textures, cut), cut, straight)

    def _patch(self, row: Tensor, column: Tensor, y: Tensor, x: Tensor) -> Tensor:  # [B or 1, ...] each -> [B, ...]
        cell = (column + _BEYOND * (self.origins.shape[2] + 1)).add(row, alpha=self.origins.shape[2])
        return _looked_up(self.origins, cell).add(position(y, x), alpha=1 << self.grid.level)

    def _strays(self, crossed: Axis, followed: Axis, sources: Callable[..., Tensor]) -> Tensor:
        """[B, borders of `crossed`, cells of `followed`, length]: how far each cut lies from its straight line.

        `sources` takes a cell and a line of `crossed`, and then a line and a cell of `followed`.
        """
        device, textures, found = self.grid.device, self.textures, []
        borders = torch.arange((crossed.cells + 1) * followed.cells, device=device).view(1, -1, 1, 1)
        elements = 4 * len(self.points) * len(textures) * len(followed.along) * len(crossed.over)
        for part in chunks(borders.numel(), elements, device):
            border, cell = borders[:, part] // followed.cells, borders[:, part] % followed.cells
            over, along = crossed.edges[border] + crossed.over, followed.edges[cell] + followed.along[:, None]
            both = torch.stack([sources(side, over, along, cell) for side in (border - 1, border)], 1)
            shown = unpack(self.features.at(textures, both[..., None] + self.points))  # [B, 2, N, length, width, P, L]
            costs = _visibility(shown[:, 0] - shown[:, 1])
            costs.masked_fill_(~self.fits.at(textures, both).all(1), MISFIT)
            if len(self.batch.parts) > 1:
                points = torch.stack(torch.broadcast_tensors(over, along)).flatten(1) * (WAVES / crossed.side)
                waves = torch.stack([smooth_noise(stream(seed, 5), points)[0] for seed in self.batch.seeds])
                costs *= 1 + MEANDER * waves.view_as(costs)
            # Squared again, as one glaring spot is worse than a long faint seam.
            costs = (costs[..., 1:] + costs[..., :-1]).square_()
            found.append(cheapest_paths(costs).short() + (1 - crossed.reach))
        return torch.cat(found, 1).view(len(textures), crossed.cells + 1, followed.cells, -1)


def _visibility(differences: Tensor) -> Tensor:  # [B, N, length, width, P, L] -> [B, N, length, width]
    points, sums = differences.shape[-2], differences.sum(-2).movedim(-1, 2)
    tones = F.avg_pool2d(sums.flatten(0, 1), 3, stride=1, padding=1, count_include_pad=False).round_().view_as(sums)
    forgiven = tones.int().square_().sum(2) * (FORGIVEN / points)
    return differences.square_().sum((-2, -1)).sub_(forgiven).clamp_min_(0).div_(points)


def cheapest_paths(costs: Tensor) -> Tensor:  # [..., length, width] -> [..., length]
    """The column of each row on the cheapest path down, which moves by at most one column a row."""
    width = costs.shape[-1]
    costs = costs + (torch.arange(width, device=costs.device) - width // 2 + 0.25).abs()  # of equals, the straightest
    # The best way down to each site and the best way up to it are found together. Their sum is least on the path.
    gains = torch.stack([costs, costs.flip(-2)]).neg_().movedim(-2, 0).contiguous()
    for above, line in itertools.pairwise(gains.view(len(gains), 1, -1, width)):
        line += F.max_pool1d(above, 3, stride=1, padding=1)
    downward, upward = gains.movedim(0, -2)
    return (downward + upward.flip(-2)).add_(costs).argmax(-1)


def _looked_up(table: Tensor, index: Tensor) -> Tensor:  # [B, ...], flat [B or 1, *I] -> [B, *I]
    return table.flatten(1).gather(1, index.flatten(1).expand(len(table), -1)).view(-1, *index.shape[1:])
