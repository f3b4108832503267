"""The chosen patches as paint: their pixels, and how strongly each pixel claims its place on the canvas."""

import functools
import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.noise import stream, uniform
from gpustyle.ops.sampling import Pyramid, resize, upright
from gpustyle.painterly.lattice import Blocks, Level
from gpustyle.painterly.library import Shelf

RELIEF = 0.12  # lighter paint lies on top
SNAP, SNAP_CHROMA = 2.0, 0.5  # paint gives way where it is unlike the photo, so joins follow outlines
SLACK = 0.05  # a difference that does not count
RAGGEDNESS = 0.13  # the height of each ripple in a stroke's outline
RIPPLES = 8
FULL_BODY = 0.05  # the step between neighbouring points of a stroke that is thick paint, not a wash


@dataclass(frozen=True)
class Strokes:
    blocks: Blocks
    placements: Tensor  # [N, 3, 2], in the atlas
    gains: Tensor  # [N, C, 1]
    offsets: Tensor  # [N, C, P], at the level's points

    @classmethod
    def fit(cls, blocks: Blocks, placements: Tensor, wanted: Tensor, shelf: Shelf, atlas: Pyramid) -> "Strokes":
        """Adjust each patch to its block, `wanted` [N, C, P]."""
        level = blocks.level
        patches = atlas.patches(placements, level.size, level.points)
        gains, offsets, _ = shelf.match.adjust(patches, wanted)
        if level.brush.shading:
            error = wanted - gains * patches
            offsets = offsets + level.brush.shading * shelf.match.weights * (error - error.mean(-1, keepdim=True))
        return cls(blocks, placements, gains, offsets)

    def __getitem__(self, part: slice) -> "Strokes":
        return Strokes(self.blocks[part], self.placements[part], self.gains[part], self.offsets[part])

    def paint(self, atlas: Pyramid, points: int) -> Tensor:  # -> [N, C, points²]
        """Over the whole of each stroke, which may be larger than its block."""
        level, offsets = self.blocks.level, self.offsets
        if offsets.shape[-1] > 1:
            offsets = offsets @ _smooth_enlargement(level, points, offsets.device)
        return torch.addcmul(offsets, atlas.patches(self.placements, level.painted_size, points), self.gains)

    def claims(self, axes: Tensor | None, atlas: Pyramid, target: Pyramid, seed: int) -> Tensor:  # -> [N, size²]
        """About 1 in the middle of a stroke and 0 at its ragged outline. They are smooth, so are found coarsely."""
        level, count = self.blocks.level, len(self.placements)
        points = min(max(level.painted_size // 2, 1), 24)
        paint = self.paint(atlas, points)
        relief = paint[:, 0] - paint[:, 0].mean(1, keepdim=True)
        relief = (relief / (relief.square().mean(1, keepdim=True).sqrt_() + 0.02)).clamp_(-2, 2)
        wanted = target.patches(upright(self.blocks.centres), level.painted_size, points)

        ripples = torch.arange(RIPPLES, device=paint.device)
        weights = uniform(stream(seed, level.number, 3), self.blocks.keys[:, None] * RIPPLES + ripples) * 2 - 1
        x, y = paint.new_zeros(2, count) if axes is None else axes[:, 0].T
        slim = level.brush.slimness**2 - 1
        outline = torch.cat([torch.stack([x * x, x * y, y * y], 1) * slim, weights], 1)
        base, shapes = _outlines(points, paint.device)
        claims = torch.addmm(base, outline, shapes).add_(relief, alpha=RELIEF).sub_(misfit(paint, wanted, 1))
        # Washes run into each other, where thick paint keeps its edge.
        body = paint[:, 0].diff().abs_().mean(1, keepdim=True)
        claims *= (body / FULL_BODY).clamp_(level.brush.firmness, 1)
        return resize(claims.view(count, points, points), (level.painted_size,) * 2).flatten(1)


def misfit(paint: Tensor, wanted: Tensor, channel_axis: int) -> Tensor:
    """What paint loses of its claim by being unlike the photo."""
    luma, *chroma = (paint - wanted).abs_().unbind(channel_axis)
    for channel in chroma:
        luma.add_(channel, alpha=SNAP_CHROMA)
    return luma.sub_(SLACK).clamp_(min=0).mul_(SNAP)


@functools.cache
def _outlines(points: int, device: torch.device) -> tuple[Tensor, Tensor]:  # [points²], [3 + RIPPLES, points²]
    """A round dome that drops at its square's rim, and the shapes that narrow and ripple it."""
    along = (torch.arange(points) + 0.5) * 2 / points - 1
    v, u = (axis.flatten() for axis in torch.meshgrid(along, along, indexing="ij"))
    turn = torch.arange(RIPPLES)[:, None] * 2.4  # the golden angle, so that no two ripples line up
    ripples = torch.sin(
        (u * turn.cos() + v * turn.sin()) * torch.linspace(math.pi, 4 * math.pi, RIPPLES)[:, None] + turn
    )
    shapes = torch.cat([-torch.stack([u * u, 2 * u * v, v * v]), RAGGEDNESS * ripples])
    return (1 - u * u - v * v - u**16 - v**16).to(device), shapes.to(device)


@functools.cache
def _smooth_enlargement(level: Level, points: int, device: torch.device) -> Tensor:  # [level.points², points²]
    """From values at a block's points to a whole stroke, keeping only their broadest variation."""
    coarse = F.adaptive_avg_pool2d(torch.eye(level.points**2).view(-1, 1, level.points, level.points), 3)
    along = ((torch.arange(points) + 0.5) * 2 / points - 1) * (level.painted_size / level.size)
    grid = torch.stack(torch.meshgrid(along, along, indexing="xy"), -1).expand(len(coarse), -1, -1, -1)
    return F.grid_sample(coarse, grid, "bicubic", "border", False).flatten(1).to(device)
