"""Frames with alpha. Pixels are uint8 [H, W, 3 or 4]."""

import cv2
import numpy as np
import torch

from gpustyle.images.encode import quantise
from gpustyle.painterly.target.photo import opaque


def is_opaque(pixels: np.ndarray) -> bool:
    return pixels.shape[-1] == 3 or bool(pixels[..., 3].min() == 255)


def with_alpha(pixels: np.ndarray, has_alpha: bool) -> np.ndarray:
    """With four channels or with three. Editors keep the colours of what was erased, and they become black."""
    if not has_alpha:
        return pixels[..., :3]
    if pixels.shape[-1] == 3:
        return np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)])
    return pixels * (pixels[..., 3:] > 0)


def filled(pixels: np.ndarray) -> np.ndarray:  # -> [H, W, 3], contiguous
    if is_opaque(pixels):
        return np.ascontiguousarray(pixels[..., :3])
    return quantise(opaque(torch.from_numpy(pixels).permute(2, 0, 1) / 255), 8)


def blend(under: np.ndarray, over: np.ndarray, strength: np.ndarray) -> np.ndarray:  # strength: uint8 [H, W]
    """Of three channels. Exactly `under` where the strength is 0, and exactly `over` where it is 255."""
    weight = cv2.cvtColor(strength, cv2.COLOR_GRAY2RGB)
    return cv2.add(cv2.multiply(over, weight, scale=1 / 255), cv2.multiply(under, 255 - weight, scale=1 / 255))


def on_white(pixels: np.ndarray) -> np.ndarray:  # -> [H, W, 3]
    colours = pixels[..., :3]
    return colours if is_opaque(pixels) else blend(np.full(colours.shape, 255, np.uint8), colours, pixels[..., 3])
