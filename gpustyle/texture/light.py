"""Finding light that falls unevenly on a sample, and dividing it out.

Light changes slowly across the whole picture, and a texture's own patches come in every size. So the sample's broadest
variation is taken for light only as far as it stands out from the variation of the next sizes down.
"""

import numpy as np
import torch
from numpy.polynomial.legendre import legvander
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.ops.resample import resample, taps

BLOCKS = 16  # along each side
BROAD, LIGHT, MIDDLING = 2, 4, 7  # degrees of polynomials: what is judged, what is removed, and what it is held against
DOUBTFUL, CERTAIN = 25, 50  # times the middling variance. The outline between two materials reaches the first
MOST_GAIN = 3
_LEVELS = 4096  # to which values are rounded, so that they sum alike in any order


def even_light(pixels: Tensor, usable: Tensor, strength: float | None) -> None:  # [3, H, W], bool [H, W]
    """In place. With no `strength`, it is judged from the picture."""
    height, width = usable.shape
    if min(height, width) < 2 * BLOCKS:
        return
    tones, shares = _block_means(pixels, usable)
    if (shares > 0.5).mean() < 0.5:  # too little is left to tell light from pattern
        return
    logs = np.log(tones + 0.02)
    if strength is None:
        strength = np.clip((prominence(logs.mean(1, keepdims=True), shares) - DOUBTFUL) / (CERTAIN - DOUBTFUL), 0, 1)
    if strength == 0:
        return
    gains = np.exp(-strength * _fit(logs, shares, LIGHT))
    gains *= (shares @ tones + 1e-6) / (shares @ (tones * gains) + 1e-6)
    gains = torch.from_numpy(gains.clip(1 / MOST_GAIN, MOST_GAIN).astype(np.float32)).to(pixels.device)
    rows, columns = (taps(BLOCKS, length, 0, length, pixels.device) for length in (height, width))
    pixels.mul_(resample(gains.reshape(BLOCKS, BLOCKS, -1), rows, columns).permute(2, 0, 1)).clamp_(0, 1)


def prominence(values: np.ndarray, weights: np.ndarray) -> float:  # [blocks, 1], [blocks]
    """The variance for each broad term of a polynomial, over that for each middling one."""
    flat, broad, middling = (_fit(values, weights, degree)[:, 0] for degree in (0, BROAD, MIDDLING))
    each_broad = weights @ (broad - flat) ** 2 / (_terms(BROAD) - 1)
    each_middling = weights @ (middling - broad) ** 2 / (_terms(MIDDLING) - _terms(BROAD))
    return float(each_broad / (each_middling + 1e-6))


def _terms(degree: int) -> int:
    return (degree + 1) * (degree + 2) // 2


def _fit(values: np.ndarray, weights: np.ndarray, degree: int) -> np.ndarray:  # [blocks, C], [blocks] -> [blocks, C]
    line = legvander(np.linspace(-1, 1, BLOCKS), degree).T
    basis = np.stack([np.outer(line[i], line[j]).ravel() for i in range(degree + 1) for j in range(degree + 1 - i)], 1)
    root = np.sqrt(weights)[:, None]
    return basis @ np.linalg.lstsq(basis * root, values * root, rcond=1e-3)[0]


def _block_means(pixels: Tensor, usable: Tensor) -> tuple[np.ndarray, np.ndarray]:  # -> [blocks, C], [blocks]
    """The mean of each block's usable pixels, and the share that they are of it."""
    (height, width), device = usable.shape, usable.device
    down, across = (torch.arange(length, device=device) * BLOCKS // length for length in (height, width))
    sums = torch.zeros((len(pixels) + 1, BLOCKS, width), dtype=torch.int64, device=device)
    for rows in chunks(height, 4 * width, device):
        sums.index_add_(1, down[rows], torch.cat([pixels[:, rows] * _LEVELS, usable[None, rows]]).long() * usable[rows])
    blocks = sums.new_zeros((len(sums), BLOCKS, BLOCKS)).index_add_(2, across, sums).flatten(1).T.cpu().numpy()
    return blocks[:, :-1] / np.maximum(blocks[:, -1:], 1) / _LEVELS, blocks[:, -1] / (height * width / BLOCKS**2)
