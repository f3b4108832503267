"""The paintings at the scale of the solve, one below another, and which parts of them may be used."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.images.picture import ImageLike, Picture, open_picture
from gpustyle.ops.colour import to_luma, to_ycc
from gpustyle.ops.sampling import Pyramid
from gpustyle.ops.window import Window
from gpustyle.painterly.masks import check_fits
from gpustyle.painterly.palette import SWATCHES, swatches
from gpustyle.settings.painterly import PainterlySettings

MAGNIFICATION = 1.3  # at stroke size 1, a painting is this much wider than a canvas of its shape
MOST_PIXELS = 12_000_000  # of one painting
FRAME = 0.025  # the share of the short side that may show a frame or bare canvas
SIGNATURE = (0.09, 0.2)  # the height and width of the lower corners, where painters sign
FAINT = 1e-3  # pure black has no pattern


class Atlas:
    def __init__(self, paintings: Sequence[Picture], settings: PainterlySettings, device: torch.device) -> None:
        self.paintings, self.places, self.device = paintings, lay_out(paintings, settings), device
        extent = self.places[-1].bottom, max(place.width for place in self.places)
        in_colour = settings.match == "tone"
        image = torch.zeros(3 if in_colour else 1, *extent, device=device)
        self.usable = torch.zeros(extent, dtype=torch.bool, device=device)
        self.is_masked = settings.painting_mask is not None or any(painting.has_alpha for painting in paintings)
        colours = []
        for number, (painting, place) in enumerate(zip(paintings, self.places, strict=True)):
            pixels = painting.read(device, (place.height, place.width))
            usable = _usable(painting, pixels, settings.painting_mask if number == 0 else None, in_colour)
            colours.append(swatches(pixels[:3], usable, -(-SWATCHES // len(paintings))))
            pixels = to_ycc(pixels[:3]) if in_colour else to_luma(pixels[:3]).clamp_(min=FAINT)
            if self.is_masked:  # so that no blur carries barred colours into the rest
                pixels = torch.where(usable, pixels, colours[-1].mean(0)[: len(pixels), None, None])
            place.crop(image).copy_(pixels)
            place.crop(self.usable).copy_(usable)
        self.swatches = torch.cat(colours)  # [about SWATCHES, 3]
        self.pyramid = Pyramid(image)
        barred = (~self.usable).cumsum(1, dtype=torch.int32).cumsum(0, dtype=torch.int32)
        self._barred_before = F.pad(barred, (1, 0, 1, 0)).flatten()  # a summed-area table
        self._limits = torch.tensor(extent[::-1], device=device)

    def is_clear(self, centres: Tensor, reach: float) -> Tensor:  # [..., 2] -> bool [...]
        """Whether all within `reach` of each centre, along both axes, may be used."""
        corners = torch.stack([(centres - reach).floor_(), (centres + reach).ceil_()]).long()
        within = torch.minimum(corners.clamp(min=0), self._limits)
        x, y = within.unbind(-1)
        barred = self._barred_before[torch.add(x, y[:, None], alpha=self.usable.shape[1] + 1)]  # [2, 2, ...]
        return (corners == within).all(-1).all(0) & (barred[0, 0] + barred[1, 1] == barred[0, 1] + barred[1, 0])


def lay_out(paintings: Sequence[Picture], settings: PainterlySettings) -> list[Window]:
    """Where each painting lies in the atlas."""
    least = 4 * settings.block_size if settings.turn or settings.spread else settings.block_size
    places, top = [], 0
    for painting in paintings:
        area = painting.height * painting.width
        wanted = (MAGNIFICATION * settings.resolution) ** 2 if settings.resolution else area
        scale = math.sqrt(min(wanted * settings.stroke_size**2, MOST_PIXELS) / area)
        # A painting too small or thin to hold a block is stretched until it does.
        height, width = (max(round(side * scale), least) for side in (painting.height, painting.width))
        height, width = min(height, 16 * width), min(width, 16 * height)
        places.append(Window(top, 0, height, width))
        top += height
    return places


def _usable(painting: Picture, pixels: Tensor, mask: "ImageLike | None", avoid_frame: bool) -> Tensor:  # -> bool [H, W]
    height, width = pixels.shape[1:]
    usable = pixels[3] > 0.99 if painting.has_alpha else torch.ones_like(pixels[0], dtype=torch.bool)
    if mask is not None:
        picture = open_picture(mask, "painting_mask")
        check_fits(picture, painting)
        return usable & (picture.read_mask(pixels.device, (height, width)) > 0.5)
    if avoid_frame and bool(usable.all()):  # whoever cut a part out has already chosen
        rim = round(FRAME * min(height, width))
        usable[:rim] = usable[height - rim :] = usable[:, :rim] = usable[:, width - rim :] = False
        low, side = height - round(SIGNATURE[0] * height), round(SIGNATURE[1] * width)
        usable[low:, :side] = usable[low:, width - side :] = False
    return usable
