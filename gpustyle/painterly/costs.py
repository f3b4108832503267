"""What a choice of candidates costs: the Markov network of one level.

N blocks have K candidates each, compared in C channels at P points.
"""

import functools

import torch
from torch import Tensor

from gpustyle.ops.belief import Field
from gpustyle.ops.chunks import chunks
from gpustyle.ops.sampling import Pyramid, upright
from gpustyle.painterly.aim import Aim
from gpustyle.painterly.canvas import Canvas
from gpustyle.painterly.lattice import Blocks, Level
from gpustyle.painterly.library import Library, Shelf
from gpustyle.settings.painterly import PainterlySettings

CROSSING = 0.15  # the cost, for each point, of strokes that cross the photo's lines
CONTINUITY = 15  # the reward for one patch running across two blocks, in squares of the shelf's variation


class Costs:
    def __init__(
        self, blocks: Blocks, aim: Aim, canvas: Canvas, shelf: Shelf, library: Library, settings: PainterlySettings
    ) -> None:
        self._blocks, self._aim, self._shelf, self._library, self._settings = blocks, aim, shelf, library, settings
        level, where = blocks.level, upright(blocks.centres)
        self.wanted = aim.picture.patches(where, level.size, level.points)  # [N, C, P]

        # Cost 3 and the fit are both squared differences, so they are one, from a weighted mean, plus a constant.
        painted = Pyramid((canvas.owner > 0)[None].float()).patches(where, level.size, level.points) > 0.5
        on_canvas = painted * (settings.canvas_cost * _rim(level, where.device))  # [N, 1, P]
        self._weights = on_canvas + settings.fit_cost
        beneath = canvas.pyramid.patches(where, level.size, level.points)
        self._goal = torch.lerp(self.wanted, beneath, on_canvas / self._weights.clamp(min=1e-12)) * shelf.match.weights
        right, below = blocks.neighbours[:2]
        self._opposite = torch.stack([right, below + len(blocks)])  # [2, N], into the left and then the upper strips

    def network(self, candidates: Tensor) -> Field:  # [N, K, 3, 2]
        unary, strips = self._own_costs(candidates)
        if self._shelf.flaws:
            places = candidates[:, :, 2].flatten(0, 1)
            unary.add_(self._shelf.flaws.at(places).view_as(unary), alpha=self._blocks.level.points**2)
        if self._aim.axes is not None:
            unary.add_(self._crossing(candidates, self._aim.axes), alpha=CROSSING * self._blocks.level.points**2)
        pairwise = self._shared_costs(candidates, strips)
        return Field(unary.T.contiguous(), pairwise, self._blocks.neighbours, self._blocks.is_even)

    def _own_costs(self, candidates: Tensor) -> tuple[Tensor, Tensor]:
        """Cost 3 and the fit, [N, K]; and what each candidate paints along its four sides, [4, N, K, S]."""
        match, level = self._shelf.match, self._blocks.level
        nodes, count = candidates.shape[:2]
        channels, points, shared = self.wanted.shape[1], level.points, level.shared_points
        unary = candidates.new_empty(nodes, count)
        strips = candidates.new_empty(4, nodes, count, channels, shared, points)  # right, below, left, above
        for part in chunks(nodes, count * channels * points**2, candidates.device):
            patches = self._library.atlas.pyramid.patches(candidates[part], level.size, points)
            gain, offset, strain = match.adjust(patches, self.wanted[part, None])
            paint = torch.addcmul(offset, patches, gain).mul_(match.weights)
            square = paint.unflatten(-1, (points, points))
            for axis, lines in enumerate([square.mT, square]):
                strips[axis, part], strips[axis + 2, part] = lines[..., points - shared :, :], lines[..., :shared, :]
            differences = paint.sub_(self._goal[part, None]).square_().mul_(self._weights[part, None])
            torch.add(differences.sum((2, 3)), strain, alpha=self._settings.fit_cost, out=unary[part])
        return unary, strips.flatten(3)

    def _crossing(self, candidates: Tensor, axes: Tensor) -> Tensor:  # -> [N, K]
        """How much each candidate's strokes run across the photo's lines, as a patch that is carried on may do."""
        across = axes[:, None, 0, :, None]
        x, y = (across[:, :, 0] * candidates[:, :, 0]).addcmul_(across[:, :, 1], candidates[:, :, 1]).unbind(2)
        strokes = self._library.brushwork.flow.at(candidates[:, :, 2].flatten(0, 1), self._blocks.level.flow_width)
        cos, sin = strokes.T.view(2, *x.shape)
        crossing = torch.hypot(cos, sin).addcmul_((y * y).addcmul_(x, x, value=-1), cos).addcmul_(x * y, sin, value=-2)
        return crossing.mul_(self._aim.certainty)

    def _shared_costs(self, candidates: Tensor, strips: Tensor) -> Tensor:  # -> [2, K, K, N]
        """Costs 1 and 2, with the neighbour to the right and the one below."""
        blocks, settings = self._blocks, self._settings
        nodes, count = candidates.shape[:2]
        x_axes, y_axes, sources = candidates.permute(2, 3, 1, 0).contiguous()  # [2, K, N] each
        # By tone, patches from nearly the same place look the same.
        alike = blocks.level.stride / 2 if settings.match == "tone" else 0.5
        pairwise = candidates.new_empty(2, count, count, nodes)
        for part in chunks(nodes, 2 * count * max(count, strips.shape[-1]), candidates.device):
            others = blocks.neighbours[:2, part]
            opposite = strips[2:].flatten(0, 1).index_select(0, self._opposite[:, part].flatten())
            seams = _squared_distances(strips[:2, part].flatten(0, 1), opposite).view(2, -1, count * count)
            cost = torch.mul(seams.mT.unflatten(1, (count, count)), settings.seam_cost, out=pairwise[..., part])
            theirs = sources.expand(2, -1, -1, -1).gather(3, others[:, None, None].expand(-1, 2, count, -1))
            cost.add_(_same_place(sources[None, ..., part], theirs, alike), alpha=settings.repeat_cost)
            if settings.continuations:
                x, y = blocks.steps[:2, part, None, None].permute(4, 0, 2, 3, 1)  # [2, 1, 1, N] each
                ahead = sources[..., part].addcmul(x_axes[..., part], x).addcmul_(y_axes[..., part], y)
                cost.add_(_same_place(ahead, theirs, 1), alpha=-CONTINUITY * self._shelf.variation**2)
            cost.mul_(blocks.has_neighbour[:2, None, None, part])
        return pairwise


def _same_place(first: Tensor, second: Tensor, within: float) -> Tensor:  # [axis, 2, K, N] -> [axis, K, K, N], 0 or 1
    x, y = (first[:, :, :, None] - second[:, :, None]).abs_().unbind(1)
    return torch.maximum(x, y).lt_(within)


def _squared_distances(first: Tensor, second: Tensor) -> Tensor:  # [N, K, S] each -> [N, K, K]
    lengths = first.square().sum(2)[:, :, None] + second.square().sum(2)[:, None]
    return lengths.baddbmm_(first, second.mT, alpha=-2)


@functools.cache
def _rim(level: Level, device: torch.device) -> Tensor:  # [P], 1 where a block overlaps its neighbours
    inner = slice(level.shared_points, level.points - level.shared_points)
    rim = torch.ones(level.points, level.points)
    rim[inner, inner] = 0
    return rim.flatten().to(device)
