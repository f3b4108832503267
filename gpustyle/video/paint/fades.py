"""Fades to black and to white. Painted, a blank frame would take the painting's middle tones, and flash."""

import torch
from torch import Tensor

from gpustyle.video.paint.flow import quarter

DARK, PALE = 0.15, 0.9  # a frame with nothing lighter, or nothing darker, is on its way to blank


def faded(picture: Tensor, scene: Tensor) -> Tensor:  # [3, H, W], in place
    darkest, lightest = torch.aminmax(quarter(scene))
    blankness = torch.maximum(1 - lightest / DARK, (darkest - PALE) / (1 - PALE)).mul_(1.2).clamp_(0, 1)
    return picture.lerp_(torch.lerp(darkest, lightest, 0.5), blankness)
