"""The photo in the painter's colours, contrast and simpler shapes, before any stroke."""

import torch
from torch import Tensor

from gpustyle.ops.orientation import structure_of
from gpustyle.ops.sampling import Pyramid, blur, halve, resize
from gpustyle.painterly.scribbles import Guidance
from gpustyle.painterly.source.manner import Manner
from gpustyle.painterly.target.contrast import restate
from gpustyle.painterly.target.palette import Palette
from gpustyle.painterly.target.people import People
from gpustyle.painterly.target.photo import Photo
from gpustyle.painterly.target.shapes import simplified
from gpustyle.settings.look import TargetLook


def underpaint(
    photo: Photo,
    palette: Palette,
    guidance: Guidance | None,
    people: People,
    detail: Tensor,
    manner: Manner,
    look: TargetLook,
) -> tuple[Tensor, Tensor]:  # YCbCr [3, H, W] each: in the painter's colours, and in the photo's
    extent, size, luma = photo.colours.extent, photo.overview.image.shape[1:], photo.overview.image[:1]
    # 1 at the usual detail, and 0 where the photo is to be followed closely. A face is simplified by its own size.
    looseness = resize((1 - detail).mul_(2).clamp_(min=0), people.features.shape[1:])
    on_faces = (people.width - look.small_face / 1.5).clamp_(min=0).mul_(look.face_simplicity * size[0] / extent[0])
    reach = resize(torch.lerp(looseness.square().mul_(look.simplicity), on_faces, people.features), size)
    simple = simplified(luma, structure_of(photo.overview.octave(1)), reach, look)
    own = torch.cat([simple, blur(photo.overview.image[1:], 2)])

    lines = Pyramid(simple).band(0, 2).clamp_(max=0)  # the dark side of each edge
    recoloured = palette(own, photo.heights(size[0]))
    if guidance:
        recoloured = guidance.recolour(recoloured, own, resize(guidance.places, size))
    change = _laid_in(own, lines, recoloured, manner, look).sub_(own)
    freedom = resize(1 - 0.8 * people.smallness, size)  # a small face has no room for it
    tint = _tint(change, people.likeness, freedom, look)
    tint[:1] += _in_planes(simple, freedom, look)
    change.lerp_(tint, resize(people.likeness, size) * manner.swatches.colourfulness)
    change[:1].add_(lines, alpha=look.outline * (1 - manner.swatches.bareness))

    # The photo's finest detail comes back as far as it is to be followed.
    crispness = (1 - looseness * (1 - look.crispness)).clamp_(min=people.smallness * look.face_crispness)
    own_colours = resize(own, extent)
    own_colours[:1].lerp_(photo.colours.image[:1], resize(crispness, extent))
    return resize(change, extent).add_(own_colours), own_colours


def _laid_in(own: Tensor, lines: Tensor, recoloured: Tensor, manner: Manner, look: TargetLook) -> Tensor:  # [3, h, w]
    """`recoloured`, with the painter's contrast."""
    bareness, luma = manner.swatches.bareness, recoloured[:1]
    luma += restate(own[:1], luma, manner.contrasts, look.least_emphasis * (1 - bareness), look)
    if bareness:
        # Nothing is lighter than the paper and faint tones are left out, so shapes are told by their outlines.
        paper = manner.swatches.tones[1]
        marks = (paper - luma).sub_(lines, alpha=look.paper_lines).sub_(look.paper_tone).clamp_(min=0)
        luma.lerp_(paper - look.paper_marks * marks, bareness)
    return recoloured


def _tint(change: Tensor, likeness: Tensor, freedom: Tensor, look: TargetLook) -> Tensor:  # [3, h, w]
    """All that people get of the `change`: little of its mean, but some of how it treats their lights and shadows."""
    weight = resize(likeness, change.shape[1:]).square().add_(1e-4)
    sums = blur(Pyramid(torch.cat([change * weight, weight])).octave(3), 3)
    mean = resize(sums[:3] / sums[3:], change.shape[1:])
    return _limited(change - mean, look.skin_modelling).mul_(freedom).add_(_limited(mean, look.skin_tint))


def _limited(colours: Tensor, most: float) -> Tensor:  # [3, h, w]
    return colours.mul_((most / colours.square().sum(0).sqrt_().add_(1e-6)).clamp_(max=1))


def _in_planes(luma: Tensor, freedom: Tensor, look: TargetLook) -> Tensor:  # [1, h, w]
    """What to add so that a face is modelled in a few flat tones, with accents on its features."""
    root = blur(luma).clamp_(min=0).sqrt_()  # so that dark skin has as many
    steps = (root * look.face_tones).frac_().sub_(0.5)
    planes = (steps * 8).tanh_().sub_(steps, alpha=2).mul_(root).mul_(freedom).div_(look.face_tones)
    return planes.add_(luma - resize(blur(halve(luma), 6), luma.shape[1:]), alpha=look.face_accents)
