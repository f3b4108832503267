"""The picture so far, and the merge of one level's strokes into it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.ops.sampling import Pyramid, constant, look_up, moved, resize
from gpustyle.ops.window import Window
from gpustyle.painterly.levels import Level
from gpustyle.painterly.render.brush import misfit, paint_of, priorities_of
from gpustyle.painterly.source.atlas import Atlas
from gpustyle.painterly.strokes import Strokes
from gpustyle.painterly.target.prepare import Target
from gpustyle.settings.painterly import PainterlySettings

_ONE = 2**22  # sums are in fixed point, since a GPU adds floats in no set order
_NUMBER_BITS, _RANK_STEPS = 20, 128  # priorities from -8 to 8 fill the bits above a stroke's number
_BARE = -1e9  # the priority of no paint


@dataclass(frozen=True, eq=False)
class Canvas:
    target: Target
    paint: Pyramid  # where it is bare, it shows the target
    margin: int  # around the planes that strokes are scattered into, so that none falls outside
    padded_owner: Tensor  # int32: the top stroke of each pixel, counted from 1 through all levels; 0 is none
    # For each owner: the placement that takes points of the canvas to the atlas, its centre, and its correction.
    transforms: Tensor  # [3, 2, T]
    centres: Tensor  # [2, T]
    corrections: Tensor  # [2, C, T]: gains, and mean offsets

    @classmethod
    def bare(cls, target: Target, levels: Sequence[Level]) -> "Canvas":
        margin, zeros = max(level.painted_size for level in levels), target.paint.image.new_zeros
        owner = zeros([side + 2 * margin for side in target.paint.extent], dtype=torch.int32)
        nothing = zeros(3, 2, 1)
        return cls(target, target.paint, margin, owner, nothing, nothing[0], zeros(2, len(target.paint.image), 1))

    @property
    def is_bare(self) -> bool:
        return self.centres.shape[1] == 1

    @property
    def owner(self) -> Tensor:  # [H, W]
        return self._inside(self.padded_owner)

    @functools.cached_property
    def coverage(self) -> Pyramid:
        """1 where there is paint, and 0 elsewhere."""
        return Pyramid(self.owner.float().clamp_(max=1)[None])

    def carried_on(self, centres: Tensor) -> Tensor:  # [2, N] -> [3, 2, N]
        """The patch that already lies at each point, centred there."""
        return moved(self.transforms[:, :, look_up(self.owner, centres)], centres)

    def with_strokes(self, strokes: Strokes, atlas: Atlas, settings: PainterlySettings) -> "Canvas":
        """Each pixel mixes the strokes over it and the paint already there, by a soft-max of their priorities.

        With no hardness, that is their mean.
        """
        size, device, hardness = strokes.level.painted_size, atlas.device, settings.hardness
        channels, shape = len(self.paint.image), self.padded_owner.shape
        parts = chunks(len(strokes), 4 * size * size, device)
        starts, square = self._first_pixels(strokes)[:, None], _square(size, shape[1], device)
        numbers = torch.arange(1, len(strokes) + 1, dtype=torch.int32, device=device)[:, None]

        def weights_of(priorities: Tensor, top: Tensor) -> Tensor:
            return priorities.sub_(top).mul_(hardness).clamp_(-30, 1).exp_().mul_(_ONE)

        # The top priority at each pixel and whose it is, in one integer.
        if hardness:
            standing = self.priorities(settings)
            ranks = F.pad(_rank(standing.clamp(min=-7)) << _NUMBER_BITS, (self.margin,) * 4)
            priorities = [priorities_of(strokes[part], atlas.paint, self.target.paint, settings.look) for part in parts]
        else:
            ranks = torch.zeros_like(self.padded_owner)
        for index, part in enumerate(parts):
            own = (
                numbers[part].add(_rank(priorities[index]), alpha=2**_NUMBER_BITS)
                if hardness
                else numbers[part].expand(-1, size * size)
            )
            ranks.view(-1).scatter_reduce_(0, (starts[part] + square).view(-1), own.reshape(-1), "amax")
        if hardness:
            top = (ranks >> _NUMBER_BITS) / _RANK_STEPS
            kept = weights_of(standing, self._inside(top))  # never quite 0, so a bare pixel keeps the target
        else:
            kept = self.coverage.image[0].mul(_ONE).add_(1e-3)
        winners = ranks.bitwise_and_(2**_NUMBER_BITS - 1)
        owner = winners.add_(winners.sign(), alpha=self.centres.shape[1] - 1).clamp_(min=self.padded_owner)

        sums = torch.zeros(channels + 1, shape.numel(), dtype=torch.int32, device=device)
        for index, part in enumerate(parts):
            pixels, paint = starts[part] + square, paint_of(strokes[part], atlas.paint, size)
            weights = weights_of(priorities[index], top.take(pixels)) if hardness else constant((_ONE,), 1, device)
            terms = sums.new_empty(channels + 1, *pixels.shape)
            terms[:-1], terms[-1] = paint.mul_(weights), weights
            sums.scatter_add_(1, pixels.view(1, -1).expand(channels + 1, -1), terms.flatten(1))
        total = self._inside(sums.unflatten(1, shape)).float()
        mixed = total[:-1].addcmul_(self.paint.image, kept).div_(kept.add_(total[-1]))

        transforms = torch.cat([self.transforms, moved(strokes.placements, -strokes.centres)], 2)
        centres = torch.cat([self.centres, strokes.centres], 1)
        corrections = torch.cat([self.corrections, torch.stack([strokes.gains, strokes.offsets.mean(1)])], 2)
        return Canvas(self.target, Pyramid(mixed), self.margin, owner, transforms, centres, corrections)

    def priorities(self, settings: PainterlySettings) -> Tensor:  # [H, W]
        """Of the paint that is there."""
        if self.is_bare:
            return self.paint.image.new_full(self.paint.extent, _BARE)
        # However poor, it outranks a new stroke's square rim, which would otherwise show.
        unlike = (
            misfit(self.paint.octave(self.target.overview_octave), self.target.overview.image, settings.look)
            .neg_()
            .clamp_(min=-0.5)
        )
        standing = resize(unlike[None], self.paint.extent)[0]
        return standing if settings.layers else standing.masked_fill_(self.owner == 0, _BARE)

    def _first_pixels(self, strokes: Strokes) -> Tensor:  # [N], in the padded planes
        """Strokes that are not used go to the margin."""
        size, (height, pitch), device = strokes.level.painted_size, self.padded_owner.shape, strokes.centres.device
        corners = (strokes.centres + (self.margin - size / 2)).mul_(strokes.is_used)
        x, y = corners.clamp_(constant((0,), 1, device), constant((pitch - size, height - size), 2, device)).long()
        return x.add_(y, alpha=pitch)

    def _inside(self, padded: Tensor) -> Tensor:
        return Window(self.margin, self.margin, *self.paint.extent).crop(padded)


def _rank(priorities: Tensor) -> Tensor:
    return (priorities * _RANK_STEPS).int()


@functools.lru_cache(64)
def _square(size: int, pitch: int, device: torch.device) -> Tensor:  # [size²]
    steps = torch.arange(size, device=device)
    return steps.add(steps[:, None], alpha=pitch).flatten()
