"""Smooth fields over a plane or a torus, found from coarse to fine. Each is float [C, h, w]."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.texture.gaussian import binomial_sums

ROUNDS = 3  # of relaxation at each scale


def undo_steps(steps: Tensor, octaves: int, cyclic: bool) -> Tensor:
    """The field that turns steps into slopes about 2^octaves sites long: a screened Poisson equation.

    `steps` has, for each site, the sum of how far its four neighbours stand above it.
    """
    field = torch.zeros_like(steps)
    if octaves and min(steps.shape[1:]) > 1:
        field = _double(undo_steps(4 * _halve(steps, cyclic), octaves - 1, cyclic), steps, cyclic)
    for _ in range(ROUNDS):
        field = _neighbour_sums(field, cyclic).add_(field).add_(steps).div_(5)
    return field


def agreed_mean(total: Tensor, squares: Tensor, count: Tensor) -> Tensor:
    """A mean, shrunk as far as its terms disagree. Grain, or an edge a little out of line, is no step in tone."""
    return total * total.abs() / (squares * count).sqrt_().mul_(count).add_(1e-12)


def without_grain(values: Tensor, known: Tensor, cyclic: bool) -> Tensor:  # [C, h, w], bool [h, w]
    """The agreed mean of each known value and its known neighbours."""
    values = values * known
    return agreed_mean(
        *(_neighbour_sums(each, cyclic).add_(each) for each in (values, values.square(), known[None].float()))
    )


def membrane(values: Tensor, known: Tensor, cyclic: bool) -> Tensor:  # [C, h, w], bool [h, w]
    """`values` where they are known, and a smooth surface stretched between those elsewhere."""
    return _stretch(torch.cat([values * known, known[None]]), cyclic)


def _stretch(weighted: Tensor, cyclic: bool) -> Tensor:  # [C + 1, h, w], the weights last -> [C, h, w]
    values, weight = weighted[:-1] / weighted[-1].clamp_min(1e-20), weighted[-1].clamp_max(1)
    if max(weight.shape) == 1:
        return values
    field = _double(_stretch(2 * _halve(weighted, cyclic), cyclic), values, cyclic)
    for _ in range(ROUNDS):
        field += (values - field).mul_(weight)
        field = _neighbour_sums(field, cyclic).add_(field).div_(5)
    return field.add_((values - field).mul_(weight))


def _padded(field: Tensor, cyclic: bool, rows: int = 0, columns: int = 0) -> Tensor:
    """By one line all round, and by so many more at the end."""
    padded = F.pad(field, (1, 1, 1, 1), mode="circular" if cyclic else "replicate")
    return F.pad(padded, (0, columns, 0, rows), mode="replicate") if rows or columns else padded


def _neighbour_sums(field: Tensor, cyclic: bool) -> Tensor:
    around = _padded(field, cyclic)
    return (around[:, 1:-1, :-2] + around[:, 1:-1, 2:]).add_(around[:, :-2, 1:-1]).add_(around[:, 2:, 1:-1])


def _halve(field: Tensor, cyclic: bool) -> Tensor:
    padded = _padded(field, cyclic, field.shape[1] % 2, field.shape[2] % 2)
    return binomial_sums(binomial_sums(padded, 1), 2).div_(64)


def _double(field: Tensor, like: Tensor, cyclic: bool) -> Tensor:
    """Bilinear, to the size of `like`."""
    field = _padded(field, cyclic)
    for dim in (1, 2):
        before, own, after = field.unfold(dim, 3, 1).unbind(-1)
        own = 3 * own
        field = torch.stack([own + before, own + after], dim + 1).flatten(dim, dim + 1)
    return field[:, : like.shape[1], : like.shape[2]] / 16
