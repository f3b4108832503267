"""libvips, set up for this package, and the ways to and from NumPy."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import pyvips

if TYPE_CHECKING:
    from gpustyle.ops.window import Window

# Cached operations would keep files open and their pixels in memory, and nothing here repeats one.
pyvips.cache_set_max(0)

Image: TypeAlias = pyvips.Image
Error = pyvips.Error

PROFILE = "icc-profile-data"
MM_PER_INCH = 25.4

Outcome = TypeVar("Outcome")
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
    if orientation(image) != 1:
        image = compute(image, image.copy_memory).autorot()  # a decoder gives its rows only in the stored order
    return _view(compute(image, image.write_to_memory), image, image.width)


def fetch(image: Image, window: "Window") -> np.ndarray:  # -> [h, w, C]
    rows = pyvips.Region.new(image).fetch(window.left, window.top, window.width, window.height)
    return _view(rows, image, window.width)


def compute(image: Image, call: Callable[[], Outcome], report: Callable[[float], None] | None = None) -> Outcome:
    """Run a call that draws all of `image`. It gets a thread, since Ctrl-C cannot stop a thread inside libvips."""
    done = [0.0]
    if report:
        image.set_progress(True)
        image.signal_connect("eval", lambda _, progress: done.append(progress.percent / 100))
    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(call)
            while wait([future], timeout=0.1).not_done:
                if report:
                    report(done[-1])
        except BaseException:
            image.set_kill(True)
            raise
    return future.result()


def _view(rows: Any, image: Image, width: int) -> np.ndarray:
    return np.frombuffer(rows, np.uint8 if image.format == "uchar" else np.uint16).reshape(-1, width, image.bands)


def field(image: Image, name: str) -> Any:
    return image.get(name) if image.get_typeof(name) else None


def orientation(image: Image) -> int:
    """As EXIF numbers them: 1 is upright, and 5 to 8 lie on their side."""
    return field(image, "orientation") or 1


def size_in_bytes(image: Image) -> int:
    return image.width * image.height * image.bands * (1 if image.format == "uchar" else 2)


def set_blob(image: Image, name: str, blob: bytes) -> None:
    image.set_type(pyvips.GValue.blob_type, name, blob)


def cause(error: Exception) -> str:
    """The line of a library's complaint that says most, without the name of the function that made it."""
    lines = (error.detail if isinstance(error, Error) else str(error)).strip().splitlines() or ["no cause given"]
    telling = next((line for line in lines if line.startswith("system error")), lines[0])
    return telling.rpartition(": ")[2].strip()
