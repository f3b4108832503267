"""The last, thin coat: it brings back the target's broad shapes, and gives the canvas the painting's strength."""

import math

import torch
from torch import Tensor

from gpustyle.ops.sampling import Pyramid, blur, constant, resize
from gpustyle.painterly.render.canvas import Canvas
from gpustyle.painterly.source.atlas import Atlas
from gpustyle.painterly.statistics import amplitude_of
from gpustyle.painterly.target.people import People
from gpustyle.painterly.target.prepare import Target
from gpustyle.settings.look import FinishLook
from gpustyle.settings.painterly import PainterlySettings


def glaze(canvas: Canvas, atlas: Atlas, settings: PainterlySettings) -> Tensor:  # -> YCbCr [3, H, W]
    target, look, people = canvas.target, settings.look, canvas.target.people
    if people is None:  # there was no underpainting
        return torch.cat([canvas.paint.image, target.own_colours[len(canvas.paint.image) :]])
    extent, coat = target.paint.extent, _coat(canvas, people, atlas.manner.amplitudes, settings)
    strokes = resize(coat, extent).add_(canvas.paint.image).sub_(target.paint.image)
    kept = brushwork_kept(target, look)
    most = 1 - (1 - look.skin_relief) * people.likeness
    luma, chroma, most = resize(torch.cat([kept, kept * (1 - look.skin_calm * people.likeness), most]), extent)
    glazed = target.coloured(settings.palette)
    most *= glazed[0] + 0.35  # a dark face has less contrast to set against it
    glazed[0].addcmul_(strokes[0].clamp_(-most, most), luma)
    glazed[1:].addcmul_(strokes[1:], chroma)
    return glazed


def _coat(canvas: Canvas, people: People, amplitudes: list[Tensor], settings: PainterlySettings) -> Tensor:  # [3, h, w]
    """What to add to the canvas, at the overview's size. It is built up octave by octave, from the broadest."""
    target, look, device = canvas.target, settings.look, amplitudes[0].device
    one, octaves = constant((1,), 1, device), len(look.glaze_luma)
    both = Pyramid(
        torch.cat([target.overview.image, target.overview.image - canvas.paint.octave(target.overview_octave)])
    )
    detail = resize(target.detail.image - 0.5, people.features.shape[1:])
    restraint = (detail * -math.log(look.glaze_range)).exp_().mul_(look.glaze_restraint)
    faithfulness = detail.mul_(look.glaze_detail).clamp_(0, 1)
    fineness = people.features / (people.width + 1)
    maps = Pyramid(torch.cat([restraint, faithfulness, people.features, fineness, people.likeness]))

    def varnished(coat: Tensor, painted: Tensor, octave: int, likeness: Tensor) -> Tensor:
        """Mixed paint is duller than the painting, so each octave is brought to the painting's strength."""
        gains = (amplitudes[octave] / amplitude_of(painted)).clamp_(*look.varnish_range).sub_(1)
        return coat.addcmul_(painted.mul_(gains), 1 - likeness, value=settings.palette)

    # At any palette but the painting's, the broad colours must be the target's.
    wanted, missing = both.octave(octaves).split(3)
    likeness = maps.octave(octaves - 1)[4]
    coat = missing * likeness.clamp(min=1 - settings.palette * (1 - look.glaze_broadest))
    painted = wanted - missing + coat
    coat = varnished(coat, painted.sub_(painted.mean((1, 2), keepdim=True)), octaves, likeness)
    for octave in reversed(range(octaves)):
        bands = both.band(octave)
        (wanted, missing), size = bands.split(3), bands.shape[1:]
        restraint, faithfulness, features, fineness, likeness = resize(maps.octave(max(octave - 1, 0)), size)
        # As in a Wiener filter: correct only where the target has shapes to set against the strokes.
        shapes, strokes = blur((bands.square().unflatten(0, (2, 3)) * constant((1, 4, 4), 3, device)).sum(1), 3)
        share = shapes / (shapes + 1e-6).addcmul_(restraint, strokes)
        strengths = constant((look.glaze_luma[octave], *[look.glaze_chroma[octave]] * 2), 3, device)
        strengths = torch.lerp(strengths, constant((1 if octave else 0.4,), 1, device), faithfulness).mul_(share)
        # On a face, whatever is as large as its features is restored, and so is the colour of skin.
        held = (fineness * (look.feature_size * target.paint.extent[0] / size[0])).clamp_(max=features)
        strengths[0].lerp_(one, held.mul_(share).mul_(look.face_glaze))
        skin = constant((look.skin_glaze[octave], *[look.skin_chroma[octave]] * 2), 3, device)
        coat = resize(coat, size).addcmul_(missing, strengths.lerp_(one, skin * likeness))
        if octave:  # the finest has its strength from the scan
            coat = varnished(coat, wanted.addcmul(missing, strengths.sub_(1)), octave, likeness)
    return coat


def brushwork_kept(target: Target, look: FinishLook) -> Tensor:  # [1, h, w]
    """Brushwork is softened on faces, and most on small ones."""
    assert target.people
    return 1 - look.face_softening * target.people.smallness
