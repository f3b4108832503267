"""Reading a scribbled guide: which colours it is drawn in, and where."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images.picture import Picture
from gpustyle.ops.nearest import spaced

READ_SIDE = 1400  # the most at which a guide is read
MOST_INKS, POINTS = 8, 48  # of one guide, and of one ink
UNLIKE = 0.3  # the distance in RGB between two inks, and between an ink and what it lies on


class Marks:
    def __init__(self, guide: Picture, picture: Picture) -> None:
        self._name, (self._colours, self._points) = guide.name, _marks(guide, picture)
        self.inks = _inks(guide, self._colours)  # RGB [k, 3]

    def by_ink(self, inks: Tensor) -> list[Tensor]:  # RGB [k, 3] -> [at most POINTS, 2] for each
        """`inks` are those on the painting. A mark in any other is refused."""
        for ink in self.inks:
            if (ink - inks).norm(dim=1).min() > 1.5 * UNLIKE:
                raise GpustyleError(
                    f"{self._name} has scribbles of {_hex(ink)}, but the painting's are {', '.join(map(_hex, inks))}"
                )
        distances, nearest = (self._colours[:, None] - inks).norm(dim=2).min(1)
        is_ink = distances < 1.5 * UNLIKE
        return [spaced(self._points[(nearest == number) & is_ink], POINTS) for number in range(len(inks))]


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


def _hex(ink: Tensor) -> str:
    return "#" + bytes((ink * 255).round().int().tolist()).hex()
