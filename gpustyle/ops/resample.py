"""Antialiased bicubic resizing of one window at a time. A pixel's value does not depend on the window."""

import functools
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.window import Window


class Taps(NamedTuple):
    """How n output pixels along one axis are mixed from the source pixels start..start + length."""

    start: int
    length: int
    sources: Tensor  # [n, taps], counted from start
    weight: Tensor  # [n, taps]


def catmull_rom(distance: np.ndarray) -> np.ndarray:
    near, far = (1.5 * distance - 2.5) * distance**2 + 1, ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return np.where(distance < 1, near, far)


@functools.lru_cache(16)  # photos of one size share them
def taps(source_length: int, resized_length: int, first: int, count: int, device: torch.device) -> Taps:
    """Positions are worked out on the host, since float32 cannot place a pixel of a large picture."""
    scale = source_length / resized_length
    stretch = max(scale, 1)
    centre = (np.arange(first, first + count)[:, None] + 0.5) * scale - 0.5
    index = np.ceil(centre - 2 * stretch) + np.arange(np.ceil(4 * stretch))
    distance = np.abs(index - centre) / stretch
    weight = catmull_rom(distance)
    weight *= (distance < 2) & (index >= 0) & (index < source_length)
    weight /= weight.sum(axis=1, keepdims=True)
    index = index.clip(0, source_length - 1).astype(np.int64)
    start, last = int(index[0, 0]), int(index[-1, -1])
    # Only CUDA is sure to have read an array by the time that an unawaited copy returns.
    sources, weights = (
        torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")
        for array in (index - start, weight.astype(np.float32))
    )
    return Taps(start, last + 1 - start, sources, weights)


class Resized:
    """An image in memory at another size, a window at a time."""

    def __init__(self, image: Tensor, size: tuple[int, int]) -> None:  # [C, H, W]
        self._size, self._columns = size, torch.stack(image.mT.contiguous().unbind(), 2)  # [W, H, C]

    def __call__(self, window: Window) -> Tensor:  # -> [C, h, w]
        (width, height, _), device = self._columns.shape, self._columns.device
        rows = taps(height, self._size[0], window.top, window.height, device)
        columns = taps(width, self._size[1], window.left, window.width, device)
        source = self._columns[columns.start : columns.start + columns.length, rows.start : rows.start + rows.length]
        return resample_columns(source, rows, columns)


def resized(image: Tensor, size: tuple[int, int]) -> Tensor:  # [C, H, W] -> [C, *size]
    return Resized(image, size)(Window(0, 0, *size))


def resample(pixels: Tensor, rows: Taps, columns: Taps) -> Tensor:  # [H, W, C] -> [h, w, C]
    return mix(mix(pixels, rows).transpose(0, 1), columns).transpose(0, 1)


def resample_columns(pixels: Tensor, rows: Taps, columns: Taps) -> Tensor:  # [W, H, C] -> [C, h, w]
    """The faster way to enlarge, since only the small picture is transposed."""
    widened = mix(pixels, columns).flatten(1)[None].mT.contiguous().view(*pixels.shape[1:], -1)  # [H, C, w]
    return mix(widened, rows).transpose(0, 1)


def mix(lines: Tensor, along: Taps) -> Tensor:  # [N, M, C] -> [n, M, C]
    # An embedding bag is a weighted sum of gathered rows, in one pass and with no copy per tap.
    mixed = F.embedding_bag(along.sources, lines.flatten(1).contiguous(), mode="sum", per_sample_weights=along.weight)
    return mixed.unflatten(1, lines.shape[1:])
