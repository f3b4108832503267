"""Drawing a texture from its sources, and the result that holds them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images.destination import check_writable
from gpustyle.images.picture import Picture
from gpustyle.images.source_map import SourceMap, write_source_map
from gpustyle.ops.chunks import chunks
from gpustyle.ops.window import Window
from gpustyle.progress import Stopwatch
from gpustyle.result import Result
from gpustyle.settings.common import CommonSettings
from gpustyle.texture.positions import ROW


@dataclass
class Copying:
    """A `Rendering` in which every pixel is a copy of one pixel of `image`."""

    image: Tensor  # [C, h, w]
    sources: Tensor  # positions [H, W]
    tile: int | None = None

    def __post_init__(self) -> None:
        self.channels, self.device = len(self.image), self.image.device
        self.height, self.width = self.sources.shape
        self.bytes_per_pixel = 4 * self.channels + 16

    def render(self, window: Window) -> Tensor:  # -> [C, height, width]
        sources, pixels = window.crop(self.sources), self.image.flatten(1)
        result = pixels.new_empty((self.channels, window.height, window.width))
        for rows in chunks(window.height, 4 * window.width, self.device):
            index = torch.add(sources[rows], sources[rows] >> 16, alpha=self.image.shape[2] - ROW).view(1, -1).long()
            result[:, rows] = pixels.gather(1, index.expand(self.channels, -1)).view(self.channels, -1, window.width)
        return result


class Texture(Result):
    """What `synthesize` and `replay` return."""

    rendering: Copying

    def __init__(
        self,
        rendering: Copying,
        settings: CommonSettings,
        inputs: Sequence[Picture],  # the copied picture first
        stopwatch: Stopwatch,
        map_path: Path | None = None,  # the file that it was replayed from
    ) -> None:
        depth, dpi = inputs[0].bit_depth, inputs[0].dpi
        super().__init__(rendering, settings=settings, inputs=inputs, stopwatch=stopwatch, bit_depth=depth, dpi=dpi)
        self._map_path = map_path and map_path.absolute()

    @property
    def source_map(self) -> SourceMap:
        """For each pixel, the row and column of the sample that it copies."""
        halves = self.rendering.sources.cpu().numpy()[..., None].view(np.uint16)
        _, height, width = self.rendering.image.shape
        return SourceMap(halves[..., 1], halves[..., 0], (height, width))

    @property
    def input_paths(self) -> list[Path | None]:
        return [*super().input_paths, self._map_path]

    def save_map(self, path: str | os.PathLike[str]) -> Path:
        """Write the source map, for `replay`."""
        path = check_writable(path, self.input_paths)
        with self._stopwatch("save"):
            write_source_map(self.source_map, path)
        return path


def check_aligned(picture: Picture, size: tuple[int, int], sample: str) -> None:
    if (picture.height, picture.width) != size:
        raise GpustyleError(
            f"{picture.name} is {picture.width} x {picture.height}, but must be the size of {sample}: "
            f"{size[1]} x {size[0]}"
        )
