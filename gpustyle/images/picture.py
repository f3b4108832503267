"""One reader for photos, paintings, samples and masks, whether they are files or in memory."""

import functools
import math
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import torch
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images import mask
from gpustyle.images.array_pixels import ArrayPixels
from gpustyle.images.encode import pil_image
from gpustyle.images.file_pixels import DECODED_WHOLE_BYTES, FilePixels
from gpustyle.images.input_file import Stamp
from gpustyle.images.paths import user_path
from gpustyle.images.rectangle import Rectangle, window_in
from gpustyle.ops.colour import luma_of
from gpustyle.ops.resample import resample, taps
from gpustyle.ops.window import Window

if TYPE_CHECKING:
    import PIL.Image

ImageLike: TypeAlias = "str | os.PathLike[str] | PIL.Image.Image | np.ndarray | Tensor | Picture"
Size = tuple[int, int]  # height, width

# The side of the squares in which stored pixels are converted and resized.
BLOCK_SIDE = {"cpu": 768, "cuda": 4096, "mps": 2048}
BAND_PIXELS = 2**24  # in one row of blocks, which a streaming decoder must hold


def open_picture(source: ImageLike, role: str = "picture", raw: bool = False) -> "Picture":
    """Read a picture's header. `role` names it in messages; `raw` is for maps whose values are not colours."""
    if isinstance(source, Picture):
        return source
    if isinstance(source, str | os.PathLike):
        name = f"{role} {os.fspath(source)}"
        return Picture(FilePixels(user_path(source).absolute(), name, raw), name, raw)
    if isinstance(source, np.ndarray | Tensor):
        name = f"{role} {'tensor' if isinstance(source, Tensor) else 'array'}"
        return Picture(ArrayPixels.from_array(source, name), name, raw)

    import PIL.Image

    if not isinstance(source, PIL.Image.Image):
        raise GpustyleError(f"{role} must be a path, PIL image, NumPy array or tensor, not {type(source).__name__}")
    name = f"{role} image"
    picture = Picture(ArrayPixels.from_pil(source, name, raw), name, raw)
    if filename := getattr(source, "filename", None):
        picture.path = Path(os.fsdecode(filename)).absolute()  # so that no output overwrites it
    return picture


class Picture:
    """An upright sRGB picture. Reads give it resized to `size`, and then only `window` of that, as floats in 0..1."""

    def __init__(self, pixels: FilePixels | ArrayPixels, name: str, raw: bool) -> None:
        self._pixels, self.name, self.raw = pixels, name, raw
        self.path: Path | None = None
        self.stamp: Stamp | None = None  # equal only for the same unchanged file; a picture in memory has none
        if isinstance(pixels, FilePixels):
            self.path, self.stamp = pixels.file.path, pixels.file.stamp
        header = pixels.header
        self.height, self.width, self.channels = header.height, header.width, header.channels
        self.bit_depth, self.dpi, self.profile = header.bit_depth, header.dpi, header.profile
        self.stored_profile = header.stored_profile  # of RGB that is stored in another space than sRGB
        self.is_float = isinstance(pixels, ArrayPixels) and pixels.pixels.is_floating_point()
        self.reading_bytes = pixels.reading_bytes  # host memory that a read takes besides its result
        self.has_alpha, self.is_grey = header.channels in (2, 4), header.channels < 3

    def read(self, device: torch.device, size: Size | None = None, window: Window | None = None) -> Tensor:
        """[3, h, w], or [4, h, w] with alpha, black where that is 0. A raw picture keeps its own 1 to 4 channels."""
        if self.has_alpha and not self.raw and size not in (None, (self.height, self.width)):
            image = _unpremultiply(self._read(_premultiply, device, size, window))
        else:
            image = self._read(self._shown, device, size, window)
        return torch.cat([image[:1], image[:1], image]) if self.is_grey and not self.raw else image

    def to_pil(self, window: Rectangle | None = None, size: Size | None = None) -> "PIL.Image.Image":
        """RGB or RGBA, with 8 bits a channel."""
        if size is not None and min(size) < 1:
            raise GpustyleError(f"size must be a height and a width of at least 1, not {size}")
        part = None if window is None else window_in(window, *(size or (self.height, self.width)))
        return pil_image(self.read(torch.device("cpu"), size, part))

    def read_luma(self, device: torch.device, size: Size | None = None) -> Tensor:
        """[1, h, w], black where alpha is 0. It takes a third of the time and memory of reading the colours."""

        def luma(pixels: Tensor) -> Tensor:  # [h, w, C] -> [h, w, 1]
            shown = self._shown(pixels)
            return shown[..., :1] if self.is_grey else luma_of(shown[..., :3])

        return self._read(luma, device, size, None)

    def read_alpha(self, device: torch.device, size: Size | None = None, window: Window | None = None) -> Tensor:
        """[h, w]: 1 where the picture is opaque."""
        if not self.has_alpha:
            window = window or Window(0, 0, *(size or (self.height, self.width)))
            return torch.ones(window.height, window.width, device=device)
        return _snap(self._read(mask.alpha, device, size, window)[0])

    def read_mask(self, device: torch.device, size: Size | None = None, window: Window | None = None) -> Tensor:
        """[h, w]: exactly 0 where the mask selects nothing, and exactly 1 where it selects fully."""
        self._check_mask_range()
        select = functools.partial(mask.strength, rule=self._mask_rule, lossy=self._pixels.header.lossy)
        return _snap(self._read(select, device, size, window)[0])

    @property
    def selects_nothing(self) -> bool:
        """As a mask."""
        self._check_mask_range()
        return self._mask_peak <= (mask.NOISE if self._pixels.header.lossy else 0)

    def held(self) -> AbstractContextManager[None]:
        """Within this, a file that is small enough to keep is decoded only once."""
        return self._pixels.held() if isinstance(self._pixels, FilePixels) else nullcontext()

    def decode_ahead(self) -> None:
        """Reading one pixel decodes a file that is small enough to keep, and leaves the tensor threads alone."""
        if self.height * self.width * self.channels <= DECODED_WHOLE_BYTES:
            self.read(torch.device("cpu"), window=Window(0, 0, 1, 1))

    def as_stored(self) -> "Picture":
        """The same picture, whose reads give the colours of its `stored_profile`."""
        return Picture(self._pixels.as_stored(), self.name, self.raw)

    def digest(self) -> str:
        """A hash of the content."""
        return self._pixels.digest()

    @functools.cached_property
    def _mask_rule(self) -> mask.Rule:
        return mask.rule_for(self._blocks(), max(self.height, self.width)) if self.has_alpha else mask.brightness

    @functools.cached_property
    def _mask_peak(self) -> float:
        return mask.peak(map(self._mask_rule, self._blocks()))

    def _check_mask_range(self) -> None:
        if not self.is_float and 0 < self._mask_peak <= mask.LABELS:
            white = 2**self.bit_depth - 1
            top = round(self._mask_peak * white)
            raise GpustyleError(
                f"{self.name} holds only 0 {'and' if top <= 1 else 'to'} {max(top, 1)}, but white is {white}; "
                f"scale it to 0 and {white}, or give an array of bool or float"
            )

    def _blocks(self) -> Iterator[Tensor]:  # -> [h, w, C]
        blocks = Window(0, 0, self.height, self.width).split(*self._block_size("cpu"))
        return map(_to_float, map(self._pixels.reader(top_down=True), blocks))

    def _shown(self, pixels: Tensor) -> Tensor:  # [h, w, C]
        """Editors keep the colours of what was erased. They must reach no output."""
        return pixels * (pixels[..., -1:] > 0) if self.has_alpha and not self.raw else pixels

    def _block_size(self, device_type: str) -> Size:
        """In stored pixels."""
        rows = min(BLOCK_SIDE[device_type], math.ceil(BAND_PIXELS / self.width))
        return rows, BLOCK_SIDE[device_type] ** 2 // rows

    def _read(
        self, select: Callable[[Tensor], Tensor], device: torch.device, size: Size | None, window: Window | None
    ) -> Tensor:  # -> [c, h, w]
        """`select` maps stored pixels, [h, w, C], to the values that are resized, [h, w, c]."""
        device = torch.device(device)
        height, width = size or (self.height, self.width)
        whole = Window(0, 0, height, width)
        wanted = window or whole
        if wanted.intersect(whole) != wanted:
            raise IndexError(f"{wanted} is not inside a picture of {width} x {height}")

        crop = self._pixels.reader(top_down=window is None)

        def load(source: Window) -> Tensor:
            return select(_to_float(crop(source).to(device)))

        row_taps = functools.cache(functools.partial(taps, self.height, height, device=device))
        column_taps = functools.cache(functools.partial(taps, self.width, width, device=device))

        def load_resized(block: Window) -> Tensor:
            rows, columns = row_taps(block.top, block.height), column_taps(block.left, block.width)
            return resample(load(Window(rows.start, columns.start, rows.length, columns.length)), rows, columns)

        resized = (height, width) != (self.height, self.width)
        channels = select(torch.empty(0, 0, self.channels)).shape[-1]
        image = torch.empty(channels, wanted.height, wanted.width, device=device)
        rows, columns = self._block_size(device.type)
        rows, columns = min(rows, rows * height // self.height), min(columns, columns * width // self.width)
        for block in wanted.split(max(rows, 1), max(columns, 1)):
            pixels = load_resized(block) if resized else load(block)
            block.relative_to(wanted).crop(image).copy_(pixels.permute(2, 0, 1))
        return image.clamp_(0, 1) if resized else image


def _to_float(pixels: Tensor) -> Tensor:
    if pixels.is_floating_point():
        return pixels
    return pixels.float().div_(255 if pixels.dtype == torch.uint8 else 65535)


def _snap(coverage: Tensor) -> Tensor:
    """Resizing leaves a flat 1 a rounding error away from 1."""
    return coverage.masked_fill_(coverage > 1 - 1e-5, 1)


def _premultiply(pixels: Tensor) -> Tensor:  # [h, w, C]
    return torch.cat([pixels[..., :-1] * pixels[..., -1:], pixels[..., -1:]], dim=-1)


def _unpremultiply(image: Tensor) -> Tensor:  # [C, h, w]
    image[:-1].div_(_snap(image[-1]).clamp(min=1e-6)).clamp_(0, 1)
    return image
