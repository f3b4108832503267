"""Keeping the courses of a photographed pattern straight across the whole output.

Patches that only match their neighbours pass on each small error in pitch and slant, until courses split or merge. So
the sharp peaks of the sample's spectrum are laid over the output as plane waves. A patch pays for being out of step
with them, and for bending away from them. Phases are complex numbers of length 1, found on the host from a small copy.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from gpustyle.ops.noise import stream
from gpustyle.texture.cells import Schedule
from gpustyle.texture.gaussian import DEVIATION, lightness
from gpustyle.texture.positions import halves
from gpustyle.texture.usage import UNIT

SIDE = 128  # a larger sample is analysed in about this many blocks a side
DIRECTIONS = 2  # as in a weave
COUNTS = (4, 28)  # the fewest and the most courses across the sample
LEAST_SHARE = 0.05  # of the sample's variance that a wave must hold
PROMINENCE = (16, 28)  # times the power at somewhat longer and shorter periods, as a peak comes to be a pattern
CROOKEDNESS = (0.004, 0.012)  # the variance of its phase, as it comes to need help. A true one keeps step by itself
MOST_BEND = 0.012  # that variance within the straightest patches, beyond which their courses cannot meet

# Prices, against the logarithm of a patch's mismatch:
SLIP = 24.0  # of being a quarter of a period out of step
BEND = 20.0  # of bending as much as the median patch does


class Courses(NamedTuple):
    """Those that run one way."""

    cycles: np.ndarray  # [2]: of the wave, for each pixel down and across
    weight: float  # how far to trust and heed it, from 0 to 1
    phases: np.ndarray  # [h, w]: of each block, against the wave
    block: np.ndarray  # [2], in pixels

    def leads(self, cell: Sequence[int]) -> np.ndarray:  # -> [h, w]
        """The mean phase of the patch that starts at each block. The more the patch bends, the shorter it is."""
        return _box_means(self.phases, np.maximum(cell // self.block, 1), centred=False)

    def closed(self, lengths: np.ndarray) -> "Courses":  # [2]
        """Against the nearest wave that tiles a torus of this size."""
        cycles = (self.cycles * lengths).round() / lengths
        return self._replace(
            cycles=cycles, phases=self.phases * _wave(self.phases.shape, (self.cycles - cycles) * self.block)
        )

    def can_meet(self, cell: Sequence[int]) -> bool:
        """Perspective fans the courses out within each patch, and less so in a smaller one."""
        return bool(self.weight * (1 - abs(self.leads(cell)).max()) < MOST_BEND)


def find_courses(features: Tensor) -> list[list[Courses]]:  # [B, H, W]
    """Those of each sample. Most have none."""
    block = [math.ceil(length / SIDE) for length in features.shape[1:]]
    lights = F.avg_pool2d(lightness(features), block, ceil_mode=True).cpu().numpy().astype(float)
    return [list(_crooked_courses(light, np.array(block))) for light in lights]


def course_prices(
    found: Sequence[Sequence[Courses]],  # for each texture
    seeds: Sequence[int],
    bank: Tensor,  # positions [B, M]
    schedule: Schedule,
) -> tuple[Tensor, Tensor]:
    """[B, cells, T] and [B, T, M], whose product is the price of each patch in each cell, in `UNIT`s squared."""
    axes, terms = (schedule.down, schedule.across), 2 * DIRECTIONS + 1
    cells, patches = np.ones((len(bank), schedule.count, terms)), np.zeros((len(bank), terms, bank.shape[1]))
    starts, lengths = np.stack(halves(bank), -1), np.array([axis.pixels for axis in axes])
    for texture, seed in enumerate(seeds):
        for index, own in enumerate(found[texture]):
            courses = own.closed(lengths) if schedule.down.cyclic else own
            leads = courses.leads([axis.side for axis in axes])[*(starts[texture] // courses.block).T]
            phases, bends = leads * _turned(starts[texture] @ courses.cycles), 1 - abs(leads)
            wanted = _turned(schedule.starts @ courses.cycles + stream(seed, 10, index) % 360 / 360)
            cells[texture, :, 2 * index : 2 * index + 2] = np.stack([wanted.real, wanted.imag], 1)
            patches[texture, 2 * index : 2 * index + 2] = -SLIP * courses.weight * np.stack([phases.real, phases.imag])
            patches[texture, -1] += BEND * courses.weight * np.minimum(bends / (np.median(bends) + 1e-6), 2)
    first, second = (torch.from_numpy(np.float32(each * UNIT).round()).to(bank.device) for each in (cells, patches))
    return first, second


def _crooked_courses(light: np.ndarray, block: np.ndarray) -> Iterator[Courses]:  # [h, w], [2]
    for cycles, prominence in _peaks(light):
        local = (light - light.mean()) * _wave(light.shape, -cycles)
        for _ in range(2):  # a mean over one period leaves nothing of the harmonics
            local = _box_means(local, np.full(2, round(1 / np.hypot(*cycles))), centred=True)
        phases = np.exp(1j * np.angle(local))
        if weight := np.interp(prominence, PROMINENCE, (0, 1)) * np.interp(1 - abs(phases.mean()), CROOKEDNESS, (0, 1)):
            yield Courses(cycles / block, weight, phases, block)


def _peaks(light: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:  # [h, w] -> cycles for each block [2], prominence
    window = np.sqrt(np.outer(*(np.hanning(length + 2)[1:-1] for length in light.shape)))
    shape = 2 * np.array(light.shape)
    spectrum = np.fft.fft2((light - np.average(light, weights=window)) * window, shape.tolist())
    power = abs(spectrum) ** 2 / (spectrum.size * np.square(window).sum() * DEVIATION**2)  # shares of the variance
    down, across = np.meshgrid(*(np.fft.fftfreq(n, 2 / n) for n in shape), indexing="ij")  # cycles over the sample
    radius = np.hypot(down, across)
    is_open = (radius >= COUNTS[0]) & (radius <= COUNTS[1])
    for _ in range(DIRECTIONS):
        peak = np.array([each.flat[(power * is_open).argmax()] for each in (down, across)])
        near = is_open & (np.hypot(down - peak[0], across - peak[1]) < 1.5)
        if 2 * power[near].sum() < LEAST_SHARE:
            return
        ray = power[*(np.outer(2 * peak, np.linspace(0.4, 1.6, 25)).round().astype(int) % shape[:, None])]
        if (prominence := ray[12] / (max(ray[:7].mean(), ray[-7:].mean()) + 1e-9)) > PROMINENCE[0]:
            yield np.average([down[near], across[near]], axis=1, weights=power[near]) / light.shape, prominence
        is_open &= abs(down * peak[0] + across * peak[1]) < 0.9 * radius * np.hypot(*peak)  # its harmonics too


def _box_means(values: np.ndarray, sides: np.ndarray, centred: bool) -> np.ndarray:  # [h, w], [2] -> [h, w]
    for side in sides:
        before = side // 2 * centred
        values = sliding_window_view(np.pad(values, ((before, side - 1 - before), (0, 0))), side, 0).mean(-1).T
    return values


def _wave(shape: tuple[int, ...], cycles: np.ndarray) -> np.ndarray:  # [2], [2] -> [h, w]
    return _turned(np.indices(shape).T @ cycles).T


def _turned(cycles: np.ndarray) -> np.ndarray:
    return np.exp(2j * np.pi * cycles)
