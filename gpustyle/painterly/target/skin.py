"""Viewers forgive a stray stroke anywhere but on a face, so whatever has the colour of skin gets finer work."""

import math

from torch import Tensor

from gpustyle.ops.sampling import blur
from gpustyle.settings.look import TargetLook


def find_skin(photo: Tensor, look: TargetLook) -> Tensor:  # YCbCr [3, H, W] -> [1, H, W]
    luma, blue, red = photo
    chroma = blue.hypot(red).add_(1e-6)
    along = (red * math.sin(look.skin_hue)).sub_(blue, alpha=math.cos(look.skin_hue)).div_(chroma)
    skin = along.sub_(1).mul_(2 / look.skin_spread**2).clamp_(min=-20).exp_().mul_(2)  # a Gaussian of the hue's angle
    saturation = chroma.div_(luma + 0.1)
    skin *= (saturation - 0.06).mul_(25).clamp_(0, 1).mul_((0.5 - saturation).mul_(10).clamp_(0, 1))
    skin = blur(skin.clamp_(max=1)[None], 4)
    return skin * (look.skin_area / skin.mean(2).mean().add_(1e-6)).clamp_(max=1)
