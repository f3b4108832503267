"""From rough scribbles on a picture to the places that they mean."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.images.picture import Picture
from gpustyle.ops.exact import product
from gpustyle.ops.sampling import Pyramid, blur, constant, coordinates
from gpustyle.painterly.inks import Marks

COLOUR_REACH, REACH, SURE_REACH = (0.2, 0.045, 0.045), 0.4, 0.025  # the last two in sides of the picture
PAINTING_REACH = 0.12  # whoever scribbles on a painting means just there


class Scribbles(NamedTuple):
    inks: list[Tensor]  # for each guide, its colours: RGB [k, 3]
    places: Tensor  # [K, h, w]: 1 where the picture is meant by an ink
    colours: Tensor  # [3, K]: the picture's mean there, YCbCr


def on_painting(guides: Sequence[Picture], painting: Picture, overview: Pyramid) -> Scribbles:
    marks = [Marks(guide, painting) for guide in guides]
    points = [each for own in marks for each in own.by_ink(own.inks)]
    return Scribbles([own.inks for own in marks], *_spread(points, blur(overview.octave(3)), PAINTING_REACH))


def follow(source: Scribbles, guides: Sequence[tuple[Picture, float]], photo: Picture, overview: Pyramid) -> "Guidance":
    """The places of the photo that are scribbled on in the painting's inks."""
    points, weights = [], []
    for (guide, weight), inks in zip(guides, source.inks, strict=True):
        points += Marks(guide, photo).by_ink(inks)
        weights += [weight] * len(inks)
    places, colours = _spread(points, overview.octave(1), REACH)
    places = F.max_pool2d(places, 3, 1, 1)  # over the mixed colours of its outline, which would be a fringe
    return Guidance(places * constant(tuple(weights), 3, places.device), colours, source.colours)


class Guidance(NamedTuple):
    places: Tensor  # [K, h, w], times the weights
    own: Tensor  # [3, K]: the photo's mean colour at each
    wanted: Tensor  # [3, K]: the painting's

    def recolour(self, recoloured: Tensor, own: Tensor, places: Tensor) -> Tensor:  # [3, H, W] each, and [K, H, W]
        """Each place takes the colour of its paint, and keeps some of its own variation."""
        kept, shares = constant((0.8, 0.35, 0.35), 2, own.device), places.clamp(max=1)
        moved = product(self.wanted - kept * self.own, shares.flatten(1)).view_as(own)
        total = shares.sum(0)
        return recoloured.mul_(1 - total.clamp(max=1)).add_(
            moved.addcmul_(own * kept[..., None], total) / total.clamp(min=1)
        )


def _spread(points: Sequence[Tensor], image: Tensor, reach: float) -> tuple[Tensor, Tensor]:  # -> [K, h, w], [3, K]
    """A place is meant if it is under a scribble, or near one and of a colour that it crosses."""
    (height, width), device = image.shape[1:], image.device
    where = (coordinates(height, width, device) + 0.5) / math.sqrt(height * width)
    features = torch.cat([where / reach, image / constant(COLOUR_REACH, 3, device)])
    distances = image.new_full((len(points), height * width), 30)
    for number, own in enumerate(points):
        if len(own):
            x, y = (own.to(device) * constant((width, height), 1, device)).long().T
            alike, near = (_nearest(each.flatten(1), each[:, y, x]) for each in (features, where / SURE_REACH))
            distances[number] = torch.minimum(alike, near).clamp_(max=30)
    places = (distances * -4).softmax(0).mul_(distances.neg().exp_().mul_(2.5).sub_(0.3).clamp_(0, 1))
    colours = product(image.flatten(1), places.T) / places.sum(1).add_(1e-6)
    return places.view(-1, height, width), colours


def _nearest(places: Tensor, points: Tensor) -> Tensor:  # [D, n], [D, m] -> [n], the least squared distance
    return product(places.T, -2 * points).add_(points.square().sum(0)).amin(1).add_(places.square().sum(0))
