"""Positions in a sample, and rasters that are looked up by position.

A position is one int32, row * 2^16 + column, always at full resolution. Offsets are written the same way, so moving is
one addition, and a source means the same place at every level.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

ROW = 2**16
UNKNOWN = -(2**30)  # so far outside that no offset brings it in
LONGEST_SAMPLE_SIDE = 24000  # leaves room in 15 bits for offsets that overshoot


def position(rows: Tensor, columns: Tensor) -> Tensor:
    return columns.add(rows, alpha=ROW).int()


def halves(positions: Tensor) -> tuple[np.ndarray, np.ndarray]:  # [H, W] -> uint16 rows and columns
    both = positions.cpu().numpy()[..., None].view(np.uint16)
    return both[..., 1], both[..., 0]


def from_halves(rows: np.ndarray, columns: np.ndarray) -> Tensor:
    positions = rows.astype("int32", order="C")
    positions *= ROW
    positions += columns
    return torch.from_numpy(positions)


def take(table: Tensor, index: Tensor) -> Tensor:  # [N, ...], [*I] -> [*I, ...]
    """`table[index]`, several times faster on a CPU."""
    return table.index_select(0, index.flatten()).view(*index.shape, *table.shape[1:])


def copied(image: Tensor, sources: Tensor) -> Tensor:  # [C, h, w], positions [...] -> [C, ...]
    index = torch.add(sources, sources >> 16, alpha=image.shape[2] - ROW).view(1, -1)
    index = index.clamp_(0, image[0].numel() - 1).long()
    return image.flatten(1).gather(1, index.expand(len(image), -1)).view(len(image), *sources.shape)


class Raster:
    """One value for each pixel of one level of each sample. All that lies beyond a sample has the value `outside`."""

    def __init__(self, values: Tensor, level: int, outside: int, reach: int = 0) -> None:  # values [B, h, w]
        self.level, self.margin = level, reach + 1
        self.height, self.width = values.shape[1:]
        self.padded = F.pad(values, (self.margin,) * 4, value=outside)

    def index(self, texture: Tensor, positions: Tensor) -> Tensor:  # [S], [S, ...] -> [S, ...]
        _, height, width = self.padded.shape
        rows, columns = positions >> (16 + self.level), positions.short()
        if self.level:
            columns >>= self.level
        columns.clamp_(-1, self.width)
        index = torch.add(columns, rows.clamp_(-1, self.height), alpha=width)
        if len(self.padded) > 1:  # otherwise every texture shares the one sample
            index.add_(texture.view(-1, *[1] * (positions.dim() - 1)), alpha=height * width)
        return index.add_(self.margin * (width + 1))

    def at(self, texture: Tensor, positions: Tensor) -> Tensor:  # [S], [S, ...] -> [S, ...]
        return take(self.padded.view(-1), self.index(texture, positions))

    def around(self, index: Tensor, offsets: Tensor) -> Tensor:  # [...], int32 [D, 2] within `reach` -> [..., D]
        steps = torch.add(offsets[:, 1], offsets[:, 0], alpha=self.padded.shape[2])
        return take(self.padded.view(-1), index[..., None] + steps)
