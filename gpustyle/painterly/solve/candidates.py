"""The patches that each block chooses among."""

import functools

import torch
from torch import Tensor

from gpustyle.ops.nearest import FullSearch, GroupedSearch, spaced
from gpustyle.ops.sampling import moved
from gpustyle.painterly.render.canvas import Canvas
from gpustyle.painterly.solve.lattice import Blocks
from gpustyle.painterly.solve.queries import Queries
from gpustyle.painterly.source.bank import Bank
from gpustyle.settings.painterly import PainterlySettings

Searches = dict[int, GroupedSearch]  # by level
BATCHES = 3  # in which blocks that pay for reuse search
MOST_GUIDED_USES = 4  # that a batch is charged for, or a small scribble would be priced out


def placements_of(found: Tensor, axes: Tensor | None, bank: Bank) -> Tensor:  # [K, N], [2, 2, N] -> [3, 2, K, N]
    placements = bank.placements.gather(2, found.flatten().expand(3, 2, -1)).unflatten(2, found.shape)
    if axes is not None:  # from the block's turned axes back to the canvas's
        across, along = axes[:, :, None, None]
        torch.addcmul(across * placements[0], along, placements[1].clone(), out=placements[:2])
    return placements


class Continuations:
    """Offers each block its own patch, then its neighbours' and the one beneath it, carried on."""

    def __init__(self, blocks: Blocks, canvas: Canvas, bank: Bank) -> None:
        self._blocks, self._canvas, self._bank = blocks, canvas, bank

    def __call__(self, chosen: Tensor) -> Tensor:  # [3, 2, N] -> [3, 2, 5 or 6, N]
        donors, steps = self._donors
        offers = moved(chosen[:, :, donors], steps)
        if not self._canvas.is_bare:
            offers = torch.cat([offers, self._canvas.carried_on(self._blocks.centres)[:, :, None]], 2)
        return torch.where(self._bank.is_clear(offers[2]), offers, chosen[:, :, None])

    @functools.cached_property
    def _donors(self) -> tuple[Tensor, Tensor]:  # [5, N], and the steps from them, [2, 5, N]
        blocks = self._blocks
        donors = torch.cat([torch.arange(len(blocks), device=blocks.keys.device)[None], blocks.graph.neighbours])
        return donors, blocks.centres[:, None] - blocks.centres[:, donors]


def nearest_patches(queries: Queries, bank: Bank, searches: Searches, settings: PainterlySettings) -> Tensor:
    """[N, K] indices into the bank, nearest first. A grouped search that is fitted here is added to `searches`."""
    level, asked = queries.blocks.level, queries.descriptors
    if level.brush.reuse_cost:
        return _search_in_batches(queries, bank, settings)
    if settings.search == "exact":
        return FullSearch(bank.descriptors, settings.candidates, bank.penalties)(asked)
    if level.number not in searches:
        # Other tiles will ask for what this sample lacks, so some groups are given to the patches themselves.
        typical = asked if settings.resolution else torch.cat([asked, spaced(bank.descriptors, len(asked) // 4 + 256)])
        searches[level.number] = GroupedSearch.fit(
            typical, bank.descriptors, settings.candidates, bank.penalties, settings.groups, settings.shortlist
        )
    return searches[level.number](asked, may_wait=not settings.layers)


def _search_in_batches(queries: Queries, bank: Bank, settings: PainterlySettings) -> Tensor:
    """The few large blocks search in turn, and each batch makes the places that it takes dearer for the next."""
    blocks, level = queries.blocks, queries.blocks.level
    order = blocks.keys.argsort(stable=True)
    places, radius = bank.placements[2], settings.look.reuse_radius * level.stride
    search = FullSearch(bank.descriptors, settings.candidates, bank.penalties, settings.search == "exact")
    batches, used = queries.descriptors[order].chunk(BATCHES), blocks.is_used[order].chunk(BATCHES)
    found = [search(batches[0])]
    for batch, were_used in zip(batches[1:], used, strict=False):
        taken = torch.where(were_used, places[:, found[-1][:, 0]], -2 * radius)
        x, y = (taken[..., None] - places[:, None]).square_()
        uses = x.add_(y).lt_(radius**2).sum(0)
        search.penalise(uses.clamp_(max=MOST_GUIDED_USES) if settings.guide else uses, level.brush.reuse_cost)
        found.append(search(batch))
    return torch.cat(found)[order.argsort()]
