"""Covering the worst spots of the seams with small patches.

A large patch cannot suit the whole of its border, so here and there a cut ends a line or halves a shape. A small patch
has far less to match. One is laid over each of the S worst spots, and stays if the sites there then agree better.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.texture.batch import Batch
from gpustyle.texture.gaussian import OUTSIDE, unpack
from gpustyle.texture.grid import Grid, Sites, neighbourhood, with_centre
from gpustyle.texture.positions import Raster, position
from gpustyle.texture.regions import blocks_within, spread_over_parts

SIDE = 5  # sites of a repair's window. It replaces all but the outer ring, and matches half of that too
POINTS = 4  # compared along each side of a site
BANK = 1024  # patches searched in a round, each time afresh
ROUNDS = 2
FAINT = 12**2  # a strain too small to be worth a repair
REPAIR_BYTES = 48  # for each site


def repair(grid: Grid, batch: Batch, features: Raster) -> None:
    if min(grid.height, grid.width) <= SIDE:
        return
    starts = blocks_within(batch.usable, SIDE << grid.level, SIDE << grid.level)
    banks = spread_over_parts(starts, batch.parts, ROUNDS * BANK, batch.streams(9))
    search, strain = _Search(grid, batch, features), _strain(grid, features)
    for turn in range(ROUNDS):
        windows, offsets, is_flawed = _worst_spots(grid, strain)
        old, before = grid.sources[windows], strain[windows]  # [B, S, SIDE, SIDE]
        new = search.nearest(old, banks[:, turn::ROUNDS])[..., None, None] + offsets
        inner = windows[0], windows[1][..., 1:-1, :], windows[2][..., 1:-1]
        grid.sources[inner] = new.where(is_flawed, old)[..., 1:-1, 1:-1]
        strain = _strain(grid, features)
        after = strain[windows]
        is_better = (after - before).sum((2, 3), keepdim=True) < 0
        grid.sources[inner] = new.where(is_flawed & is_better, old)[..., 1:-1, 1:-1]
        strain[windows] = after.where(is_better, before)


class _Search:
    def __init__(self, grid: Grid, batch: Batch, features: Raster) -> None:
        self.features, self.textures, side = features, batch.textures, 1 << grid.level
        line = torch.arange(side // 2, SIDE * side - side // 2, max(side // POINTS, 1), device=grid.device)
        sites, within = line >> grid.level, line % side
        self.sites = (sites[:, None] * SIDE + sites).flatten()  # of the window, for each of the P points
        self.within, self.points = (position(each[:, None], each).flatten() for each in (within, line))

    def nearest(self, windows: Tensor, bank: Tensor) -> Tensor:  # positions [B, S, SIDE, SIDE], [B, M] -> [B, S]
        entries, found = self._look(bank[..., None] + self.points), []
        lengths = entries.square().sum(2)[:, None]
        for part in chunks(windows.shape[1], entries[:, 0].numel() + bank.numel(), bank.device):
            wanted = self._look(windows[:, part].flatten(2).index_select(2, self.sites).add_(self.within))
            found.append(lengths.sub(wanted @ entries.mT, alpha=2).argmin(2))
        return bank.gather(1, torch.cat(found, 1))

    def _look(self, points: Tensor) -> Tensor:  # [B, N, P] -> [B, N, P L]
        return unpack(self.features.at(self.textures, points)).flatten(2)


def _strain(grid: Grid, features: Raster) -> Tensor:  # -> int32 [B, h, w]
    """How far a fade moves the pixels about each site, to the fourth power, so that one glaring spot counts most."""
    offsets, points = with_centre(neighbourhood(1, square=True), grid.device), grid.points(POINTS)
    weights = (2 - offsets.abs()).prod(1)[:, None, None]  # 16 in all

    def measure(sites: Sites) -> Tensor:
        shown = features.at(sites.texture, sites.proposals[..., None] + points)  # [S, 9, P]
        lanes = unpack(torch.where(shown == OUTSIDE, shown[:, :1], shown))
        return (lanes * weights).sum(1).sub_(lanes[:, 0], alpha=16).square_().sum((1, 2), dtype=torch.int32)

    errors = torch.zeros_like(grid.padded, dtype=torch.float32)
    grid.close_torus()
    for indices, pieces in grid.visits(offsets, 1, 4 * len(offsets) * len(points), seams_within=1):
        errors.view(-1).scatter_(0, indices, torch.cat([measure(sites) for sites in pieces]) / (16**2 * len(points)))
    errors = _padded(errors[:, grid.margin : -grid.margin, grid.margin : -grid.margin], 1, grid.domain.cyclic)
    return F.avg_pool2d(F.avg_pool2d(errors, 2, stride=1), 2, stride=1).clamp_max_(2**15).square_().int()


def _worst_spots(grid: Grid, strain: Tensor) -> tuple[tuple[Tensor, Tensor, Tensor], Tensor, Tensor]:
    """The index of each one's window, the way from its start to each of its sites, and whether it needs a repair.

    A texture with fewer spots than another of its batch repeats its last, or has one that needs none.
    """
    peaks = _peaks(strain, grid.domain.cyclic).flatten(1)
    counts = peaks.cumsum(1, dtype=torch.int32)
    ranks = torch.arange(1, max(int(counts[:, -1].max()), 1) + 1, device=grid.device).minimum(counts[:, -1:])
    middles = torch.searchsorted(counts, ranks.int())[..., None]
    reach = torch.arange(-(SIDE // 2), SIDE // 2 + 1, device=grid.device)
    lines, pixels = [], []
    for middle, sites, length in zip(
        (middles // grid.width, middles), strain.shape[1:], grid.domain.shape(0), strict=True
    ):
        lines.append((middle + reach) % sites)
        pixels.append((lines[-1] - lines[-1][..., :1] << grid.level) % length)  # on a torus, the last site may be short
    textures = torch.arange(len(strain), device=grid.device).view(-1, 1, 1, 1)
    windows = textures, lines[0][..., None], lines[1][..., None, :]
    return windows, position(pixels[0][..., None], pixels[1][..., None, :]), (ranks > 0)[..., None, None]


def _peaks(strain: Tensor, cyclic: bool) -> Tensor:  # [B, h, w] -> bool [B, h, w]
    """The sites that are under more strain than any other of their window. No two are in each other's."""
    reach, width = SIDE // 2, strain.shape[2] + SIDE - 1
    padded = _padded(strain.float(), reach + 1, cyclic)
    most, where = F.max_pool2d(F.avg_pool2d(padded, 3, stride=1), SIDE, stride=1, return_indices=True)
    rows, columns = (torch.arange(reach, length + reach, device=strain.device) for length in strain.shape[1:])
    peaks = (where == columns.add(rows[:, None], alpha=width)) & (most > FAINT)
    return peaks if cyclic else F.pad(peaks[:, reach:-reach, reach:-reach], (reach,) * 4)


def _padded(values: Tensor, lines: int, cyclic: bool) -> Tensor:  # [B, h, w]
    return F.pad(values, (lines,) * 4, mode="circular" if cyclic else "constant")
