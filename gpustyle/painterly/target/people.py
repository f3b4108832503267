"""Where the photo's people are: their features, and their skin and hair."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from gpustyle.images.picture import Size
from gpustyle.ops.exact import product
from gpustyle.ops.faces import find_faces
from gpustyle.ops.sampling import blur, constant
from gpustyle.painterly.target.photo import Photo
from gpustyle.settings.look import TargetLook

CROWD_SIDE, MOST_IN_CROWD = 1150, 256
# Where colours are taken, as x and y from a face's centre in its widths and heights.
_CHEEKS = (-0.24, -0.14, 0.0, 0.14, 0.24, 0.0, 0.0), (0.1, 0.12, 0.02, 0.12, 0.1, -0.26, 0.4)
_HAIR = (-0.4, -0.3, -0.15, 0.0, 0.15, 0.3, 0.4), (-0.42, -0.5, -0.56, -0.58, -0.56, -0.5, -0.42)
# For the features, skin and hair: the centre's y, and the half width and half height, in the same units.
_ZONES = (0.06, 1.4, -0.15), (0.44, 2.6, 1.0), (0.44, 2.8, 0.9)


class People(NamedTuple):
    """Maps of half the overview's size, [1, h, w]."""

    features: Tensor  # 1 over eyes, nose and mouth
    width: Tensor  # of the nearest face, in pixels of the canvas
    likeness: Tensor  # 1 over faces and the skin near them, and less over hair
    smallness: Tensor  # 1 over the features of a small face, and less over a large one's


def find_people(photo: Photo, look: TargetLook) -> People:
    colours, device = photo.overview.octave(1), photo.pixels.device
    faces = photo.faces
    centres, sizes, is_face = faces[:2], faces[2:4], (faces[4] - 0.73).mul_(12).clamp_(0, 1)
    places = constant((*_CHEEKS[0], *_HAIR[0], *_CHEEKS[1], *_HAIR[1]), 1, device).view(2, 2, -1, 1)
    own = photo.overview.at(centres[:, None, None].addcmul(places, sizes[:, None, None]), 4)
    skin, hair = own.sort(2).values[:, :, len(_HAIR[0]) // 2].unbind(1)  # medians, [3, F] each

    # Each zone is a product of two profiles, so the sum over the faces is a matrix product.
    lower, half_width, half_height = (constant(values, 3, device) for values in _ZONES)
    y, x = _pixel_centres(colours.shape[1:], photo.colours.extent, device)
    rows = _profile((y - centres[1].addcmul(lower, sizes[1])) / (half_height * sizes[1])).mul_(is_face)  # [3, h, F]
    columns = _profile((x - centres[0]) / (half_width * sizes[0]))  # [3, w, F]
    ones = torch.ones_like(is_face)[None]
    values = torch.stack([torch.cat([ones, sizes[:1].expand(3, -1)]), torch.cat([ones, skin]), torch.cat([ones, hair])])
    sums = product(rows[:, None] * values[:, :, None], columns.mT[:, None])  # [zone, 4, h, w]
    zones, means = sums[:, 0].clamp(max=1), sums[:, 1:] / (sums[:, :1] + 1e-9)

    # Light and shade change a colour's luma, but hardly its chroma for each unit of luma.
    reference = means[1:]
    hue = reference[:, 1:] / (reference[:, :1] + 0.12)
    apart = colours[1:] / (colours[0] + 0.12) - hue
    richer = (apart * hue).sum(1).square_().div_(hue.square().sum(1).add_(0.003))  # a difference of saturation alone
    unlike = apart.square_().sum(1).sub_(richer, alpha=0.6)
    shade = (colours[0] - reference[:, 0]).div_(reference[:, 0] + 0.15).square_()
    unlike.div_(look.skin_spread**2).add_(shade, alpha=1 / look.skin_shade**2)
    unlike[0] *= 1 - 0.8 * zones[0].sqrt().sqrt_()  # a highlight on the brow is skin too
    on_skin, on_hair = unlike.square_().neg_().clamp_(min=-20).exp_().mul_(zones[1:])
    likeness = torch.maximum(on_skin, on_hair.mul_(look.hair_likeness)).clamp_(min=zones[0].square().square_())
    features, widths = zones[:1], means[0, :1]
    return People(features, widths, blur(likeness[None]), (look.small_face / (widths + 1)).clamp_(max=1).mul_(features))


def find_crowd(rgb: Tensor, canvas: Size, look: TargetLook) -> Tensor:  # [3, H, W] -> [1, *canvas]
    """1 over the faces that are too small for the canvas to hold."""
    faces = find_faces(rgb, CROWD_SIDE, MOST_IN_CROWD)
    x, y, width, height = faces[:4] * (canvas[0] / rgb.shape[1])
    is_small = (faces[4] > 0) & (width < look.small_face / 2)
    rows, columns = _pixel_centres(canvas, canvas, rgb.device)
    rows, columns = _profile((rows - y) / (0.55 * height)).mul_(is_small), _profile((columns - x) / (0.55 * width))
    return product(rows, columns.T).clamp_(max=1)[None]


def _pixel_centres(size: Sequence[int], extent: Size, device: torch.device) -> Iterator[Tensor]:  # [h, 1] and [w, 1]
    for side, full in zip(size, extent, strict=True):
        yield (torch.arange(side, device=device)[:, None] + 0.5) * (full / side)


def _profile(offsets: Tensor) -> Tensor:
    """Flat-topped, and a half at 1."""
    return offsets.square_().square_().square_().mul_(-0.7).clamp_(min=-18).exp_()
