"""From finished pixels to a file."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyvips
import torch
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images import vips
from gpustyle.images.atomic import atomic_write
from gpustyle.images.destination import check_destination
from gpustyle.images.formats import TIFF, format_of
from gpustyle.images.record import record_to_xmp

_SCREEN_DPI = (72.0, 72.0)  # what viewers assume of a file that states none
_CLASSIC_TIFF_BYTES = 3_500_000_000  # its offsets have 32 bits, and noise grows a little when compressed


def quantise(image: Tensor, bit_depth: int) -> np.ndarray:  # [C, h, w] in 0..1 -> [h, w, C], uint8 or uint16
    """Rounds on the device, so that only the integers cross to the host."""
    top = 2**bit_depth - 1
    levels = (image * top).clamp_(0, top).round_().to(torch.uint8 if bit_depth == 8 else torch.int32)
    pixels = torch.stack(levels.unbind(), dim=-1)
    if pixels.is_cuda:
        pixels = torch.empty(pixels.shape, dtype=pixels.dtype, pin_memory=True).copy_(pixels)
    return pixels.cpu().numpy().astype(f"uint{bit_depth}", copy=False)


def write_image(image: Tensor, path: str | os.PathLike[str]) -> None:  # [C, H, W] or [H, W], in 0..1
    image = image.reshape(-1, *image.shape[-2:]).float()
    path = check_destination(path, [], (image.shape[1], image.shape[2]))
    encode(lambda: vips.from_array(quantise(image, 8)), path, profile=srgb_profile(len(image)))


def encode(
    open_pixels: Callable[[], vips.Image],
    path: Path,
    *,
    dpi: vips.Dpi | None = None,
    record: dict[str, Any] | None = None,
    profile: bytes | None = None,
    report: Callable[[float], None] | None = None,
) -> None:
    """Write in the format that `path` names. The pixels are opened once for each pass, and bring no input's tags."""
    file_format, image = format_of(path), open_pixels()
    if image.hasalpha() and not file_format.holds_alpha:
        alpha = open_pixels()[image.bands - 1]
        if vips.compute(alpha, alpha.min) < 255:
            warnings.warn(f"{file_format.name} has no transparency, so {path} has a white background", stacklevel=1)
        image = image.flatten(background=255)
    across, down = dpi or _SCREEN_DPI
    image = image.copy(xres=across / vips.MM_PER_INCH, yres=down / vips.MM_PER_INCH)
    if record is not None:
        vips.set_blob(image, "xmp-data", record_to_xmp(record))
    if profile is not None:
        vips.set_blob(image, vips.PROFILE, profile)
    options = dict(file_format.options)
    if file_format is TIFF:
        options["bigtiff"] = vips.size_in_bytes(image) > _CLASSIC_TIFF_BYTES
    with atomic_write(path) as partial:

        def write() -> None:
            pyvips.Operation.call(file_format.saver, image, pyvips.Target.new_to_file(os.fsencode(partial)), **options)

        try:
            vips.compute(image, write, report)
        except vips.Error as error:
            raise GpustyleError(f"cannot write {path}: {vips.cause(error)}") from error


def srgb_profile(channels: int) -> bytes | None:
    """Grey needs none: viewers take it for sRGB."""
    return vips.Image.profile_load("srgb") if channels >= 3 else None
