"""The last, thin coat: it gives the canvas its colours and the photo's broad tones, and leaves the strokes alone."""

import math

import torch
from torch import Tensor

from gpustyle.ops.sampling import Pyramid, blur, constant, resize
from gpustyle.painterly.method import method_for
from gpustyle.painterly.render.canvas import Canvas
from gpustyle.painterly.target.prepare import Target
from gpustyle.settings.painterly import PainterlySettings


def glaze(canvas: Canvas, bareness: float, settings: PainterlySettings) -> Tensor:  # -> YCbCr [3, H, W]
    target, look = canvas.target, settings.look
    if not method_for(settings).underpaints:
        return torch.cat([canvas.paint.image, target.own_colours[len(canvas.paint.image) :]])
    missing = Pyramid(target.overview.image - canvas.paint.octave(target.overview_octave))
    photo = Pyramid(target.overview.image[:1])
    restraint = (0.5 - target.detail.image).mul_(math.log(16)).exp_().mul_(look.glaze_restraint)
    coat = look.glaze_broadest * missing.octave(len(look.glaze_luma))
    for octave, (luma, chroma) in reversed(list(enumerate(zip(look.glaze_luma, look.glaze_chroma, strict=True)))):
        band = missing.band(octave)
        # As in a Wiener filter: correct only where the photo has shapes to set against the strokes.
        shapes, strokes = blur(torch.cat([photo.band(octave), band[:1]]).square_(), 3)
        band *= shapes / (shapes + 1e-6).addcmul_(resize(restraint, band.shape[1:])[0], strokes)
        coat = resize(coat, band.shape[1:]).addcmul_(band, constant((luma, chroma, chroma), 3, band.device))
    extent = target.paint.extent
    paint = resize(coat, extent).add_(canvas.paint.image).sub_(target.paint.image)
    return _colours(target, bareness, settings).addcmul_(paint, resize(1 - target.smoothing, extent))


def _colours(target: Target, bareness: float, settings: PainterlySettings) -> Tensor:  # -> [3, H, W]
    """The target at this `palette`. Both ends are exact, but in between some colours give way sooner than others.

    Skin holds on to its colour. So does a hue that the painting lacks, which would turn to mud. A drawing's do not.
    """
    new = target.paint.octave(1)
    blue, red = new[1:] - resize(target.own_colours[1:], new.shape[1:])
    foreign = blue.hypot(red).div_(settings.look.foreign_hue).square_().square_().clamp_(max=6)
    assert target.skin is not None
    reluctance = resize(target.skin, new.shape[1:]).mul(2).add_(foreign).add_(1).mul_(1 - bareness).add_(0.2 * bareness)
    share = settings.palette / reluctance.mul_(1 - settings.palette).add_(settings.palette)
    return torch.lerp(target.own_colours, target.paint.image, resize(share, target.paint.extent))
