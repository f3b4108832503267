"""What one solve paints: a window of the photo, as a painter would lay it in."""

import functools
from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.ops.colour import to_ycc
from gpustyle.ops.orientation import spread_out
from gpustyle.ops.sampling import Pyramid, blur, resize
from gpustyle.ops.window import Window
from gpustyle.painterly.levels import overview_octave
from gpustyle.painterly.method import method_for
from gpustyle.painterly.source.prepare import Source
from gpustyle.painterly.swatches import Swatches, pick_colours
from gpustyle.painterly.target.palette import Palette
from gpustyle.painterly.target.skin import find_skin
from gpustyle.settings.painterly import PainterlySettings


@dataclass(frozen=True, eq=False)
class Target:
    window: Window
    tile: Window  # the part of the window that is kept; the rest is its halo
    paint: Pyramid  # what strokes are fitted to, in the channels that are pasted
    overview_octave: int
    own_colours: Tensor  # [3, H, W]: the same in the photo's colours, YCbCr
    detail: Pyramid  # the `detail` setting from place to place
    skin: Tensor | None = None  # [1, h, w]
    guides: Pyramid | None = None  # matched to the source's guides

    @functools.cached_property
    def overview(self) -> Pyramid:
        return self.paint.from_octave(self.overview_octave)

    @property
    def smoothing(self) -> Tensor:  # [1, h, w]
        """How much of the brushwork is smoothed away, where more than the usual detail is asked for."""
        return (self.detail.image - 0.55).mul_(0.8).clamp_(0, 0.4)


def fit_palette(pixels: Tensor, source: Source, settings: PainterlySettings) -> Palette | None:  # [3 or 4, H, W]
    if not (method_for(settings).underpaints or settings.palette):
        return None
    own = Swatches(pick_colours(pixels[:3], pixels[3] > 0.5 if len(pixels) == 4 else None))
    return Palette(own, source.atlas.swatches, settings.look)


def prepare_target(
    window: Window,
    tile: Window,
    pixels: Tensor,  # [3 or 4, H, W], RGB
    detail_mask: Tensor | None,  # [H, W]
    palette: Palette | None,
    source: Source,
    settings: PainterlySettings,
) -> Target:
    photo, octave, look = Pyramid(to_ycc(_opaque(pixels))), overview_octave(settings), settings.look
    paint = palette(photo, octave) if palette else photo.image
    detail = pixels.new_full((1, *(-(-side // 2 ** (octave + 2)) for side in photo.extent)), settings.detail)
    if detail_mask is not None:
        detail.add_(resize(detail_mask[None], detail.shape[1:]), alpha=settings.most_detail - settings.detail)

    skin, own_colours = None, photo.image
    if method_for(settings).underpaints:
        skin, swatches = find_skin(photo.octave(octave + 2), look), source.atlas.swatches
        detail.add_(skin, alpha=look.skin_detail)
        faint = min(max(source.stroke_contrast, look.faint[0]), look.faint[1])
        emphasis = _emphasis(Pyramid(paint[:1]).from_octave(octave), faint, look.emphasis)
        if swatches.bareness:
            # Nothing can be lighter than the paper, so shapes are told by their outlines.
            outlines = Pyramid(photo.image[:1]).band(0, octave + 1).clamp_(max=0).mul_(look.outline)
            drawn = outlines.add_(paint[:1]).add_(emphasis).clamp_(max=swatches.lumas[-1]).sub_(paint[:1])
            emphasis.lerp_(drawn, swatches.bareness)
        paint[:1].add_(emphasis)
        own_colours[:1].add_(emphasis)
    else:
        own_colours = torch.lerp(own_colours, paint, settings.palette) if palette else own_colours
        paint = own_colours[:1]
    return Target(window, tile, Pyramid(paint), octave, own_colours, Pyramid(detail, photo.extent), skin)


def _opaque(pixels: Tensor) -> Tensor:  # [3 or 4, H, W] -> [3, H, W]
    """Transparent parts take the colours near them. Left black, they would give a cut-out a dark fringe."""
    if len(pixels) == 3:
        return pixels
    colours, alpha = pixels.split(3)
    sums, weights = spread_out(torch.cat([colours * alpha, alpha]), share=0.25).split(3)
    return torch.where(alpha > 0, colours, sums / weights.clamp(min=1e-20))


def _emphasis(luma: Pyramid, faint: float, gains: tuple[float, ...]) -> Tensor:  # -> [1, H, W]
    """What to add so that shapes fainter than the brushwork do not drown in it."""
    total = None
    for octave, gain in reversed(list(enumerate(gains))):
        band = luma.band(octave)
        band.div_(blur(band.abs(), 2).add_(faint + 1e-6)).mul_(gain * faint)
        total = band if total is None else band.add_(resize(total, band.shape[1:]))
    assert total is not None
    return resize(total, luma.extent)
