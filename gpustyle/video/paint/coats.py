"""The paint of a shot, as coats from several anchors. Each is read from its own pixels, so time blurs none."""

import functools
from typing import NamedTuple

import torch
from torch import Tensor

from gpustyle.ops.sampling import blur, displaced, resize
from gpustyle.video.paint.carrying import all_carried, carried_where
from gpustyle.video.paint.flow import chained
from gpustyle.video.paint.wear import strain_of

MOST_COATS = 8
LEAST_SHARE = 0.002  # of the frame: a coat that shows less is copied into the next one
COPYING = 0.15  # the wear that such a copy adds


class Notes(NamedTuple):
    """What travels with the paint. The first two have the scene's size, and the rest a quarter of it."""

    depicted: Tensor  # the scene that it was made for
    wear: Tensor
    underpainting: Tensor  # [3, h, w]: the colours that it was fitted to
    zones: Tensor  # [1, h, w]: which masks it was under
    grain: Tensor  # [2, h, w]
    misfit: Tensor  # [1, h, w], when it was fresh

    def replaced(self, others: "Notes", share: Tensor) -> "Notes":
        return Notes(*(old.lerp(new, resize(share, old.shape[1:])) for old, new in zip(self, others, strict=True)))


class Coat(NamedTuple):
    paint: Tensor  # uint8 [3, H, W]: the whole picture at its anchor
    notes: Notes
    cover: Tensor  # [1, h, w]: where it lies over older coats
    flow: Tensor  # from now to its anchor


class Coats:
    """The oldest first."""

    def __init__(self, coats: list[Coat]) -> None:
        self.coats = coats
        self._shares: list[Tensor] = []  # how much each shows
        bare = torch.ones_like(coats[0].cover)
        for coat in coats[:0:-1]:
            self._shares.insert(0, bare * displaced(coat.cover, coat.flow[:2]))
            bare = bare - self._shares[0]
        self._shares.insert(0, bare)

    def moved(self, flow: Tensor) -> "Coats":
        return Coats([coat._replace(flow=chained(flow, coat.flow)) for coat in self.coats])

    def paint(self) -> Tensor:  # -> [3, H, W]
        size = self.coats[0].paint.shape[1:]
        total = self._shares[0].new_zeros(3, *size)
        for coat, share in zip(self.coats, self._shares, strict=True):
            total.addcmul_(carried_where(coat.paint.float(), coat.flow, share > 0), resize(share / 255, size))
        return total

    def notes(self) -> Notes:
        each = [self._notes_of(coat, share) for coat, share in zip(self.coats, self._shares, strict=True)]
        return Notes(*(functools.reduce(Tensor.add_, parts) for parts in zip(*each, strict=True)))

    def under(self, paint: Tensor, notes: Notes, repainted: Tensor) -> "Coats":
        """`paint` and `notes` are all that shows now, and they are new only where `repainted` [1, h, w] is above 0."""
        bare = 1 - around(repainted)
        showing = torch.stack([(share * bare).mean(2).mean() for share in self._shares]).tolist()
        kept = [n for n in sorted(range(len(showing)), key=showing.__getitem__) if showing[n] > LEAST_SHARE]
        kept = sorted(kept[1 - MOST_COATS :])
        copied = sum((share for n, share in enumerate(self._shares) if n not in kept), repainted)
        cover = around(copied)
        notes = notes._replace(wear=notes.wear + COPYING * (1 - repainted))
        return Coats([*(self.coats[n] for n in kept), new_coat(paint, notes, cover)])

    @staticmethod
    def _notes_of(coat: Coat, share: Tensor) -> list[Tensor]:
        """Its share of what shows."""
        large, small = (all_carried(maps, coat.flow) for maps in (coat.notes[:2], coat.notes[2:]))
        large[1].add_(strain_of(coat.flow))
        reduced = resize(share, small[0].shape[1:])
        return [each.mul_(share) for each in large] + [each.mul_(reduced) for each in small]


def new_coat(paint: Tensor, notes: Notes, cover: Tensor) -> Coat:
    return Coat(in_bytes(paint), notes, cover, cover.new_zeros(3, *cover.shape[1:]))


def in_bytes(paint: Tensor) -> Tensor:
    return paint.mul(255).clamp_(0, 255).round_().byte()


def around(mask: Tensor) -> Tensor:  # [1, h, w]
    return blur((mask > 0.02).float(), 2).mul_(4).clamp_(max=1)
