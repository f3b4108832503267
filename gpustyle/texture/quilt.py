"""The top of the pyramid: cut the output into cells, and find for each a patch that agrees with its neighbours.

Cells are settled in waves from the middle outwards, so that courses and weaves keep their phase across the whole
output. Each searches a bank of M patches for its K nearest on a blurred sample, then slides those into line. Patches
are compared at P points about each of their four borders: above, left, below and right.

Within this file a patch is the flat index of its top left pixel in a `Raster`, which takes fewest launches to look up.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.ops.nearest import smallest
from gpustyle.progress import Progress
from gpustyle.texture.batch import Batch
from gpustyle.texture.cells import OVERLAP, POINTS, Partition, Schedule
from gpustyle.texture.courses import Courses, course_prices
from gpustyle.texture.gaussian import OUTSIDE, box_blur, unpack
from gpustyle.texture.grid import neighbourhood
from gpustyle.texture.positions import UNKNOWN, Raster, position, take
from gpustyle.texture.regions import blocks_within, has_room, spread_over_parts
from gpustyle.texture.usage import UNIT, Usage

BANK = 2048  # patches searched
FAINT = 5  # a squared difference too small to see, so that a perfect match is not infinitely good
UNSEEN = 10  # the squared difference at a point that a patch's surroundings lack, so that no match wins by default
MARGINS_ACROSS = 24  # a patch keeps this fraction of itself from the edge of the sample, where no seam can fade
MIXED_MARGINS_ACROSS = 8  # more in a mix, whose cuts must wander
POOR = (0.25, 1.2)  # how far a mismatch's logarithm lies above the best, as a patch comes to break the pattern
STRICTNESS = 4  # the extra cost over that range, which prices seldom outweigh. A power of 2, so as to be exact
BAN = 0.25  # of a cell: a patch this near to continuing its neighbour would end in pasting the sample whole
_BORDERS = np.array([[-1, 0, 1, 0], [0, -1, 0, 1]])  # the rows and the columns to the cell beyond each


class Quilt:
    def __init__(
        self,
        batch: Batch,
        features: Tensor,  # [B, H, W]
        courses: Sequence[Sequence[Courses]],  # for each texture
        schedule: Schedule,
        nearest: int,
    ) -> None:
        self.schedule, down, across, device = schedule, schedule.down, schedule.across, features.device
        cell = down.side, across.side
        fits = _starts(batch, *cell, min(cell) // (MIXED_MARGINS_ACROSS if len(batch.parts) > 1 else MARGINS_ACROSS))
        places = int(fits.count_nonzero())
        size = min(BANK, 16 * (down.side + 1) * (across.side + 1), places)  # small cells are many, and easy to match
        bank = spread_over_parts(fits, batch.parts, size, batch.streams(0))  # [B, M]
        self.nearest = min(nearest, bank.shape[1])

        strides = _slide_strides(math.sqrt(places / size))
        reach = strides[0] + (OVERLAP + 1) * max(cell) // min(POINTS, *cell)
        blurred = box_blur(features, min(cell) // POINTS)
        self.sharp, self.blurred = (Raster(each, 0, OUTSIDE, reach) for each in (features, blurred))
        self.misfits = Raster(~fits.expand_as(features), 0, True, reach).padded.view(-1)
        self.width = self.sharp.padded.shape[2]
        self.slides = [self._flat(*np.array([(0, 0), *neighbourhood(1, square=True)]).T * n) for n in strides]
        self.points = self._flat(*_border_points(down, across))  # [4, P]

        self.bank = self.sharp.index(batch.textures, bank)
        self.banned = torch.from_numpy(_short_steps(max(round(BAN * min(cell)), 1), self.width)).to(device)
        terms = _terms(self._look(self.blurred, self.bank).transpose(1, 2))
        self.entries = torch.cat([terms[..., -1:, :], -2 * terms[..., 1:-1, :], terms[..., :1, :]], -2)

        neighbours = schedule.earlier(_BORDERS)
        gaps = down.gaps(_BORDERS[0])[schedule.rows], across.gaps(_BORDERS[1])[schedule.columns]
        self.neighbours, self.gaps = torch.from_numpy(neighbours).to(device), self._flat(*gaps)  # [cells, 4]
        self.corners = self.bank.new_full((len(bank), schedule.count + 1), UNKNOWN)
        self.usage = Usage(batch, self.sharp, blurred, bank, schedule, neighbours)
        self.cell_courses, self.patch_courses = course_prices(courses, batch.seeds, bank, schedule)

    def solve(self, progress: Progress) -> Tensor:  # -> [B, rows, columns]
        """The source of each cell's first pixel."""
        elements = self.bank.numel() + len(self.bank) * self.nearest * 9 * self.points.numel()
        done = 0
        for size in self.schedule.wave_sizes:
            self.usage.take_stock(size)
            for part in chunks(size, elements, self.bank.device):
                self._settle(slice(done + part.start, done + part.stop))
            done += size
            progress("solving", 0.5 * done / self.schedule.count)
        corners = self.corners % self.sharp.padded[0].numel() - self.sharp.margin * (self.width + 1)
        numbers = torch.from_numpy(self.schedule.numbers[:-1, :-1]).to(corners.device)
        return position(corners // self.width, corners % self.width)[:, numbers]

    def _settle(self, cells: slice) -> None:
        proposals = self.corners[:, self.neighbours[cells]].add_(self.gaps[cells])  # [B, S, 4]
        beyond = (proposals[..., None] + self.points).clamp_min_(0)  # with no neighbour, that is outside
        blurred, sharp = (take(raster.padded.view(-1), beyond) for raster in (self.blurred, self.sharp))
        known = sharp != OUTSIDE
        asked = known.sum((2, 3), dtype=torch.float32).add_(1)[..., None]  # [B, S, 1]

        def slid(patches: Tensor, slides: Tensor, raster: Raster, around: Tensor) -> tuple[Tensor, Tensor]:
            """Move each of the patches, [B, S, K], to where its mismatch is least. Returns both."""
            trials = patches[..., None] + slides  # [B, S, K, 9]
            shown, around = self._look(raster, trials), around[:, :, None, None]
            shared = (shown != OUTSIDE).logical_and_(known[:, :, None, None])
            squares = unpack(torch.where(shared, shown, around)).sub_(unpack(around)).square_()
            mismatch = _mismatch(squares.sum((4, 5, 6), dtype=torch.int32), asked[..., None], shared.sum((4, 5)))
            least, slide = mismatch.masked_fill_(take(self.misfits, trials), math.inf).min(3, keepdim=True)
            return trials.gather(3, slide)[..., 0], least[..., 0]

        costs = _search(blurred.transpose(1, 2), self.entries, asked).log_()
        costs.add_(self._continuing(proposals), alpha=100)
        debt, shortfall = self.usage.debt(cells), (costs - costs.amin(2, keepdim=True)).clamp_(*POOR)
        handicap = self.usage.prices(cells, debt).add_(self.cell_courses[:, cells] @ self.patch_courses)
        handicap.add_(shortfall, alpha=STRICTNESS * UNIT**2)
        kept = smallest(handicap.add(costs, alpha=UNIT**2), self.nearest)  # [B, S, K]

        patches = self.bank.gather(1, kept.flatten(1)).view_as(kept)
        patches, mismatch = slid(patches, self.slides[0], self.blurred, blurred)
        winner = mismatch.log_().add_(handicap.gather(2, kept), alpha=1 / UNIT**2).argmin(2, keepdim=True)
        patch = patches.gather(2, winner)
        for slides in self.slides[1:] or self.slides:
            patch, _ = slid(patch, slides, self.sharp, sharp)
        self.corners[:, cells] = patch[..., 0]
        self.usage.spend(cells, debt, kept.gather(2, winner))

    def _look(self, raster: Raster, patches: Tensor) -> Tensor:  # [...] -> features [..., 4, P]
        return take(raster.padded.view(-1), patches[..., None, None] + self.points)

    def _continuing(self, proposals: Tensor) -> Tensor:  # [B, S, 4] -> bool [B, S, M]
        """The patches that carry on from a neighbour, or nearly."""
        apart = (self.bank[:, None, None] - proposals[..., None]).abs_().clamp_max_(len(self.banned) - 1)
        return take(self.banned, apart).any(2)

    def _flat(self, rows: np.ndarray, columns: np.ndarray) -> Tensor:
        return torch.from_numpy((rows * self.width + columns).astype(np.int32)).to(self.misfits.device)


def _starts(batch: Batch, height: int, width: int, margin: int) -> Tensor:  # -> bool [H, W]
    """Where a patch may start, with this margin around it if there is room."""
    if margin and all(
        has_room(part.crop(batch.usable), height + 2 * margin, width + 2 * margin) for part in batch.parts
    ):
        return blocks_within(batch.usable, height + 2 * margin, width + 2 * margin).roll((margin, margin), (0, 1))
    return blocks_within(batch.usable, height, width)


def _short_steps(length: int, width: int) -> np.ndarray:  # -> bool [steps], of which the last stands for all beyond
    """Whether each step along a flat raster of this width moves less than `length` both down and across."""
    rows, columns = np.divmod(np.arange(length * width) + length - 1, width)
    return (rows < length) & (columns < 2 * length - 1)


def _slide_strides(spacing: float) -> list[int]:
    """Slides by these in turn reach every pixel between patches of the bank that lie this far apart."""
    strides = [math.ceil(spacing / 2.5)]
    while strides[-1] > 1:
        strides.append(math.ceil(strides[-1] / 3))
    return strides


def _border_points(down: Partition, across: Partition) -> np.ndarray:  # -> rows and columns [2, 4, P]
    above, left = _along_border(down, across), _along_border(across, down)[::-1]
    return np.stack([above, left, np.add(above, [[down.side], [0]]), np.add(left, [[0], [across.side]])], 1)


def _along_border(crossed: Partition, followed: Partition) -> np.ndarray:  # -> pixels over it and along it [2, P]
    """Staggered, as points in line would step over the same thin lines everywhere."""
    over, along = crossed.points()[1], followed.points()[0]
    points = np.stack([over[:, None] + _stagger(len(along), crossed), along + _stagger(len(over), followed)[:, None]])
    return points.reshape(2, -1)[:, np.arange(2 * OVERLAP * POINTS) % points[0].size]


def _stagger(count: int, axis: Partition) -> np.ndarray:  # -> [count]
    return ((np.arange(count) * 0.618 % 1 - 0.5) * (axis.side / POINTS)).round().astype(int)


def _terms(features: Tensor) -> Tensor:  # [B, 4, M, P] -> [B, 4, M, L + 1, P]
    """Whether each point is in the sample, its features, and their squared length."""
    lanes = unpack(features).mT[..., 1:, :]
    return torch.cat([(features != OUTSIDE)[..., None, :], lanes, lanes.square().sum(-2, keepdim=True)], -2)


def _search(around: Tensor, entries: Tensor, asked: Tensor) -> Tensor:  # [B, 4, S, P], ... -> mismatches [B, S, M]
    """`entries` has the bank's partners for `_terms`. One product for each border keeps its sums small, so exact."""
    terms = _terms(around)
    distance = (terms.flatten(-2) @ entries.flatten(-2).mT).sum(1, dtype=torch.int32)
    return _mismatch(distance, asked, (terms[..., 0, :] @ entries[..., -1, :].mT).sum(1))


def _mismatch(distance: Tensor, asked: Tensor, shared: Tensor) -> Tensor:
    """From the squared distance over the points that both sides have, made up for those that the patch lacks."""
    total = distance.add(asked, alpha=FAINT + UNSEEN).sub_(shared, alpha=UNSEEN)
    return total / shared.add_(1).square_()
