"""Giving a texture back the sample's range of tones, which fades and slopes narrow."""

import functools

import numpy as np
import torch
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.texture.positions import take

MOST_SHIFT = 0.2  # of the sample's standard deviation
KNOTS = 33
_STEPS = 4096  # of a curve, for each unit from -2 to 2
_MIDDLE, _LAST = 2 * _STEPS, 4 * _STEPS - 1
_SURVEYED = 256  # rows and columns


def survey(image: Tensor, usable: Tensor) -> Tensor:  # [C, h, w], bool [h, w] -> [C, N]
    """Usable pixels from all over the image."""
    rows, columns = (torch.from_numpy(surveyed(length)).to(image.device) for length in usable.shape)
    picked = image[:, rows[:, None], columns][:, usable[rows[:, None], columns]]
    return picked if picked.numel() else image[:, usable]


def surveyed(length: int) -> np.ndarray:
    """Lines from all along an axis, at uneven steps so that no pattern keeps in time with them."""
    count = min(_SURVEYED, length)
    return np.unique(((np.arange(count) + np.arange(count) ** 2 * 0.618 % 1) * length / count).astype(np.int64))


def restored(image: Tensor, sampled: Tensor, drawn: Tensor, plain: Tensor) -> Tensor:
    """`image`, [C, h, w], with gentle curves on its colours that make its texture's histogram more like its own.

    The others are surveys, [C, N]: of the usable pixels, of the texture, and of what plain copying would give there.
    """
    wanted, found, unblended = (each.cpu().numpy().astype(float) for each in (sampled, drawn, plain))
    # Where blending changed nothing, as in a perfect pattern, there is nothing to give back.
    most = min(MOST_SHIFT * wanted.std(1).mean(), 2 * (found - unblended).std())
    axes, curves = np.eye(len(image)), []
    if len(image) > 2:  # the channels of a colour vary together, so its principal axes go first
        axes = np.vstack([np.linalg.eigh(np.cov(wanted, bias=True))[1].T, axes])
    for axis in axes:
        values = (axis[:, None] * found).sum(0)
        curves.append(_shifts((axis[:, None] * wanted).sum(0), values).clip(-most, most))
        found += axis[:, None] * curves[-1][(values * _STEPS + _MIDDLE).astype(int).clip(0, _LAST)]
    shifts, directions = (torch.from_numpy(np.array(each, np.float32)).to(image.device) for each in (curves, axes))
    result = image.clone()
    for rows in chunks(image.shape[1], 2 * len(image) * image.shape[2], image.device):
        for curve, axis in zip(shifts, directions[..., None, None], strict=True):
            steps = functools.reduce(torch.add, result[:, rows] * (axis * _STEPS)).add_(_MIDDLE).clamp_(0, _LAST)
            result[:, rows] += axis * take(curve, steps.int())
    return result


def _shifts(wanted: np.ndarray, found: np.ndarray) -> np.ndarray:  # [N], [M] -> [_LAST + 1]
    """What to add to each value of `found` to spread them as `wanted` is. Equal values stay equal."""
    knots = np.linspace(0.002, 0.998, KNOTS)
    found, wanted = (np.sort(values)[(knots * len(values)).astype(int)] for values in (found, wanted))
    values, first, counts = np.unique(found, return_index=True, return_counts=True)
    return np.interp((np.arange(_LAST + 1) + 0.5 - _MIDDLE) / _STEPS, values, (wanted - found)[first + counts // 2])
