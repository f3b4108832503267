"""Keeping the quilt's use of the sample even, by error diffusion.

A patch is a histogram of colours and of regions of the sample. What a cell takes beyond the fair share of each bin is
a debt, which it passes to the cells to its right and below. So colours cannot drift, and no part recurs close by.
"""

import torch
from torch import Tensor

from gpustyle.ops.noise import random_bits
from gpustyle.texture.batch import Batch
from gpustyle.texture.gaussian import unpack
from gpustyle.texture.positions import Raster
from gpustyle.texture.regions import spread_over

WEIGHT = 1.25  # against the logarithm of a patch's mismatch
UNIT = 256  # a whole patch; debts are whole numbers, so that sums of them are exact
MOST_DEBT = 128  # borders of the sample can never get their share, and must not come to rule the choice
BINS = 16  # of lightness, and of each of two colour differences
REGIONS = 6  # along each side of the sample
_SURVEYED = 8192


class Usage:
    def __init__(
        self,
        batch: Batch,
        colours: Raster,
        bank: Tensor,  # positions [B, M]
        points: Tensor,  # offsets [P] that cover a patch
        cells: tuple[int, int],  # rows and columns
    ) -> None:
        (self.rows, self.columns), self.seeds = cells, batch.streams(4)
        everywhere = spread_over(batch.usable, _SURVEYED, batch.streams(2))[:, None]
        taken, fair = (
            _histograms(colours, batch.textures, positions)
            for positions in (bank[..., None] + points.to(bank.device), everywhere)
        )
        self.overuse = (taken - fair).round_()  # [B, M, bins]
        self.squares = self.overuse.square().sum(2)[:, None]
        # What the next cell of each row inherits, and then that of each column.
        self.debts = self.overuse.new_zeros((len(bank), sum(cells), self.overuse.shape[2]))

    def excess(self, rows: Tensor, columns: Tensor) -> Tensor:  # [S], [S] -> [B, S, M]
        """How much each patch would add to the squared debt of these cells."""
        # Each cell also leans towards a random patch, or like patches would line up along the diagonals.
        dither = random_bits(self.seeds[:, None], rows * self.columns + columns) % self.overuse.shape[1]
        repayable = (rows < self.rows - 1) & (columns < self.columns - 1)
        debt = self._debt(rows, columns) - self._overuse_of(dither[..., None]) * repayable[:, None]
        growth = torch.baddbmm(self.squares, 2 * debt, self.overuse.mT)
        return growth.mul_(WEIGHT / UNIT**2)

    def spend(self, rows: Tensor, columns: Tensor, patches: Tensor) -> None:  # [S], [S], [B, S, 1] into the bank
        debt = (self._debt(rows, columns) + self._overuse_of(patches)).clamp_(-MOST_DEBT, MOST_DEBT)
        halves = 1 + (rows == self.rows - 1).int() - (columns == self.columns - 1).int()  # none leaves by the border
        rightward = (debt * (halves[:, None] / 2)).round_()
        self.debts[:, rows], self.debts[:, self.rows + columns] = rightward, debt - rightward

    def _overuse_of(self, patches: Tensor) -> Tensor:  # [B, S, 1] -> [B, S, bins]
        return self.overuse.gather(1, patches.expand(-1, -1, self.overuse.shape[2]))

    def _debt(self, rows: Tensor, columns: Tensor) -> Tensor:  # -> [B, S, bins]
        return self.debts[:, rows] + self.debts[:, self.rows + columns]


def _histograms(colours: Raster, textures: Tensor, positions: Tensor) -> Tensor:  # [B], [B, M, P] -> [B, M, bins]
    red, green, blue, _ = unpack(colours.at(textures, positions)).unbind(-1)
    shades = torch.stack([(red + green + blue) / 48, (red - green) / 8, (blue - green) / 8])
    lightness, redness, blueness = shades.add_(BINS / 2).clamp_(0, BINS - 1).int()
    row = ((positions >> 16) * (REGIONS / colours.height)).int()
    column = (positions.short() * (REGIONS / colours.width)).int()
    bins = torch.cat([lightness, BINS + redness, 2 * BINS + blueness, 3 * BINS + row * REGIONS + column], -1)
    counts = bins.new_zeros((*bins.shape[:2], 3 * BINS + REGIONS**2))
    return counts.scatter_add_(2, bins.long(), torch.ones_like(bins)) * (UNIT / positions.shape[2])
