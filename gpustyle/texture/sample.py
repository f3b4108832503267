"""Samples as the methods see them."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.noise import random_bits, stream
from gpustyle.texture.atlas import position


@dataclass(frozen=True)
class Batch:
    """Textures that are grown together. Their samples have one size and one mask."""

    pixels: Tensor  # [B, 3, H, W], or [1, 3, H, W] if all grow from one sample
    usable: Tensor  # bool [H, W]
    seeds: list[int]

    def streams(self, *labels: int) -> Tensor:  # -> int64 [B]
        return torch.tensor([stream(seed, *labels) for seed in self.seeds], device=self.pixels.device)


def blocks_within(mask: Tensor, height: int, width: int) -> Tensor:  # bool [H, W] -> [H, W]
    """Where a block of this size can have its top left corner and lie wholly in `mask`."""
    for size in (height, width):
        covered = 1
        while covered < size:
            step = min(covered, size - covered, len(mask))
            mask = F.pad(mask[step:] & mask[: len(mask) - step], (0, 0, 0, step))
            covered += step
        mask = mask.T
    return mask


def spread_over(mask: Tensor, count: int, seeds: Tensor) -> Tensor:  # bool [H, W], [B] -> positions [B, count]
    """Random places in `mask`, one from each of `count` equal parts of it."""
    running = mask.flatten().cumsum(0, dtype=torch.int32)
    parts, total = torch.arange(count, device=mask.device), running[-1].long()
    first, last = parts * total // count, (parts + 1) * total // count
    ranks = first + random_bits(seeds[:, None], parts) % (last - first).clamp_min(1)
    index = torch.searchsorted(running, ranks.int(), right=True)
    return position(index // mask.shape[1], index % mask.shape[1])
