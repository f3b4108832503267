"""What every decoder returns."""

import struct
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gpustyle.images import vips
from gpustyle.images.colour_tags import ColourTags


class Decoded(NamedTuple):
    image: vips.Image
    lossy: bool = False
    random_access: bool = False  # or else its rows can be asked for only once, from the top down
    decoder_bytes: int = 0  # for decoders that do not stream
    colour_tags: ColourTags | None = None  # they outrank the image's profile
    several: bool = False  # the file has other frames or pages


def whole_bytes(image: vips.Image, bytes_per_pixel: int) -> int:
    return bytes_per_pixel * image.height * image.width


def to_16_bits(values: np.ndarray, white: float) -> np.ndarray:
    return np.rint(values * np.float32(65535 / white)).astype(np.uint16)


def with_exif_resolution(image: vips.Image, header: vips.Image) -> vips.Image:
    """For the formats whose resolution is in EXIF alone, where libvips does not apply it."""
    import PIL.Image
    from PIL.ExifTags import Base

    exif = PIL.Image.Exif()
    with suppress(SyntaxError, struct.error), warnings.catch_warnings(action="ignore"):  # viewers pass over bad EXIF
        exif.load(vips.field(header, "exif-data") or b"")
    per_inch = 2.54 if exif.get(Base.ResolutionUnit) == 3 else 1
    return with_resolution(image, *(per_inch * exif.get(tag, 0) for tag in (Base.XResolution, Base.YResolution)))


def with_resolution(image: vips.Image, across: float, down: float) -> vips.Image:
    if not (0 < across < 1e6 and 0 < down < 1e6):
        return image.copy()
    return image.copy(xres=float(across) / vips.MM_PER_INCH, yres=float(down) / vips.MM_PER_INCH)
