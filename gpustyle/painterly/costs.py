"""What a choice of candidates costs: the Markov network of one level.

N blocks have K candidates each, compared in C channels at P points.
"""

import functools

import torch
from torch import Tensor

from gpustyle.ops.belief import Field
from gpustyle.ops.chunks import chunks
from gpustyle.ops.orientation import axes_across
from gpustyle.ops.sampling import Pyramid, moved, upright
from gpustyle.painterly.canvas import Canvas
from gpustyle.painterly.lattice import Blocks, Level
from gpustyle.painterly.library import Library, Shelf
from gpustyle.settings.painterly import PainterlySettings

CROSSING, FAINT_FLOW = 0.15, 0.01  # the cost of strokes that cross the photo's lines, and lines at which it is half
CONTINUITY = 15  # the reward for one patch running across two blocks, in squares of the shelf's variation


class Costs:
    def __init__(
        self,
        blocks: Blocks,
        aim: Pyramid,
        flow: Tensor | None,
        canvas: Canvas,
        shelf: Shelf,
        library: Library,
        settings: PainterlySettings,
    ) -> None:
        self._blocks, self._shelf, self._atlas, self._settings = blocks, shelf, library.atlas.pyramid, settings
        self._flow, self._library = flow, library
        level, where = blocks.level, upright(blocks.centres)
        self.wanted = aim.patches(where, level.size, level.points)  # [N, C, P]
        self._beneath = canvas.pyramid.patches(where, level.size, level.points) * shelf.match.weights
        painted = Pyramid((canvas.owner > 0)[None].float()).patches(where, level.size, level.points) > 0.5
        self._meets_canvas = painted * _rim(level, where.device)  # [N, 1, P]

    def network(self, candidates: Tensor) -> Field:  # [N, K, 3, 2]
        unary, strips = self._own_costs(candidates)
        if self._flow is not None:
            unary.add_(self._crossing(candidates, self._flow).T, alpha=CROSSING * self._shelf.level.points**2)
        return Field(unary, self._shared_costs(candidates, strips), self._blocks.neighbours, self._blocks.is_even)

    def _own_costs(self, candidates: Tensor) -> tuple[Tensor, Tensor]:
        """Cost 3 and the fit, [K, N]; and what each candidate paints along its four sides, [4, N, K, S]."""
        shelf, level, settings = self._shelf, self._shelf.level, self._settings
        nodes, count = candidates.shape[:2]
        channels, points, shared = self.wanted.shape[1], level.points, level.shared_points
        unary = candidates.new_empty(count, nodes)
        strips = candidates.new_empty(4, nodes, count, channels, shared, points)  # right, below, left, above
        for part in chunks(nodes, count * channels * points**2, candidates.device):
            wanted, patches = self.wanted[part, None], self._atlas.patches(candidates[part], level.size, points)
            gain, offset = shelf.match.adjust(patches, wanted)
            paint = torch.addcmul(offset * shelf.match.weights, patches, gain * shelf.match.weights)
            against_canvas = (paint - self._beneath[part, None]).square_().mul_(self._meets_canvas[part, None])
            cost = against_canvas.sum((2, 3)).mul_(settings.canvas_cost)
            if settings.fit_cost:
                misfit = (paint - wanted * shelf.match.weights).square_().sum((2, 3)) + shelf.match.strain(
                    patches, wanted
                )
                cost.add_(misfit, alpha=settings.fit_cost)
            if shelf.flaws:
                cost.add_(shelf.flaws.at(candidates[part, :, 2].flatten(0, 1)).view_as(cost), alpha=points**2)
            unary[:, part] = cost.T
            square = paint.unflatten(-1, (points, points))
            for axis, lines in enumerate([square.mT, square]):
                strips[axis, part], strips[axis + 2, part] = lines[..., points - shared :, :], lines[..., :shared, :]
        return unary, strips.flatten(3)

    def _crossing(self, candidates: Tensor, flow: Tensor) -> Tensor:  # -> [N, K]
        """How much each candidate's strokes run across the photo's lines, as a patch that is carried on may do."""
        (x, y), places = axes_across(flow)[:, 0, :, None, None].unbind(1), candidates[:, :, 2]
        x, y = (x * candidates[:, :, 0]).addcmul_(y, candidates[:, :, 1]).unbind(2)  # across the lines, in the atlas
        strokes = self._library.brushwork.flow.at(places.flatten(0, 1), self._shelf.level.flow_width).view_as(places)
        along = (x * x - y * y) * strokes[..., 0] + 2 * x * y * strokes[..., 1]
        clarity = flow.norm(dim=1, keepdim=True)
        return (strokes.norm(dim=2) - along) * (clarity / (clarity + FAINT_FLOW))

    def _shared_costs(self, candidates: Tensor, strips: Tensor) -> Tensor:  # -> [2, K, K, N]
        """Costs 1 and 2, with the neighbour to the right and the one below."""
        blocks, settings = self._blocks, self._settings
        nodes, count = candidates.shape[:2]
        sources = candidates[:, :, 2].permute(2, 1, 0).contiguous()  # [2, K, N]
        # By tone, patches from nearly the same place look the same.
        alike = blocks.level.stride / 2 if settings.match == "tone" else 0.5
        has_neighbour = blocks.neighbours[:2] != torch.arange(nodes, device=candidates.device)
        pairwise = candidates.new_empty(2, count, count, nodes)
        for part in chunks(nodes, 2 * count * max(count, strips.shape[-1]), candidates.device):
            for axis, other in enumerate(blocks.neighbours[:2, part]):
                seams = _squared_distances(strips[axis, part], strips[axis + 2].index_select(0, other))
                cost = seams.permute(1, 2, 0).contiguous().mul_(settings.seam_cost)
                theirs = sources.index_select(2, other)
                cost.add_(_same_place(sources[..., part], theirs, alike), alpha=settings.repeat_cost)
                if settings.continuations:
                    ahead = moved(candidates[part], (blocks.centres[other] - blocks.centres[part])[:, None])
                    carries_on = _same_place(ahead[:, :, 2].permute(2, 1, 0).contiguous(), theirs, 1)
                    cost.add_(carries_on, alpha=-CONTINUITY * self._shelf.variation**2)
                torch.mul(cost, has_neighbour[axis, part], out=pairwise[axis, ..., part])
        return pairwise


def _same_place(first: Tensor, second: Tensor, within: float) -> Tensor:  # [2, K, N] each -> [K, K, N], 0 or 1
    apart = (first[:, :, None] - second[:, None]).abs_()
    return torch.maximum(apart[0], apart[1]).lt_(within)


def _squared_distances(first: Tensor, second: Tensor) -> Tensor:  # [N, K, S] each -> [N, K, K]
    lengths = first.square().sum(2)[:, :, None] + second.square().sum(2)[:, None]
    return lengths.baddbmm_(first, second.mT, alpha=-2)


@functools.cache
def _rim(level: Level, device: torch.device) -> Tensor:  # [P], 1 where a block overlaps its neighbours
    inner = slice(level.shared_points, level.points - level.shared_points)
    rim = torch.ones(level.points, level.points)
    rim[inner, inner] = 0
    return rim.flatten().to(device)
