"""What one solve paints: a window of the photo, prepared as a painter would see it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.ops.colour import to_ycc
from gpustyle.ops.sampling import Pyramid, blur, halve, resize
from gpustyle.ops.window import Window
from gpustyle.painterly.brushes import octaves_skipped
from gpustyle.painterly.library import Library
from gpustyle.painterly.palette import Palette, bareness
from gpustyle.settings.painterly import PainterlySettings

EMPHASIS = {1: 0.7, 2: 0.7, 3: 0.6, 4: 0.3}  # the most gain for faint shapes, by octave
FAINT = (0.025, 0.04)  # faint is the contrast of the painting's strokes, kept within these bounds
OUTLINE = 1.5  # on bare paper, how much darker the dark side of an edge is drawn
FOREIGN_HUE = 0.135  # a shift of chroma this large meets twice the reluctance
SKIN_HUE, SKIN_SPREAD = 0.95, 0.22  # radians from -Cb towards Cr, much the same for all complexions
SKIN_DETAIL = 0.6
SKIN_AREA = 0.05  # more skin than this is a close-up, or wood, and needs less help


@dataclass(frozen=True)
class Subject:
    window: Window
    tile: Window  # the part of the window that is kept; the rest is its halo
    target: Pyramid  # what patches are matched to, in the atlas's channels
    colours: Tensor  # [3, H, W], the YCbCr that the finished picture should have
    detail: Pyramid  # the `detail` setting from place to place

    @property
    def calm(self) -> Tensor:  # [1, h, w]
        """How much of the brushwork is smoothed away, where more than the usual detail is asked for."""
        return (self.detail.image - 0.55).mul_(0.8).clamp_(0, 0.4)


def prepare_subject(
    window: Window,
    tile: Window,
    pixels: Tensor,  # [3, H, W], RGB
    detail_mask: Tensor | None,  # [H, W]
    palette: Palette | None,
    library: Library,
    settings: PainterlySettings,
) -> Subject:
    photo, skipped = Pyramid(to_ycc(pixels)), octaves_skipped(settings)
    target = palette(photo, skipped) if palette else photo.image
    detail = torch.full_like(photo.octave(3 - skipped)[:1], settings.detail)
    if detail_mask is not None:
        detail += (1 - settings.detail / 2) * resize(detail_mask[None], detail.shape[1:])
    if settings.match == "pattern":
        colours = torch.lerp(photo.image, target, settings.palette)
        return Subject(window, tile, Pyramid(colours[:1]), colours, Pyramid(detail, photo.extent))

    skin, bare = _skin(photo.octave(3 - skipped)), bareness(library.atlas.swatches)
    colours = _blend(photo, target, skin, bare, settings.palette)
    emphasis = _emphasis(Pyramid(target[:1]), library.brushwork.liveliness.clamp(*FAINT), skipped)
    # On bare paper nothing can be lighter than the paper, so shapes are told by their outlines.
    outlines = OUTLINE * Pyramid(photo.image[:1]).band(0, 2 - skipped).clamp_(max=0)
    paper = library.atlas.swatches[:, 0].amax()
    drawn = (target[:1] + emphasis + outlines).clamp_(max=paper) - target[:1]
    emphasis = torch.lerp(emphasis, drawn, bare)
    target[:1] += emphasis
    colours[:1] += emphasis
    detail += SKIN_DETAIL * skin
    return Subject(window, tile, Pyramid(target), colours, Pyramid(detail, photo.extent))


def _blend(photo: Pyramid, recoloured: Tensor, skin: Tensor, bare: Tensor, palette: float) -> Tensor:  # -> [3, H, W]
    """The colours at this `palette`. Both ends are exact, but in between some colours give way sooner than others.

    Skin holds on to its colour. So does a hue that the painting lacks, which would turn to mud. A drawing's do not.
    """
    own, new = photo.octave(1), halve(recoloured)
    foreign = torch.hypot(*(new - own)[1:]).div_(FOREIGN_HUE).pow_(4).clamp_(max=6)
    reluctance = torch.lerp(foreign + 1 + 2 * resize(skin, own.shape[1:]), bare.new_full((), 0.2), bare)
    share = palette / (palette + (1 - palette) * reluctance)
    return torch.lerp(photo.image, recoloured, resize(share, photo.extent))


def _emphasis(luma: Pyramid, liveliness: Tensor, skipped: int) -> Tensor:  # -> [1, H, W]
    """What to add so that shapes fainter than the brushwork do not drown in it."""
    total = None
    for octave, gain in sorted(EMPHASIS.items(), reverse=True):
        band = luma.band(octave - skipped)
        band *= gain * liveliness / (blur(band.abs(), 2) + liveliness + 1e-6)
        total = band if total is None else band.add_(resize(total, band.shape[1:]))
    assert total is not None
    return resize(total, luma.extent)


def _skin(photo: Tensor) -> Tensor:  # YCbCr [3, H, W] -> [1, H, W]
    """Viewers forgive a stray stroke anywhere but on a face, so whatever has the colour of skin gets finer work."""
    luma, blue, red = photo
    hue, saturation = torch.atan2(red, -blue), torch.hypot(blue, red) / (luma + 0.1)
    skin = 2 * torch.exp(-((hue - SKIN_HUE) / SKIN_SPREAD).square())
    skin *= ((saturation - 0.06) * 25).clamp(0, 1) * ((0.5 - saturation) * 10).clamp(0, 1)
    skin = blur(skin.clamp(max=1)[None], 4)
    return skin * (SKIN_AREA / (skin.mean(2).mean() + 1e-6)).clamp(max=1)
