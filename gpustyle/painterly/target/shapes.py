"""Simplifying the photo's shapes as a painter does."""

from torch import Tensor

from gpustyle.ops.orientation import axes_across
from gpustyle.ops.sampling import blur, constant, coordinates, resize, sample, steepened
from gpustyle.settings.look import TargetLook


def simplified(luma: Tensor, structure: Tensor, reach: Tensor, look: TargetLook) -> Tensor:  # [1, H, W]
    """Smoothed along its lines by `reach` pixels, [1, H, W], so that specks become strokes, with firm edges."""
    (height, width), device = luma.shape[1:], luma.device
    doubled = resize(blur(structure[1:], 3), (height, width))
    along = axes_across(doubled.flatten(1))[1].view(2, height, width).mul_(reach)
    scale = constant((2 / width, 2 / height), 3, device)
    here, along = (coordinates(height, width, device) + 0.5).mul_(scale).sub_(1), along.mul_(scale)
    for share in 0.4, 1:
        ahead, behind = (sample(luma, here.add(along, alpha=way * share)) for way in (1, -1))
        luma = ahead.add_(behind).add_(luma).div_(3)
    return steepened(luma, 6, look.firm_shapes)
