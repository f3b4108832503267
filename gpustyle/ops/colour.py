"""Luma and two colour differences (YCbCr), a linear function of sRGB values."""

import functools

import torch
from torch import Tensor

_FROM_RGB = [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]]


@functools.cache
def _matrices(device: torch.device) -> tuple[Tensor, Tensor]:
    forward = torch.tensor(_FROM_RGB, dtype=torch.float64)
    return forward.float().to(device), forward.inverse().float().to(device)


def to_ycc(rgb: Tensor) -> Tensor:  # [3, H, W]
    return (_matrices(rgb.device)[0] @ rgb.flatten(1)).view(rgb.shape)


def luma_of(rgb: Tensor) -> Tensor:  # [H, W, 3] -> [H, W, 1]
    return rgb @ _matrices(rgb.device)[0][:1].T


def to_rgb(ycc: Tensor) -> Tensor:  # [3, H, W]
    return (_matrices(ycc.device)[1] @ ycc.flatten(1)).view(ycc.shape)
