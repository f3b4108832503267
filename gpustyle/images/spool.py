"""Where finished windows wait to be encoded: in memory, or in a scratch file that outlives a killed run."""

import io
import math
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gpustyle.errors import GpustyleError
from gpustyle.images import vips
from gpustyle.images.atomic import write_errors
from gpustyle.images.working_files import discard, has_working_file, working_file
from gpustyle.ops.window import Window

CHECKPOINT_SECONDS = 1.0  # the most finished work that a kill loses
_EMPTY_BIGTIFF = b"II+\0\x08" + bytes(11)

Shape = tuple[int, int, int]  # height, width, channels
Finished = Iterable[tuple[Window, np.ndarray]]  # windows in any order, with their pixels [h, w, C]


class MemorySpool:
    def __init__(self, shape: Shape, bit_depth: int) -> None:
        self.pixels = np.empty(shape, f"uint{bit_depth}")

    def has(self, window: Window) -> bool:
        return False

    def fill(self, finished: Finished) -> None:
        for window, pixels in finished:
            self.pixels[window.top : window.bottom, window.left : window.right] = pixels

    def image(self) -> vips.Image:
        return vips.from_array(self.pixels)

    def discard(self) -> None:
        del self.pixels


class ScratchSpool:
    """An uncompressed TIFF, then one byte for each cell of a grid, set once that cell's pixels are written.

    Windows are made of whole cells, so a run with other windows can resume. The pages of a mapped file would count
    as the process's memory, and libvips maps a file of bare pixels, but streams a TIFF.
    """

    def __init__(self, output: Path, path: Path, shape: Shape, bit_depth: int, cell: int) -> None:
        self._output, self._path, self._width, self._cell = output, path, shape[1], cell
        height, width, channels = shape
        self._pixel_bytes = channels * bit_depth // 8
        self._header = _tiff_header(shape, bit_depth)
        self._marks_at = len(self._header) + height * width * self._pixel_bytes
        self._done = np.zeros((math.ceil(height / cell), math.ceil(width / cell)), bool)
        with write_errors(output):
            if not self._path.exists() and shutil.disk_usage(output.parent).free < self._marks_at:
                raise GpustyleError(f"cannot write {output}: it needs {self._marks_at / 1e6:.0f}MB free on that disk")
            self._path.touch()
        with self._writing() as file:
            file.write(self._header)
            file.truncate(self._marks_at + self._done.size)
            file.seek(self._marks_at)
            self._done[:] = np.frombuffer(file.read(), bool).reshape(self._done.shape)

    def has(self, window: Window) -> bool:
        return bool(self._cells(window).all())

    def fill(self, finished: Finished) -> None:
        due = time.monotonic() + CHECKPOINT_SECONDS
        try:
            for window, pixels in finished:
                self._put(window, pixels)
                if time.monotonic() > due:
                    self._checkpoint()
                    due = time.monotonic() + CHECKPOINT_SECONDS
        finally:
            if self._path.exists():
                self._checkpoint()

    def image(self) -> vips.Image:
        """It can be read once, from the top down."""
        return vips.as_plain(vips.load("tiff", vips.file_source(self._path)))

    def discard(self) -> None:
        discard(self._path)

    def _put(self, window: Window, pixels: np.ndarray) -> None:  # [h, w, C]
        with self._writing() as file:
            for y, row in enumerate(pixels, window.top):
                file.seek(len(self._header) + (y * self._width + window.left) * self._pixel_bytes)
                file.write(row.data)
        self._cells(window)[:] = True

    def _checkpoint(self) -> None:
        """The marks follow the pixels to the disk, so that even a power cut cannot mark a cell that is missing."""
        with self._writing() as file:
            os.fsync(file.fileno())
            file.seek(self._marks_at)
            file.write(self._done.data)

    def _cells(self, window: Window) -> np.ndarray:
        rows = slice(window.top // self._cell, math.ceil(window.bottom / self._cell))
        return self._done[rows, window.left // self._cell : math.ceil(window.right / self._cell)]

    @contextmanager
    def _writing(self) -> Iterator[BinaryIO]:
        with write_errors(self._output):
            try:
                with self._path.open("r+b") as file:
                    yield file
            except OSError:
                self.discard()  # on a full disk, give the space back
                raise


Spool = MemorySpool | ScratchSpool


@contextmanager
def scratch_spool(output: Path, key: str, shape: Shape, bit_depth: int, cell: int) -> Iterator[ScratchSpool]:
    """It resumes what a run with the same `key` left unfinished."""
    with ExitStack() as stack:
        with write_errors(output):
            path = stack.enter_context(working_file(output, "scratch", key))
        yield ScratchSpool(output, path, shape, bit_depth, cell)


def has_scratch(output: Path) -> bool:
    return has_working_file(output, "scratch")


def _tiff_header(shape: Shape, bit_depth: int) -> bytes:
    """For one strip of little-endian pixels, which follows it directly."""
    from PIL import TiffImagePlugin as tiff
    from PIL.TiffTags import LONG8

    height, width, channels = shape
    tags = tiff.ImageFileDirectory_v2(_EMPTY_BIGTIFF)
    tags.tagtype[tiff.STRIPBYTECOUNTS] = LONG8
    tags.update(
        {
            tiff.IMAGEWIDTH: width,
            tiff.IMAGELENGTH: height,
            tiff.SAMPLESPERPIXEL: channels,
            tiff.BITSPERSAMPLE: (bit_depth,) * channels,
            tiff.PHOTOMETRIC_INTERPRETATION: 1 if channels < 3 else 2,  # grey or RGB
            tiff.STRIPOFFSETS: 0,  # Pillow counts it from the end of the header
            tiff.STRIPBYTECOUNTS: math.prod(shape) * bit_depth // 8,
        }
    )
    if channels in (2, 4):
        tags[tiff.EXTRASAMPLES] = 2  # straight alpha
    tags.save(header := io.BytesIO())
    return header.getvalue()
