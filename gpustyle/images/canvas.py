"""Where finished windows wait to be encoded: in memory, or in a scratch file that outlives a killed run."""

import os
from pathlib import Path

import numpy as np

from gpustyle.images import vips
from gpustyle.images.atomic import working_prefix, write_errors
from gpustyle.ops.window import Window

Shape = tuple[int, int, int]  # height, width, channels


class MemoryCanvas:
    def __init__(self, shape: Shape, bit_depth: int) -> None:
        self.pixels = np.empty(shape, f"uint{bit_depth}")

    def has(self, window: Window) -> bool:
        return False

    def put(self, window: Window, pixels: np.ndarray) -> None:  # [h, w, C]
        self.pixels[window.top : window.bottom, window.left : window.right] = pixels

    def image(self) -> vips.Image:
        return vips.from_array(self.pixels)


class ScratchCanvas:
    """Raw rows of pixels, then one byte for each cell of a grid, set once that cell's pixels are written.

    Windows are made of whole cells, so a run with other windows can resume. Plain writes keep the pixels out of
    the process's memory, where a mapped file would count.
    """

    def __init__(self, output: Path, key: str, shape: Shape, bit_depth: int, cell: int) -> None:
        self._output, self._shape, self._bit_depth, self._cell = output, shape, bit_depth, cell
        self._path = output.with_name(f"{working_prefix(output)}.scratch-{key}")
        height, width, channels = shape
        self._pixel_bytes = channels * bit_depth // 8
        self._marks_at = height * width * self._pixel_bytes
        self._done = np.zeros((-(-height // cell), -(-width // cell)), bool)
        with write_errors(output):
            remove_scratch(output, keep=self._path)
            self._path.touch()
            with self._path.open("r+b") as file:
                file.truncate(self._marks_at + self._done.size)
                file.seek(self._marks_at)
                file.readinto(self._done.data)

    def has(self, window: Window) -> bool:
        return bool(self._cells(window).all())

    def put(self, window: Window, pixels: np.ndarray) -> None:  # [h, w, C]
        with write_errors(self._output), self._path.open("r+b") as file:
            for y, row in enumerate(pixels, window.top):
                file.seek((y * self._shape[1] + window.left) * self._pixel_bytes)
                file.write(row.data)
            self._cells(window)[:] = True
            file.seek(self._marks_at)
            file.write(self._done.data)

    def image(self) -> vips.Image:
        height, width, channels = self._shape
        sample = "uchar" if self._bit_depth == 8 else "ushort"
        return vips.as_plain(vips.Image.rawload(os.fspath(self._path), width, height, channels, format=sample))

    def _cells(self, window: Window) -> np.ndarray:
        cell = self._cell
        return self._done[
            window.top // cell : -(-window.bottom // cell), window.left // cell : -(-window.right // cell)
        ]


def scratch_files(output: Path) -> list[Path]:
    return list(output.parent.glob(f"{working_prefix(output)}.scratch-*"))


def remove_scratch(output: Path, keep: Path | None = None) -> None:
    for scratch in scratch_files(output):
        if scratch != keep:
            scratch.unlink(missing_ok=True)
