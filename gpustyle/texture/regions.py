"""Questions about a mask."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.noise import random_bits
from gpustyle.texture.positions import position


def blocks_within(mask: Tensor, height: int, width: int) -> Tensor:  # bool [H, W] -> [H, W]
    """Where a block of this size can have its top left corner and lie wholly in `mask`."""
    corners = mask
    for dim, size in enumerate((height, width)):
        covered = 1
        while covered < size:
            step = min(covered, size - covered)
            length = max(corners.shape[dim] - step, 0)
            corners = corners.narrow(dim, 0, length) & corners.narrow(dim, corners.shape[dim] - length, length)
            covered += step
    whole = torch.zeros_like(mask)
    whole[: corners.shape[0], : corners.shape[1]] = corners
    return whole


def any_in_block(mask: Tensor, level: int) -> Tensor:  # bool [H, W] -> [h, w]
    """For each site of a level, whether `mask` holds in one of the pixels that it stands for."""
    for _ in range(level):
        mask = F.pad(mask, (0, mask.shape[1] % 2, 0, mask.shape[0] % 2))
        mask = mask[::2] | mask[1::2]
        mask = mask[:, ::2] | mask[:, 1::2]
    return mask


def covered_by(corners: Tensor, height: int, width: int) -> Tensor:  # bool [H, W] -> [H, W]
    """The pixels of the blocks of this size that have their top left at `corners`."""
    clear = F.pad(~corners, (width - 1, 0, height - 1, 0), value=True)
    return ~blocks_within(clear, height, width)[: corners.shape[0], : corners.shape[1]]


def dilate(mask: Tensor, distance: int) -> Tensor:  # bool [H, W] -> [H, W]
    side = 2 * distance + 1
    return covered_by(F.pad(mask, (0, distance, 0, distance)), side, side)[distance:, distance:]


def thickness(mask: Tensor) -> float:  # bool [H, W]
    """Four times the area over the outline: a square's side, or twice a stripe's width."""
    outline = (mask[1:] != mask[:-1]).count_nonzero() + (mask[:, 1:] != mask[:, :-1]).count_nonzero()
    return float(4 * mask.count_nonzero() / outline.clamp_min(1))


def spread_over(mask: Tensor, count: int, seeds: Tensor) -> Tensor:  # bool [H, W], [B] -> positions [B, count]
    """Random places in `mask`, one from each of `count` equal parts of it."""
    running = mask.flatten().int().cumsum_(0)
    parts, total = torch.arange(count, device=mask.device), running[-1].long()
    first, last = parts * total // count, (parts + 1) * total // count
    ranks = first + random_bits(seeds[:, None], parts) % (last - first).clamp_min(1)
    index = torch.searchsorted(running, ranks.int(), right=True)
    return position(index // mask.shape[1], index % mask.shape[1])
