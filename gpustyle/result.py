"""What `stylize` and `synthesize` return: a picture that is drawn when it is asked for."""

import functools
import hashlib
import io
import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from gpustyle.compositing import Composite
from gpustyle.errors import GpustyleError
from gpustyle.images.destination import check_destination
from gpustyle.images.encode import encode, pil_image, quantise, srgb_profile
from gpustyle.images.formats import format_of
from gpustyle.images.paths import user_path
from gpustyle.images.picture import ImageLike, Picture, open_picture
from gpustyle.images.rectangle import Rectangle, window_in
from gpustyle.images.spool import Finished, MemorySpool, Spool, has_scratch, scratch_spool
from gpustyle.images.vips import Dpi
from gpustyle.memory import Budget, with_retry
from gpustyle.ops.modes import plain_torch
from gpustyle.ops.window import Window
from gpustyle.progress import Progress, Stopwatch, no_progress
from gpustyle.rendering import (
    CELL,
    WINDOW_PIXELS,
    MapWindows,
    Rendering,
    plan_windows,
    render_pixels,
    render_shrinking,
    render_windows,
)
from gpustyle.settings.common import CommonSettings
from gpustyle.settings.definition import settings_of

if TYPE_CHECKING:
    import PIL.Image

__all__ = ["Rendering", "Result"]

RESUMABLE_PIXELS = 30_000_000  # a larger picture takes long enough to be worth a scratch file
SMALL_BYTES = 50_000_000  # within the slack of any budget that torch fits in, so not worth refusing solved work for
PREVIEW_SIDE = 1600


class Result:
    def __init__(
        self,
        rendering: Rendering,
        *,
        settings: CommonSettings,
        inputs: Sequence[Picture],
        stopwatch: Stopwatch,
        bit_depth: int = 8,
        dpi: Dpi | None = None,
        can_resume: bool = True,  # false if more than the inputs and settings decide the picture
    ) -> None:
        self.rendering, self.settings, self.inputs = rendering, settings, inputs
        self.bit_depth, self.dpi, self._can_resume = bit_depth, dpi, can_resume
        self.height, self.width, self.device = rendering.height, rendering.width, rendering.device
        self._stopwatch = stopwatch
        self._image: Tensor | None = None

    @property
    def timings(self) -> dict[str, float]:
        """Seconds per stage so far."""
        return dict(self._stopwatch.seconds)

    @property
    def energy(self) -> float | None:
        return getattr(self.rendering, "energy", None)

    @property
    def image(self) -> Tensor:  # [C, H, W], in 0..1
        """The whole picture on the device. It is kept, so that `save` then only encodes, in any thread."""
        if self._image is None:
            shape = (self.rendering.channels, self.height, self.width)
            budget, needed = self._budget(), 4 * math.prod(shape)
            budget.require(0, needed)
            spare = budget.spare_device_bytes - needed
            windows = plan_windows(self.rendering, spare)
            with self._stopwatch("render"), plain_torch():
                image = with_retry(lambda: torch.empty(shape, device=self.device))
                for window, pixels in render_windows(self.rendering, self.rendering.render, windows, spare):
                    window.crop(image).copy_(pixels)
            self._image = image.clamp_(0, 1)
        return self._image

    def render(self, window: Rectangle) -> Tensor:  # -> [C, h, w], in 0..1
        """That part of `image`, without drawing the rest."""
        part, tile = window_in(window, self.height, self.width), self.rendering.tile
        side = math.isqrt(WINDOW_PIXELS[self.device.type])
        even = (math.ceil(length / max(round(length / side), 1)) for length in (part.height, part.width))
        pieces = Window(0, 0, self.height, self.width).split(tile, tile) if tile else part.split(*even)
        with self._stopwatch("render"), plain_torch():
            image = with_retry(lambda: torch.empty(self.rendering.channels, *part[2:], device=self.device))
            for piece in pieces:
                if (shared := piece.intersect(part)).height and shared.width:
                    pixels = with_retry(functools.partial(self.rendering.render, piece))
                    shared.relative_to(part).crop(image).copy_(shared.relative_to(piece).crop(pixels))
            return image.clamp_(0, 1)

    def save(
        self, path: str | os.PathLike[str], progress: Progress = no_progress, map_windows: MapWindows | None = None
    ) -> Path:
        """Write the picture in the format that the suffix names. `map_windows` can render the windows elsewhere."""
        with self.drawn(path, progress, map_windows) as write:
            return write(progress)

    @contextmanager
    def drawn(
        self, path: str | os.PathLike[str], progress: Progress, map_windows: MapWindows | None
    ) -> Iterator[Callable[[Progress], Path]]:
        """The first half of `save`. It yields the second, which only encodes, and so may run in any thread."""
        output = check_destination(path, self.input_paths, (self.height, self.width))
        file_format = format_of(output)
        bit_depth = self.bit_depth if file_format.holds_16_bits else 8
        budget = self._budget()
        encoder_bytes = file_format.encoder_bytes(self.height, self.width, self.rendering.channels, bit_depth)
        if encoder_bytes > SMALL_BYTES:
            budget.require(encoder_bytes)
        rendering, profile = self._for_file(bit_depth)
        drawn_on = getattr(map_windows, "device_type", self.device.type)  # a cluster may have another kind of device
        with self._spool(output, bit_depth, budget.spare_host_bytes - encoder_bytes, drawn_on) as spool:
            self._draw(rendering, spool, bit_depth, budget, progress, map_windows)

            def write(progress: Progress) -> Path:
                record, report = self.settings.record(), functools.partial(progress, "saving")
                try:
                    with self._stopwatch("save"):
                        encode(spool.image, output, dpi=self.dpi, record=record, profile=profile, report=report)
                except GpustyleError:
                    spool.discard()  # on a full disk, give the space back
                    raise
                spool.discard()
                return output

            yield write

    def to_pil(self, window: Rectangle | None = None) -> "PIL.Image.Image":
        """The picture, or only a window of it, with 8 bits a channel."""
        import PIL.Image

        picture = PIL.Image.fromarray(self._pixels(8)) if window is None else pil_image(self.render(window))
        if self.dpi:
            picture.info["dpi"] = self.dpi
        return picture

    @property
    def input_paths(self) -> list[Path | None]:
        """The files that no output of this result may overwrite."""
        masks = [user_path(mask) for _, mask in self.settings.images() if isinstance(mask, str | os.PathLike)]
        return [*(picture.path for picture in self.inputs), *masks]

    def __array__(self, dtype: "np.typing.DTypeLike | None" = None, copy: bool | None = None) -> np.ndarray:
        """[H, W, C], or [H, W] for grey: uint8, or uint16 if the result has 16 bits."""
        if copy is False:
            raise ValueError("a result is drawn into a new array, so copy=False cannot be met")
        return np.asarray(self._pixels(self.bit_depth), dtype)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.width} x {self.height} on {self.device}>"

    def _repr_png_(self) -> bytes:
        preview, file = self.to_pil(), io.BytesIO()
        preview.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
        preview.save(file, "PNG", compress_level=1)
        return file.getvalue()

    def _pixels(self, bit_depth: int) -> np.ndarray:  # -> [H, W, C], or [H, W] for grey
        spool = MemorySpool((self.height, self.width, self.rendering.channels), bit_depth)
        self._draw(self.rendering, spool, bit_depth, self._budget(), no_progress, None)
        return spool.pixels[..., 0] if self.rendering.channels == 1 else spool.pixels

    def _budget(self) -> Budget:
        return Budget(self.settings.memory_bytes, self.device)

    def _for_file(self, bit_depth: int) -> tuple[Rendering, bytes | None]:
        """What to save, and its profile. A data map was never converted, so it keeps its own, or its lack of one."""
        if isinstance(self.rendering, Composite) and (composite := self.rendering.for_file(bit_depth)).profile:
            return composite, composite.profile
        return self.rendering, next((p.profile for p in self.inputs if p.raw), srgb_profile(self.rendering.channels))

    def _given_by_settings(self) -> list[Any]:
        """What the record leaves out: each image's content, and its weight."""
        owner: type = type(self.settings)

        def digest(column: str, image: ImageLike) -> str:
            return open_picture(image, column).digest()

        images = (each for each in settings_of(owner).values() if each.is_image and each.decides_picture)
        return [each.with_images(self.settings.value_of(each.name), digest) for each in images]

    def _spool(self, path: Path, bit_depth: int, spare_bytes: int, drawn_on: str) -> AbstractContextManager[Spool]:
        shape = (self.height, self.width, self.rendering.channels)
        fits = math.prod(shape) * bit_depth // 8 <= max(spare_bytes // 4, 2**20)
        is_long = self._image is None and self.height * self.width > RESUMABLE_PIXELS
        if fits and not is_long and not has_scratch(path):
            return nullcontext(MemorySpool(shape, bit_depth))
        cell = self.rendering.tile or CELL
        digests = [picture.digest() for picture in self.inputs] + self._given_by_settings()
        digests += [] if self._can_resume else [os.urandom(8).hex()]
        decided_by = json.dumps([self.settings.record(), digests, shape, bit_depth, cell, self.device.type, drawn_on])
        return scratch_spool(path, hashlib.sha256(decided_by.encode()).hexdigest()[:24], shape, bit_depth, cell)

    def _draw(
        self,
        rendering: Rendering,
        spool: Spool,
        bit_depth: int,
        budget: Budget,
        progress: Progress,
        map_windows: MapWindows | None,
    ) -> None:
        windows = [w for w in plan_windows(rendering, budget.spare_device_bytes) if not spool.has(w)]
        render = functools.partial(render_pixels, rendering, bit_depth)
        if rendering is self.rendering and (image := self._image) is not None:
            finished = render_shrinking(lambda window: quantise(window.crop(image), bit_depth), windows)
        elif map_windows is not None:
            finished = map_windows(render, windows)
        else:
            # A spool in memory may yet take the other quarter.
            finished = render_windows(rendering, render, windows, budget.spare_device_bytes * 3 // 4)
        with self._stopwatch("render"):
            spool.fill(_reporting(finished, sum(window.height * window.width for window in windows), progress))


def _reporting(finished: Finished, total_pixels: int, progress: Progress) -> Finished:
    done = 0
    progress("rendering", 0.0)
    for window, pixels in finished:
        yield window, pixels
        done += window.height * window.width
        progress("rendering", done / total_pixels)
