"""What a choice of candidates costs: the Markov network of one level.

N blocks have K candidates each, compared in C channels at P points.
"""

import torch
from torch import Tensor

from gpustyle.ops.belief import Field
from gpustyle.ops.chunks import chunks
from gpustyle.ops.sampling import Pyramid, upright
from gpustyle.painterly.canvas import Canvas
from gpustyle.painterly.lattice import Blocks, Level
from gpustyle.painterly.library import Shelf
from gpustyle.settings.painterly import PainterlySettings
from gpustyle.painterly.tune import X


class Costs:
    def __init__(
        self,
        blocks: Blocks,
        wanted: Tensor,  # [N, C, P], the photo's blocks
        canvas: Canvas,
        shelf: Shelf,
        atlas: Pyramid,
        settings: PainterlySettings,
    ) -> None:
        self._wanted, self._shelf, self._atlas, self._settings = wanted, shelf, atlas, settings
        self.neighbours = blocks.neighbours
        level = blocks.level
        painted = Pyramid(torch.cat([canvas.image, (canvas.owner > 0)[None]]))
        under = painted.patches(upright(blocks.centres), level.size, level.points)
        self._under, self._counted = under[:, :-1], (under[:, -1:] > 0.5) * _rim(level, wanted.device)

    def field(self, candidates: Tensor) -> Field:  # [N, K, 3, 2]
        level, settings = self._shelf.level, self._settings
        nodes, count = candidates.shape[:2]
        channels, shared = self._wanted.shape[1], level.shared_points
        unary = candidates.new_empty(count, nodes)
        # What each candidate paints where it meets the block to its right, below, left and above.
        strips = candidates.new_empty(4, nodes, count, channels, shared, level.points)
        for part in chunks(nodes, count * channels * level.points**2, candidates.device):
            wanted = self._wanted[part, None]
            paint = self._atlas.patches(candidates[part], level.size, level.points)
            gain, offset = self._shelf.match.adjust(paint, wanted)
            raw = paint
            paint = torch.addcmul(offset, paint, gain)
            cost = settings.canvas_cost * squared_difference(paint, self._under[part, None], self._counted[part, None])
            if settings.fit_cost:
                cost += settings.fit_cost * squared_difference(paint, wanted)
                cost += X.colour_cost * level.points**2 * (raw.mean(-1) - wanted.mean(-1)).square().sum(-1)
            unary[:, part] = cost.T
            square = paint.unflatten(-1, (level.points, level.points))
            for side, turned in enumerate([square.mT, square]):
                strips[side, part], strips[side + 2, part] = turned[..., level.points - shared :, :], turned[..., :shared, :]

        pairwise = candidates.new_empty(2, count, count, nodes)
        sources, strips = candidates[:, :, 2].permute(2, 1, 0).contiguous(), strips.flatten(3)  # [2, K, N], [4, N, K, S]
        alike = 0.5 if settings.match == "pattern" else level.stride / 2
        own = torch.arange(nodes, device=candidates.device)
        for part in chunks(nodes, 2 * count * max(count, strips.shape[-1]), candidates.device):
            for axis in (0, 1):
                other = self.neighbours[axis, part]
                cost = seam_costs(strips[axis, part], strips[axis + 2].index_select(0, other)).mul_(settings.seam_cost)
                cost = cost.permute(1, 2, 0).contiguous()
                cost.add_(repeats(sources[..., part], sources.index_select(2, other), alike), alpha=settings.repeat_cost)
                torch.mul(cost, other != own[part], out=pairwise[axis, ..., part])
        return Field(unary, pairwise, self.neighbours)


def repeats(first: Tensor, second: Tensor, within: float) -> Tensor:  # [2, K, N] each -> bool [K, K, N]
    """Cost 1: whether two patches come from the same place in the painting."""
    apart = (first[:, :, None] - second[:, None]).abs_()
    return torch.maximum(apart[0], apart[1]) < within


def seam_costs(first: Tensor, second: Tensor) -> Tensor:  # [N, K, S] each -> [N, K, K]
    """Cost 2: the squared difference of two strips."""
    lengths = first.square().sum(2)[:, :, None] + second.square().sum(2)[:, None]
    return lengths.baddbmm_(first, second.mT, alpha=-2)


def squared_difference(paint: Tensor, other: Tensor, counted: Tensor | None = None) -> Tensor:  # [..., C, P] -> [...]
    """Cost 3, against the canvas where it is `counted`, and the fit to the photo."""
    difference = (paint - other).square_()
    return (difference if counted is None else difference.mul_(counted)).sum((-2, -1))


def _rim(level: Level, device: torch.device) -> Tensor:  # [P], 1 where a block overlaps its neighbours
    inner = slice(level.shared_points, level.points - level.shared_points)
    rim = torch.ones(level.points, level.points, device=device)
    rim[inner, inner] = 0
    return rim.flatten()
