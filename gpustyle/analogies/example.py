"""The example at one level: its pixels as rows of a table, and the patches that are searched."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.analogies.character import contrast_of, spill_of
from gpustyle.ops.chunks import chunks
from gpustyle.ops.colour import to_ycc
from gpustyle.ops.cosines import weighted_basis
from gpustyle.ops.exact import product
from gpustyle.ops.nearest import GroupedSearch, smallest
from gpustyle.ops.noise import stream, uniform
from gpustyle.ops.sampling import blur, constant, coordinates, resize

BLOCK = 4  # pixels a side. Blocks are 2 apart, and each decides its middle 2 x 2
LUMA_COMPONENTS = 6
MARGIN = 4  # around the table, so that a step of a few pixels from inside it needs no check
BANK = 14_000
GROUPS, SHORTLIST = 96, 192
JITTER, BOLDNESS, SPILL_COST, OVERUSE_COST = 0.0003, 1.8, 13.0, 0.002
PAINT_WEIGHTS = 0.4, 0.4, 0.4, 0.5  # of Y, Cb, Cr and alpha, against guides of weight 1
STUDIED_PIXELS = 150_000  # outlines are judged on at most this many


def weighted_paint(image: Tensor) -> Tensor:  # RGB or RGBA [C, H, W]
    """The channels in which an example's colours are compared."""
    paint = torch.cat([to_ycc(image[:3] - 0.5), image[3:] - 0.5])
    return paint.mul_(constant(PAINT_WEIGHTS[: len(image)], 3, image.device))


def steps_across(pitch: int, first: int, count: int, device: torch.device) -> Tensor:  # -> [count²]
    """To each pixel of a square, in a table of this pitch."""
    along = torch.arange(first, first + count, device=device)
    return along.add(along[:, None], alpha=pitch).flatten()


def rows_of(table: Tensor, places: Tensor) -> Tensor:  # [M, ...], [*S] -> [*S, ...]
    return table.index_select(0, places.flatten()).unflatten(0, places.shape)


def describe(blocks: Tensor, colours: int) -> Tensor:  # [N, BLOCK², C] -> [N, D]
    """The first `colours` channels are the example's, and the rest are guides, the strongest first."""
    guides = blocks.shape[2] - colours
    counts = (LUMA_COMPONENTS, *[1] * (colours - 1), *(6 + 4 * (guides < 3), 6, 3, *[1] * guides)[:guides])
    ones = (1.0,) * len(counts)
    return product(blocks.mT.flatten(1), weighted_basis(BLOCK, counts, ones, ones, blocks.device))


class Example:
    """A place is an index into the table. That of a block is of the second pixel in its second row."""

    def __init__(self, image: Tensor, colours: int, seed: int) -> None:  # [C, H, W]: its colours, then its guides
        self.size, self.colours, device = image.shape[1:], colours, image.device
        height, width = self.size
        self.pitch = width + 2 * MARGIN
        self.table = F.pad(image, (MARGIN,) * 4, mode="replicate").flatten(1).T.contiguous()
        self.paint = self.table[:, :colours].contiguous()
        self.block = steps_across(self.pitch, -1, BLOCK, device)
        x, y = coordinates(height + 2 * MARGIN, self.pitch, device).sub_(MARGIN)
        self._nearest_inside = self.place(y, x).flatten()

        # A block is held to a mean of patches, which the flattest is always nearest to. Contrast is paid back.
        self.contrast = contrast_of(self.paint.T.unflatten(1, (-1, self.pitch))).flatten()  # [M]
        studied = resize(image, self._studied_size())
        spill = F.pad(resize(spill_of(studied[1:3], studied[colours:]), self.size), (MARGIN,) * 4).flatten()
        self._penalties = uniform(seed, self._nearest_inside).mul_(JITTER)
        self._penalties.add_(spill, alpha=SPILL_COST).sub_(self.contrast, alpha=BOLDNESS)

        # Half of the bank is where the guides change fastest, since an even spread would miss outlines.
        inside = self._nearest_inside.view(-1, self.pitch)[MARGIN:-MARGIN, MARGIN:-MARGIN].flatten()
        guides, luck = studied[colours:], uniform(stream(seed, 1), inside)
        change = blur((guides - blur(guides, 2)).abs_().sum(0, keepdim=True))
        wish = resize(change.div_(change.mean(2).mean() + 1e-6).add_(1), self.size).flatten()
        self.bank = inside[smallest(luck.div_(wish).mul_(2**20), min(BANK, len(inside))).sort().values]
        parts = chunks(len(self.bank), BLOCK**2 * len(image), device)
        self._descriptors = torch.cat([describe(self.blocks(self.bank[part]), colours) for part in parts])
        self._longest = max(float(self._descriptors.norm(dim=1).max()), 1)  # a search takes points of about 1

    def _studied_size(self) -> tuple[int, ...]:
        halvings = max(math.ceil(math.log(math.prod(self.size) / STUDIED_PIXELS, 4)), 0)
        return tuple(-(-side >> halvings) for side in self.size)

    def place(self, rows: Tensor, columns: Tensor) -> Tensor:
        height, width = self.size
        return (
            columns.clamp(0, width - 1).add(rows.clamp(0, height - 1), alpha=self.pitch).add_(MARGIN * (self.pitch + 1))
        )

    def rows_and_columns(self, places: Tensor) -> tuple[Tensor, Tensor]:
        return places // self.pitch - MARGIN, places % self.pitch - MARGIN

    def inside(self, places: Tensor) -> Tensor:
        return rows_of(self._nearest_inside, places)

    def blocks(self, places: Tensor) -> Tensor:  # [...] -> [..., BLOCK², C]
        return rows_of(self.table, places[..., None] + self.block)

    def penalties(self, places: Tensor | None, evenness: float) -> Tensor:  # [H, W] -> [M]
        """What each place costs, whoever takes it. That rises with how far it is used beyond its fair share."""
        if not evenness:
            return torch.zeros_like(self._penalties)
        if places is None:
            return self._penalties
        uses = blur(places.flatten().bincount(minlength=len(self.table)).view(1, -1, self.pitch).float(), 4).flatten()
        overuse = uses.mul_(math.prod(self.size) / places.numel()).add_(1).div_(2).log_()
        return overuse.mul_(OVERUSE_COST * evenness).add_(self._penalties)

    def nearest(
        self, queries: Tensor, count: int, penalties: Tensor, has_paint: bool
    ) -> Tensor:  # [N, D] -> [N, count]
        first = 0 if has_paint else LUMA_COMPONENTS + self.colours - 1
        queries, bank = (each[:, first:].div(self._longest).clamp_(-1, 1) for each in (queries, self._descriptors))
        search = GroupedSearch.fit(queries, bank, count, penalties[self.bank] / self._longest**2, GROUPS, SHORTLIST)
        return rows_of(self.bank, search(queries, may_wait=True))
