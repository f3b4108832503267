"""The top of the pyramid: cut the output into cells, and find for each a patch that agrees with its neighbours.

Cells are settled one diagonal at a time, so that courses and weaves keep their phase across the whole output. Each
searches a bank of M patches for its K nearest on a coarse level, then slides those into line on finer ones. Patches
are compared at points in the zones where they overlap each of their Z contacts.

The points come in G groups of P, so few that float32 sums their squared differences exactly, in any order.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.ops.nearest import smallest
from gpustyle.ops.noise import uniform
from gpustyle.progress import Progress
from gpustyle.texture.batch import Batch
from gpustyle.texture.cells import POINTS, Partition, diagonals, rings
from gpustyle.texture.gaussian import OUTSIDE, unpack_planes
from gpustyle.texture.grid import Grid, slides
from gpustyle.texture.positions import ROW, UNKNOWN, Raster, position, take
from gpustyle.texture.regions import blocks_within, spread_over
from gpustyle.texture.usage import Usage

BANK = 2048  # patches searched
CHANCE = 0.1  # patches whose mismatches are within this share of each other are equally welcome
FAINT = 10  # a squared difference too small to see, so that a perfect match is not infinitely good
TRUST = 3  # how much more the picture around a hole counts than a neighbouring patch
UNSEEN = 20  # the squared difference at a point that a patch's surroundings lack, so that no match wins by default
REMOTE_ROWS, REMOTE_COLUMNS = 0.7, 0.175  # a fill's handicap for each cell of distance: scenes change most with height
ECHO = 0.7  # a fill's handicap for repeating a neighbouring cell's patch
BAN = 0.4  # of a cell: a patch this near to continuing its neighbour would end in pasting the sample whole
_DICE = 32749  # a prime
_MOST_WEIGHT = 2**24 // (3 * 254**2 + FAINT)  # of a group of points, if every colour is as far off as it can be


class Quilt:
    def __init__(
        self,
        grid: Grid,
        batch: Batch,
        pyramid: list[Raster],
        cell: tuple[int, int],  # height and width, in pixels that make whole sites
        searched: Tensor,  # bool [H, W]: the part of the sample that patches come from
        nearest: int,
    ) -> None:
        domain, level, device = grid.domain, grid.level, grid.device
        self.grid, self.pyramid, self.textures = grid, pyramid, batch.textures
        self.down = down = Partition.cut(domain.height, cell[0], level, domain.cyclic)
        self.across = across = Partition.cut(domain.width, cell[1], level, domain.cyclic)
        self.shape = rows, columns = len(down.edges) - 1, len(across.edges) - 1
        # The source of each cell's top left pixel. The last row and column stand for the cells beyond the border.
        self.corners = self.textures.new_full((len(batch.seeds), (rows + 1) * (columns + 1)), UNKNOWN)

        # A cell's five contacts are the cells above, to the left, below and to the right, and the picture being filled.
        vertical, horizontal = [0, 2, 1, 2, 2], [2, 0, 2, 1, 2]
        (linked_rows, dy), (linked_columns, dx) = down.links(domain.cyclic), across.links(domain.cyclic)
        dy, dx = dy[:, vertical], dx[:, horizontal]
        dy[:, 4], dx[:, 4] = down.edges[:-1] - UNKNOWN // ROW, across.edges[:-1]  # from UNKNOWN to its own place
        self.row_links = torch.stack([linked_rows[:, vertical] * (columns + 1), dy * ROW], 1).to(device)
        self.column_links = torch.stack([linked_columns[:, horizontal], dx], 1).to(device)

        # Staggered, as points in line would step over the same thin lines in every column.
        dy, dx = (torch.arange(len(axis.points)) * 0.618 % 1 - 0.5 for axis in (across, down))
        dy, dx = ((stagger * axis.side / POINTS).round().long() for stagger, axis in ((dy, down), (dx, across)))
        points = position(down.points[:, None] + dy, across.points + dx[:, None]).flatten()
        zones = (down.zones()[vertical, :, None] & across.zones()[horizontal, None]).flatten(1)
        inside = position(down.points[:, None], across.points).flatten()[zones[4]]
        zones[4] = True
        zones = zones[: 5 if domain.hole is not None else 4 if domain.cyclic else 2]
        weights = zones * torch.tensor([1.0, 1, 1, 1, TRUST])[: len(zones), None]
        self.points, self.zones = (each.to(device) for each in _grouped(points[zones.any(0)], weights[:, zones.any(0)]))

        fits = blocks_within(searched, down.side, across.side)
        self.fits = Raster(fits[None], 0, False)
        places = int(fits.count_nonzero())
        size = min(BANK, 16 * (down.side + 1) * (across.side + 1), places)  # small cells are many, and easy to match
        self.bank = spread_over(fits, size, batch.streams(0))  # [B, M]
        self.nearest = min(nearest, size)
        # A table of random numbers takes fewer launches than hashing for each wave.
        self.dice = CHANCE * uniform(batch.streams(1)[:, None], torch.arange(_DICE, device=device))
        self.search_level = min(max(min(cell) // POINTS, 1).bit_length() - 1, level)
        self.entries = self._describe(self.bank, self.search_level)  # [B, G, M, 5, P]
        self.slides = slides(device)[: 1 if size == places or not self.search_level else None]
        self.usage = None if domain.hole is not None else Usage(batch, pyramid[0], self.bank, inside, self.shape)
        self.ban = max(round(BAN * min(cell)), 1)
        self.bank_places = self.bank[:, None] >> 16, self.bank[:, None].short().int()

    def solve(self, progress: Progress) -> None:
        """Settle every cell, and give the grid's sites their sources."""
        grid, (rows, columns) = self.grid, self.shape
        elements = self.bank.numel() + len(self.bank) * self.nearest * len(self.slides) * self.points.numel()
        (row, dy), (column, dx) = (axis.owners(grid.level, grid.device) for axis in (self.down, self.across))
        if grid.free is None:
            waves = diagonals(rows, columns, grid.device)
        else:
            site_row, site_column = grid.free.nonzero().T
            hole = torch.zeros(self.shape, dtype=torch.bool)
            hole[row[site_row].cpu(), column[site_column].cpu()] = True
            waves = rings(hole, grid.device)
        done = 0
        for cell_rows, cell_columns in waves:
            for part in chunks(len(cell_rows), elements, grid.device):
                self._settle(cell_rows[part], cell_columns[part])
            done += len(cell_rows)
            progress("solving", 0.4 * done / (rows * columns))
        corners = self.corners.view(-1, rows + 1, columns + 1).index_select(1, row).index_select(2, column)
        torch.add(corners.add_(dy[:, None] * ROW), dx, out=grid.sources)

    def _settle(self, rows: Tensor, columns: Tensor) -> None:  # [S], [S]
        linked, moves = (take(self.row_links, rows) + take(self.column_links, columns)).unbind(1)  # [S, 5]
        proposals = (self.corners[:, linked] + moves.int())[..., : len(self.zones)]  # [B, S, Z]
        mismatch = _mismatch(self._query(proposals, self.search_level).transpose(1, 2), self.entries)  # [B, S, M]
        if self.usage is None:
            handicap = self._remoteness(proposals[..., 4:]).add_(self._near(self.corners[:, linked[:, :4]]), alpha=ECHO)
        else:
            # Carrying on from the cell above or to the left is banned.
            handicap = self.usage.excess(rows, columns).add_(self._near(proposals[..., :2]), alpha=100)
        kept = smallest(mismatch.log_().add_(handicap).mul_(1024), self.nearest)  # [B, S, K]
        patches = self.bank.gather(1, kept.flatten(1)).view_as(kept)

        level = max(self.search_level - 1, 0)
        patches, mismatch = self._slide(patches, proposals, level)
        dice = self.dice.gather(1, kept.add(linked[:, 4:], alpha=BANK).flatten(1) % _DICE).view_as(kept)
        winner = mismatch.log_().add_(handicap.gather(2, kept)).add_(dice).argmin(2, keepdim=True)
        patch = patches.gather(2, winner)
        for finer in reversed(range(level)):
            patch, _ = self._slide(patch, proposals, finer)
        self.corners[:, linked[:, 4]] = patch[..., 0]
        if self.usage is not None:
            self.usage.spend(rows, columns, kept.gather(2, winner))

    def _slide(self, patches: Tensor, proposals: Tensor, level: int) -> tuple[Tensor, Tensor]:  # [B, S, K], [B, S, Z]
        """Move each patch by up to one pixel of `level`, to where its mismatch is least. Returns both."""
        trials = patches[..., None] + (self.slides << level)  # [B, S, K, 9]
        mismatch = _mismatch(self._query(proposals, level)[:, :, :, None], self._describe(trials.flatten(2), level))
        mismatch = mismatch.view_as(trials).masked_fill_(~self.fits.at(self.textures, trials), math.inf)
        least, slide = mismatch.min(3, keepdim=True)
        return trials.gather(3, slide)[..., 0], least[..., 0]

    def _describe(self, patches: Tensor, level: int) -> Tensor:  # [B, ..., M] -> [B, ..., G, M, 5, P]
        """The patches' terms of a squared distance. The last says which points are in the sample."""
        packed = self.pyramid[level].at(self.textures, patches[..., None, :, None] + self.points[:, None])
        colours, known = unpack_planes(packed), (packed != OUTSIDE).float()[..., None, :]
        return torch.cat([colours, colours.square().sum(-2, keepdim=True), known], -2)

    def _query(self, proposals: Tensor, level: int) -> Tensor:  # [B, S, Z] -> [B, S, G, 5, P]
        """The contacts' terms: the product with a description is the squared distance where both are known."""
        shown = self.pyramid[level].at(self.textures, proposals[..., None, None] + self.points)  # [B, S, Z, G, P]
        colours, weights = unpack_planes(shown), ((shown != OUTSIDE) * self.zones)[..., None, :]
        squares = colours.square().sum(-2, keepdim=True).add_(FAINT)
        return torch.cat([colours.mul_(-2), torch.ones_like(squares), squares], -2).mul_(weights).sum(2)

    def _remoteness(self, own: Tensor) -> Tensor:  # [B, S, 1] -> [B, S, M]
        """A handicap for patches far from the cell's own place, which keeps the sky out of a meadow."""
        down, across = self._distances(own)
        return down * (REMOTE_ROWS / self.down.side) + across * (REMOTE_COLUMNS / self.across.side)

    def _near(self, positions: Tensor) -> Tensor:  # [B, S, N] -> bool [B, S, M]
        """The patches that start at one of these positions, or nearly."""
        return torch.maximum(*self._distances(positions.permute(2, 0, 1)[..., None])).amin(0) < self.ban

    def _distances(self, positions: Tensor) -> tuple[Tensor, Tensor]:  # [..., B, S, 1] -> [..., B, S, M] each
        """Rows and columns to each patch of the bank."""
        rows, columns = self.bank_places
        return (rows - (positions >> 16)).abs_(), (columns - positions.short().int()).abs_()


def _grouped(points: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:  # [N], [Z, N] -> [G, P], [Z, G, P]
    """Points of no weight fill up the last group."""
    groups = math.ceil(len(points) / (_MOST_WEIGHT // int(weights.sum(0).max())))
    padding = (0, -len(points) % groups)
    return F.pad(points, padding).view(groups, -1), F.pad(weights, padding).view(len(weights), groups, -1)


def _mismatch(queries: Tensor, entries: Tensor) -> Tensor:  # [..., G, S, 5, P], [..., G, M, 5, P] -> [..., S, M]
    """The squared distance, made up for the points that a query has and an entry lacks."""
    weights = queries[..., 3, :]
    asked, shared = weights.sum((-3, -1))[..., None] + 1, (weights @ entries[..., 4, :].mT).sum(-3).add_(1)
    distance = (queries.flatten(-2) @ entries.flatten(-2).mT).sum(-3, dtype=torch.int32)
    return torch.add(distance, asked - shared, alpha=UNSEEN).add_(1).mul_((asked / shared).square_())
