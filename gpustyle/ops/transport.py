"""Sliced optimal transport between two clouds of points."""

import functools

import torch
from torch import Tensor

from gpustyle.ops.exact import product
from gpustyle.ops.nearest import smallest
from gpustyle.ops.noise import stream, uniform

_BASES = 6  # in each step


def transported(points: Tensor, goal: Tensor, steps: int) -> Tensor:  # [N, D] each -> [N, D]
    """`points`, moved as little as may be to where they are spread as `goal` is.

    Along one direction that is a matter of sorting. Each step takes the mean move over a few sets of axes.
    """
    directions = _directions(points.shape[1], steps, points.device)
    goals = product(directions, goal.T)
    for along, wanted in zip(directions, goals.gather(2, _order(goals)), strict=True):
        values = product(along, points.T)
        moves = torch.empty_like(values).scatter_(1, _order(values), wanted).sub_(values)
        points = points.add(product(moves.T, along), alpha=1.6 / _BASES)  # overshooting converges sooner
    return points


def _order(values: Tensor) -> Tensor:
    return smallest(values * 2**16, values.shape[-1])


@functools.lru_cache(8)
def _directions(dimensions: int, steps: int, device: torch.device) -> Tensor:  # [steps, _BASES * D, D]
    noise = uniform(stream(0, 7), torch.arange(steps * _BASES * dimensions**2)).double() - 0.5
    return torch.linalg.qr(noise.view(-1, dimensions, dimensions)).Q.reshape(steps, -1, dimensions).float().to(device)
