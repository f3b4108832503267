"""Describing a square of pixels by its slowest cosine components."""

import functools
import math

import torch
import torch.nn.functional as F
from torch import Tensor


@functools.lru_cache(64)
def cosine_basis(points: int, count: int, device: torch.device) -> Tensor:  # [points², at most count]
    """Orthonormal columns, slowest first. For pictures these are close to the principal components."""
    frequency = torch.arange(points, dtype=torch.float64)
    waves = F.normalize(torch.cos((frequency[:, None] + 0.5) * frequency * math.pi / points), dim=0)
    order = (frequency[:, None] ** 2 + frequency**2).flatten().argsort(stable=True)[:count]
    return (waves[:, None, order // points] * waves[:, order % points]).flatten(0, 1).float().to(device)


@functools.lru_cache(64)
def weighted_basis(
    points: int, counts: tuple[int, ...], of_mean: tuple[float, ...], of_rest: tuple[float, ...], device: torch.device
) -> Tensor:  # [C * points², D]
    """For each channel, `counts` components, with one weight for the mean and another for the rest."""
    basis = cosine_basis(points, max(counts), device) / points
    channels = zip(counts, of_mean, of_rest, strict=True)
    return torch.block_diag(*(torch.cat([basis[:, :1] * mean, basis[:, 1:n] * rest], 1) for n, mean, rest in channels))
