"""What a choice of candidates costs: the Markov network of one level."""

import functools
import math

import torch
from torch import Tensor

from gpustyle.ops.belief import Network
from gpustyle.ops.chunks import chunks
from gpustyle.ops.exact import product, widened
from gpustyle.ops.sampling import constant, point_of
from gpustyle.painterly.matching import Matching, rims_of
from gpustyle.painterly.render.canvas import Canvas
from gpustyle.painterly.solve.queries import Queries
from gpustyle.painterly.source.bank import read_patches
from gpustyle.painterly.source.prepare import Source
from gpustyle.settings.painterly import PainterlySettings


class Costs:
    def __init__(
        self, queries: Queries, canvas: Canvas, source: Source, matching: Matching, settings: PainterlySettings
    ) -> None:
        self._queries, self._source, self._matching, self._settings = queries, source, matching, settings
        blocks, device = queries.blocks, queries.paint.device
        self._level, self._graph, self._bank = blocks.level, blocks.graph, source.banks[blocks.level.number]
        if not settings.layers:  # which alone keep their shapes fixed
            self._graph = self._graph.without_loops()
        self._channel_weights = constant(matching.weights, 4, device)

        # Cost 3 and the fit are both squared differences, so they are one, from a weighted mean, plus a constant.
        goal, self._weights = queries.paint, None
        if not canvas.is_bare:
            on_canvas = settings.canvas_cost * _rim(self._level.points, self._level.shared_points, device)
            if not settings.layers:  # which leave nothing bare
                on_canvas = on_canvas * blocks.read(canvas.coverage)[0].gt_(0.5)
            self._weights = on_canvas + settings.fit_cost  # [P, N or 1]
            goal = torch.lerp(goal, blocks.read(canvas.paint), on_canvas / self._weights.clamp(min=1e-12))
        elif settings.fit_cost:
            self._weights = constant((settings.fit_cost,), 2, device)
        self._goal = goal[:, :, None] * self._channel_weights

    def network(self, candidates: Tensor, found: Tensor | None) -> Network:  # [3, 2, K, N], [K, N]
        """`found` are the candidates' places in the bank, if they all come straight from it."""
        (count, nodes), level, rims = candidates.shape[2:], self._level, self._bank.rims
        if rims is not None and found is not None:
            unary, pairwise = candidates.new_zeros(count, nodes), self._between_patterns(found, rims)
            if self._weights is not None:  # only the blocks beside coarser paint have a cost of their own
                paying = self._weights.expand(-1, nodes).amax(0).nonzero()[:, 0]
                for part in chunks(len(paying), 2 * count * level.points**2, candidates.device):
                    unary[:, paying[part]] = self._own_costs(candidates, paying[part])
        else:
            unary = candidates.new_empty(count, nodes)
            painted = candidates.new_empty(4, nodes, count, len(self._goal), level.shared_points, level.points)
            for part in chunks(nodes, 2 * count * len(self._goal) * level.points**2, candidates.device):
                unary[:, part] = self._own_costs(candidates, part, painted[:, part].permute(0, 3, 4, 5, 2, 1))
            pairwise = self._between_paint(candidates, painted.flatten(0, 1).flatten(2))
        if self._bank.traits:
            traits = self._bank.traits.at(candidates[2])  # a patch from the bank is already turned to the lines
            unary.add_(self._flaws(traits, candidates) if found is None else traits[0], alpha=level.points**2)
        return Network(self._graph, unary, pairwise)

    def with_carried(self, candidates: Tensor, carried: Tensor, leave_cost: float) -> tuple[Tensor, Network]:
        """[3, 2, K, N] and an earlier frame's patches, [3, 2, N] -> K + 1 candidates, of which the rest cost more."""
        is_clear = self._bank.is_clear(carried[2])
        candidates = torch.cat([candidates, torch.where(is_clear, carried, candidates[:, :, 0])[:, :, None]], 2)
        network = self.network(candidates, None)
        network.unary[:-1].add_(is_clear, alpha=leave_cost * (self._bank.variation * self._level.points) ** 2)
        return candidates, network

    def _own_costs(self, candidates: Tensor, part: slice | Tensor, rims: Tensor | None = None) -> Tensor:  # -> [K, n]
        """Cost 3 and the fit, of some of the blocks. What their candidates paint along their sides goes in `rims`."""
        queries, level, fit_cost, candidates = (
            self._queries,
            self._level,
            self._settings.fit_cost,
            candidates[..., part],
        )
        paint = read_patches(self._source.atlas.paint, candidates, level)
        gain, offset, correction_cost = self._matching.correct(paint, queries.paint[:, :, None, part])
        paint = paint.mul_(gain) if offset is None else offset.addcmul(paint, gain).mul_(self._channel_weights)
        if rims is not None:
            rims_of(paint, level, rims)
        if self._weights is None:
            return torch.zeros_like(gain[0, 0])
        weights = self._weights.expand(-1, len(queries.blocks))[:, None, part]
        if level.brush.boldness:
            own = (paint - paint.mean(1, keepdim=True)).square_().sum((0, 1))
        costs = paint.sub_(self._goal[..., part]).square_().mul_(weights).sum((0, 1))
        if level.brush.boldness:
            costs.sub_(own, alpha=fit_cost * level.brush.boldness)
        if correction_cost is not None:
            costs.add_(correction_cost, alpha=fit_cost)
        if self._source.guides and queries.guides is not None:
            guides = read_patches(self._source.guides, candidates, level)
            costs.add_(
                guides.sub_(queries.guides[:, :, None, part]).square_().sum((0, 1)),
                alpha=fit_cost * level.brush.guide_weight**2,
            )
        return costs

    def _flaws(self, traits: Tensor, candidates: Tensor) -> Tensor:  # [3, K, N], [3, 2, K, N] -> [K, N]
        """For each point: the painting's own flaws, and strokes across the photo's lines, as when carried on."""
        (flaws, cos, sin), axes, certainty = traits, self._queries.axes, self._queries.certainty
        if axes is None or certainty is None:
            return flaws
        x, y = (candidates[0] * axes[0, 0]).addcmul_(candidates[1], axes[0, 1])
        along = cos.mul(x).addcmul_(sin, y).div_(x.square().addcmul_(y, y))
        crossing = cos.hypot(sin).add_(cos).addcmul_(along, x, value=-2)
        return flaws.addcmul_(crossing, certainty, value=self._settings.look.crossing_cost)

    def _between_paint(self, candidates: Tensor, rims: Tensor) -> Tensor:  # rims [4 * N, K, S] -> [K, K, E]
        """Costs 1 and 2, and the reward for one patch running across both blocks."""
        graph, settings, count = self._graph, self._settings, candidates.shape[2]
        radii = constant((self._matching.repeat_radius, 1), 4, rims.device)
        reward = settings.look.continuity * self._bank.variation**2 * bool(settings.continuations)
        pairwise = candidates.new_empty(count, count, len(graph.is_link))
        for part in chunks(len(graph.is_link), 4 * count * max(count, rims.shape[2]), candidates.device):
            both = widened(rims.index_select(0, graph.sides[:, part].flatten()))
            (even, odd), (even_squares, odd_squares) = both.chunk(2), both.square().sum(2).chunk(2)
            seams = (even_squares[:, :, None] + odd_squares[:, None]).baddbmm_(even, odd.mT, alpha=-2)
            cost = torch.mul(seams.permute(1, 2, 0), settings.seam_cost, out=pairwise[..., part])

            # The odd block's patch may be centred where the even one's is, or where that would go on to.
            even, odd = candidates.gather(3, graph.ends[:, part].flatten().expand(3, 2, count, -1)).chunk(2, 3)
            x, y = (point_of(even[:, :, None], self._steps[..., part])[:, :, :, None] - odd[2][:, None, None]).abs_()
            repeats, carries_on = x.clamp_(min=y).lt_(radii)
            cost.add_(repeats, alpha=settings.repeat_cost).sub_(carries_on, alpha=reward).mul_(graph.is_link[part])
        return pairwise

    def _between_patterns(self, found: Tensor, rims: Tensor) -> Tensor:  # [K, N], [4 * M, S] -> [K, K, E]
        """Costs 1 and 2 again, in a quarter of the time: each seam is a product of two rims from the bank."""
        graph, settings, (count, nodes) = self._graph, self._settings, found.shape
        intensities = self._queries.paint[0].square().sum(0).sqrt_().mul_(math.sqrt(settings.seam_cost))
        scales, repeat_costs = intensities[graph.ends] * graph.is_link, settings.repeat_cost * graph.is_link
        first_rows, by_node = graph.sides // nodes * (len(rims) // 4), found.T.int().contiguous()
        pairwise = intensities.new_empty(count, count, len(graph.is_link))
        for part in chunks(len(graph.is_link), 2 * count * max(count, rims.shape[1]), found.device):
            patches = by_node.index_select(0, graph.ends[:, part].flatten()).view(2, -1, count)
            rows, scale = (patches + first_rows[:, part, None].int()).flatten(), scales[:, part]
            both = rims.index_select(0, rows).view(*patches.shape, -1)
            squares = (
                self._bank.rim_squares.index_select(0, rows)
                .view_as(patches)
                .mT.contiguous()
                .mul_(scale.square()[:, None])
            )
            cost = product(both[0], both[1].mT).flatten(1)[None].mT.contiguous().view(count, count, -1)
            torch.addcmul(squares[0, :, None], cost, scale[0] * scale[1], value=-2, out=cost).add_(squares[1])
            even, odd = patches.mT.contiguous().float()
            same = torch.eq(even[:, None], odd, out=torch.empty_like(cost))
            torch.addcmul(cost, same, repeat_costs[part], out=pairwise[..., part])
        return pairwise

    @functools.cached_property
    def _steps(
        self,
    ) -> Tensor:  # [2, 2, 1, E]: none, and that from the centre of each edge's even block to its odd one's
        centres = self._queries.blocks.centres[:, self._graph.ends]
        return (centres - centres[:, :1])[:, :, None]


@functools.cache
def _rim(points: int, shared: int, device: torch.device) -> Tensor:  # [P, 1], 1 where a block overlaps its neighbours
    rim = torch.ones(points, points)
    rim[shared : points - shared, shared : points - shared] = 0
    return rim.view(-1, 1).to(device)
