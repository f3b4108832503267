"""Files and PIL images as libvips images, with their pixels as stored."""

import os
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyvips

from gpustyle.errors import GpustyleError
from gpustyle.images import vips
from gpustyle.images.formats import check_pixel_limit

if TYPE_CHECKING:
    import PIL.Image

# Only these decoders see a user's file. The libraries have more, which run scripts or are not hardened.
_VIPS_LOADERS = {
    "VipsForeignLoadJpegSource": "jpeg",
    "VipsForeignLoadUhdrSource": "jpeg",  # a phone's Ultra HDR photo is a JPEG with an extra gain map
    "VipsForeignLoadPngSource": "png",
    "VipsForeignLoadTiffSource": "tiff",
    "VipsForeignLoadWebpSource": "webp",
    "VipsForeignLoadNsgifSource": "gif",
    "VipsForeignLoadHeifSource": "heif",
}
_PILLOW_FORMATS = ("BMP", "PPM", "JPEG2000", "PSD", "DDS", "QOI", "TGA")


class Decoded(NamedTuple):
    image: vips.Image
    lossy: bool


def decode_file(path: Path, name: str) -> Decoded:
    """The first frame. What libvips reads is decoded later, as it is asked for, and from the top down."""
    with read_errors(name):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise GpustyleError(f"cannot read {name}: it is {'a folder' if path.is_dir() else 'not a file'}")
        if status.st_size == 0:
            raise GpustyleError(f"cannot read {name}: the file is empty")
        with path.open("rb") as file:
            source = pyvips.Source.new_from_descriptor(file.fileno())  # libvips would parse [...] in a name
        loader = _find_loader(source)
        if loader is None:
            return _decode_with_pillow(path, name)
        image = pyvips.Operation.call(f"{loader}load_source", source, access="sequential", fail_on="truncated")
        check_pixel_limit(image.height, image.width, name)
        if vips.field(image, "heif-compression") == "hevc":
            image = _decode_heic(path)
        return Decoded(image, lossy=loader in ("jpeg", "webp", "heif"))


def decode_pil(source: "PIL.Image.Image", name: str) -> Decoded:
    import PIL.ExifTags

    with read_errors(name):
        source.load()
        picture = source
        if source.mode.startswith("I") or source.mode == "F":
            pixels = np.asarray(source)
            top = 1 if source.mode == "F" else 65535
            if not (pixels.min() >= 0 and pixels.max() <= top):
                raise GpustyleError(f"{name} has mode {source.mode}, so its values must be from 0 to {top}")
            pixels = np.rint(pixels * (65535 / top)).astype(np.uint16)
        else:
            if source.mode == "LAB":
                picture = source.convert("RGB")
            elif source.mode != "CMYK":
                colour = "L" if source.mode in ("1", "L", "LA", "La") else "RGB"
                picture = source.convert(colour + "A" * source.has_transparency_data)
            pixels = np.asarray(picture)
    image = vips.from_array(np.atleast_3d(pixels))
    if source.mode == "CMYK":
        image = image.copy(interpretation="cmyk")
    if all(dpi := [float(value) for value in source.info.get("dpi", (0, 0))]) and np.isfinite(dpi).all():
        image = image.copy(xres=dpi[0] / vips.MM_PER_INCH, yres=dpi[1] / vips.MM_PER_INCH)
    if (orientation := source.getexif().get(PIL.ExifTags.Base.Orientation)) in range(2, 9):
        image.set_type(pyvips.GValue.gint_type, "orientation", orientation)
    _attach_profile(image, picture.info.get("icc_profile"))
    return Decoded(image, lossy=source.format in ("JPEG", "MPO", "WEBP", "AVIF", "HEIF"))


@contextmanager
def read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except GpustyleError:
        raise
    except (vips.Error, OSError, ValueError, EOFError, SyntaxError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({vips.cause(error)})"
        raise GpustyleError(f"cannot read {name}: {reason}") from error


def _find_loader(source: pyvips.Source) -> str | None:
    found = pyvips.vips_lib.vips_foreign_find_load_source(source.pointer)
    pyvips.vips_lib.vips_error_clear()
    return _VIPS_LOADERS.get(pyvips.ffi.string(found).decode()) if found else None


def _decode_with_pillow(path: Path, name: str) -> Decoded:
    import PIL.Image

    try:
        with (
            warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning),
            PIL.Image.open(path, formats=_PILLOW_FORMATS) as source,
        ):
            return decode_pil(source, name)
    except PIL.UnidentifiedImageError:
        raise GpustyleError(
            f"cannot read {name}: it is not a JPEG, PNG, TIFF, WebP, AVIF, HEIC, GIF or BMP image"
        ) from None
    except PIL.Image.DecompressionBombError as error:
        raise GpustyleError(f"cannot read {name}: it is too large for its format; save it as TIFF. {error}") from None


def _decode_heic(path: Path) -> vips.Image:
    """The libvips wheels have no HEVC decoder. libheif turns the picture upright itself."""
    import pi_heif

    heic = pi_heif.open_heif(os.fspath(path), convert_hdr_to_8bit=False)
    image = vips.from_array(np.atleast_3d(np.array(heic)))
    _attach_profile(image, heic.info.get("icc_profile"))
    return image


def _attach_profile(image: vips.Image, profile: bytes | None) -> None:
    if profile:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
