"""Canny edges, and the distance to them."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.chunks import chunks

_TAN_22_5_SQUARED = math.tan(math.pi / 8) ** 2


def find_edges(luma: Tensor, sigma: float, low: float, high: float) -> Tensor:  # [H, W] -> bool [H, W]
    """The edges that kornia's `canny` finds, in a tenth of its time. Thresholds are on the Sobel magnitude."""
    radius = math.ceil(2 * sigma)
    bell = [math.exp(-(tap**2) / (2 * sigma**2)) for tap in range(-radius, radius + 1)]
    bell = [weight / sum(bell) for weight in bell]
    margin = radius + 2
    padded = F.pad(luma[None], (margin,) * 4, mode="replicate")[0]
    strips = chunks(len(luma), 8 * luma.shape[1], luma.device)
    ridges = torch.cat([_ridges(padded[rows.start : rows.stop + 2 * margin], bell) for rows in strips])
    return _connected(ridges > low**2, ridges > high**2)


def _ridges(padded: Tensor, bell: list[float]) -> Tensor:  # -> [H, W], smaller by the reach of the filters
    """The gradient's squared magnitude where it is greater than on both sides, and 0 elsewhere."""
    smooth = _filtered(_filtered(padded, bell, 0), bell, 1)
    dx, dy = _filtered(smooth, [1, 2, 1], 0), _filtered(smooth, [1, 2, 1], 1)
    dx, dy = dx[:, 2:] - dx[:, :-2], dy[2:] - dy[:-2]
    slant, dx, dy = (dx * dy)[1:-1, 1:-1], dx.square_(), dy.square_()
    power = dx + dy
    dx, dy, own = dx[1:-1, 1:-1], dy[1:-1, 1:-1], power[1:-1, 1:-1]

    # Comparisons stay floats of 0 and 1, since a CPU is slow to make booleans and to choose by them.
    def rival(down: int, across: int) -> Tensor:
        height, width = own.shape
        before, after = (power[1 + way * down :, 1 + way * across :][:height, :width] for way in (-1, 1))
        return torch.maximum(before * (1 + 2**-23), after)  # of two equal pixels, the first is the edge

    rivals = rival(1, -1).lerp_(rival(1, 1), slant.gt_(0))
    rivals.lerp_(rival(0, 1), (dx * _TAN_22_5_SQUARED).gt_(dy)).lerp_(rival(1, 0), (dy * _TAN_22_5_SQUARED).gt_(dx))
    return rivals.le_(own).mul_(own)


def _filtered(image: Tensor, weights: list[float], axis: int) -> Tensor:
    first, *shifts = image.unfold(axis, len(weights), 1).unbind(2)
    total = first * weights[0]
    for shifted, weight in zip(shifts, weights[1:], strict=True):
        total.add_(shifted, alpha=weight)
    return total


def _connected(weak: Tensor, strong: Tensor) -> Tensor:  # bool [H, W] each
    """Hysteresis: the strong pixels, and the weak ones that a chain of weak ones joins to them."""
    pitch, device = weak.shape[1] + 2, weak.device
    edges = F.pad(strong, (1, 1, 1, 1)).flatten()
    unsure = F.pad(weak ^ strong, (1, 1, 1, 1)).flatten().nonzero()[:, 0]
    # A union-find, in which node 0 stands for every strong pixel and the last node for no edge at all.
    parents = torch.arange(len(unsure) + 2, dtype=torch.int32, device=device)
    nodes = torch.full_like(edges, len(unsure) + 1, dtype=torch.int32).masked_fill_(edges, 0)
    nodes[unsure] = parents[1:-1]
    steps = torch.arange(-1, 2, device=device)
    around = nodes.take(steps.add(steps[:, None], alpha=pitch).view(9, 1) + unsure).long()
    while True:
        least = parents.take(around).amin(0)
        hooked = parents.scatter_reduce(0, parents[1:-1].long(), least, "amin")
        hooked[1:-1].clamp_(max=least)
        for _ in range(3):
            hooked = hooked[hooked]
        if torch.equal(hooked, parents):
            break
        parents = hooked
    edges[unsure] = parents[1:-1] == 0
    return edges.view(-1, pitch)[1:-1, 1:-1]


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
    best = vertical * vertical
    for rows in chunks(height, 4 * width, edges.device):
        padded = F.pad(best[rows], (limit, limit), value=limit**2).unfold(1, width, 1)
        for shift in range(1, min(limit, width)):
            best[rows].clamp_(max=torch.minimum(padded[:, limit - shift], padded[:, limit + shift]).add_(shift**2))
    return best.float().sqrt_()
