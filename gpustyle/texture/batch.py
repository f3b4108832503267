"""Samples as the methods see them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.ops.noise import stream


@dataclass(frozen=True)
class Batch:
    """Textures that are grown together. Their samples have one size and one mask."""

    pixels: Tensor  # [B, 3, H, W], or [1, 3, H, W] if all grow from one sample
    usable: Tensor  # bool [H, W]
    seeds: list[int]

    def streams(self, *labels: int) -> Tensor:  # -> int64 [B]
        return torch.tensor([stream(seed, *labels) for seed in self.seeds], device=self.pixels.device)

    @property
    def textures(self) -> Tensor:  # int32 [B]
        return torch.arange(len(self.seeds), dtype=torch.int32, device=self.pixels.device)
