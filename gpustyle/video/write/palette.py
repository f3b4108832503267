"""The 255 colours of a GIF, and each pixel's choice among them."""

import math
from collections.abc import Iterable

import numpy as np
import PIL.Image
import torch

CLEAR = 255  # the index of transparency
_PIXELS_PER_FRAME = 4000
_LEVELS = 64  # of each channel, in the table of nearest colours
# A pattern that is fixed to the screen, so that what is still stays still. Error diffusion would crawl.
_DITHER = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]]) // 4 - 2


class Palette:
    def __init__(self, frames: Iterable[np.ndarray]) -> None:  # each [H, W, 4]
        samples = np.concatenate([_sample(frame) for frame in frames])
        shown = samples[samples[:, 3] >= 128] if samples[:, 3].max() >= 128 else samples
        reduced = PIL.Image.fromarray(shown[None, :, :3]).quantize(CLEAR, PIL.Image.Quantize.MEDIANCUT, kmeans=500)
        colours = torch.tensor(reduced.getpalette(), dtype=torch.float64).view(-1, 3)[:CLEAR]
        self.argb = np.zeros((256, 4), np.uint8)
        self.argb[:CLEAR, 0], self.argb[: len(colours), 1:] = 255, colours.numpy()

        steps = torch.arange(2, 256, 256 // _LEVELS, dtype=torch.float64)
        cells = torch.cartesian_prod(steps, steps, steps).split(_LEVELS**2)
        self._nearest = torch.cat([torch.cdist(some, colours).argmin(1) for some in cells]).byte().numpy()

    def indices(self, pixels: np.ndarray) -> np.ndarray:  # [H, W, 4] -> [H, W], uint8
        height, width = pixels.shape[:2]
        dither = np.tile(_DITHER.astype(np.int16), (height // 4 + 1, width // 4 + 1))[:height, :width]
        cell = np.zeros((height, width), np.int32)
        for channel in range(3):
            cell = cell * _LEVELS + (pixels[..., channel] + dither).clip(0, 255) // (256 // _LEVELS)
        return np.where(pixels[..., 3] >= 128, self._nearest.take(cell), np.uint8(CLEAR))


def _sample(frame: np.ndarray) -> np.ndarray:  # -> [n, 4]
    step = math.ceil(math.sqrt(frame.shape[0] * frame.shape[1] / _PIXELS_PER_FRAME))
    return frame[::step, ::step].reshape(-1, 4).copy()
