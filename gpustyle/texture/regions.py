"""Questions about a mask."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.noise import random_bits
from gpustyle.ops.window import Window
from gpustyle.texture.positions import ROW, Raster, position

ROOM = 0.1  # the share of a mask's pixels at which blocks must be able to start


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


def whole_sites(usable: Tensor, level: int) -> Raster:  # bool [H, W]
    """The sources that a site of this level may hold: those whose whole block is usable."""
    return Raster(blocks_within(usable, 1 << level, 1 << level)[None], 0, False)


def has_room(mask: Tensor, height: int, width: int) -> bool:  # bool [H, W]
    """Whether blocks of this size can start at a fair share of the mask's pixels."""
    return bool(blocks_within(mask, height, width).count_nonzero() >= ROOM * mask.count_nonzero())


def any_in_block(mask: Tensor, level: int) -> Tensor:  # bool [H, W] -> [h, w]
    """For each site of a level, whether `mask` holds in one of the pixels that it stands for."""
    for _ in range(level):
        mask = F.pad(mask, (0, mask.shape[1] % 2, 0, mask.shape[0] % 2))
        mask = mask[::2] | mask[1::2]
        mask = mask[:, ::2] | mask[:, 1::2]
    return mask


def dilate(mask: Tensor, cyclic: bool) -> Tensor:  # bool [H, W] -> [H, W]
    """By one pixel."""
    mask = F.pad(mask[None], (1, 1, 1, 1), mode="circular" if cyclic else "constant")[0]
    mask = mask[:-2] | mask[1:-1] | mask[2:]
    return mask[:, :-2] | mask[:, 1:-1] | mask[:, 2:]


def bounds(mask: Tensor) -> Window:  # bool [H, W]
    """The smallest window that holds the mask, or the whole if it is empty."""
    lines = (mask.any(1).byte(), mask.any(0).byte())
    (top, bottom), (left, right) = ((int(each.argmax()), len(each) - int(each.flip(0).argmax())) for each in lines)
    return Window(top, left, bottom - top, right - left)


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


def spread_over_parts(mask: Tensor, parts: Sequence[Window], count: int, seeds: Tensor) -> Tensor:  # -> [B, ~count]
    """As many from each part, whatever its size. `mask` holds somewhere in each."""
    each = -(-count // len(parts))
    return torch.cat([spread_over(part.crop(mask), each, seeds) + part.top * ROW + part.left for part in parts], 1)
