"""Samples as the methods see them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from gpustyle.ops.noise import stream
from gpustyle.ops.window import Window


class Masks(NamedTuple):
    """Each is bool [H, W]."""

    usable: Tensor  # the pixels that may be copied
    context: Tensor  # those that show around a hole
    hole: Tensor | None


@dataclass(frozen=True)
class Batch:
    """Textures that are grown together. Their samples have one size and one mask."""

    pixels: Tensor  # [B, 3, H, W], or [1, 3, H, W] if all grow from one sample
    usable: Tensor  # bool [H, W]
    seeds: list[int]
    parts: Sequence[Window]  # where each sample of a mix lies; otherwise, the whole
    context: Tensor  # bool [H, W]: the pixels that show around a hole, usable or not
    maps: Sequence[Tensor] = ()  # [1, C, H, W] each: matched along with the colours

    def singles(self) -> Iterator["Batch"]:
        for pixels, seed in zip(self.pixels.expand(len(self.seeds), -1, -1, -1), self.seeds, strict=True):
            yield replace(self, pixels=pixels[None], seeds=[seed])

    def streams(self, *labels: int) -> Tensor:  # -> int64 [B]
        return torch.tensor([stream(seed, *labels) for seed in self.seeds], device=self.pixels.device)

    @property
    def textures(self) -> Tensor:  # int32 [B]
        return torch.arange(len(self.seeds), dtype=torch.int32, device=self.pixels.device)
