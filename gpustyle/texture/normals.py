"""Normal maps, whose pixels are unit vectors and must stay so."""

import torch
from torch import Tensor

SLACK = 0.06  # in the length of a normal, for rounding and compression


def is_normal_map(pixels: Tensor) -> bool:  # [C, N]
    """Whether nearly all are vectors of length 1 which, as in tangent space, point out of the picture."""
    if len(pixels) < 3:
        return False
    vectors = 2 * pixels[:3].cpu().numpy() - 1
    is_unit = abs((vectors**2).sum(0) ** 0.5 - 1) < SLACK
    x, y, z = vectors.mean(1)
    return bool(is_unit.mean() > 0.95 and max(abs(x), abs(y)) < z / 4)


def normalised(pixels: Tensor) -> Tensor:  # [C, h, w]. A fourth channel is only kept in range.
    vectors = pixels[:3].sub_(0.5)
    x, y, z = vectors.square()
    vectors.div_(x.add_(y).add_(z).sqrt_().clamp_min_(1e-6).mul_(2)).add_(0.5)
    return torch.clamp_(pixels, 0, 1)
