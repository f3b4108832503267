"""Random numbers as a hash of seed and position, so that chunks, tiles and devices cannot change them."""

from typing import TypeVar

import torch
from torch import Tensor

Integers = TypeVar("Integers", int, Tensor)

_LOW_BITS = 2**32 - 1


def _scramble(bits: Integers) -> Integers:
    # The multipliers are under 2^31, so no product overflows int64.
    bits = ((bits ^ (bits >> 16)) * 0x21F0AAAD) & _LOW_BITS
    bits = ((bits ^ (bits >> 15)) * 0x735A2D97) & _LOW_BITS
    return bits ^ (bits >> 15)


def stream(seed: int, *labels: int) -> int:
    """An independent seed for each use of a seed, such as each level or sweep."""
    for label in labels:
        seed = _scramble((_scramble(seed & _LOW_BITS) + label + 1) & _LOW_BITS)
    return seed


def random_bits(seed: int | Tensor, position: Tensor) -> Tensor:
    """int64 in 0..2^32 for each int64 position. `seed` comes from `stream`; a tensor of them broadcasts."""
    return _scramble((position * 0x3779B1 + seed) & _LOW_BITS)


def uniform(seed: int | Tensor, position: Tensor) -> Tensor:
    """float32 in 0..1, 1 excluded, for each int64 position."""
    return (random_bits(seed, position) >> 8).float() / 2**24


def smooth_noise(seed: int, points: Tensor) -> Tensor:  # [2, N] -> [2, N]
    """Two values in -1..1 that change smoothly from one whole (x, y) to the next."""
    corner = points.floor()
    share = points - corner
    share = share * share * (3 - 2 * share)
    steps = torch.arange(2, device=points.device)[:, None]
    x, y = corner.long()[:, None] + steps
    values = uniform(seed, ((y[:, None] * 8191 + x) * 2)[:, :, None] + steps)  # [y, x, 2, N]
    rows = torch.lerp(values[0], values[1], share[1])
    return torch.lerp(rows[0], rows[1], share[0]) * 2 - 1
