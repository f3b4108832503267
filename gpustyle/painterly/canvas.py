"""The picture so far, and the merge of one level's strokes into it."""

import functools
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.sampling import Pyramid, moved
from gpustyle.painterly.lattice import Blocks, Level
from gpustyle.painterly.tune import X

_ONE = 2**23  # sums are in fixed point, since a GPU adds floats in no set order
_OWNER_BITS = 20
_CLAIM_STEPS = 128  # claims from -8 to 8 fill the 11 bits above the owner's


@dataclass(frozen=True)
class Strokes:
    """Which patch goes on each block, and how it is adjusted."""

    placements: Tensor  # [N, 3, 2], in the atlas
    gains: Tensor  # [N, C, 1]
    offsets: Tensor  # [N, C, 1]


class Canvas:
    def __init__(self, underpainting: Tensor) -> None:  # [C, H, W]
        self.image = underpainting
        height, width = underpainting.shape[1:]
        self.owner = torch.zeros(height, width, dtype=torch.int32, device=underpainting.device)  # 0 is bare
        # For each owner, the placement that takes points of the canvas to the atlas, and the gain of its luma.
        self.transforms = underpainting.new_zeros(1, 3, 2)
        self.gains = underpainting.new_zeros(1)

    def merge(self, blocks: Blocks, strokes: Strokes, atlas: Pyramid, target: Tensor, hardness: float) -> None:
        """Every stroke over a pixel, and the paint already there, claims it. The mix is a soft-max of the claims."""
        level, (channels, height, width) = blocks.level, self.image.shape
        pixel = _pixel_indices(blocks, height, width)  # [N * size²]
        paint = atlas.patches(strokes.placements, level.size, level.size)
        relief = paint[:, 0] - paint[:, 0].mean(1, keepdim=True)
        paint = torch.addcmul(strokes.offsets, paint, strokes.gains).transpose(0, 1)  # [C, N, size²]
        bare = self.owner.flatten() == 0
        under = self.image.flatten(1)
        if hardness:
            goal = F.pad(target.flatten(1), (0, 1)).index_select(1, pixel).view_as(paint)
            relief = relief / (relief.square().mean(1, keepdim=True).sqrt_() + 0.02)
            claims = _window(level, paint.device) + X.relief * relief.clamp_(-2, 2) - X.snap * _misfit(paint, goal)
            standing = X.floor - X.snap * _misfit(under, target.flatten(1))
        else:
            claims, standing = torch.zeros_like(paint[0]), torch.zeros_like(under[0])
        claims, standing = claims.clamp_(-6, 7).flatten(), standing.clamp_(-6, 7).masked_fill_(bare, -7.9)

        # The strongest claim and whose it is, in one integer. The last slot takes what falls outside the picture.
        ids = torch.arange(len(blocks), 0, -1, dtype=torch.int32, device=paint.device)
        ranked = _rank(claims).view(len(blocks), -1).bitwise_or_(ids[:, None]).flatten()
        best = F.pad(_rank(standing), (0, 1)).scatter_reduce_(0, pixel, ranked, "amax")
        strongest = (best >> _OWNER_BITS) / _CLAIM_STEPS - 8
        weights = claims.sub_(strongest.index_select(0, pixel)).mul_(hardness).exp_().mul_(_ONE)
        kept = standing.sub_(strongest[:-1]).mul_(hardness).exp_().mul_(_ONE).masked_fill_(bare, 1e-3)

        weights = weights.view(1, len(blocks), -1)
        terms = torch.cat([paint * weights, weights]).int().flatten(1)
        sums = terms.new_zeros(channels + 1, height * width + 1).scatter_add_(1, pixel.expand_as(terms), terms)[:, :-1]
        self.image = (torch.addcmul(sums[:-1].float(), under, kept) / (sums[-1] + kept)).view_as(self.image)

        winner = (best[:-1] & (2**_OWNER_BITS - 1)).view(height, width)
        self.owner = torch.where(winner > 0, len(self.gains) + len(blocks) - winner, self.owner)
        self.transforms = torch.cat([self.transforms, moved(strokes.placements, -blocks.centres)])
        self.gains = torch.cat([self.gains, strokes.gains[:, 0, 0]])

    def carried_on(self, blocks: Blocks) -> Tensor:  # [N, 3, 2]
        """For each block, the patch that is already at its centre."""
        height, width = self.owner.shape
        x, y = blocks.centres.long().unbind(1)
        return moved(self.transforms[self.owner[y.clamp(0, height - 1), x.clamp(0, width - 1)]], blocks.centres)


def _misfit(paint: Tensor, goal: Tensor) -> Tensor:
    return ((paint - goal).abs_().sum(0) - X.slack).clamp_(min=0)


def _rank(claims: Tensor) -> Tensor:
    return ((claims + 8) * _CLAIM_STEPS).int() << _OWNER_BITS


def _pixel_indices(blocks: Blocks, height: int, width: int) -> Tensor:  # [N * size²], H * W for those outside
    x, y = (blocks.corners[..., None] + torch.arange(blocks.level.size, device=blocks.corners.device)).unbind(1)
    outside = height * width
    rows, columns = (y * width).masked_fill_((y < 0) | (y >= height), outside), x.masked_fill((x < 0) | (x >= width), outside)
    return (rows[:, :, None] + columns[:, None]).clamp_(max=outside).flatten()


@functools.cache
def _window(level: Level, device: torch.device) -> Tensor:  # [size²]
    """1 at a block's centre, and 0 on a rounded square that touches its sides."""
    along = ((torch.arange(level.size) + 0.5) * 2 / level.size - 1).abs() ** 3
    return (1 - along[:, None] - along).flatten().to(device)
