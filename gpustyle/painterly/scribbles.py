"""From rough scribbles on a picture to the places that they mean."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images.picture import Picture
from gpustyle.ops.exact import product
from gpustyle.ops.nearest import spaced
from gpustyle.ops.sampling import Pyramid, blur, constant, coordinates

READ_SIDE = 1400  # the most at which a guide is read
MOST_INKS, POINTS = 8, 48  # of one guide, and of one ink
UNLIKE = 0.3  # the distance in RGB between two inks, and between an ink and what it lies on
COLOUR_REACH, REACH, SURE_REACH = (0.2, 0.045, 0.045), 0.4, 0.025  # the last two in sides of the picture
PAINTING_REACH = 0.12  # whoever scribbles on a painting means just there


class Scribbles(NamedTuple):
    inks: list[Tensor]  # for each guide, its colours: RGB [k, 3]
    places: Tensor  # [K, h, w]: 1 where the picture is meant by an ink
    colours: Tensor  # [3, K]: the picture's mean there, YCbCr


def on_painting(guides: Sequence[Picture], painting: Picture, overview: Pyramid) -> Scribbles:
    marks = [_marks(guide, painting) for guide in guides]
    inks = [_inks(guide, colours) for guide, (colours, _) in zip(guides, marks, strict=True)]
    points = [each for (colours, found), own in zip(marks, inks, strict=True) for each in _by_ink(colours, found, own)]
    return Scribbles(inks, *_spread(points, blur(overview.octave(3)), PAINTING_REACH))


def follow(source: Scribbles, guides: Sequence[tuple[Picture, float]], photo: Picture, overview: Pyramid) -> "Guidance":
    """The places of the photo that are scribbled on in the painting's inks."""
    points, weights = [], []
    for (guide, weight), inks in zip(guides, source.inks, strict=True):
        colours, found = _marks(guide, photo)
        for ink in _inks(guide, colours):
            if (ink - inks).norm(dim=1).min() > 1.5 * UNLIKE:
                raise GpustyleError(
                    f"{guide.name} has scribbles of {_hex(ink)}, but the painting's are {', '.join(map(_hex, inks))}"
                )
        points += _by_ink(colours, found, inks)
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


def _marks(guide: Picture, picture: Picture) -> tuple[Tensor, Tensor]:  # -> RGB [n, 3], and x and y in 0..1, [n, 2]
    """Scribbles may lie on nothing, on a copy of the picture, or on black, white or grey."""
    scale, cpu = min(READ_SIDE / max(guide.height, guide.width), 1), torch.device("cpu")
    size = max(round(guide.height * scale), 1), max(round(guide.width * scale), 1)
    pixels = guide.read(cpu, size)
    if len(pixels) == 4 and pixels[3].median() < 0.5:
        is_marked = pixels[3] > pixels[3].amax() / 2
    else:
        pixels, usual = pixels[:3], _commonest(pixels[:3, ::4, ::4].flatten(1).T)
        apart = (pixels - picture.read(cpu, size)[:3]).square_().sum(0)
        if apart.median() > 0.1**2:
            is_blank = usual.max() - usual.min() < 0.1
            apart = (pixels - usual[:, None, None]).square_().sum(0) if is_blank else torch.ones_like(apart)
        # A soft edge is a mixture, and no ink of its own.
        roughness = (F.max_pool2d(pixels, 2, 1, 1) + F.max_pool2d(-pixels, 2, 1, 1)).amax(0)[1:, 1:]
        is_marked = (apart > UNLIKE**2) & (roughness < 0.12)
    return pixels[:3, is_marked].T, (is_marked.nonzero().flip(1) + 0.5) / torch.tensor(size[::-1])


def _commonest(colours: Tensor) -> Tensor:  # RGB [n, 3] -> [3]
    cells = (colours * 6).round_().long() @ torch.tensor([49, 7, 1])
    return colours[cells == cells.bincount().argmax()].median(0).values


def _inks(guide: Picture, colours: Tensor) -> Tensor:  # RGB [n, 3] -> [k, 3]
    inks, least = [], max(0.02 * len(colours), 1)
    while len(colours) >= least:
        is_near = (colours - (ink := _commonest(colours))).norm(dim=1) < UNLIKE
        inks += [ink] * bool(is_near.sum() >= least)
        colours = colours[~is_near]
    if not inks:
        raise GpustyleError(f"{guide.name} has no scribbles; draw them in bold colours, at least 3 pixels wide")
    if len(inks) > MOST_INKS:
        raise GpustyleError(
            f"{guide.name} has over {MOST_INKS} colours; scribble in flat ones, or use gpustyle analogy"
        )
    return torch.stack(inks)


def _by_ink(colours: Tensor, points: Tensor, inks: Tensor) -> list[Tensor]:  # -> [at most POINTS, 2] for each ink
    distances, nearest = (colours[:, None] - inks).norm(dim=2).min(1)
    return [spaced(points[(nearest == number) & (distances < 1.5 * UNLIKE)], POINTS) for number in range(len(inks))]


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


def _hex(ink: Tensor) -> str:
    return "#" + bytes((ink * 255).round().int().tolist()).hex()
