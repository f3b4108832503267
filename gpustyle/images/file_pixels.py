"""Windows of a file's upright sRGB pixels, in bounded memory."""

import hashlib
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pyvips
import torch
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images import vips
from gpustyle.images.colour import to_srgb
from gpustyle.images.decode import decode_file, read_errors
from gpustyle.images.header import Header
from gpustyle.ops.window import Window

KEPT_WHOLE_BYTES = 80_000_000  # 24 megapixels of RGB
BAND_ROWS = 64
LOOK_BACK_ROWS = 256  # rows kept above a window, for the halos of its neighbours


class FilePixels:
    """A small file is decoded once and kept. A large one streams past, so its windows should come row by row."""

    def __init__(self, path: Path, name: str, raw: bool) -> None:
        self.path, self.name, self.raw = path, name, raw
        self._lock = threading.Lock()
        self._reader: _Whole | _Bands | _Tiles | None = None
        decoded = decode_file(path, name)
        with read_errors(name):
            self._stamp = self._read_stamp()
            self.header = Header.of(decoded, to_srgb(decoded.image, raw, name))

    def crop(self, window: Window) -> Tensor:  # -> [h, w, C], uint8 or uint16
        with self._lock, read_errors(self.name):
            reader, self._reader = self._reader, None  # one that fails is not used again
            if reader is None or window.top < reader.first_row:
                reader = self._open()
            pixels = reader.crop(window)
            self._reader = reader
        return torch.from_numpy(pixels)

    def release(self) -> None:
        self._reader = None

    def digest(self) -> str:
        with read_errors(self.name), self.path.open("rb") as file:
            self._check_unchanged()
            return hashlib.file_digest(file, "sha256").hexdigest()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None, "_reader": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _open(self) -> "_Whole | _Bands | _Tiles":
        self._check_unchanged()
        stored = decode_file(self.path, self.name).image
        image = to_srgb(stored, self.raw, self.name)
        if self.header.bytes <= KEPT_WHOLE_BYTES:
            return _Whole(image)
        return _Bands(image) if vips.field(image, "orientation") in (None, 1) else _Tiles(image)

    def _read_stamp(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    def _check_unchanged(self) -> None:
        if self._read_stamp() != self._stamp:
            raise GpustyleError(f"cannot read {self.name}: the file changed while it was in use")


class _Whole:
    first_row = 0

    def __init__(self, image: vips.Image) -> None:
        self._pixels = vips.upright_array(image)

    def crop(self, window: Window) -> np.ndarray:
        return self._pixels[window.top : window.bottom, window.left : window.right]


class _Bands:
    """Decodes from the top down, and keeps only the rows around the latest window."""

    def __init__(self, image: vips.Image) -> None:
        self._image, self._region = image, pyvips.Region.new(image)
        self._bands: dict[int, np.ndarray] = {}  # by their top row
        self._next_row = self.first_row = 0

    def crop(self, window: Window) -> np.ndarray:
        self.first_row = max(self.first_row, window.top - LOOK_BACK_ROWS)
        self._bands = {top: band for top, band in self._bands.items() if top + BAND_ROWS > self.first_row}
        while self._next_row < window.bottom:
            rows = min(BAND_ROWS, self._image.height - self._next_row)
            band = vips.fetch(self._region, self._image, Window(self._next_row, 0, rows, self._image.width))
            if self._next_row + BAND_ROWS > self.first_row:
                self._bands[self._next_row] = band
            self._next_row += rows
        return np.concatenate(
            [
                self._bands[top][max(window.top - top, 0) : window.bottom - top, window.left : window.right]
                for top in range(window.top - window.top % BAND_ROWS, window.bottom, BAND_ROWS)
            ]
        )


class _Tiles:
    """A file stored on its side cannot stream upright, so it is copied to a temporary tiled one."""

    first_row = 0

    def __init__(self, image: vips.Image) -> None:
        with tempfile.TemporaryFile() as file:  # libvips keeps a descriptor of its own
            image.tiffsave_target(pyvips.Target.new_to_descriptor(file.fileno()), tile=True, bigtiff=True)
            file.seek(0)
            self._image = vips.Image.tiffload_source(pyvips.Source.new_from_descriptor(file.fileno())).autorot()
        self._region = pyvips.Region.new(self._image)

    def crop(self, window: Window) -> np.ndarray:
        return vips.fetch(self._region, self._image, window)
