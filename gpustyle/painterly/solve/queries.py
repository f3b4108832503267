"""What each block of a level asks for."""

import functools
from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.ops.noise import stream, uniform
from gpustyle.ops.sampling import Pyramid, blur
from gpustyle.painterly.matching import Matching, describe_guides
from gpustyle.painterly.render.canvas import Canvas
from gpustyle.painterly.solve.lattice import Blocks
from gpustyle.painterly.target.orientation import Orientation
from gpustyle.painterly.target.prepare import Target


@dataclass(frozen=True)
class Queries:
    blocks: Blocks
    paint: Tensor  # [C, P, N]
    guides: Tensor | None  # [G, P, N]
    descriptors: Tensor  # [N, D], of both, on the blocks' own axes
    axes: Tensor | None  # [2, 2, N]: across each block's strokes, and along them; None if patches do not turn
    certainty: Tensor | None  # [N], of those axes


def make_queries(
    blocks: Blocks,
    target: Target,
    canvas: Canvas,
    orientation: Orientation | None,
    matching: Matching,
    variation: float,
    seed: int,
) -> Queries:
    level, wanted = blocks.level, _wanted(blocks, target, canvas, variation, seed)
    axes, certainty = orientation.at(blocks.centres, level.flow_width) if orientation else (None, None)
    placements = None if axes is None else torch.cat([axes, blocks.centres[None]])

    def read(image: Pyramid) -> tuple[Tensor, Tensor]:  # upright, and turned
        plain = blocks.read(image)
        return plain, plain if placements is None else image.patches(placements, level.size, level.points)

    paint, turned = read(wanted)
    guides, (descriptors, _) = None, matching.describe(turned)
    if target.guides and level.brush.guide_weight:
        guides, turned = read(target.guides)
        descriptors = torch.cat([descriptors, describe_guides(turned, level.points) * level.brush.guide_weight], 1)
    return Queries(blocks, paint, guides, descriptors, axes, certainty)


def _wanted(blocks: Blocks, target: Target, canvas: Canvas, variation: float, seed: int) -> Pyramid:
    """The target, with some of the strokes already on the canvas and a little noise."""
    level, brush = blocks.level, blocks.level.brush
    if not (brush.retention or brush.jitter):
        return target.paint
    wanted = photo = target.paint.octave_for(level.size / level.points)
    if brush.retention:
        strokes = Pyramid(canvas.paint.octave_for(level.size / level.points) - photo).band(0, 2)
        wanted = wanted.add(strokes, alpha=brush.retention)
    if brush.jitter:
        noise = _luma_noise(stream(seed, level.number, 2), photo.shape, photo.device)
        wanted = wanted.add(noise, alpha=brush.jitter * variation)
    return Pyramid(wanted, target.paint.extent)


@functools.lru_cache(16)
def _luma_noise(seed: int, shape: torch.Size, device: torch.device) -> Tensor:  # [C, H, W], about 1 in strength
    noise = torch.zeros(shape, device=device)
    white = uniform(seed, torch.arange(shape[1:].numel(), device=device)).view(1, *shape[1:]) - 0.5
    noise[:1] = 1.7 * (white + 2.5 * blur(white))
    return noise
