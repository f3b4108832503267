"""A sample of a picture's colours, and what it tells of the picture."""

import functools

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.colour import to_ycc

SWATCHES = 512


def pick_colours(image: Tensor, usable: Tensor | None, count: int = SWATCHES) -> Tensor:
    """YCbCr [count, 3], spread evenly over the `usable` [H, W] of an RGB image. Each is the mean of four by four."""
    means = F.avg_pool2d(image, 4, ceil_mode=True).flatten(1)
    share = (torch.arange(count, device=image.device) * 0.6180339887).frac_()  # the golden ratio never lines up
    if usable is None:
        chosen = share.mul_(means.shape[1]).long()
    else:
        running = (F.avg_pool2d(usable[None].float(), 4, ceil_mode=True) > 0.99).flatten().cumsum(0)
        chosen = torch.searchsorted(running, (share * running[-1]).long(), right=True)
    return to_ycc(means[:, chosen.clamp_(max=means.shape[1] - 1)]).T


class Swatches:
    def __init__(self, colours: Tensor) -> None:  # YCbCr [M, 3]
        self.colours, self.lumas = colours, colours[:, 0].sort().values
        rare = len(colours) // 100
        self.tones = self.lumas[rare], self.lumas[len(colours) // 2], self.lumas[-1 - rare]  # dark, middle and light
        spread, self.tint = torch.std_mean(colours[:, 1:], 0)
        self.chroma_spread = spread.norm() + 0.01

    @functools.cached_property
    def bareness(self) -> float:
        """1 if most of the picture is about as light as its lightest part, as paper is; 0 for a covered canvas."""
        dark, middle, light = torch.stack(self.tones).tolist()
        has_marks, is_pale = (light - dark) / 0.1, (0.35 - (light - middle) / (light - dark + 0.01)) / 0.2
        return min(has_marks, 1) * min(max(is_pale, 0), 1)
