"""From a layout and an image of its sample to pixels."""

import functools
from dataclasses import replace

import torch
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.ops.window import Window
from gpustyle.rendering import Rendering
from gpustyle.texture.blending import Blending
from gpustyle.texture.fields import membrane, without_grain
from gpustyle.texture.grid import Domain
from gpustyle.texture.layout import Drawing, Layout
from gpustyle.texture.positions import copied
from gpustyle.texture.regions import any_in_block, bounds, dilate

SITE_BYTES = 28  # for each channel, while the tone is corrected


def rendering_of(image: Tensor, layout: Layout, is_mix: bool) -> Rendering:  # [C, h, w]
    if not layout.feather:
        return Copying(image, layout)
    if layout.domain.hole is not None:
        return Mending(image, layout)
    return Blending(image, layout, keeps_histogram=not is_mix)  # curves would tint one sample to make up for another


def drawing_bytes(layout: Layout) -> int:
    """The most that is held for each channel besides the image. A fill's membrane has a site for every pixel."""
    sites = layout.sources.numel() if layout.domain.hole is None else layout.domain.hole.numel()
    return SITE_BYTES * sites if layout.feather else 0


class Copying(Drawing):
    """Every pixel is a copy of one pixel of the image."""

    def render(self, window: Window) -> Tensor:  # -> [C, height, width]
        sources = window.crop(self.layout.sources)
        result = self.image.new_empty((self.channels, window.height, window.width))
        for rows in chunks(window.height, 4 * window.width, self.device):
            result[:, rows] = copied(self.image, sources[rows])
        return result


class Mending(Drawing):
    """The image with its hole filled. The patches reach over the rim, and a membrane takes up their error there."""

    def render(self, window: Window) -> Tensor:  # -> [C, height, width]
        result, (box, mended) = window.crop(self.image).clone(), self._mended
        if (shared := window.intersect(box)).height and shared.width:
            shared.relative_to(window).crop(result).copy_(shared.relative_to(box).crop(mended))
        return result

    @functools.cached_property
    def _mended(self) -> tuple[Window, Tensor]:  # a box around the hole, and its pixels [C, height, width]
        layout, whole = self.layout, Window(0, 0, self.height, self.width)
        level, cyclic, hole = layout.level, layout.domain.cyclic, layout.domain.hole
        assert hole is not None
        assert layout.context is not None
        sites = bounds(any_in_block(hole, level)).grow(2)
        box = whole if cyclic else Window(*(n << level for n in sites)).intersect(whole)
        sources = layout.sources[box.top >> level : -(-box.bottom >> level), box.left >> level : -(-box.right >> level)]
        boxed = replace(layout, domain=Domain(*box[2:], cyclic), sources=sources.contiguous())
        blending = Blending(self.image, boxed, keeps_histogram=False)  # a hole is no fair sample of its picture
        hole, image = box.crop(hole), box.crop(self.image)
        patched = blending.render(box.relative_to(box))
        rim = dilate(hole, cyclic) & box.crop(layout.context)
        patched += membrane(without_grain(image - patched, rim, cyclic), rim, cyclic)
        return box, torch.where(hole, blending.finished(patched), image)
