"""The patches that each block chooses among."""

import functools

import torch
from torch import Tensor

from gpustyle.ops.nearest import GroupedSearch, nearest
from gpustyle.ops.noise import smooth_noise, stream, uniform
from gpustyle.ops.orientation import axes_across, doubled_gradient, spread_out
from gpustyle.ops.sampling import Pyramid, moved, upright
from gpustyle.painterly.atlas import Atlas
from gpustyle.painterly.canvas import Canvas
from gpustyle.painterly.lattice import Blocks
from gpustyle.painterly.library import Shelf
from gpustyle.painterly.subject import Subject
from gpustyle.settings.painterly import PainterlySettings
from gpustyle.painterly.tune import X

Searches = dict[int, GroupedSearch]  # by level


class Finder:
    def __init__(self, subject: Subject, atlas: Atlas, searches: Searches, settings: PainterlySettings) -> None:
        self._target, self._atlas, self._settings = subject.target, atlas, settings
        self.searches = dict(searches)

    @functools.cached_property
    def _flow(self):
        near = Pyramid(doubled_gradient(self._target.octave(1)[:1]), self._target.extent)
        return near, Pyramid(spread_out(near.octave(3), X.share), self._target.extent)

    def nearest_patches(self, blocks: Blocks, shelf: Shelf) -> Tensor:  # [N, K, 3, 2], nearest first
        level, settings = blocks.level, self._settings
        where = upright(blocks.centres)
        if settings.turn:
            near, far = self._flow
            doubled = near.at(blocks.centres, max(level.stride >> 1, X.min_flow)) + X.share * far.at(blocks.centres)
            doubled += X.swirl * smooth_noise(stream(settings.seed, 100), blocks.centres / 250)
            doubled[:, 0] -= X.swirl * 0.7
            where[:, :2] = axes_across(doubled)
        queries, _ = shelf.match.describe(self._target.patches(where, level.size, level.points))
        variety = X.variety if settings.match == "tone" and level.number < 3 else 1
        count = settings.candidates * variety
        if settings.search == "exact":
            found = nearest(queries, shelf.descriptors, count, shelf.penalties)
        else:
            if level.number not in self.searches:
                self.searches[level.number] = GroupedSearch.fit(
                    queries, shelf.descriptors, shelf.penalties, settings.groups, settings.shortlist
                )
            found = self.searches[level.number](queries, count)
        if variety > 1 and found.shape[1] >= variety:
            slot = torch.arange(found.shape[1] // variety, device=found.device)
            luck = uniform(stream(settings.seed, level.number, 1), blocks.keys[:, None] * 64 + slot)
            found = found.gather(1, slot * variety + (luck * variety).long())
        placements = shelf.placements.index_select(0, found.flatten()).unflatten(0, found.shape)
        if settings.turn:  # from the block's turned axes back to the canvas's
            turn = where[:, None, :2, :, None]
            placements[:, :, :2] = turn[:, :, 0] * placements[:, :, :1] + turn[:, :, 1] * placements[:, :, 1:2]
        return placements

    def continuations(self, blocks: Blocks, shelf: Shelf, chosen: Tensor, canvas: Canvas) -> Tensor:  # [N, 6, 3, 2]
        """Each block's `chosen` patch [N, 3, 2], then its neighbours' and the one beneath it, carried on."""
        neighbours, centres = blocks.neighbours.T, blocks.centres
        beside = moved(chosen[neighbours], centres[:, None] - centres[neighbours])
        offers = torch.cat([chosen[:, None], beside, canvas.carried_on(blocks)[:, None]], 1)
        return torch.where(self._atlas.is_clear(offers[:, :, 2], shelf.reach)[..., None, None], offers, chosen[:, None])
