"""Strokes as paint: their pixels, and how far on top each pixel lies."""

import functools
import math

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.exact import product, snapped
from gpustyle.ops.sampling import Pyramid, constant, resize, upright
from gpustyle.painterly.strokes import Strokes
from gpustyle.settings.look import StrokeLook

RIPPLES = 8  # each takes four bits of a stroke's key
FEWEST_POINTS, MOST_POINTS = 8, 24  # a side, at which priorities are found


def paint_of(strokes: Strokes, atlas: Pyramid, points: int) -> Tensor:  # -> [C, N, points²]
    """Over the whole of each stroke, which may be larger than its block."""
    level, offsets = strokes.level, strokes.offsets.mT
    if offsets.shape[2] > 1:
        span = level.painted_size / level.size
        offsets = snapped(offsets, 11).contiguous() @ _smooth_enlargement(level.points, points, span, offsets.device)
    if points == level.painted_size and not level.turns:
        patches = atlas.squares(strokes.placements[2], points).mT.contiguous()
    else:
        patches = atlas.large_patches(strokes.placements, level.painted_size, points)
    return torch.addcmul(offsets, patches, strokes.gains[..., None])


def priorities_of(strokes: Strokes, atlas: Pyramid, target: Pyramid, look: StrokeLook) -> Tensor:  # -> [N, size²]
    """About 1 in the middle of a stroke and 0 at its ragged outline. They are smooth, so are found coarsely."""
    level, device = strokes.level, strokes.keys.device
    size, points = level.painted_size, min(max(level.painted_size // 2, FEWEST_POINTS), MOST_POINTS)
    paint = paint_of(strokes, atlas, points)
    relief = F.layer_norm(paint[0], (points**2,), eps=0.03**2).clamp_(-2, 2)
    heights = (strokes.keys >> constant(tuple(range(0, 32, 4)), 2, device, torch.int64)) & 15
    terms = torch.cat([(strokes.across * strokes.across[:, None]).flatten(0, 1), heights])
    dome, shapes = _outlines(points, level.brush.slimness, look.raggedness, device)
    priorities = product(terms.T, shapes).add_(dome).add_(relief, alpha=look.relief)
    priorities -= misfit(paint, target.large_patches(upright(strokes.centres), size, points), look)
    if level.brush.firmness < 1:  # washes run into each other, where thick paint keeps its edge
        body = paint[0].diff().abs_().sum(1, keepdim=True).div_(points**2 * look.full_body)
        priorities *= body.clamp_(level.brush.firmness, 1)
    return resize(priorities.clamp_(-6, 7).view(-1, points, points), (size, size)).flatten(1)


def misfit(paint: Tensor, wanted: Tensor, look: StrokeLook) -> Tensor:  # [C, ...] each -> [...]
    """The priority that paint loses by being unlike the photo, so that joins follow outlines."""
    luma, chroma = look.misfit
    weights = constant((luma, chroma, chroma)[: len(paint)], paint.ndim, paint.device)
    return (paint - wanted).abs_().mul_(weights).sum(0).sub_(luma * look.misfit_slack).clamp_(min=0)


@functools.lru_cache(32)
def _outlines(points: int, slimness: float, raggedness: float, device: torch.device) -> tuple[Tensor, Tensor]:
    """A round dome that drops at its square's rim, [points²], and the shapes that narrow and ripple it."""
    along = (torch.arange(points) + 0.5) * 2 / points - 1
    v, u = (axis.flatten() for axis in torch.meshgrid(along, along, indexing="ij"))
    turn = torch.arange(RIPPLES)[:, None] * 2.4  # the golden angle, so that no two ripples line up
    phases = (u * turn.cos() + v * turn.sin()) * torch.linspace(math.pi, 4 * math.pi, RIPPLES)[:, None] + turn
    ripples = raggedness * phases.sin()
    shapes = torch.cat([(1 - slimness**2) * torch.stack([u * u, u * v, u * v, v * v]), ripples / 7.5])
    return (1 - u * u - v * v - u**16 - v**16 - ripples.sum(0)).to(device), shapes.to(device)


@functools.lru_cache(32)
def _smooth_enlargement(few: int, points: int, span: float, device: torch.device) -> Tensor:  # [few², points²]
    """From values at a block's points to a stroke `span` times as wide, keeping only their broadest variation."""
    coarse = F.adaptive_avg_pool2d(torch.eye(few**2).view(-1, 1, few, few), 3)
    along = ((torch.arange(points) + 0.5) * 2 / points - 1) * span
    grid = torch.stack(torch.meshgrid(along, along, indexing="xy"), -1).expand(len(coarse), -1, -1, -1)
    return snapped(F.grid_sample(coarse, grid, "bicubic", "border", False).flatten(1), 11).to(device)
