"""Calling libvips, and the ways to and from NumPy."""

import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import pyvips

if TYPE_CHECKING:
    from gpustyle.ops.window import Window

Image: TypeAlias = pyvips.Image
Error = pyvips.Error

PROFILE = "icc-profile-data"
XMP = "xmp-data"
MM_PER_INCH = 25.4

Outcome = TypeVar("Outcome")
Dpi = tuple[float, float]  # across, down


_emptying_cache = threading.Lock()


@contextmanager
def letting_go() -> Iterator[None]:
    """After the block, no image that it made keeps a file open or pixels in memory, unless the caller holds it.

    A traceback would hold them, and so would libvips's cache. That cache is the host program's to configure, and has
    no way to be bypassed, so it is emptied. It cannot give stale pixels, since it never keeps a load from a source.
    """
    try:
        yield
    except BaseException as error:
        traceback.clear_frames(error.__traceback__)
        raise
    finally:
        with _emptying_cache:
            most = pyvips.cache_get_max()
            try:
                pyvips.cache_set_max(0)
            finally:
                pyvips.cache_set_max(most)


def file_source(path: Path) -> pyvips.Source:
    with path.open("rb") as file:
        return pyvips.Source.new_from_descriptor(file.fileno())  # libvips would parse [...] in a name


def load(loader: str, source: pyvips.Source, fail_on: str = "error", **options: Any) -> Image:
    """Its pixels are decoded as they are asked for."""
    pyvips.vips_lib.vips_error_clear()  # a load that succeeds can leave remarks, which would head the next error
    image = pyvips.Operation.call(f"{loader}load_source", source, access="sequential", fail_on=fail_on, **options)
    image._references.append(source)  # as pyvips does for a buffer, or else a source in memory is freed
    return image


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


def pages(image: Image) -> int:
    return field(image, "n-pages") or 1


def size_in_bytes(image: Image) -> int:
    return image.width * image.height * image.bands * (1 if image.format == "uchar" else 2)


def set_blob(image: Image, name: str, blob: bytes) -> None:
    image.set_type(pyvips.GValue.blob_type, name, blob)


def cause(error: Exception) -> str:
    """The line of a library's complaint that says most, without the name of the function that made it."""
    text = error.detail if isinstance(error, Error) else str(error)
    lines = [line for line in text.strip().splitlines() if "bad seek" not in line] or ["no cause given"]
    telling = next((line for line in lines if line.startswith("system error")), lines[0])
    return telling.rpartition(": ")[2].strip()
