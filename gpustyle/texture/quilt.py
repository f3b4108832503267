"""The top of the pyramid: cut the output into cells, and find for each a patch that agrees with its neighbours.

Cells are settled in waves from the middle outwards, so that courses and weaves keep their phase across the whole
output. Each searches a bank of M patches for its K nearest on a blurred sample, then slides those into line. Patches
are compared at P points about each of their four borders: above, left, below and right.

Within this file a patch is the flat index of its top left pixel in a `Raster`, which takes fewest launches to look up.
"""

import math

import torch
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.ops.nearest import smallest
from gpustyle.progress import Progress
from gpustyle.settings.texture import TextureSettings
from gpustyle.texture.batch import Batch
from gpustyle.texture.cells import OVERLAP, POINTS, Partition, waves
from gpustyle.texture.gaussian import OUTSIDE, box_blur, unpack
from gpustyle.texture.grid import neighbourhood, with_centre
from gpustyle.texture.positions import UNKNOWN, Raster, position, take
from gpustyle.texture.regions import blocks_within, has_room, spread_over_parts
from gpustyle.texture.usage import Usage

BANK = 2048  # patches searched
FAINT = 5  # a squared difference too small to see, so that a perfect match is not infinitely good
UNSEEN = 10  # the squared difference at a point that a patch's surroundings lack, so that no match wins by default
MARGINS_ACROSS = 12  # a patch keeps up to this fraction of itself from the edge of the sample, where no seam can fade
POOR = (0.15, 0.65)  # how far a mismatch's logarithm lies above the best, as a patch comes to break the pattern
STRICTNESS = 3  # the extra cost over that range, which prices seldom outweigh
BAN = 0.25  # of a cell: a patch this near to continuing its neighbour would end in pasting the sample whole
_BORDERS = torch.tensor([[-1, 0, 1, 0], [0, -1, 0, 1]])  # the rows and the columns to the cell beyond each


class Quilt:
    def __init__(
        self,
        batch: Batch,
        features: Tensor,  # [B, H, W]
        down: Partition,
        across: Partition,
        settings: TextureSettings,
    ) -> None:
        self.down, self.across, device, cell = down, across, features.device, (down.side, across.side)
        fits = _starts(batch, *cell, min(settings.feather, min(cell) // MARGINS_ACROSS))
        places = int(fits.count_nonzero())
        size = min(BANK, 16 * (down.side + 1) * (across.side + 1), places)  # small cells are many, and easy to match
        bank = spread_over_parts(fits, batch.parts, size, batch.streams(0))  # [B, M]
        self.nearest, self.ban = min(settings.nearest, bank.shape[1]), max(round(BAN * min(cell)), 1)

        strides = _slide_strides(math.sqrt(places / size))
        reach = strides[0] + (OVERLAP + 1) * max(cell) // min(POINTS, *cell)
        self.sharp = Raster(features, 0, OUTSIDE, reach)
        self.blurred = Raster(box_blur(features, min(cell) // (3 * POINTS)), 0, OUTSIDE, reach)
        self.misfits = Raster(~fits.expand_as(features), 0, True, reach).padded.view(-1)
        self.width = self.sharp.padded.shape[2]
        self.slides = [self._flat(*with_centre(neighbourhood(1, square=True), device).T * n) for n in strides]
        self.points = self._border_points().to(device)  # [4, P]

        self.bank = self.sharp.index(batch.textures, bank)
        self.bank_places = self._places(self.bank[:, None])
        self.entries = _entry_terms(self._look(self.blurred, self.bank).transpose(1, 2))

        rows, columns, self.wave_sizes = waves(down, across)
        self.count = len(rows)
        # Cells are numbered in the order of the waves. The last number stands for all beyond the border.
        self.numbers = torch.full((down.cells + 1, across.cells + 1), self.count)
        self.numbers[rows, columns] = torch.arange(self.count)
        sizes = torch.tensor(self.wave_sizes)
        earlier = (sizes.cumsum(0) - sizes).repeat_interleave(sizes)

        def linked(steps: Tensor) -> Tensor:  # [2, N] -> [cells, N]
            """The cell so many rows and columns from each, if it is in an earlier wave."""
            cells = self.numbers[down.linked(steps[0])[rows], across.linked(steps[1])[columns]]
            return cells.masked_fill_(cells >= earlier[:, None], self.count).to(device)

        self.neighbours = linked(_BORDERS)
        self.gaps = self._flat(down.gaps(_BORDERS[0])[rows], across.gaps(_BORDERS[1])[columns]).to(device)
        self.corners = self.bank.new_full((len(bank), self.count + 1), UNKNOWN)
        self.usage = Usage(batch, self.sharp, self.blurred, bank, (down, across), self.neighbours, linked)

    def solve(self, progress: Progress) -> Tensor:  # -> [B, rows, columns]
        """The source of each cell's first pixel."""
        elements = self.bank.numel() + len(self.bank) * self.nearest * 9 * self.points.numel()
        done = 0
        for size in self.wave_sizes:
            self.usage.take_stock(size)
            for part in chunks(size, elements, self.bank.device):
                self._settle(slice(done + part.start, done + part.stop))
            done += size
            progress("solving", 0.5 * done / self.count)
        rows, columns = self._places(self.corners % self.sharp.padded[0].numel()) - self.sharp.margin
        return position(rows, columns)[:, self.numbers[:-1, :-1].to(self.bank.device)]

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
        handicap = self.usage.prices(cells, debt).add_(shortfall.mul_(STRICTNESS))
        kept = smallest(costs.add_(handicap).mul_(1024), self.nearest)  # [B, S, K]

        patches = self.bank.gather(1, kept.flatten(1)).view_as(kept)
        patches, mismatch = slid(patches, self.slides[0], self.blurred, blurred)
        winner = mismatch.log_().add_(handicap.gather(2, kept)).argmin(2, keepdim=True)
        patch = patches.gather(2, winner)
        for slides in self.slides[1:] or self.slides:
            patch, _ = slid(patch, slides, self.sharp, sharp)
        self.corners[:, cells] = patch[..., 0]
        self.usage.spend(cells, debt, kept.gather(2, winner))

    def _look(self, raster: Raster, patches: Tensor) -> Tensor:  # [...] -> features [..., 4, P]
        return take(raster.padded.view(-1), patches[..., None, None] + self.points)

    def _continuing(self, proposals: Tensor) -> Tensor:  # [B, S, 4] -> bool [B, S, M]
        """The patches that carry on from a neighbour, or nearly."""
        apart = (self.bank_places[:, None] - self._places(proposals.permute(2, 0, 1)[..., None])).abs_()
        return apart.amax(0).amin(0) < self.ban

    def _border_points(self) -> Tensor:  # -> [4, P]
        (down, over_rows), (across, over_columns) = self.down.points(), self.across.points()
        # Staggered, as points in line would step over the same thin lines everywhere.
        level = self._flat(
            over_rows[:, None] + _stagger(len(across), self.down), across + _stagger(2 * OVERLAP, self.across).T
        )
        upright = self._flat(
            down + _stagger(2 * OVERLAP, self.down).T, over_columns[:, None] + _stagger(len(down), self.across)
        )
        level, upright = (
            each.flatten()[torch.arange(2 * OVERLAP * POINTS) % each.numel()] for each in (level, upright)
        )
        return torch.stack([level, upright, level + self.down.side * self.width, upright + self.across.side])

    def _flat(self, rows: Tensor, columns: Tensor) -> Tensor:
        return (rows * self.width + columns).int()

    def _places(self, patches: Tensor) -> Tensor:  # [...] -> rows and columns [2, ...]
        return torch.stack([patches // self.width, patches % self.width])


def _starts(batch: Batch, height: int, width: int, margin: int) -> Tensor:  # -> bool [H, W]
    """Where a patch may start, with this margin around it if there is room."""
    if margin and all(
        has_room(part.crop(batch.usable), height + 2 * margin, width + 2 * margin) for part in batch.parts
    ):
        return blocks_within(batch.usable, height + 2 * margin, width + 2 * margin).roll((margin, margin), (0, 1))
    return blocks_within(batch.usable, height, width)


def _slide_strides(spacing: float) -> list[int]:
    """Slides by these in turn reach every pixel between patches of the bank that lie this far apart."""
    strides = [math.ceil(spacing / 2.5)]
    while strides[-1] > 1:
        strides.append(math.ceil(strides[-1] / 3))
    return strides


def _stagger(count: int, axis: Partition) -> Tensor:  # -> [1, count]
    return ((torch.arange(count)[None] * 0.618 % 1 - 0.5) * (axis.side / POINTS)).round().long()


def _entry_terms(features: Tensor) -> Tensor:  # [B, 4, M, P] -> [B, 4, M, L + 1, P]
    """Whether each point is in the sample, its features, and their squared length."""
    lanes = unpack(features).mT[..., 1:, :]
    return torch.cat([(features != OUTSIDE)[..., None, :], lanes, lanes.square().sum(-2, keepdim=True)], -2)


def _search(
    around: Tensor, entries: Tensor, asked: Tensor
) -> Tensor:  # [B, 4, S, P], from `_entry_terms` -> mismatches [B, S, M]
    """One product for each border, whose sums are then small enough to be exact."""
    terms = _entry_terms(around)
    known = terms[..., 0, :]
    queries = torch.cat([terms[..., -1:, :], -2 * terms[..., 1:-1, :], terms[..., :1, :]], -2)
    distance = (queries.flatten(-2) @ entries.flatten(-2).mT).sum(1, dtype=torch.int32)
    return _mismatch(distance, asked, (known @ entries[..., 0, :].mT).sum(1))


def _mismatch(distance: Tensor, asked: Tensor, shared: Tensor) -> Tensor:
    """From the squared distance over the points that both sides have, made up for those that the patch lacks."""
    total = distance.add(asked, alpha=FAINT + UNSEEN).sub_(shared, alpha=UNSEEN)
    return total / shared.add_(1).square_()
