"""The paintings at the scale of the canvas, one below another, and which parts of them may be used."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.images.picture import Picture
from gpustyle.ops.colour import to_ycc
from gpustyle.ops.sampling import Pyramid
from gpustyle.ops.window import Window
from gpustyle.painterly.levels import overview_octave
from gpustyle.painterly.method import Method
from gpustyle.painterly.source.frame import find_picture
from gpustyle.painterly.source.manner import Manner
from gpustyle.painterly.tiling import canvas_zoom
from gpustyle.settings.look import PaintingLook
from gpustyle.settings.painterly import PainterlySettings

MOST_PIXELS = 12_000_000  # of one painting
DARKEST = 1e-3  # pure black has no pattern


class Scans(NamedTuple):
    """The way back from the atlas to the paintings as they were given."""

    tops: Tensor  # [paintings], in the atlas
    scales: Tensor  # [2, paintings]: pixels of the scan to one of the atlas

    def locate(self, points: Tensor) -> tuple[Tensor, Tensor]:  # [2, ...] -> which painting [...], and where [2, ...]
        x, y = points
        painting = torch.bucketize(y.contiguous(), self.tops[1:], right=True)
        return painting, torch.stack([x, y - self.tops[painting]]) * self.scales[:, painting]


class Atlas:
    def __init__(
        self,
        paintings: Sequence[Picture],
        mask: Picture | None,  # of the first painting
        settings: PainterlySettings,
        method: Method,
        device: torch.device,
    ) -> None:
        self.paintings, self.places, self.device = paintings, lay_out(paintings, settings), device
        extent = self.places[-1].bottom, max(place.width for place in self.places)
        image = torch.zeros(3, *extent, device=device)
        self.usable = torch.zeros(extent, dtype=torch.bool, device=device)
        self.is_masked, scales = False, []
        for painting, place in zip(paintings, self.places, strict=True):
            pixels = painting.read(device, (place.height, place.width))
            usable = _usable(pixels, None if place.top else mask)
            pixels, is_masked = pixels[:3], not usable.all()
            if is_masked:  # so that barred colours neither blur into the rest nor pass for a frame
                mean = (pixels * usable).sum(2).sum(1) / usable.sum().clamp(min=1)
                pixels = torch.where(usable, pixels, mean[:, None, None])
            if method.avoids_flaws:
                clean = _clean_part(usable, find_picture(pixels), settings.look)
                # A mask that favours the frame or the signature must mean them.
                if not is_masked or usable[clean].float().mean() >= usable.float().mean() / 2:
                    usable &= clean
            pixels = to_ycc(pixels)
            pixels[0].clamp_(min=DARKEST)
            place.crop(image).copy_(pixels)
            place.crop(self.usable).copy_(usable)
            self.is_masked |= is_masked
            scales.append((painting.width / place.width, painting.height / place.height))
        self.manner = Manner(image, self.usable, self.places, overview_octave(settings), settings.look)
        self.paint = Pyramid(image if method.channels == 3 else image[: method.channels].clone())
        barred = (~self.usable).cumsum(1, dtype=torch.int32).cumsum(0, dtype=torch.int32)
        self._barred_before = F.pad(barred, (1, 0, 1, 0))  # a summed-area table
        self.scans = Scans(image.new_tensor([place.top for place in self.places]), image.new_tensor(scales).T)

    def clearance(self, reach: float) -> Tensor:  # bool [H, W]
        """Whether all within `reach` of a pixel's centre or its top left corner, along both axes, may be used."""
        side, clear = math.ceil(2 * reach), torch.zeros_like(self.usable)
        rows = self._barred_before[side:] - self._barred_before[:-side]
        inner = rows[:, side:] == rows[:, :-side]
        Window(side // 2, side // 2, *inner.shape).crop(clear).copy_(inner)
        return clear


def lay_out(paintings: Sequence[Picture], settings: PainterlySettings) -> list[Window]:
    """Where each painting lies in the atlas."""
    least = 4 * settings.block_size if settings.turn or settings.spread else settings.block_size
    places, top = [], 0
    for painting in paintings:
        area = painting.height * painting.width
        magnification = min(max(math.sqrt(area) / settings.look.small_scan, 1), settings.look.magnification)
        wanted = (magnification * settings.resolution) ** 2 if settings.resolution else area
        scale = math.sqrt(min(wanted * (settings.stroke_size / canvas_zoom(settings)) ** 2, MOST_PIXELS) / area)
        # A painting too small or thin to hold a block is stretched until it does.
        height, width = (max(round(side * scale), least) for side in (painting.height, painting.width))
        height, width = min(height, 16 * width), min(width, 16 * height)
        places.append(Window(top, 0, height, width))
        top += height
    return places


def _usable(pixels: Tensor, mask: Picture | None) -> Tensor:  # [3 or 4, H, W] -> bool [H, W]
    usable = pixels[3] > pixels[3].amax() / 2 if len(pixels) == 4 else torch.ones_like(pixels[0], dtype=torch.bool)
    return usable & (mask.read_mask(pixels.device, (pixels.shape[1], pixels.shape[2])) > 0.5) if mask else usable


def _clean_part(usable: Tensor, picture: Window, look: PaintingLook) -> Tensor:  # bool [H, W]
    """All but the frame and the corners where a signature may be."""
    inside = picture.grow(-round(look.frame * min(picture.height, picture.width)))
    clean = torch.zeros_like(usable)
    kept = inside.crop(clean).fill_(True)
    low, side = inside.height - round(look.signature[0] * inside.height), round(look.signature[1] * inside.width)
    kept[low:, :side] = kept[low:, inside.width - side :] = False
    return clean
