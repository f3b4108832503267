"""Keeping the quilt's use of the sample even, by putting a price on what has been used too much.

A patch is a histogram of colours, and of the regions and samples that it comes from. What a cell takes beyond the fair
share of each bin is a debt, which the cells after it inherit, as in error diffusion. So colours cannot drift or gather.
A cell also pays for repeating a landmark or a patch of the cells nearby. All are whole numbers, whose sums are exact.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.noise import random_bits
from gpustyle.texture.batch import Batch
from gpustyle.texture.cells import POINTS, Partition, Schedule
from gpustyle.texture.gaussian import DEVIATION, extremity, unpack
from gpustyle.texture.grid import neighbourhood
from gpustyle.texture.positions import ROW, Raster
from gpustyle.texture.regions import spread_over_parts

UNIT = 256  # a whole patch
BINS = 16  # of lightness, and of each of two colour differences
REGIONS = 6  # along each side of each sample
PLACES = 200  # at most about this many, in which a patch may start
STRIKING = 3.6  # standard deviations from the mean colour: a spot that far out is a landmark
OUTSHONE = 0.9  # unless it is under this share of the most striking
RARE = 8  # regions: if no more have landmarks, they are no part of the texture
SHOWN_BEYOND = 0.25  # of a cell on each side, which its cuts may add to it
FRINGE = 0.17  # of that width, within which a spot is ever less likely to be shown
MOST_DEBT = 256  # the borders of the sample can never get their share, and must not come to rule the choice
MIXING = 1.5  # how much more a patch's sample counts than its other bins

# Prices, against the logarithm of a patch's mismatch:
DEBT = 1.5  # of adding to an inherited debt
ODDITY = 0.1  # of being unlike the sample as a whole, which the cells to come must make up for
LANDMARK = 5.0  # of a landmark that a cell nearby shows
ECHO = 0.6  # of starting where a cell nearby does

_SURVEYED = 8192
# The cells nearby: those up to two away, and those further along the row and the column.
_NEARBY = np.array([*neighbourhood(2, square=True), (-3, 0), (0, -3), (0, 3), (3, 0)]).T


class Diffusion(NamedTuple):
    weight: float  # of every bin
    dither: float  # each cell leans this far towards a random patch, or like patches would line up along the waves
    drift: float  # how many times over a wave takes on the whole output's debt


ALONE = Diffusion(weight=1, dither=0.35, drift=7)
MIXED = Diffusion(weight=0.7, dither=0.75, drift=3.5)  # or unlike samples would alternate, as a chessboard or in rings


class Usage:
    def __init__(
        self,
        batch: Batch,
        sharp: Raster,
        blurred: Tensor,  # features [B, H, W]
        bank: Tensor,  # positions [B, M]
        schedule: Schedule,
        neighbours: np.ndarray,  # [cells, 4]: those that are settled before each
    ) -> None:
        axes, device, cells = (schedule.down, schedule.across), bank.device, np.arange(schedule.count, dtype=np.int32)
        heirs = np.bincount(neighbours.ravel(), minlength=len(cells)).clip(1).astype(np.float32)[:, None]
        tables = cells, neighbours, heirs, np.c_[cells, schedule.earlier(_NEARBY)], schedule.alongside(_NEARBY)
        numbers, self.neighbours, self.heirs, self.nearby, rivals = (torch.from_numpy(t).to(device) for t in tables)

        self.diffusion = MIXED if len(batch.parts) > 1 else ALONE
        everywhere = spread_over_parts(batch.usable, batch.parts, _SURVEYED, batch.streams(2))[:, None]
        shares = _shares(batch, sharp, _points(bank, axes, margin=0)) - _shares(batch, sharp, everywhere)
        self.excess = shares.mul_(self.diffusion.weight).round_()  # [B, M, bins]
        self.interest = (self.excess * DEBT).round_().mT
        self.oddity = self.excess.square().sum(2)[:, None].mul_(ODDITY).round_()
        self.debts = self.excess.new_zeros((len(bank), len(cells) + 1, self.excess.shape[2]))
        self.total = torch.zeros_like(self.debts[:, :1])
        draws = random_bits(batch.streams(4)[:, None], numbers)  # [B, cells]
        self.leanings = _rows(self.excess, draws[..., None] % bank.shape[1]).mul_(
            -self.diffusion.dither
        )  # [B, cells, bins]

        landmarks = _landmarks(batch, blurred, bank, axes)  # [B, M, regions]
        places, echoes = _places(bank, sharp, min(axis.side for axis in axes))
        self.marks = torch.cat([landmarks, echoes], 2).short()  # what a patch leaves for the cells nearby
        self.clashes = torch.cat([landmarks * LANDMARK, places * (ECHO * UNIT)], 2).round_()  # its price for each mark
        self.left = self.marks.new_zeros((len(bank), len(cells) + 1, self.marks.shape[2]))
        # Cells of one wave cannot see each other, so they draw lots. Losers act as if the rare landmarks were nearby.
        is_loser = draws < F.pad(draws, (0, 1))[:, rivals].amax(2)
        self.left[:, :-1, : landmarks.shape[2]] = is_loser[..., None] * _rare(landmarks)

    def take_stock(self, coming: int) -> None:
        """Between waves. The cells of the next all answer the whole output's debt, so each takes only a share."""
        self.share = (self.total * (self.diffusion.drift / max(coming, 3))).clamp_(-MOST_DEBT, MOST_DEBT)

    def debt(self, cells: slice) -> Tensor:  # -> [B, S, bins]
        return self.debts[:, self.neighbours[cells]].sum(2)

    def prices(self, cells: slice, debt: Tensor) -> Tensor:  # -> [B, S, M], in `UNIT`s squared
        debt = (debt + self.leanings[:, cells]).add_(self.share).round_()
        nearby = self.left[:, self.nearby[cells]].sum(2, dtype=torch.float32)
        return torch.baddbmm(self.oddity, debt, self.interest).baddbmm_(nearby, self.clashes.mT)

    def spend(self, cells: slice, debt: Tensor, patches: Tensor) -> None:  # [B, S, bins], [B, S, 1] into the bank
        excess = _rows(self.excess, patches)
        self.total += excess.sum(1, keepdim=True)
        debt = excess.add_(debt).clamp_(-MOST_DEBT, MOST_DEBT)
        torch.round(debt.div_(self.heirs[cells]), out=self.debts[:, cells])
        _rows(self.marks, patches, out=self.left[:, cells])


def _points(bank: Tensor, axes: Sequence[Partition], margin: float) -> Tensor:  # [B, M] -> positions [B, M, P]
    """Spread over each patch, and over this share of it on each side."""
    y, x = ((axis.points()[0] * (1 + 2 * margin) - axis.side * margin).astype(np.int32) for axis in axes)
    return bank[..., None] + torch.from_numpy((y[:, None] * ROW + x).ravel()).to(bank.device)


def _rows(table: Tensor, patches: Tensor, out: Tensor | None = None) -> Tensor:  # [B, M, F], [B, S, 1] -> [B, S, F]
    return torch.gather(table, 1, patches.expand(-1, -1, table.shape[2]), out=out)


def _regions(batch: Batch, positions: Tensor) -> Tensor:  # [...] -> [...], numbered sample by sample
    parts, rows = torch.tensor(batch.parts, dtype=torch.int32, device=positions.device), positions >> 16
    part = torch.bucketize(rows, parts[:, 0].contiguous(), right=True) - 1
    top, _, height, width = parts[part].unbind(-1)
    return (part * REGIONS + (rows - top) * REGIONS // height) * REGIONS + (positions & 0xFFFF) * REGIONS // width


def _shares(batch: Batch, features: Raster, positions: Tensor) -> Tensor:  # [B, M, P] -> [B, M, bins]
    red, green, blue = unpack(features.at(batch.textures, positions))[..., 1:4].unbind(-1)
    shades = torch.stack([(red + green + blue) / 6, red - green, blue - green], -1).mul_(3.5 / DEVIATION)
    shades = shades.add_(BINS / 2).clamp_(0, BINS - 1).long() + BINS * torch.arange(3, device=positions.device)
    by_region = _counts(_regions(batch, positions), len(batch.parts) * REGIONS**2)
    by_sample = by_region.unflatten(2, (len(batch.parts), -1)).sum(3) * MIXING
    return torch.cat([_counts(shades.flatten(2), 3 * BINS), by_region, by_sample], 2) * (UNIT / positions.shape[2])


def _landmarks(batch: Batch, features: Tensor, bank: Tensor, axes: Sequence[Partition]) -> Tensor:  # -> [B, M, regions]
    """How surely each patch shows a striking spot of each region, however small. Many such spots are a texture."""
    positions, spacing = _points(bank, axes, SHOWN_BEYOND), (1 + 2 * SHOWN_BEYOND) * axes[0].side / POINTS
    level = int(spacing).bit_length()  # so that no block lies between the points
    strength = F.max_pool2d(extremity(features), 1 << level, ceil_mode=True)
    least = (OUTSHONE * strength.amax((1, 2), keepdim=True)).clamp_min(STRIKING * DEVIATION)
    striking = Raster(strength > least, level, False).at(batch.textures, positions)
    striking &= Raster(batch.usable[None], 0, False).at(batch.textures, positions)
    y, x = (np.minimum(_inwards(axis) / FRINGE, 1) for axis in axes)
    chances = striking * torch.from_numpy(np.float32(np.minimum.outer(y, x)).ravel()).to(bank.device)
    shown = chances.new_zeros((*bank.shape, len(batch.parts) * REGIONS**2))
    shown.scatter_reduce_(2, _regions(batch, positions).mul_(striking), chances, "amax")
    # A landmark may lie across regions, and the points of a patch may meet it in only one of them.
    around = F.max_pool2d(shown.view(len(shown), -1, REGIONS, REGIONS), 3, stride=1, padding=1)
    shown = around.view_as(shown).mul_(shown.any(1, keepdim=True))
    return (shown * UNIT / shown.count_nonzero(2)[..., None].clamp_min(1).sqrt()).round_()


def _inwards(axis: Partition) -> np.ndarray:  # -> [p]
    """How far each point of a patch is from its nearer end, as a share of its side."""
    return 0.5 - abs((axis.points()[0] + 0.5) / axis.side - 0.5)


def _rare(landmarks: Tensor) -> Tensor:  # [B, M, regions] -> [B, 1, regions]
    shown = landmarks.amax(1, keepdim=True)
    return shown * (shown.count_nonzero(2)[..., None] <= RARE)


def _counts(bins: Tensor, count: int) -> Tensor:  # [B, M, P] -> [B, M, count]
    return bins.new_zeros((*bins.shape[:2], count)).scatter_add_(2, bins, torch.ones_like(bins)).float()


def _places(bank: Tensor, sample: Raster, cell: int) -> tuple[Tensor, Tensor]:  # [B, M] -> [B, M, places] each
    """The place where each patch starts, and how much it has in common with a patch at every place."""
    side = max(cell / 4, math.sqrt(sample.height * sample.width / PLACES), max(sample.height, sample.width) / PLACES, 1)
    overlaps = []
    for starts, length in ((bank >> 16, sample.height), (bank.short(), sample.width)):
        places = torch.arange(int(length / side) + 1, device=bank.device)
        overlaps.append(F.relu(1 - (places - (starts / side).long()[..., None]).abs() * (side / (0.7 * cell))))
    common = overlaps[0][..., None] * overlaps[1][..., None, :]
    common = common.flatten(2)
    return (common == 1).float(), common.mul_(UNIT).round_()
