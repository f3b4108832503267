"""Canny edges, and the distance to them."""

import math

import torch
import torch.nn.functional as F
from kornia.filters import canny
from torch import Tensor

from gpustyle.ops.modes import overridden


def find_edges(
    luma: Tensor, sigma: float, low: float, high: float, follow: bool = True
) -> Tensor:  # [H, W] -> bool [H, W]
    """With `follow`, weak edges that join strong ones count too. That makes a GPU wait for the host many times."""
    radius = math.ceil(2 * sigma)
    # kornia pads by reflection, which a picture narrower than the blur cannot supply.
    padded = F.pad(luma[None, None], (radius,) * 4, mode="replicate")
    # cuDNN is slow to load, and by default it rounds its inputs to three digits.
    with overridden(torch.backends.cudnn, "enabled", False):
        _, edges = canny(padded, low, high, kernel_size=2 * radius + 1, sigma=(sigma, sigma), hysteresis=follow)
    return edges[0, 0, radius:-radius, radius:-radius] > 0.5


def distance_to(edges: Tensor, limit: int) -> Tensor:  # bool [H, W] -> [H, W]
    """Euclidean distance to the nearest true pixel: exact below `limit`, and `limit` from there on."""
    height, width = edges.shape
    dtype = torch.int16 if 2 * limit**2 < 2**15 else torch.int32
    # Down the columns, each step doubles the reach.
    vertical = (~edges).to(dtype) * limit
    for step in (2**power for power in range(limit.bit_length()) if 2**power < height):
        farther = vertical + step
        vertical[step:].clamp_(max=farther[:-step])
        vertical[:-step].clamp_(max=farther[step:])
    # Along the rows, every shift within the limit is tried.
    squared = vertical * vertical
    best = squared.clone()
    for shift in range(1, min(limit, width)):
        farther = squared + shift**2
        best[:, shift:].clamp_(max=farther[:, :-shift])
        best[:, :-shift].clamp_(max=farther[:, shift:])
    return best.float().sqrt_()
