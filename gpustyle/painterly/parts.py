"""Regions and redone spots. Each is the whole photo painted again, of which a part is shown."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from gpustyle.images.picture import Picture, Size
from gpustyle.ops.noise import stream
from gpustyle.settings.painterly import PainterlySettings


class Part(NamedTuple):
    mask: Tensor  # [H, W], on the canvas
    region: int | None  # whose painting it takes, if not the picture's own
    attempt: int  # 0, or the number of its redo

    def painting(self, settings: PainterlySettings) -> Picture | None:
        return None if self.region is None else settings.region[self.region][1]

    def settings(self, settings: PainterlySettings) -> PainterlySettings:
        seed = stream(settings.seed, self.attempt) >> 1 if self.attempt else settings.seed
        own = replace(settings, seed=seed, region=None, redo=None)
        return own if self.region is None else for_region(own)


def for_region(settings: PainterlySettings) -> PainterlySettings:
    """Guides and a painting mask belong to the picture's own painting."""
    return replace(settings, guide=None, painting_mask=None)


def parts_of(settings: PainterlySettings, canvas: Size, device: torch.device) -> Iterator[Part]:
    """From the bottom up. A redone spot keeps the painting of each region that it lies in."""
    regions, spots = (
        [row[0].read_mask(device, canvas) for row in rows or ()] for rows in (settings.region, settings.redo)
    )
    yield from (Part(mask, number, 0) for number, mask in enumerate(regions))
    for attempt, spot in enumerate(spots, 1):
        yield Part(spot, None, attempt)
        shared = (Part(torch.minimum(spot, mask), number, attempt) for number, mask in enumerate(regions))
        yield from (part for part in shared if part.mask.amax() > 0.5)


def identity(picture: Picture | None) -> Hashable | None:
    return picture and (picture.stamp or picture.digest())
