"""The paintings at the scale of the solve, one below another, and which parts of them may be used."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.images.picture import Picture, open_picture
from gpustyle.ops.colour import to_luma, to_ycc
from gpustyle.ops.sampling import Pyramid
from gpustyle.ops.window import Window
from gpustyle.painterly.masks import check_fits
from gpustyle.painterly.palette import swatches
from gpustyle.settings.painterly import PainterlySettings

MAGNIFICATION = 1.3  # at stroke size 1, a painting is this much wider than a canvas of its shape
MOST_PIXELS = 12_000_000
FRAME = 0.025  # the share of each side that may show a frame or bare canvas
SIGNATURE = (0.09, 0.2)  # the height and width of the lower corners, where painters sign
FAINT = 1e-3  # pure black has no pattern


class Atlas:
    def __init__(self, paintings: Sequence[Picture], settings: PainterlySettings, device: torch.device) -> None:
        self.paintings = paintings
        self.places = lay_out(paintings, settings)
        height, width = self.places[-1].bottom, max(place.width for place in self.places)
        masks = _masks_for(paintings, settings)
        image = torch.zeros(3 if settings.match == "tone" else 1, height, width, device=device)
        self.usable = torch.zeros(height, width, dtype=torch.bool, device=device)
        colours = []
        for painting, mask, place in zip(paintings, masks, self.places, strict=True):
            size = (place.height, place.width)
            pixels = painting.read(device, size)
            place.crop(image).copy_(to_ycc(pixels[:3]) if len(image) == 3 else to_luma(pixels[:3]).clamp_(min=FAINT))
            usable = place.crop(self.usable).fill_(True)
            if painting.has_alpha:
                usable &= pixels[3] > 0.99
            if mask is not None:
                usable &= mask.read_mask(device, size) > 0.5
            elif settings.match == "tone" and not painting.has_alpha:
                _leave_out_frame(usable)
            colours.append(swatches(pixels[:3], usable, 1024 // len(paintings) + 1))
        self.swatches = torch.cat(colours)
        self.pyramid = Pyramid(image)
        self._barred = F.pad((~self.usable).cumsum(0, dtype=torch.int32).cumsum(1, dtype=torch.int32), (1, 0, 1, 0))

    def is_clear(self, centres: Tensor, reach: float) -> Tensor:  # [..., 2] -> bool [...]
        """Whether all within `reach` of each centre, along both axes, may be used."""
        height, width = self.usable.shape
        (left, top), (right, bottom) = (centres - reach).floor().long().unbind(-1), (centres + reach).ceil().long().unbind(-1)
        inside = (left >= 0) & (top >= 0) & (right <= width) & (bottom <= height)
        rows, columns = torch.stack([top, bottom]).clamp_(0, height), torch.stack([left, right]).clamp_(0, width)
        sums = self._barred.take(rows[:, None] * (width + 1) + columns)
        return inside & (sums[0, 0] + sums[1, 1] == sums[0, 1] + sums[1, 0])


def lay_out(paintings: Sequence[Picture], settings: PainterlySettings) -> list[Window]:
    """Where each painting lies in the atlas."""
    least = 4 * settings.block_size if settings.turn else settings.block_size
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


def _masks_for(paintings: Sequence[Picture], settings: PainterlySettings) -> list[Picture | None]:
    """The painting mask belongs to the first painting."""
    if settings.painting_mask is None:
        return [None] * len(paintings)
    mask = open_picture(settings.painting_mask, "painting_mask")
    check_fits(mask, paintings[0])
    return [mask, *[None] * (len(paintings) - 1)]


def _leave_out_frame(usable: Tensor) -> None:  # bool [H, W]
    height, width = usable.shape
    rim = round(FRAME * min(height, width))
    usable[:rim] = usable[height - rim :] = usable[:, :rim] = usable[:, width - rim :] = False
    low, side = height - round(SIGNATURE[0] * height), round(SIGNATURE[1] * width)
    usable[low:, :side] = usable[low:, width - side :] = False
