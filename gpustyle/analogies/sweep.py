"""Solving one window of one level again: a Markov network over the blocks that are not yet settled."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.analogies.example import BLOCK, Example, describe, rows_of, steps_across
from gpustyle.ops.belief import Graph, Network, propagate_beliefs
from gpustyle.ops.chunks import chunks
from gpustyle.ops.exact import snapped
from gpustyle.ops.sampling import constant
from gpustyle.settings.analogy import AnalogySettings

SETTLED = 0.002  # a block with no seam and a smaller error than this is left alone
FAINT_SEAM = 0.25  # and so is one with a seam, under this share of it
DAMPING = 0.2
# Steps back from a block, down and across. Of two blocks with one source only the later pays, or both would leave it.
ECHO_STEPS = (0, 0, 0, 0, 4, 8, 12, 17, 3, 7, 3, 7), (4, 8, 12, 17, 0, 0, 0, 0, 3, 7, -3, -7)
ECHO_RADIUS, ECHO_COST, MOST_ECHO_COST = 3, 12.0, 0.02  # the cost is for each unit of the patch's contrast
BOLD, ECHO_PIXELS = 0.0004, 20_000  # fainter paint may repeat, and so may the broad shapes of a smaller level
RING = 2  # pixels around a window, which are read and not solved


class Sweep:
    def __init__(self, example: Example, places: Tensor | None, guides: Tensor, settings: AnalogySettings) -> None:
        """`places` are [H, W] and `guides` [G, H, W], with even sides. At the very start there are no places."""
        self._example, self._places, self._settings, device = example, places, settings, guides.device
        height, width = self._size = guides.shape[1:]
        paint = guides.new_zeros(height * width, example.colours) if places is None else self._vote(places)
        self._wanted = torch.cat([paint, guides.flatten(1).T], 1)
        self._tolerance = SETTLED * min(height * width / 100_000, 1)  # on a coarse level every block may search
        self._block = steps_across(width, -1, BLOCK, device)
        rows, columns = (torch.arange(RING, side - RING, 2, device=device) for side in (height, width))
        self._pixels = columns.add(rows[:, None], alpha=width)  # [h, w]: where each block is
        self._nodes, self._fits_badly = self._unsettled()

    def solve(self, penalties: Tensor) -> Tensor:  # [M], for each of the example's places -> places [H, W]
        if self._places is not None and not len(self._nodes):
            return self._places
        example, pixels = self._example, self._pixels.flatten()[self._nodes]
        candidates = self._candidates(pixels, penalties)
        unary = torch.cat([self._errors(candidates[part], part) for part in self._parts(candidates.shape[1])])
        if self._places is not None:
            candidates, unary = self._with_nudge(candidates, unary)
        unary += rows_of(penalties, candidates)
        if self._places is not None and self._places.numel() > ECHO_PIXELS:
            self._charge_echoes(pixels, candidates, unary)
        graph = self._graph()
        network = Network(graph, unary.T.contiguous(), self._seams(graph, candidates))
        chosen = candidates.gather(1, propagate_beliefs(network, self._settings.iterations, DAMPING)[:, None])

        places = example.bank[:1].repeat(self._size) if self._places is None else self._places.clone()
        own, theirs = (steps_across(pitch, 0, 2, pixels.device) for pitch in (self._size[1], example.pitch))
        places.view(-1)[pixels[:, None] + own] = example.inside(chosen + theirs)
        return places

    def _candidates(self, pixels: Tensor, penalties: Tensor) -> Tensor:  # [N] -> [N, K]
        """Only the blocks that fit badly search. One that merely has a seam makes do with the patches around it."""
        example, count, has_paint = self._example, self._settings.candidates, self._places is not None
        searching = self._fits_badly.nonzero()[:, 0]
        if has_paint:
            carried = self._carried_on(pixels)
            candidates = torch.cat([carried, carried[:, :1].expand(-1, count)], 1)
        else:
            candidates = pixels.new_empty(len(pixels), count)
        if len(searching):
            parts = chunks(len(searching), 2 * BLOCK**2 * self._wanted.shape[1], pixels.device)
            blocks = (rows_of(self._wanted, pixels[searching[part], None] + self._block) for part in parts)
            queries = torch.cat([describe(each, example.colours) for each in blocks])
            candidates[searching, -count:] = example.nearest(queries, count, penalties, has_paint)
        return candidates

    def _vote(self, places: Tensor) -> Tensor:  # -> [H * W, C]
        """The mean of what the pixels around would put at each. A block is held to this, and so to its neighbours."""
        example, padded = self._example, F.pad(places, (2, 2, 2, 2))
        total, (height, width) = rows_of(example.paint, places.flatten()), places.shape
        for down, across in (-2, -1), (-1, 2), (1, -2), (2, 1):
            theirs = padded[2 + down : 2 + down + height, 2 + across : 2 + across + width]
            total += rows_of(
                example.paint, torch.where(theirs > 0, theirs - (down * example.pitch + across), places).flatten()
            )
        return total.div_(5)

    def _unsettled(self) -> tuple[Tensor, Tensor]:  # -> [N], into the grid of blocks; bool [N]
        pixels = self._pixels.flatten()
        if self._places is None:
            return torch.arange(len(pixels), device=pixels.device), torch.ones_like(pixels, dtype=torch.bool)
        carried = self._carried_on(pixels)
        has_seam = (carried != carried[:, :1]).any(1)
        own, theirs = (steps_across(pitch, 0, 2, pixels.device) for pitch in (self._size[1], self._example.pitch))
        errors = rows_of(self._example.table, carried[:, :1] + theirs).sub_(
            rows_of(self._wanted, pixels[:, None] + own)
        )
        errors = errors.square_().flatten(1).sum(1).div_(4 * self._tolerance)
        fits_badly = errors > 1
        nodes = (fits_badly | has_seam & (errors > FAINT_SEAM)).nonzero()[:, 0]
        return nodes, fits_badly[nodes]

    def _carried_on(self, pixels: Tensor) -> Tensor:  # [N] -> [N, 5]
        """Each block's own patch, and its four neighbours', as they would go on over it."""
        assert self._places is not None
        here, there = (
            constant((0, 2, 2 * pitch, -1, -pitch), 1, pixels.device, torch.int64)
            for pitch in (self._size[1], self._example.pitch)
        )
        return self._example.inside(rows_of(self._places.view(-1), pixels[:, None] + here).sub_(there))

    def _with_nudge(self, candidates: Tensor, unary: Tensor) -> tuple[Tensor, Tensor]:
        """The bank holds only some places, so the best candidate is also tried a pixel to each side."""
        pitch = self._example.pitch
        best = candidates.gather(1, unary.argmin(1, keepdim=True))
        nudged = self._example.inside(best + constant((1, pitch, -1, -pitch), 1, best.device, torch.int64))
        error, way = torch.cat([self._errors(nudged[part], part) for part in self._parts(4)]).min(1, keepdim=True)
        return torch.cat([candidates, nudged.gather(1, way)], 1), torch.cat([unary, error], 1)

    def _charge_echoes(self, pixels: Tensor, candidates: Tensor, unary: Tensor) -> None:  # [N], [N, K], [N, K]
        """Where the example has few patches for an outline, they would otherwise come back in a row along it."""
        assert self._places is not None
        example, contrast = self._example, rows_of(self._example.contrast, candidates)
        down, across = (constant(steps, 1, pixels.device, torch.int64) for steps in ECHO_STEPS)
        bold = (contrast[:, 0] > BOLD).nonzero()[:, 0]
        for part in chunks(len(bold), 2 * candidates.shape[1] * len(down), pixels.device):
            nodes = bold[part]
            earlier = rows_of(
                self._places.view(-1), (pixels[nodes, None] - down * self._size[1] - across).clamp_(min=0)
            )
            (y, x), (v, u) = (example.rows_and_columns(each.int()) for each in (candidates[nodes].T, earlier.T))
            apart = torch.maximum((y[:, None] - v).abs_(), (x[:, None] - u).abs_())  # [K, steps, n]
            echoes = apart.le_(ECHO_RADIUS).sum(1).T
            unary[nodes] += contrast[nodes].mul_(ECHO_COST).clamp_(max=MOST_ECHO_COST).mul_(echoes)

    def _errors(self, candidates: Tensor, part: slice) -> Tensor:  # [n, K] -> [n, K], the mean over a block's pixels
        errors = self._example.blocks(candidates).sub_(self._asked(part)[:, None])
        if self._places is None:
            errors = errors[..., self._example.colours :]
        return errors.square_().flatten(2).sum(2).div_(BLOCK**2)

    def _asked(self, part: slice) -> Tensor:  # [n, BLOCK², C]
        return rows_of(self._wanted, self._pixels.flatten()[self._nodes[part], None] + self._block)

    def _parts(self, count: int) -> list[slice]:
        return chunks(len(self._nodes), 2 * count * BLOCK**2 * self._wanted.shape[1], self._nodes.device)

    def _graph(self) -> Graph:
        columns = self._pixels.shape[1]
        cells = torch.stack([self._nodes % columns, self._nodes // columns])
        return Graph.on_grid(self._pixels.shape, cells, torch.ones_like(self._nodes, dtype=torch.bool)).without_loops()

    def _seams(self, graph: Graph, candidates: Tensor) -> Tensor:  # [N, K] -> [K, K, E]
        """Two neighbours are compared over the 2 x 2 pixels between their centres and the next."""
        example, settings, (nodes, count), device = self._example, self._settings, candidates.shape, candidates.device
        pitch = example.pitch
        # From a block to the top left of what it shares with the one to its right, below, left and above.
        corners = constant((1, pitch, -1, -pitch), 1, device, torch.int64)[graph.sides // nodes]
        square, pairwise = (
            steps_across(pitch, 0, 2, device),
            example.paint.new_empty(count, count, graph.sides.shape[1]),
        )
        for part in chunks(graph.sides.shape[1], 4 * count * max(count, 4 * example.colours), device):
            shared = rows_of(candidates, graph.ends[:, part]).add_(corners[:, part, None])  # [2, e, K]
            even, odd = both = snapped(rows_of(example.paint, shared[..., None] + square).flatten(3), 9)
            squares = both.square().sum(3)
            cost = (
                (squares[0, :, :, None] + squares[1, :, None])
                .baddbmm_(even, odd.mT, alpha=-2)
                .mul_(settings.seam_cost / 4)
            )
            apart = (shared[0, :, :, None] - shared[1, :, None]).abs_()
            repeats = apart == (corners[0, part] - corners[1, part]).abs_()[:, None, None]  # the very same patch
            cost.add_(apart.clamp_(max=1), alpha=settings.break_cost).add_(repeats, alpha=settings.repeat_cost)
            pairwise[..., part] = cost.permute(1, 2, 0)
        return pairwise
