"""Luma and two colour differences (YCbCr), a linear function of sRGB values."""

import functools

import torch
from torch import Tensor

_FROM_RGB = [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]]


def to_ycc(rgb: Tensor) -> Tensor:  # [3, ...]
    return _mixed(_matrices(rgb.device)[0], rgb)


def to_luma(rgb: Tensor) -> Tensor:  # [3, ...] -> [1, ...]
    return _mixed(_matrices(rgb.device)[0][:1], rgb)


def luma_of(rgb: Tensor) -> Tensor:  # [..., 3] -> [..., 1]
    return to_luma(rgb.movedim(-1, 0)).movedim(0, -1)


def to_rgb(ycc: Tensor) -> Tensor:  # [3, ...]
    return _mixed(_matrices(ycc.device)[1], ycc)


@functools.cache
def _matrices(device: torch.device) -> tuple[Tensor, Tensor]:
    forward = torch.tensor(_FROM_RGB, dtype=torch.float64)
    return forward.float().to(device), forward.inverse().float().to(device)


def _mixed(matrix: Tensor, channels: Tensor) -> Tensor:  # [C, 3], [3, ...] -> [C, ...]
    """A matrix product, with its sums in a set order."""
    first, second, third = matrix.T.reshape(3, -1, *[1] * (channels.ndim - 1))
    return (first * channels[0]).addcmul_(second, channels[1]).addcmul_(third, channels[2])
