"""Frames with alpha. Pixels are uint8 [H, W, 3 or 4]."""

import numpy as np


def is_opaque(pixels: np.ndarray) -> bool:
    return pixels.shape[-1] == 3 or bool(pixels[..., 3].min() == 255)


def with_alpha(pixels: np.ndarray, has_alpha: bool) -> np.ndarray:
    """With four channels or with three. Editors keep the colours of what was erased, and they become black."""
    if not has_alpha:
        return pixels[..., :3]
    if pixels.shape[-1] == 3:
        return np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)])
    return pixels * (pixels[..., 3:] > 0)


def blend(under: np.ndarray | int, over: np.ndarray, strength: np.ndarray) -> np.ndarray:  # strength: uint8 [H, W]
    """Exactly `under` where the strength is 0, and exactly `over` where it is 255."""
    weight = strength[..., None].astype(np.uint16)
    return ((over * weight + under * (255 - weight) + 127) // 255).astype(np.uint8)
