"""The top of the pyramid: cut the output into cells, and find for each a patch that agrees with its neighbours.

Cells are settled one diagonal at a time, so that courses and weaves keep their phase across the whole output. Each
searches a bank of M patches for its K nearest on a coarse level, then slides those into line on finer ones. Patches
are compared at P points, in the zones where they overlap each of their Z contacts.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.ops.noise import uniform
from gpustyle.progress import Progress
from gpustyle.texture.atlas import ROW, UNKNOWN, Atlas, position, take
from gpustyle.texture.gaussian import OUTSIDE, unpack_planes
from gpustyle.texture.lattice import Lattice, slides
from gpustyle.texture.regions import blocks_within, dilate, spread_over
from gpustyle.texture.sample import Batch
from gpustyle.texture.usage import Usage

BANK = 2048  # patches searched
POINTS = 16  # compared along each side of a cell
OVERLAP = 3  # rows of points compared on either side of a border
CHANCE = 0.1  # patches whose mismatches are within this share of each other are equally welcome
FAINT = 10  # a squared difference too small to see, so that a perfect match is not infinitely good
TRUST = 3  # how much more the picture around a hole counts than a neighbouring patch
BAN = 0.4  # of a cell: a patch this near to continuing its neighbour would end in pasting the sample whole
_DICE = 32749  # a prime


class Axis(NamedTuple):
    """The cells along one axis, and the points compared in each. All are on the host."""

    edges: Tensor  # [n + 1], in pixels
    side: int  # of the largest cell
    points: Tensor  # [p], in pixels from a cell's start

    @classmethod
    def cut(cls, pixels: int, side: int, level: int, cyclic: bool) -> "Axis":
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


class Layout:
    def __init__(
        self,
        lattice: Lattice,
        batch: Batch,
        pyramid: list[Atlas],
        cell: tuple[int, int],  # height and width, in pixels that make whole sites
        searched: Tensor,  # bool [H, W]: the part of the sample that patches come from
        nearest: int,
    ) -> None:
        canvas, level, device = lattice.canvas, lattice.level, lattice.device
        self.lattice, self.pyramid, self.textures = lattice, pyramid, batch.textures
        self.down = down = Axis.cut(canvas.height, cell[0], level, canvas.cyclic)
        self.across = across = Axis.cut(canvas.width, cell[1], level, canvas.cyclic)
        self.shape = rows, columns = len(down.edges) - 1, len(across.edges) - 1
        # The source of each cell's top left pixel. The last row and column stand for the cells beyond the border.
        self.corners = self.textures.new_full((len(batch.seeds), (rows + 1) * (columns + 1)), UNKNOWN)

        # A cell's five contacts are the cells above, to the left, below and to the right, and the picture being filled.
        vertical, horizontal = [0, 2, 1, 2, 2], [2, 0, 2, 1, 2]
        (linked_rows, dy), (linked_columns, dx) = down.links(canvas.cyclic), across.links(canvas.cyclic)
        dy, dx = dy[:, vertical], dx[:, horizontal]
        dy[:, 4], dx[:, 4] = down.edges[:-1] - UNKNOWN // ROW, across.edges[:-1]  # from UNKNOWN to its own place
        self.row_links = torch.stack([linked_rows[:, vertical] * (columns + 1), dy * ROW], 1).to(device)
        self.column_links = torch.stack([linked_columns[:, horizontal], dx], 1).to(device)

        # Staggered, as a square grid would step over the same thin lines in every column.
        dy, dx = (torch.arange(len(axis.points)) * 0.618 % 1 - 0.5 for axis in (across, down))
        dy, dx = ((stagger * axis.side / POINTS).round().long() for stagger, axis in ((dy, down), (dx, across)))
        points = position(down.points[:, None] + dy, across.points + dx[:, None]).flatten()
        zones = (down.zones()[vertical, :, None] & across.zones()[horizontal, None]).flatten(1)
        inside = position(down.points[:, None], across.points).flatten()[zones[4]]
        zones[4] = True
        zones = zones[: 5 if canvas.hole is not None else 4 if canvas.cyclic else 2]
        weights = zones * torch.tensor([1.0, 1, 1, 1, TRUST])[: len(zones), None]
        self.points, self.zones = points[zones.any(0)].to(device), weights[:, zones.any(0)].to(device)  # [P], [Z, P]

        fits = blocks_within(searched, down.side, across.side)
        self.fits = Atlas(fits[None], 0, False)
        places = int(fits.count_nonzero())
        size = min(BANK, 16 * (down.side + 1) * (across.side + 1), places)  # small cells are many, and easy to match
        self.bank = spread_over(fits, size, batch.streams(0))  # [B, M]
        self.nearest = min(nearest, size)
        self.dice = uniform(
            batch.streams(1)[:, None], torch.arange(_DICE, device=device)
        )  # fewer launches than hashing
        self.search_level = min(max(min(cell) // POINTS, 1).bit_length() - 1, level)
        self.entries, self.scales = self._describe(self.bank, self.search_level)  # [B, M, 5 P], [B, M]
        self.slides = slides(device)[: 1 if size == places or not self.search_level else None]
        self.usage = None if canvas.hole is not None else Usage(batch, pyramid[0], self.bank, inside, self.shape)
        self.ban = max(round(BAN * min(cell)), 1)
        self.bank_places = self.bank[:, None] >> 16, self.bank[:, None].short().int()

    def solve(self, progress: Progress) -> None:
        """Settle every cell, and give the lattice's sites their sources."""
        lattice, (rows, columns) = self.lattice, self.shape
        elements = self.bank.numel() + len(self.bank) * self.nearest * len(self.slides) * len(self.points)
        waves, done = self._diagonals() if lattice.free is None else self._rings(lattice.free), 0
        for cell_rows, cell_columns in waves:
            for part in chunks(len(cell_rows), elements, lattice.device):
                self._settle(cell_rows[part], cell_columns[part])
            done += len(cell_rows)
            progress("solving", 0.4 * done / (rows * columns))
        (row, dy), (column, dx) = self._owners()
        corners = self.corners.view(-1, rows + 1, columns + 1).index_select(1, row).index_select(2, column)
        torch.add(corners.add_(dy[:, None] * ROW), dx, out=lattice.sources)

    def _owners(self) -> Iterator[tuple[Tensor, Tensor]]:
        """For each row of sites, then each column: its cell, and how many pixels into that it lies."""
        for axis, sites in ((self.down, self.lattice.height), (self.across, self.lattice.width)):
            pixels = torch.arange(sites) << self.lattice.level
            cell = torch.bucketize(pixels, axis.edges, right=True) - 1
            yield cell.to(self.lattice.device), (pixels - axis.edges[cell]).int().to(self.lattice.device)

    def _diagonals(self) -> Iterator[tuple[Tensor, Tensor]]:
        """The rows and columns of the cells, from the top left corner on. No two of one wave touch."""
        rows, columns = self.shape
        every_row = torch.arange(rows, device=self.lattice.device)
        for diagonal in range(rows + columns - 1):
            row = every_row[max(diagonal - columns + 1, 0) : diagonal + 1]
            yield row, diagonal - row

    def _rings(self, free: Tensor) -> Iterator[tuple[Tensor, Tensor]]:  # bool [h, w]
        """Likewise for the cells of a hole, from its rim inwards, so that no side's content takes over."""
        (cell_row, _), (cell_column, _) = self._owners()
        site_row, site_column = free.nonzero().T
        left = torch.zeros(self.shape, dtype=torch.bool)
        left[cell_row[site_row].cpu(), cell_column[site_column].cpu()] = True
        # A third colour for the last row and column keeps a torus of odd size apart too.
        down, across = (torch.arange(n).remainder(2).index_fill(0, torch.tensor(n - 1), 2) for n in self.shape)
        colour = (down[:, None] + across) % 3
        while left.any():
            rim = left if left.all() else left & dilate(~left, 1)
            for shade in range(3):
                row, column = (rim & (colour == shade)).nonzero().to(free.device).T
                yield row, column
            left = left & ~rim

    def _settle(self, rows: Tensor, columns: Tensor) -> None:  # [S], [S]
        linked, moves = (take(self.row_links, rows) + take(self.column_links, columns)).unbind(1)  # [S, 5]
        proposals = (self.corners[:, linked] + moves.int())[..., : len(self.zones)]  # [B, S, Z]
        mismatch = self._query(proposals, self.search_level) @ self.entries.mT  # [B, S, M]
        mismatch.mul_(self.scales[:, None]).add_(1)
        handicap = torch.zeros_like(mismatch)
        if self.usage is not None:
            handicap = self.usage.excess(rows, columns).add_(self._continues(proposals), alpha=100)
        kept = _least(mismatch.log_().add_(handicap), self.nearest)  # [B, S, K]
        patches = self.bank.gather(1, kept.flatten(1)).view_as(kept)

        level = max(self.search_level - 1, 0)
        patches, mismatch = self._slide(patches, proposals, level)
        dice = self.dice.gather(1, kept.add(linked[:, 4:], alpha=BANK).flatten(1) % _DICE).view_as(kept)
        winner = mismatch.log_().add_(handicap.gather(2, kept)).add_(dice, alpha=CHANCE).argmin(2, keepdim=True)
        patch = patches.gather(2, winner)
        for finer in reversed(range(level)):
            patch, _ = self._slide(patch, proposals, finer)
        self.corners[:, linked[:, 4]] = patch[..., 0]
        if self.usage is not None:
            self.usage.spend(rows, columns, kept.gather(2, winner))

    def _slide(self, patches: Tensor, proposals: Tensor, level: int) -> tuple[Tensor, Tensor]:  # [B, S, K], [B, S, Z]
        """Move each patch by up to one pixel of `level`, to where its mismatch is least. Returns both."""
        trials = patches[..., None] + (self.slides << level)  # [B, S, K, 9]
        entries, scales = self._describe(trials.flatten(2), level)
        mismatch = (self._query(proposals, level)[:, :, None] @ entries.mT)[:, :, 0] * scales + 1
        mismatch = mismatch.view_as(trials).masked_fill_(~self.fits.at(self.textures, trials), math.inf)
        least, slide = mismatch.min(3, keepdim=True)
        return trials.gather(3, slide)[..., 0], least[..., 0]

    def _describe(self, patches: Tensor, level: int) -> tuple[Tensor, Tensor]:  # [B, ...] -> [B, ..., 5 P], [B, ...]
        """The patches' terms of a squared distance, and the factor that makes up for points beyond the sample."""
        packed = self.pyramid[level].at(self.textures, patches[..., None] + self.points)
        colours, known = unpack_planes(packed), (packed != OUTSIDE).float()[..., None, :]
        terms = torch.cat([colours, colours.square().sum(-2, keepdim=True), known], -2)
        return terms.flatten(-2), (known.sum((-2, -1)).clamp_min_(1) / len(self.points)).pow_(-2)

    def _query(self, proposals: Tensor, level: int) -> Tensor:  # [B, S, Z] -> [B, S, 5 P]
        """The contacts' terms: the product with a description is the squared distance where both are known."""
        # A contact at the sample's edge is stretched, or a patch at the opposite edge would share no point with it.
        shown = self.pyramid[level].at(self.textures, proposals[..., None] + self.points, inside=True)  # [B, S, Z, P]
        known = (shown != OUTSIDE) & (proposals[..., None] > UNKNOWN // 2)
        colours, weights = unpack_planes(shown), (known * self.zones)[..., None, :]
        squares = colours.square().sum(-2, keepdim=True).add_(FAINT)
        return torch.cat([colours.mul_(-2), torch.ones_like(squares), squares], -2).mul_(weights).sum(2).flatten(2)

    def _continues(self, proposals: Tensor) -> Tensor:  # [B, S, Z] -> bool [B, S, M]
        """The patches that carry on, or nearly, from the cell above or the one to the left."""
        (rows, columns), earlier = self.bank_places, proposals[..., :2].permute(2, 0, 1)[..., None]
        apart = (rows - (earlier >> 16)).abs_().maximum((columns - earlier.short().int()).abs_())
        return apart.amin(0) < self.ban


def _least(scores: Tensor, count: int) -> Tensor:  # [..., M] -> [..., count]
    """The indices of the lowest scores. The index is part of the key, so ties fall alike everywhere."""
    index = torch.arange(scores.shape[-1], dtype=torch.int32, device=scores.device)
    return index.add(scores.mul_(1024).int(), alpha=BANK).topk(count, largest=False).indices
