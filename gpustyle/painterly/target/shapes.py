"""Simplifying the photo's shapes as a painter does."""

from torch import Tensor

from gpustyle.ops.orientation import smoothed_along
from gpustyle.ops.sampling import blur
from gpustyle.settings.look import TargetLook

RAMP = 6  # passes of the blur that is as wide as a soft edge


def simplified(luma: Tensor, structure: Tensor, reach: Tensor, look: TargetLook) -> Tensor:  # [1, H, W]
    """Smoothed along its lines by `reach` pixels, [1, H, W], so that specks become strokes, with firm edges."""
    luma = smoothed_along(luma, blur(structure[1:], 3), reach, (0.4, 1))
    relief = luma - blur(luma, RAMP)
    contrast = blur(relief.abs(), RAMP).add_(0.003)
    step = (relief / contrast).mul_(3).tanh_().mul_(contrast).mul_(1.7).sub_(relief, alpha=0.7)
    return luma.add_(step, alpha=look.firm_shapes)
