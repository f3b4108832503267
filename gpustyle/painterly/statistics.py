"""What is measured alike on the photo and on the paintings."""

import functools

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.orientation import structure_of
from gpustyle.ops.sampling import Pyramid, blur, constant, resize
from gpustyle.settings.look import PaintingLook

SWATCHES = 512
OCTAVES = 4  # of the overview, that are treated one by one
NOISE = 0.004  # less contrast than this means nothing


def clutter_of(overview: Pyramid) -> Tensor:  # -> [1, h, w], at an eighth of the overview's size
    """The fine contrast that has no direction: little for strokes or ripples that lie side by side, much for leaves."""
    energy, *doubled = blur(structure_of(overview.image), 6)
    return Pyramid(energy.sub_(torch.hypot(*doubled)).clamp_(min=0)[None]).octave(3).sqrt()


def pick_swatches(overview: Pyramid, clutter: Tensor, usable: Tensor | None, count: int = SWATCHES) -> Tensor:
    """[count, 5], spread evenly over the `usable` [H, W] of a YCbCr picture: Y, Cb, Cr, height and log clutter."""
    colours = overview.octave(2)
    height, width = colours.shape[1:]
    share = (torch.arange(count, device=colours.device) * 0.6180339887).frac_()  # the golden ratio never lines up
    if usable is None:
        chosen = share.mul_(height * width).long()
    else:
        cover = F.adaptive_avg_pool2d(usable[None].float(), (height, width))
        running = (cover > 0.99 * cover.amax()).flatten().cumsum(0)
        chosen = torch.searchsorted(running, (share * running[-1]).long(), right=True)
    chosen.clamp_(max=height * width - 1)
    found = torch.cat([colours, resize((clutter + 0.02).log_(), (height, width))]).flatten(1)[:, chosen]
    return torch.cat([found[:3], (chosen / (height * width))[None], found[3:]]).T


class Swatches:
    def __init__(self, places: Tensor) -> None:  # [M, 5]
        self.places, self.colours, self.lumas = places, places[:, :3], places[:, 0].sort().values
        rare = len(places) // 100
        self.tones = self.lumas[rare], self.lumas[len(places) // 2], self.lumas[-1 - rare]  # dark, middle and light
        self.spread, self.mean = torch.std_mean(places, 0)
        self.chroma_spread = self.spread[1:3].norm() + 0.01

    @functools.cached_property
    def standard_clutter(self) -> Tensor:  # [M, 1]
        """About -1 in this picture's calm places, and 1 in its busy ones."""
        return (self.places[:, 4:] - self.mean[4]).div_(self.spread[4] + 0.15)

    @functools.cached_property
    def colourfulness(self) -> float:
        """0 for a drawing in one colour, and 1 for any picture that could hold a complexion."""
        return 1 - self.bareness * min(max((0.04 - float(self.chroma_spread)) / 0.015, 0), 1)

    @functools.cached_property
    def bareness(self) -> float:
        """1 if most of the picture is about as light as its lightest part, as paper is; 0 for a covered canvas."""
        dark, middle, light = torch.stack(self.tones).tolist()
        has_marks, is_pale = (light - dark) / 0.1, (0.35 - (light - middle) / (light - dark + 0.01)) / 0.2
        return min(has_marks, 1) * min(max(is_pale, 0), 1)


def guides_of(heights: Tensor, intrusions: Tensor, look: PaintingLook) -> Tensor:  # [h], [1, h, w] -> [2, h, w]
    """High places take their paint from high ones, and calm places from where nothing intrudes."""
    heights = (heights - 0.5).mul_(look.height_weight)[:, None].expand_as(intrusions)
    return torch.cat([heights, intrusions * look.intrusion_weight])


def amplitude_of(band: Tensor) -> Tensor:  # YCbCr [3, H, W] -> [3, 1, 1]
    """The root mean square of luma, and of both chromas together, so that a gain by it turns no hue."""
    power = band.square().mean(2).mean(1)
    return (
        torch.lerp(power, power[constant((0, 2, 1), 1, band.device, torch.int64)], 0.5)
        .add_(1e-5)
        .sqrt_()[:, None, None]
    )


def contrast_of(band: Tensor) -> Tensor:  # [1, H, W]
    """The logarithm of the contrast around each place."""
    return blur(band.abs(), 4).add_(NOISE).log_()
