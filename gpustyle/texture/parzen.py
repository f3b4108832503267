"""Paget's strong auto-model of one level, with box-kernel Parzen estimates of its pairwise marginals.

With n(a) the number of the N pixels whose colour is within h of a, and C_d(a, b) the number of those whose neighbour at
offset d is within h of b, a site whose neighbours have colours b_d gives colour a

    score(a) = ln n(a) + sum over d of max(0, ln(16 N C_d(a, b_d) / (n(a) n(b_d))))

All of it is integer arithmetic, so every device gives the same scores.
"""

import math

import numpy as np
import torch
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.texture.positions import Raster, take
from gpustyle.texture.regions import spread_over

LOG_UNIT = 1024  # scores count this many to a nat
FLOOR = 16  # a pair is never taken as less than 1/16 as likely as chance, or every product would be 0 at a seam
MOST_COUNTED = 2**18  # of a larger level, this many are counted, spread evenly
_PROBES_PER_MEMBER = 4
_WINDOW_PROBES = 128
_NEVER = -(2**20)  # the logarithm of 0

# A colour is three fields of 10 bits, which leaves each a guard bit for comparing all three in one subtraction.
NO_COLOUR = 2**30
_ONES = 1 + 2**10 + 2**20
_GUARDS = 512 * _ONES + NO_COLOUR


def pack_colours(pixels: Tensor, levels: int) -> Tensor:  # [B, 3, H, W] -> colours, int32 [B, H, W]
    red, green, blue = ((channel * levels).clamp_(0, levels - 1).int() for channel in pixels.unbind(1))
    return blue.add_(green, alpha=2**10).add_(red, alpha=2**20)


def distance(first: Tensor, second: Tensor) -> Tensor:
    """The largest difference between channels."""
    red, green, blue = ((a - b).abs_() for a, b in zip(_channels(first), _channels(second), strict=True))
    return red.maximum(green).maximum(blue)


def count_in_box(colours: Tensor, centres: Tensor, half_width: Tensor, dim: int) -> Tensor:
    """How many `colours` along `dim` are within `half_width` of `centres` in every channel. All three broadcast."""
    slack = half_width * _ONES + _GUARDS
    guards = (colours + (slack - centres)).bitwise_and_((slack + centres) - colours).bitwise_and_(_GUARDS)
    return guards.sub_(_GUARDS - 1).clamp_min_(0).sum(dim, dtype=torch.int32)


def neighbour_count(pixels: int, window: float) -> int:
    """Paget's k. Without the epsilon, 16384^(4/7) falls just short of 256."""
    return math.floor(pixels ** (4 / 7) * window / 100 + 1e-9)


def half_widths(colours: Tensor, usable: Tensor, ks: list[int]) -> list[Tensor]:  # [B, H, W], [H, W] -> int32 [B] each
    """For each k, the mean distance from a pixel's colour to the k nearest, rounded down as distances are whole."""
    if not any(ks):
        return [colours.new_zeros(len(colours))] * len(ks)
    total = int(usable.sum())
    counted = min(total, MOST_COUNTED)
    ks = [min(k * counted // total, counted - 1) for k in ks]
    everywhere, probes = (_pick(colours, usable, count) for count in (counted, min(counted, _WINDOW_PROBES)))
    sums = colours.new_zeros((len(colours), max(ks) + 1), dtype=torch.int64)
    for part in chunks(probes.shape[1], everywhere.numel(), colours.device):
        apart = distance(probes[:, part, None], everywhere[:, None])
        sums += apart.topk(max(ks) + 1, largest=False).values.sum(1)  # the first is the pixel itself
    return [(sums[:, : k + 1].sum(1) // max(k * probes.shape[1], 1)).int() for k in ks]


def model_elements(box_members: int) -> int:
    """The most that making a model works through in one step, for each pixel of the sample."""
    return max(_WINDOW_PROBES, 4 * _PROBES_PER_MEMBER * box_members)


class AutoModel:
    def __init__(
        self,
        colours: Tensor,  # int32 [B, h, w], of this level
        usable: Tensor,  # bool [h, w]
        level: int,
        offsets: Tensor,  # int32 [D, 2]
        reach: int,  # the largest of the offsets
        half_width: Tensor,  # int32 [B]
        box_members: int,
    ) -> None:
        count, device = len(colours), colours.device
        self.offsets, self.half_width = offsets, half_width
        self.colours = Raster(torch.where(usable, colours, NO_COLOUR), level, NO_COLOUR, reach)
        self.pixels = min(int(usable.sum()), MOST_COUNTED)
        logs = np.log(np.arange(1, self.pixels + box_members + 2)) * LOG_UNIT
        self.log = torch.tensor(np.append(_NEVER, logs.round()), dtype=torch.int32, device=device)

        # The counted pixels of all samples, and one more that stands for none.
        textures = torch.arange(count, dtype=torch.int32, device=device)
        self.positions = _spread(usable, self.pixels)[0] << level  # [N]
        index = self.colours.index(textures, self.positions.expand(count, -1)).flatten()
        self.index = torch.cat([index, index.new_full((1,), -1)])  # [B * N + 1]
        self.windows = index.new_full((len(index) + 1, len(offsets)), NO_COLOUR)  # [B * N + 1, D]
        for part in chunks(len(index), len(offsets), device):
            self.windows[part] = self.colours.around(index[part], offsets)

        # Pixels of one colour share a box.
        keys = colours + (textures.long() << 32)[:, None, None]
        keys = keys.cpu() if device.type == "mps" else keys  # there, `unique` sees only the low 32 bits
        distinct, box = (found.to(device) for found in keys.unique(return_inverse=True))
        self.boxes = Raster(torch.where(usable, box.int(), -1) + 1, level, 0, reach)  # box 0 is for no colour
        counted = take(self.colours.padded.view(-1), index).view(count, -1)
        sizes, members = _fill_boxes((distinct >> 32).int(), distinct.int(), counted, half_width, box_members)
        self.sizes = torch.cat([sizes.new_zeros(1), sizes.clamp_min(1)])  # n(a), [U + 1]
        self.members = torch.cat([torch.full_like(members[:1], len(index)), members])  # [U + 1, box_members]

    def pairs(self, texture: Tensor, candidates: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
        """C_d(a, b_d) [S, C, D] and n(a) [S, C], both over just the candidate and the stored members of its box.

        `texture` is [S]; `candidates` [S, C] and `neighbours` [S, D] are positions.
        """
        index = self.colours.index(texture, candidates)
        members = take(self.members, take(self.boxes.padded.view(-1), index))  # [S, C, M]
        nobody = len(self.windows) - 1
        members.masked_fill_(take(self.index, members) == index[..., None], nobody)
        wanted = (self.colours.at(texture, neighbours) & (NO_COLOUR - 1))[:, None, None]
        half_width = take(self.half_width, texture % len(self.half_width))[:, None, None, None]
        matches = count_in_box(take(self.windows, members), wanted, half_width, 2)
        matches += count_in_box(self.colours.around(index, self.offsets)[:, :, None], wanted, half_width, 2)
        return matches, (members != nobody).sum(2, dtype=torch.int32) + 1

    def score(self, texture: Tensor, candidates: Tensor, neighbours: Tensor) -> Tensor:  # as `pairs` -> int32 [S, C]
        """An unknown neighbour adds nothing. A candidate that may not be used scores below 0."""
        matches, tried = self.pairs(texture, candidates, neighbours)
        own, theirs = (take(self.sizes, self.boxes.at(texture, positions)) for positions in (candidates, neighbours))
        surprise = round(math.log(FLOOR * self.pixels) * LOG_UNIT) - take(self.log, theirs)
        gains = take(self.log, matches).sub_(take(self.log, tried)[..., None])
        gains += surprise.masked_fill_(theirs == 0, _NEVER)[:, None]
        return (gains.clamp_min_(0).sum(2, dtype=torch.int32) + take(self.log, own)).masked_fill_(own == 0, _NEVER)


def _channels(colours: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return colours >> 20, colours >> 10 & 255, colours & 255


def _spread(usable: Tensor, count: int) -> Tensor:  # [h, w] -> [1, count], the same for every seed
    return spread_over(usable, count, usable.new_zeros(1, dtype=torch.int64))


def _pick(colours: Tensor, usable: Tensor, count: int) -> Tensor:  # [B, H, W], [H, W] -> [B, count]
    positions = _spread(usable, count)[0]
    return colours[:, positions >> 16, positions & 65535]


def _fill_boxes(
    texture: Tensor,  # [U]
    centres: Tensor,  # [U] colours
    counted: Tensor,  # [B, N] colours
    half_width: Tensor,  # [B]
    stored: int,
) -> tuple[Tensor, Tensor]:
    """The size of each box [U], and some of its pixels [U, stored] as indices into `counted`; B * N pads them.

    Pixels are sorted into columns as wide as a box in red and green, and by blue within those, so a box lies in four
    runs. Short runs are read whole and long ones are probed evenly, so a flat sample costs no more than a busy one.
    """

    def key(texture: Tensor, red: Tensor, green: Tensor, blue: Tensor) -> Tensor:
        return (texture.long() << 24) + (red << 16) + (green << 8) + blue

    device, probes = counted.device, _PROBES_PER_MEMBER * stored
    red, green, blue = _channels(counted)
    side = 2 * half_width[:, None] + 1
    keys = key(torch.arange(len(counted), device=device)[:, None], red // side, green // side, blue)
    keys, order = keys.flatten().sort(stable=True)
    order = order.int()
    turns = torch.arange(probes, dtype=torch.int32, device=device).view(stored, -1).T.flatten()  # any start is spread
    sizes, members = [], []
    for part in chunks(len(centres), 4 * probes, device):
        h, owner = take(half_width, texture[part])[:, None], texture[part, None]
        red, green, blue = (torch.cat([c - h, c + h], 1).clamp_(0, 255) for c in _channels(centres[part, None]))
        red, green = (red // (2 * h + 1)).repeat_interleave(2, 1), (green // (2 * h + 1)).repeat(1, 2)  # [U, 4]
        starts = torch.searchsorted(keys, key(owner, red, green, blue[:, :1]), out_int32=True)
        lengths = torch.searchsorted(keys, key(owner, red, green, blue[:, 1:]), out_int32=True, right=True) - starts
        lengths[:, 2:] *= red[:, 2:] != red[:, :2]  # the same column twice
        lengths[:, 1::2] *= green[:, 1::2] != green[:, ::2]
        ends = lengths.cumsum(1, dtype=torch.int32)
        span = ends[:, 3:].clamp_min(probes)
        ranks = turns * span // probes
        slots = ranks + starts[:, :1]
        gaps = starts.diff() - lengths[:, :-1]
        for run in range(3):
            slots += (ranks >= ends[:, run, None]) * gaps[:, run, None]
        probed = take(order, slots.clamp_max_(len(order) - 1))
        hits = count_in_box(take(counted.view(-1), probed)[None], centres[part, None], h, 0) * (ranks < ends[:, 3:])
        place = hits.cumsum(1)
        sizes.append((place[:, -1] * span[:, 0] // probes).int())
        kept = probed.new_full((len(probed), probes + 1), len(order))
        members.append(kept.scatter_(1, place * hits, probed)[:, 1 : stored + 1])  # misses all land in column 0
    return torch.cat(sizes), torch.cat(members)
