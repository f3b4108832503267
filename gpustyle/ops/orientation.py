"""Which way an image's lines run, from its structure tensor."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.sampling import constant, displaced, halve, resize


def gradient(image: Tensor) -> tuple[Tensor, Tensor]:  # [C, H, W] -> along x and y, [C, H, W] each
    padded = F.pad(image, (1, 1, 1, 1), mode="replicate")
    return padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2], padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]


def doubled_gradient(luma: Tensor) -> Tensor:  # [1, H, W] -> [2, H, W]
    """The gradient at twice its angle, so that the two sides of a line add up instead of cancelling."""
    dx, dy = gradient(luma)
    return torch.cat([dx * dx - dy * dy, 2 * dx * dy]) / torch.hypot(dx, dy).add_(0.02)


def spread_out(field: Tensor, share: float) -> Tensor:  # [C, H, W]
    """Add ever wider blurs of a field, each weaker by `share`, so that its empty parts follow their surroundings."""
    if max(field.shape[1:]) <= 4:
        return field
    return field.add(resize(spread_out(halve(field), share), field.shape[1:]), alpha=share)


def axes_across(doubled: Tensor) -> Tensor:  # [2, N] -> [2, 2, N]
    """Rotations whose x axis lies along the gradient, and so across the lines."""
    # By the half-angle formulas, since atan2 rounds differently at the end of each thread's share.
    ratio = (doubled[0] / torch.hypot(doubled[0], doubled[1])).nan_to_num_(1)
    slopes = constant((0.5, -0.5, -0.5, 0.5), 2, doubled.device)
    axes = slopes[0].addcmul(slopes, ratio).sqrt_()  # cos, sin, sin, cos
    axes[1:3].copysign_(doubled[1])[1].neg_()
    return axes.unflatten(0, (2, 2))


def smoothed_along(image: Tensor, doubled: Tensor, reach: Tensor | float, shares: tuple[float, ...]) -> Tensor:
    """[C, H, W], smoothed along the lines of a doubled gradient of any size: once for each share of `reach` pixels."""
    along = axes_across(resize(doubled, image.shape[1:]).flatten(1))[1].unflatten(1, image.shape[1:]).mul_(reach)
    for share in shares:
        image = displaced(image, along * share).add_(displaced(image, along * -share)).add_(image).div_(3)
    return image


def structure_of(image: Tensor) -> Tensor:  # YCbCr [3, H, W] -> [3, H, W]
    """The structure tensor: the gradient's energy, and the doubled gradient."""
    dx, dy = gradient(image * constant((1, 2, 2), 3, image.device))
    xx, yy, xy = (dx * dx).sum(0), (dy * dy).sum(0), dx.mul_(dy).sum(0)
    return torch.stack([xx + yy, xx - yy, 2 * xy])
