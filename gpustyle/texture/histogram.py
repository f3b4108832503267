"""Giving a texture back the sample's range of tones, which fades and slopes narrow."""

import itertools

import numpy as np
import torch
from torch import Tensor

from gpustyle.ops.chunks import chunks

MOST_SHIFT = 0.2  # of the sample's standard deviation
KNOTS = 129
SHARE = 0.35  # of its way that a colour's curve goes. Many whole shifts would add up to false colours
_STEPS = 4096  # of a curve, for each unit from -2 to 2
_MIDDLE, _LAST = 2 * _STEPS, 4 * _STEPS - 1
_SURVEYED = 256  # rows and columns
_DIAGONALS = [axis for axis in itertools.product((-1, 0, 1), repeat=3) if axis > (0, 0, 0) and axis.count(0) < 2]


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
    axes, curves = _axes(wanted), []
    for axis in axes[..., None]:
        values = (axis * found).sum(0)
        shifts = _shifts((axis * wanted).sum(0), values).clip(-most, most) * (SHARE if len(image) > 2 else 1)
        curves.append(axis * shifts)  # [C, _LAST + 1]
        found += curves[-1].take((values * _STEPS + _MIDDLE).astype(int).clip(0, _LAST), 1)
    tables = curves, axes[..., None] * _STEPS
    moves, gauges = (torch.from_numpy(np.array(each, np.float32)).to(image.device) for each in tables)
    result = image.clone(memory_format=torch.contiguous_format)
    colours = result.view(len(image), -1)
    for part in chunks(colours.shape[1], 4 * len(image), image.device):
        for move, gauge in zip(moves, gauges, strict=True):
            steps = (colours[:, part] * gauge).int().sum(0).add_(_MIDDLE).clamp_(0, _LAST)
            colours[:, part].add_(move.gather(1, steps.expand(len(image), -1)))
    return result


def _axes(colours: np.ndarray) -> np.ndarray:  # [C, N] -> [A, C]
    """Channels vary together, so curves follow the principal axes and the colour cube's diagonals before them."""
    if len(colours) < 3:
        return np.eye(len(colours))
    diagonals = _DIAGONALS / np.linalg.norm(_DIAGONALS, axis=1, keepdims=True) @ np.eye(3, len(colours))
    return np.vstack([np.linalg.eigh(np.cov(colours, bias=True))[1].T, diagonals, diagonals, np.eye(len(colours))])


def _shifts(wanted: np.ndarray, found: np.ndarray) -> np.ndarray:  # [N], [M] -> [_LAST + 1]
    """What to add to each value of `found` to spread them as `wanted` is. Equal values stay equal."""
    knots = np.linspace(0.002, 0.998, KNOTS)
    found, wanted = (np.sort(values)[(knots * len(values)).astype(int)] for values in (found, wanted))
    values, first, counts = np.unique(found, return_index=True, return_counts=True)
    return np.interp((np.arange(_LAST + 1) + 0.5 - _MIDDLE) / _STEPS, values, (wanted - found)[first + counts // 2])
