"""Giving the photo's shapes the contrast that the painting's have, at each scale."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.sampling import Pyramid, blur, resize
from gpustyle.painterly.statistics import contrast_of
from gpustyle.settings.look import TargetLook

HALO = 9  # its width, in pixels of the second octave


def restate(
    photo: Tensor, recoloured: Tensor, wanted: list[tuple[float, float]], least: float, look: TargetLook
) -> Tensor:
    """What to add to the `recoloured` luma [1, H, W]. `wanted` is the mean and spread of each octave's contrast.

    Recolouring can flatten a contour, so each octave first gets back some of the photo's own shapes.
    """
    lumas = Pyramid(torch.cat([photo, recoloured]))
    total = None
    for octave, (mean, spread) in reversed(list(enumerate(wanted))):
        own, new = lumas.band(octave).split(1)
        band = torch.lerp(new, own, look.own_shapes[octave])
        contrast = contrast_of(band)
        deviation = contrast - contrast.mean(2).mean()
        own_spread = deviation.square().mean(2).mean().sqrt_().add_(0.05)
        change = deviation.mul_(spread / own_spread).add_(mean).sub_(contrast).mul_(look.contrast_match[octave])
        band.mul_(change.exp_().mul_(look.emphasis[octave]).clamp_(least, look.most_emphasis)).sub_(new)
        total = band if total is None else band.add_(resize(total, band.shape[1:]))
    assert total is not None
    # Beside a strong edge, more contrast would be a halo.
    near = lumas.octave(2)[1:]
    lightest, darkest = F.max_pool2d(torch.cat([near, -near]), HALO, 1, HALO // 2)
    leeway = (lightest + darkest).div_(look.halo_contrast).square_().square_().add_(1).reciprocal_().mul_(0.3)
    limit = resize(blur(lightest.add(leeway)[None]), total.shape[1:]).sub_(recoloured).clamp_(min=0)
    return total.clamp_(max=limit)
