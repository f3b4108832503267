"""Keeping the quilt's use of the sample even, by putting a price on what has been used too much.

A patch is a histogram of colours, and of the regions and samples that it comes from. What a cell takes beyond the fair
share of each bin is a debt, which the cells after it inherit, as in error diffusion. So colours cannot drift or gather.
A cell also pays for repeating a landmark or a patch of the cells nearby. All are whole numbers, whose sums are exact.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.noise import random_bits
from gpustyle.texture.batch import Batch
from gpustyle.texture.cells import Partition
from gpustyle.texture.gaussian import DEVIATION, unpack
from gpustyle.texture.positions import Raster, position
from gpustyle.texture.regions import spread_over_parts

UNIT = 256  # a whole patch
BINS = 16  # of lightness, and of each of two colour differences
REGIONS = 6  # along each side of each sample
PLACES = 200  # at most about this many, in which a patch may start
STRIKING = 3  # standard deviations from the mean colour: a spot that far out is a landmark
MOST_DEBT = 256  # the borders of the sample can never get their share, and must not come to rule the choice
MIXING = 1.5  # how much more a patch's sample counts than its other bins
CLUMPING = 0.8  # a mix counts its bins less, or its samples would alternate like the squares of a chessboard
DITHER = 0.35  # each cell leans this far towards a random patch, or like patches would line up along the waves
DRIFT = 4.0  # how many times over a wave takes on the whole output's debt

# Prices, against the logarithm of a patch's mismatch:
DEBT = 1.0  # of adding to an inherited debt
ODDITY = 0.4  # of being unlike the sample as a whole, which the cells to come must make up for
LANDMARK = 2.0  # of a landmark that a cell nearby shows
ECHO = 0.5  # of starting where a cell nearby does

_SURVEYED = 8192
# The cells nearby: those all round, and those further along the row and the column.
_NEARBY = torch.tensor(
    [(dy, dx) for dy in range(-3, 4) for dx in range(-3, 4) if dy * dy + dx * dx == 2 or bool(dy) != bool(dx)]
).T


class Usage:
    def __init__(
        self,
        batch: Batch,
        sharp: Raster,
        blurred: Raster,
        bank: Tensor,  # positions [B, M]
        partitions: tuple[Partition, Partition],
        neighbours: Tensor,  # [cells, 4]: those that are settled before each
        linked: Callable[[Tensor], Tensor],  # steps [2, N] -> the earlier cells that far from each, [cells, N]
    ) -> None:
        (down, across), device, self.nearby = partitions, bank.device, linked(_NEARBY)
        points = bank[..., None] + position(down.points()[0][:, None], across.points()[0]).flatten().to(device)
        everywhere = spread_over_parts(batch.usable, batch.parts, _SURVEYED, batch.streams(2))[:, None]
        fair = _shares(batch, sharp, everywhere)
        weight = CLUMPING if len(batch.parts) > 1 else 1
        self.excess = (_shares(batch, sharp, points) - fair).mul_(weight).round_()  # [B, M, bins]
        self.oddity = self.excess.square().sum(2)[:, None] * (ODDITY / UNIT**2)
        cells, self.neighbours = torch.arange(len(neighbours), device=device), neighbours
        self.heirs = _counts(neighbours.view(1, 1, -1), len(cells) + 1).view(-1, 1).clamp_min(1)
        self.debts = self.excess.new_zeros((len(bank), len(cells) + 1, self.excess.shape[2]))
        self.total = torch.zeros_like(self.debts[:, :1])
        leanings = random_bits(batch.streams(4)[:, None], cells) % bank.shape[1]
        self.leanings = _rows(self.excess, leanings[..., None]).mul_(-DITHER)  # [B, cells, bins]

        y, x = (axis.points()[0] * 3 // 2 - axis.side // 4 for axis in partitions)  # a cut may show more than the cell
        wider = bank[..., None] + position(y[:, None], x).flatten().to(device)
        self.landmarks = _landmarks(batch, blurred, wider)  # [B, M, regions]
        self.places, echoes = _places(bank, sharp, min(down.side, across.side))
        self.marks = torch.cat([self.landmarks, echoes], 2)  # what a patch leaves for the cells nearby
        self.left = self.marks.new_zeros((len(bank), len(cells) + 1, self.marks.shape[2]), dtype=torch.int16)

    def take_stock(self, coming: int) -> None:
        """Between waves. The cells of the next all answer the whole output's debt, so each takes only a share."""
        self.share = (self.total * (DRIFT / max(coming, 3))).clamp_(-MOST_DEBT, MOST_DEBT)

    def debt(self, cells: slice) -> Tensor:  # -> [B, S, bins]
        return self.debts[:, self.neighbours[cells]].sum(2)

    def prices(self, cells: slice, debt: Tensor) -> Tensor:  # -> [B, S, M]
        debt = (debt + self.leanings[:, cells]).add_(self.share).round_()
        nearby = self.left[:, self.nearby[cells]].sum(2, dtype=torch.float32)
        landmarks, echoes = nearby.tensor_split([self.landmarks.shape[2]], 2)
        prices = (debt @ self.excess.mT).mul_(DEBT / UNIT**2).add_(self.oddity)
        prices.add_(landmarks @ self.landmarks.mT, alpha=LANDMARK / UNIT**2)
        return prices.add_(echoes.gather(2, self.places.expand_as(prices)), alpha=ECHO / UNIT)

    def spend(self, cells: slice, debt: Tensor, patches: Tensor) -> None:  # [B, S, bins], [B, S, 1] into the bank
        excess = _rows(self.excess, patches)
        self.total += excess.sum(1, keepdim=True)
        debt = excess.add_(debt).clamp_(-MOST_DEBT, MOST_DEBT)
        torch.round(debt.div_(self.heirs[cells]), out=self.debts[:, cells])
        self.left[:, cells] = _rows(self.marks, patches)


def _rows(table: Tensor, patches: Tensor) -> Tensor:  # [B, M, F], [B, S, 1] -> [B, S, F]
    return table.gather(1, patches.expand(-1, -1, table.shape[2]))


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


def _landmarks(batch: Batch, features: Raster, positions: Tensor) -> Tensor:  # -> [B, M, regions]
    """The regions in which each patch shows a striking spot, however small. Many such spots are a texture."""
    striking = unpack(features.at(batch.textures, positions))[..., 1:4].abs_().amax(-1) > STRIKING * DEVIATION
    shown = _counts(_regions(batch, positions).add_(1).mul_(striking), 1 + len(batch.parts) * REGIONS**2)[
        ..., 1:
    ].clamp_max(1)
    return (shown * UNIT / shown.sum(2, keepdim=True).clamp_min(1).sqrt()).round_()


def _counts(bins: Tensor, count: int) -> Tensor:  # [B, M, P] -> [B, M, count]
    return bins.new_zeros((*bins.shape[:2], count)).scatter_add_(2, bins, torch.ones_like(bins)).float()


def _places(bank: Tensor, sample: Raster, cell: int) -> tuple[Tensor, Tensor]:  # [B, M] -> [B, 1, M], [B, M, places]
    """The place where each patch starts, and how much it has in common with a patch at every place."""
    side = max(cell / 4, math.sqrt(sample.height * sample.width / PLACES), max(sample.height, sample.width) / PLACES, 1)
    indices, overlaps = [], []
    for starts, length in ((bank >> 16, sample.height), (bank.short(), sample.width)):
        places = torch.arange(int(length / side) + 1, device=bank.device)
        indices.append((starts / side).long())
        overlaps.append(F.relu(1 - (places - indices[-1][..., None]).abs() * (side / (0.7 * cell))))
    common = overlaps[0][..., None] * overlaps[1][..., None, :]
    return (indices[0] * common.shape[3] + indices[1])[:, None], common.flatten(2).mul_(UNIT).round_()
