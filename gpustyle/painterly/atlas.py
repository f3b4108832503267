"""The paintings at the scale of the solve, one below another, and which parts of them may be used."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.images.picture import Picture
from gpustyle.ops.colour import to_ycc
from gpustyle.ops.sampling import Pyramid
from gpustyle.ops.window import Window
from gpustyle.painterly.brushes import canvas_zoom
from gpustyle.painterly.masks import open_masks
from gpustyle.painterly.palette import SWATCHES, swatches
from gpustyle.settings.painterly import PainterlySettings

MAGNIFICATION = 1.5  # at stroke size 1, a painting is up to this much wider than a canvas of its shape
SMALL_SCAN = 520  # a scan of fewer pixels than a square of this side is not magnified, as it would only blur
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
        masks = open_masks(paintings[0], settings, "painting_mask")  # of the first painting
        self.is_masked, colours = False, []
        for painting, place in zip(paintings, self.places, strict=True):
            pixels = painting.read(device, (place.height, place.width))
            usable = _usable(pixels, masks.pop("painting_mask", None))
            is_masked = not usable.all()
            if in_colour and not is_masked:  # whoever masks a painting has chosen already
                _leave_out_frame(usable)
            colours.append(swatches(pixels[:3], usable, -(-SWATCHES // len(paintings))))
            pixels = to_ycc(pixels[:3]) if in_colour else to_ycc(pixels[:3])[:1].clamp_(min=FAINT)
            if is_masked:  # so that no blur carries barred colours into the rest
                pixels = torch.where(usable, pixels, colours[-1].mean(0)[: len(pixels), None, None])
            place.crop(image).copy_(pixels)
            place.crop(self.usable).copy_(usable)
            self.is_masked |= is_masked
        self.swatches = torch.cat(colours)  # [about SWATCHES, 3]
        self.pyramid = Pyramid(image)
        barred = (~self.usable).cumsum(1, dtype=torch.int32).cumsum(0, dtype=torch.int32)
        self._barred_before = F.pad(barred, (1, 0, 1, 0)).flatten()  # a summed-area table
        self._limits = torch.tensor([(0, 0), extent[::-1]], device=device)

    def is_clear(self, centres: Tensor, reach: float) -> Tensor:  # [..., 2] -> bool [...]
        """Whether all within `reach` of each centre, along both axes, may be used."""
        corners = torch.stack([(centres - reach).floor_(), (centres + reach).ceil_()]).long()
        within = corners.clamp(*self._limits)
        x, y = within.unbind(-1)
        barred = self._barred_before[torch.add(x, y[:, None], alpha=self.usable.shape[1] + 1)]  # [2, 2, ...]
        return (corners == within).all((0, -1)) & torch.eq(*(barred[1] - barred[0]))


def lay_out(paintings: Sequence[Picture], settings: PainterlySettings) -> list[Window]:
    """Where each painting lies in the atlas."""
    least = 4 * settings.block_size if settings.turn or settings.spread else settings.block_size
    places, top = [], 0
    for painting in paintings:
        area = painting.height * painting.width
        magnification = min(max(math.sqrt(area) / SMALL_SCAN, 1), MAGNIFICATION)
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


def _leave_out_frame(usable: Tensor) -> None:  # bool [H, W]
    height, width = usable.shape
    rim = round(FRAME * min(height, width))
    usable[:rim] = usable[height - rim :] = usable[:, :rim] = usable[:, width - rim :] = False
    low, side = height - round(SIGNATURE[0] * height), round(SIGNATURE[1] * width)
    usable[low:, :side] = usable[low:, width - side :] = False
