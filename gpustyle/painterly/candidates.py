"""The patches that each block chooses among."""

import torch
from torch import Tensor

from gpustyle.ops.nearest import FullSearch, GroupedSearch, spaced
from gpustyle.ops.noise import random_bits, stream
from gpustyle.ops.sampling import moved, upright
from gpustyle.painterly.aim import Aim
from gpustyle.painterly.atlas import Atlas
from gpustyle.painterly.canvas import Canvas
from gpustyle.painterly.lattice import Blocks
from gpustyle.painterly.library import Shelf
from gpustyle.settings.painterly import PainterlySettings

Searches = dict[int, GroupedSearch]  # by level
WEAR_RADIUS = 1.2  # in strides
TURNS = 4


class Finder:
    def __init__(self, atlas: Atlas, searches: Searches, settings: PainterlySettings) -> None:
        self._atlas, self._settings = atlas, settings
        self.searches = dict(searches)

    def nearest_patches(self, blocks: Blocks, aim: Aim, shelf: Shelf) -> Tensor:  # [N, K, 3, 2], nearest first
        level, axes = blocks.level, aim.axes
        where = upright(blocks.centres) if axes is None else torch.cat([axes, blocks.centres[:, None]], 1)
        queries, _ = shelf.match.describe(aim.picture.patches(where, level.size, level.points))
        found = self._search(queries, blocks, shelf)
        placements = shelf.placements.index_select(0, found.flatten()).unflatten(0, found.shape)
        if axes is not None:  # from the block's turned axes back to the canvas's
            across, along = axes[:, None, :, :, None].unbind(2)
            placements[:, :, :2] = (across * placements[:, :, :1]).addcmul_(along, placements[:, :, 1:2])
        return placements

    def continuations(self, blocks: Blocks, chosen: Tensor, canvas: Canvas, shelf: Shelf) -> Tensor:  # [N, 6, 3, 2]
        """Each block's `chosen` patch [N, 3, 2], then its neighbours' and the one beneath it, carried on."""
        beside = moved(chosen[blocks.neighbours], -blocks.steps).transpose(0, 1)
        offers = torch.cat([chosen[:, None], beside, canvas.carried_on(blocks.centres)[:, None]], 1)
        return torch.where(self._atlas.is_clear(offers[:, :, 2], shelf.reach)[..., None, None], offers, chosen[:, None])

    def _search(self, queries: Tensor, blocks: Blocks, shelf: Shelf) -> Tensor:  # [N, D] -> [N, K]
        level, settings = blocks.level, self._settings
        if level.brush.wear:
            return self._search_in_turns(queries, blocks, shelf)
        if settings.search == "exact":
            return FullSearch(shelf.descriptors, settings.candidates, shelf.penalties)(queries)
        if level.number not in self.searches:
            # Other tiles will ask for what this sample lacks, so some groups are given to the patches themselves.
            spare = 0 if settings.resolution else len(queries) // 4 + 256
            typical = torch.cat([queries, spaced(shelf.descriptors, spare)]) if spare else queries
            fitted = GroupedSearch.fit(typical, shelf.descriptors, shelf.penalties, settings.groups, settings.shortlist)
            self.searches[level.number] = fitted
        return self.searches[level.number](queries, settings.candidates)

    def _search_in_turns(self, queries: Tensor, blocks: Blocks, shelf: Shelf) -> Tensor:
        """The few large blocks search in batches, and each batch wears out the places that it takes."""
        level, settings = blocks.level, self._settings
        order = random_bits(stream(settings.seed, level.number, 1), blocks.keys).argsort(stable=True)
        places = shelf.placements[:, 2].T.contiguous()
        search = FullSearch(shelf.descriptors, settings.candidates, shelf.penalties, settings.search == "exact")
        found: list[Tensor] = []
        for batch in queries[order].chunk(TURNS):
            if found:
                apart = (places[:, found[-1][:, 0], None] - places[:, None]).square_().sum(0)
                search.penalise(apart.lt_((WEAR_RADIUS * level.stride) ** 2).sum(0), level.brush.wear)
            found.append(search(batch))
        return torch.cat(found)[order.argsort()]
