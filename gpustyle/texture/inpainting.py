"""One level of a fill: matching patches, and letting them vote on the hole's picture.

A site stands for 2 x 2 pixels of its level's picture, and its patch is the P pixels around those.
"""

import functools
from typing import NamedTuple

import torch
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.ops.nearest import smallest
from gpustyle.ops.noise import random_bits
from gpustyle.texture.batch import Batch
from gpustyle.texture.fields import membrane
from gpustyle.texture.gaussian import OUTSIDE, repack, unpack
from gpustyle.texture.grid import Grid, Sites, neighbourhood, with_centre
from gpustyle.texture.positions import Raster, position, take
from gpustyle.texture.regions import any_in_block, blocks_within, dilate, spread_over

SIDE = 8  # of a patch
TRUST = 2  # how much more a pixel around the hole counts than one that was voted on
BANK = 2048  # patches searched in a round, each time afresh
MOST_SEARCHING = 3000  # sites; a level with more only refines what it inherits
JUMPS = (1, 1, 3, 12)  # each site also tries a random move of up to each of these, in pixels of the picture
FAINT = 2  # a squared difference too small to see
BREAK = 0.05  # a handicap for each neighbour that a patch does not continue, against the logarithm of its mismatch


class Bank(NamedTuple):
    sources: Tensor  # positions [M]
    crossed: Tensor  # [P L, M]: their patches, times -2
    squares: Tensor  # [P, M]


def free_sites(hole: Tensor, grid: Grid) -> Tensor:  # bool [H, W] -> [h, w]
    """Those beside the hole too, so that the patches reach over its rim."""
    return dilate(any_in_block(hole, grid.level), grid.domain.cyclic)


class Inpainting:
    def __init__(self, grid: Grid, batch: Batch, hole: Tensor, sample: Raster, remoteness: list[Tensor]) -> None:
        self.grid, self.batch, self.sample, self.textures = grid, batch, sample, batch.textures
        self.scale = grid.level - sample.level  # from sites to pixels of the picture, as a shift
        free = free_sites(hole, grid)
        grid.pin(free)
        self.is_small = int(free.count_nonzero()) <= MOST_SEARCHING
        self.fitting = blocks_within(batch.usable, 1 << grid.level, 1 << grid.level)
        self.fits = Raster(self.fitting[None], 0, False)
        self.remoteness = remoteness  # for each row and each column of distance
        self.hole = any_in_block(hole, sample.level)
        self.picture = sample.padded[0, sample.margin : -sample.margin, sample.margin : -sample.margin].clone()
        self.weights = torch.where(self.hole, 1, TRUST * (self.picture != OUTSIDE).byte())
        self.lanes = slice(1, 8 if batch.maps else 6)  # the others are 0 in every pixel that counts
        self.line = torch.arange(SIDE, dtype=torch.int32, device=grid.device) - (SIDE // 2 - 1)
        self.patch = torch.cartesian_prod(self.line, self.line)
        self.around = with_centre(neighbourhood(1, square=True), grid.device)

    def guess(self) -> None:
        """Start the hole's picture as a smooth continuation of its rim."""
        smooth = membrane(unpack(self.picture).movedim(-1, 0), self.weights == TRUST, self.grid.domain.cyclic)
        self.picture = torch.where(self.hole, repack(smooth.movedim(0, -1)), self.picture)

    def vote(self) -> None:
        """Each pixel of the hole becomes the mean of what the nine sites around it would put there."""
        grid, (y, x), (dy, dx) = self.grid, self.hole.nonzero().int().T, self.around.T
        grid.close_torus()
        for part in chunks(len(y), 8 * len(dy), grid.device):
            row, column = (y[part, None] >> self.scale) + dy, (x[part, None] >> self.scale) + dx
            inside = position(y[part, None] - (row << self.scale), x[part, None] - (column << self.scale))
            sources = grid.padded[0, row + grid.margin, column + grid.margin] + (inside << self.sample.level)
            votes = self.sample.at(self.textures, sources)
            say = ((votes != OUTSIDE) * (2 - dy.abs()) * (2 - dx.abs()))[..., None]
            self.picture[y[part], x[part]] = repack((unpack(votes) * say).sum(1) / say.sum(1).clamp_min(1))

    def match(self, turn: int, everywhere: bool) -> None:
        """Unless `everywhere`, only the sites near a seam: the others agree with the vote already."""
        seeds, bank = self.batch.streams(6, self.grid.level, turn), None
        if self.is_small or everywhere:
            sources = spread_over(self.fitting, BANK, seeds)[0]
            patches = self._patches(sources)
            bank = Bank(sources, (-2 * patches[..., self.lanes]).flatten(1).T, patches.square().sum(2).T)
        choose = functools.partial(self._choose, seeds, bank)
        self.grid.sweep(choose, self.around, 2, 2 * BANK, seams_within=None if everywhere else 2)

    def _choose(self, seeds: Tensor, bank: Bank | None, sites: Sites) -> Tensor:  # -> [S]
        grid, proposals, width = self.grid, sites.proposals, self.grid.padded.shape[2]
        row, column = sites.place // width - grid.margin, sites.place % width - grid.margin
        wanted, weights = self._surroundings(row, column)
        places = position(row, column)[:, None] << grid.level

        jumps = torch.tensor(JUMPS, device=grid.device)
        draws = sites.place[:, None] * 2 * len(JUMPS) + torch.arange(2 * len(JUMPS), device=grid.device)
        dy, dx = (random_bits(seeds, draws).view(-1, 2, len(JUMPS)) % (2 * jumps + 1) - jumps).unbind(1)
        candidates = torch.cat([proposals, proposals[:, :1] + (position(dy, dx) << self.sample.level)], 1)
        if bank is not None:
            weighted = wanted * weights[..., None]
            # Two products, so that the sums of each are small enough to be exact.
            errors = (weighted[..., self.lanes].flatten(1) @ bank.crossed).add_(weights @ bank.squares)
            errors += weighted.mul_(wanted).sum((1, 2))[:, None]
            nearest = smallest(self._costs(errors, weights, bank.sources, places).mul_(1024), 2)
            candidates = torch.cat([candidates, take(bank.sources, nearest)], 1)

        errors = self._patches(candidates).sub_(wanted[:, None]).square_().sum(3).mul_(weights[:, None])
        costs = self._costs(errors.sum(2, dtype=torch.int32), weights, candidates, places)
        costs += BREAK * (candidates[..., None] != proposals[:, None, 1:]).sum(2)
        costs.masked_fill_(~self.fits.at(self.textures, candidates), torch.inf)
        return candidates.gather(1, costs.argmin(1, keepdim=True))[:, 0]

    def _surroundings(self, row: Tensor, column: Tensor) -> tuple[Tensor, Tensor]:  # [S], [S] -> [S, P, L], [S, P]
        """The picture around each site, and how much each of its pixels counts."""
        (height, width), cyclic = self.picture.shape, self.grid.domain.cyclic
        y, x = (
            (row[:, None, None] << self.scale) + self.line[:, None],
            (column[:, None, None] << self.scale) + self.line,
        )
        index = (y % height * width + x % width).flatten(1)
        inside = ((y % height == y) & (x % width == x)).flatten(1) | cyclic
        return unpack(take(self.picture.view(-1), index)), take(self.weights.view(-1), index).mul_(inside).float()

    def _patches(self, sources: Tensor) -> Tensor:  # [...] -> [..., P, L]
        return unpack(self.sample.around(self.sample.index(self.textures, sources), self.patch))

    def _costs(self, errors: Tensor, weights: Tensor, candidates: Tensor, places: Tensor) -> Tensor:  # -> [S, C]
        down, across = (candidates >> 16) - (places >> 16), (candidates & 0xFFFF) - (places & 0xFFFF)
        remoteness = down.abs_() * self.remoteness[0] + across.abs_() * self.remoteness[1]
        return (errors + (FAINT * weights.sum(1, keepdim=True) + 1)).mul_(remoteness.add_(1)).log_()
