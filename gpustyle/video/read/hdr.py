"""Tone mapping: from PQ or HLG to sRGB, with the levels of ITU-R BT.2100 and BT.2408."""

import cv2
import numpy as np

from gpustyle.images.colour_tags import ColourTags, srgb_light
from gpustyle.video.colour import Coding

_PQ = 16
_WHITE_NITS, _HLG_PEAK_NITS = 203, 1000
_KNEE = 0.5  # of white. Below it light is kept, and above it all that is brighter is bent in under white
_STEPS = 2**14  # of light, in the table that gives sRGB


class ToneMap:
    def __init__(self, coding: Coding) -> None:
        signal = np.linspace(0, 1, 2**16)
        self._is_hlg = coding.curve != _PQ
        self._light = (_hlg_light(signal) if self._is_hlg else _pq_nits(signal) / _WHITE_NITS).astype(np.float32)
        to_xyz = _to_xyz(coding.tags)
        self._to_luminance, self._to_srgb = to_xyz[1:2], np.linalg.inv(_to_xyz(ColourTags())) @ to_xyz
        levels = np.interp(np.linspace(0, 1, _STEPS + 1), srgb_light(np.linspace(0, 1, 256)), np.arange(256))
        self._levels = levels.round().astype(np.uint8)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:  # uint16 [H, W, 3 or 4] -> uint8
        stored = self._light.take(pixels[..., :3])
        red, green, blue = channels = cv2.split(cv2.transform(stored, self._to_srgb))
        gain: np.ndarray = np.ones((), np.float32)
        if self._is_hlg:  # which holds the scene's light, to be shown with more contrast
            gain = cv2.pow(cv2.transform(stored, self._to_luminance), 0.2) * (_HLG_PEAK_NITS / _WHITE_NITS)
        # All channels are scaled alike, so a bright colour keeps its hue.
        brightest = np.maximum(np.maximum(np.maximum(red, green), blue) * gain, _KNEE)
        gain = gain * (1 - (1 - _KNEE) ** 2 / (brightest + 1 - 2 * _KNEE)) / brightest * _STEPS
        levels = [self._levels.take((channel * gain + 0.5).astype(np.int32), mode="clip") for channel in channels]
        return np.dstack([*levels, (pixels[..., 3:] >> 8).astype(np.uint8)])


def _pq_nits(signal: np.ndarray) -> np.ndarray:
    root = signal ** (32 / 2523)
    return 10_000 * (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)


def _hlg_light(signal: np.ndarray) -> np.ndarray:
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)


def _to_xyz(tags: ColourTags) -> np.ndarray:  # -> [3, 3]
    x, y = np.reshape(tags.chromaticities, (4, 2)).T
    white, primaries = np.hsplit(np.stack([x, y, 1 - x - y]) / y, [1])
    return primaries * np.linalg.solve(primaries, white).T
