"""libvips, set up for this package, and the ways to and from NumPy."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyvips

if TYPE_CHECKING:
    from gpustyle.ops.window import Window

# Cached operations would keep files open and their pixels in memory, and nothing here repeats one.
pyvips.cache_set_max(0)

Image = pyvips.Image
Error = pyvips.Error

MM_PER_INCH = 25.4
Dpi = tuple[float, float]  # across, down


def from_array(pixels: np.ndarray) -> Image:  # [H, W, C], uint8 or uint16
    height, width, channels = pixels.shape
    sample = "uchar" if pixels.itemsize == 1 else "ushort"
    return as_plain(Image.new_from_memory(np.ascontiguousarray(pixels).data, width, height, channels, sample))


def as_plain(image: Image) -> Image:
    """Label 1 or 2 bands as grey and 3 or 4 as sRGB, so that libvips takes the last of 2 or 4 for alpha."""
    grey, colour = ("b-w", "srgb") if image.format == "uchar" else ("grey16", "rgb16")
    return image.copy(interpretation=grey if image.bands < 3 else colour)


def upright_array(image: Image) -> np.ndarray:  # -> [H, W, C]
    if field(image, "orientation") not in (None, 1):
        image = image.copy_memory().autorot()  # a decoder gives its rows only in the stored order
    return _view(image.write_to_memory(), image, image.width)


def fetch(region: pyvips.Region, image: Image, window: "Window") -> np.ndarray:  # -> [h, w, C]
    return _view(region.fetch(window.left, window.top, window.width, window.height), image, window.width)


def _view(rows: Any, image: Image, width: int) -> np.ndarray:
    return np.frombuffer(rows, np.uint8 if image.format == "uchar" else np.uint16).reshape(-1, width, image.bands)


def field(image: Image, name: str) -> Any:
    return image.get(name) if image.get_typeof(name) else None


def cause(error: Exception) -> str:
    """The first line of a library's complaint, without the name of the function that made it."""
    lines = (error.detail if isinstance(error, Error) else str(error)).strip().splitlines()
    return lines[0].split(": ", 1)[-1].strip() if lines else "unknown cause"
