"""Windows of a file's upright sRGB pixels, in bounded memory."""

import copy
import functools
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyvips
import torch
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images import vips
from gpustyle.images.colour import check_float_range, to_srgb
from gpustyle.images.decode import decode_file
from gpustyle.images.header import Header
from gpustyle.images.input_file import InputFile
from gpustyle.ops.window import Window

DECODED_WHOLE_BYTES = 80_000_000  # 24 megapixels of RGB
BAND_ROWS = 32

Crop = Callable[[Window], np.ndarray]  # -> [h, w, C], uint8 or uint16


class FilePixels:
    def __init__(self, path: Path, name: str, raw: bool) -> None:
        self.file, self.name, self.raw = InputFile(path, name), name, raw
        self._kept: Crop | None = None
        self._is_held = False
        with self.file.reading():
            decoded = decode_file(path, name, header_only=True)
            self.header = Header.of(decoded, to_srgb(decoded, raw, name))
            check_float_range(decoded.image, name)
        if decoded.several:
            advice = ". To paint an animation, use gpustyle video" * name.startswith("photo")
            note = f"{name} has several frames or pages; only the first at full size is used{advice}"
            warnings.warn(note, stacklevel=1)

    @property
    def reading_bytes(self) -> int:
        """About how much memory the decoder and its output take during a read."""
        return self.header.decoder_bytes + min(2 * self.header.bytes, 2 * DECODED_WHOLE_BYTES)

    def reader(self, top_down: bool) -> Callable[[Window], Tensor]:
        """A reader for any windows is kept for the next call. One for a single pass from the `top_down` is not."""
        with self.file.reading():
            crop = self._kept or self._open(top_down)
        if not top_down or (self._is_held and self.header.bytes <= DECODED_WHOLE_BYTES):
            self._kept = crop

        def read(window: Window) -> Tensor:  # -> [h, w, C]
            with self.file.reading():
                return torch.from_numpy(crop(window))

        return read

    @contextmanager
    def held(self) -> Iterator[None]:
        kept, self._is_held = self._kept, True
        try:
            yield
        finally:
            self._kept, self._is_held = kept, False

    def as_stored(self) -> "FilePixels":
        stored = copy.copy(self)
        stored.raw = True
        return stored

    def digest(self) -> str:
        return self.file.digest()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": None}

    def _open(self, top_down: bool) -> Crop:
        decoded = decode_file(self.file.path, self.name)
        image = to_srgb(decoded, self.raw, self.name)
        if self.header.bytes <= DECODED_WHOLE_BYTES:
            pixels = vips.upright_array(image)
            return lambda window: pixels[window.top : window.bottom, window.left : window.right]
        if top_down and vips.orientation(image) == 1:
            return _Bands(image).crop
        if not decoded.random_access:
            image = _tiled_copy(image, self.name)
        return functools.partial(vips.fetch, image.autorot())


class _Bands:
    """Decodes from the top down, and forgets the rows above the latest window."""

    def __init__(self, image: vips.Image) -> None:
        self._image = image
        self._unread = Window(0, 0, image.height, image.width).split(BAND_ROWS, image.width)[::-1]
        self._bands: list[tuple[Window, np.ndarray]] = []

    def crop(self, window: Window) -> np.ndarray:
        self._bands = [(band, pixels) for band, pixels in self._bands if band.bottom > window.top]
        while self._unread and self._unread[-1].top < window.bottom:
            band = self._unread.pop()
            self._bands.append((band, vips.fetch(self._image, band)))
        parts = ((window.intersect(band).relative_to(band), pixels) for band, pixels in self._bands)
        return np.concatenate([pixels[part.top : part.bottom, part.left : part.right] for part, pixels in parts])


def _tiled_copy(image: vips.Image, name: str) -> vips.Image:
    """Decode once into a temporary file that can be read in any order. It has no name, so a kill leaves nothing."""
    needed = vips.size_in_bytes(image)
    if shutil.disk_usage(folder := tempfile.gettempdir()).free < needed:
        raise GpustyleError(f"cannot read {name}: it needs {needed / 1e6:.0f}MB free in {folder}; set TMPDIR")
    with tempfile.TemporaryFile() as file:  # libvips takes descriptors of its own
        target = pyvips.Target.new_to_descriptor(file.fileno())
        vips.compute(image, lambda: image.tiffsave_target(target, tile=True, bigtiff=True))
        return vips.Image.tiffload_source(pyvips.Source.new_from_descriptor(file.fileno()))
