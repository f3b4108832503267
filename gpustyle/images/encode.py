"""From finished pixels to a file."""

import functools
import os
import struct
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyvips
import torch
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images import vips
from gpustyle.images.atomic import atomic_write
from gpustyle.images.destination import check_destination
from gpustyle.images.formats import TIFF, Format, format_of
from gpustyle.images.record import record_to_xmp

if TYPE_CHECKING:
    import PIL.Image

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


def pil_image(image: Tensor) -> "PIL.Image.Image":  # [C, h, w], in 0..1
    import PIL.Image

    pixels = quantise(image, 8)
    return PIL.Image.fromarray(pixels[..., 0] if len(image) == 1 else pixels)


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
    with atomic_write(path) as partial:
        try:
            with vips.letting_go():  # before any file is removed, which Windows refuses while it is open
                _write(_tagged(_storable(open_pixels, path), dpi, record, profile), partial, format_of(path), report)
        except vips.Error as error:
            raise GpustyleError(f"cannot write {path}: {vips.cause(error)}") from error


def srgb_profile(channels: int) -> bytes | None:
    """Grey needs none: viewers take it for sRGB."""
    return vips.Image.profile_load("srgb") if channels >= 3 else None


def _storable(open_pixels: Callable[[], vips.Image], path: Path) -> vips.Image:
    file_format, image = format_of(path), open_pixels()
    if file_format.holds_alpha or not image.hasalpha():
        return image
    alpha = open_pixels()[image.bands - 1]
    if vips.compute(alpha, alpha.min) < 255:
        warnings.warn(f"{file_format.name} has no transparency, so {path} has a white background", stacklevel=1)
    return image.flatten(background=255)


def _tagged(
    image: vips.Image, dpi: vips.Dpi | None, record: dict[str, Any] | None, profile: bytes | None
) -> vips.Image:
    across, down = dpi or _SCREEN_DPI
    image = image.copy(xres=across / vips.MM_PER_INCH, yres=down / vips.MM_PER_INCH)
    if record is not None:
        vips.set_blob(image, vips.XMP, record_to_xmp(record))
    if profile is not None:
        vips.set_blob(image, vips.PROFILE, profile)
    return image


def _write(image: vips.Image, path: Path, file_format: Format, report: Callable[[float], None] | None) -> None:
    options = dict(file_format.options)
    if file_format is TIFF:
        options["bigtiff"] = vips.size_in_bytes(image) > _CLASSIC_TIFF_BYTES
    if file_format.saver:
        target = pyvips.Target.new_to_file(os.fsencode(path))
        write = functools.partial(pyvips.Operation.call, file_format.saver, image, target, **options)
    else:
        write = functools.partial(_write_webp, image, path, **options)
    vips.compute(image, write, report)


def _write_webp(image: vips.Image, path: Path, **options: Any) -> None:
    """Through Pillow, since libvips begins a WebP's EXIF with a header that belongs only in a JPEG."""
    import PIL.Image
    from PIL.ExifTags import Base

    exif = PIL.Image.Exif()
    exif[Base.XResolution], exif[Base.YResolution] = (round(n * vips.MM_PER_INCH, 3) for n in (image.xres, image.yres))
    exif[Base.ResolutionUnit] = 2  # inches
    tags = {"xmp": vips.field(image, vips.XMP) or b"", "icc_profile": vips.field(image, vips.PROFILE), "exif": exif}
    mode = ("L", "LA", "RGB", "RGBA")[image.bands - 1]
    picture = PIL.Image.frombytes(mode, (image.width, image.height), image.write_to_memory())
    with path.open("wb") as file:
        picture.save(file, "WEBP", **tags, **options)
        if xmp := tags["xmp"]:
            # ImageMagick 6 looks for the XMP under a misspelt name, and calls it corrupt unless a chunk has that name.
            file.write(struct.pack("<4sI", b"XMP\0", len(xmp)) + xmp + bytes(len(xmp) % 2))
            riff_length = file.tell() - 8
            file.seek(4)
            file.write(struct.pack("<I", riff_length))
