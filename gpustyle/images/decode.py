"""Files and PIL images as libvips images, with their pixels as stored."""

import functools
import math
import stat
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
_PILLOW_FORMATS = ("BMP", "TIFF", "PPM", "JPEG2000", "PSD", "DDS", "QOI", "TGA")
_WHOLE_DECODER_BYTES_PER_PIXEL = {"jpeg": 6, "png": 8, "webp": 10, "gif": 12, "heif": 10, "pillow": 10}
_MOST_JPEG_PIXELS_PER_BYTE = 2048  # even a blank one spends a bit on each block of 64
_BITS_PER_SAMPLE_TAG = 258
_DISPLAY_P3_PRIMARIES = 12  # as ITU-T H.273 numbers them


class Decoded(NamedTuple):
    image: vips.Image
    lossy: bool
    random_access: bool = True  # or else its rows can be asked for only once, from the top down
    decoder_bytes: int = 0  # for decoders that hold the whole picture


def decode_file(path: Path, name: str, header_only: bool = False) -> Decoded:
    """The first frame. What libvips reads is decoded later, as its pixels are asked for."""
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
        load = functools.partial(pyvips.Operation.call, f"{loader}load_source", source, access="sequential")
        try:
            image = load(fail_on="error")
        except vips.Error:
            if loader != "tiff":
                raise
            return _decode_with_pillow(path, name)  # libvips lacks some kinds of TIFF, such as 8-bit Lab
        check_pixel_limit(image.height, image.width, name)
        if loader == "jpeg" and image.height * image.width > _MOST_JPEG_PIXELS_PER_BYTE * status.st_size:
            raise EOFError(f"too few bytes for {image.width} x {image.height} pixels")  # libjpeg would fill in grey
        if loader == "heif":
            _check_heif_length(path)
        if vips.field(image, "heif-compression") == "hevc":
            return _decode_heic(path, image, header_only)
        if tiled := vips.field(image, "tile-width") is not None:
            with suppress(vips.Error):  # a harmless warning about the header is no reason to refuse the file
                image = load(fail_on="warning")  # or else a tile that cannot be read is left black
        streams = loader in ("jpeg", "png", "tiff") and not vips.field(image, "interlaced")
        return Decoded(
            _with_exif_resolution(image, image) if loader in ("webp", "heif") else image,
            lossy=loader in ("jpeg", "webp", "heif"),
            random_access=tiled,
            decoder_bytes=0 if streams else _WHOLE_DECODER_BYTES_PER_PIXEL[loader] * image.height * image.width,
        )


def decode_pil(source: "PIL.Image.Image", name: str) -> Decoded:
    import PIL.ExifTags

    with read_errors(name):
        source.load()
        image = vips.from_array(np.atleast_3d(_pil_pixels(source, name)))
        orientation = source.getexif().get(PIL.ExifTags.Base.Orientation)
    image = _with_resolution(image, *source.info.get("dpi", (0, 0)))
    if source.mode == "CMYK":
        image = image.copy(interpretation="cmyk")
    if orientation in range(2, 9):
        image.set_type(pyvips.GValue.gint_type, "orientation", orientation)
    if source.info.get("icc_profile") and source.mode != "LAB":
        vips.set_blob(image, vips.PROFILE, source.info["icc_profile"])
    return Decoded(
        image,
        lossy=source.format in ("JPEG", "MPO", "WEBP", "AVIF", "HEIF"),
        decoder_bytes=_WHOLE_DECODER_BYTES_PER_PIXEL["pillow"] * image.height * image.width,
    )


@contextmanager
def read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except GpustyleError:
        raise
    except (vips.Error, OSError, ValueError, EOFError, SyntaxError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged, cut short or not supported ({vips.cause(error)})"
        raise GpustyleError(f"cannot read {name}: {reason}") from error


def _find_loader(source: pyvips.Source) -> str | None:
    found = pyvips.vips_lib.vips_foreign_find_load_source(source.pointer)
    pyvips.vips_lib.vips_error_clear()
    return _VIPS_LOADERS.get(pyvips.ffi.string(found).decode()) if found else None


def _decode_with_pillow(path: Path, name: str) -> Decoded:
    import PIL.Image

    try:
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(path, formats=_PILLOW_FORMATS) as source:
            return decode_pil(source, name)
    except PIL.UnidentifiedImageError:
        raise GpustyleError(
            f"cannot read {name}: it is damaged, or not a JPEG, PNG, TIFF, WebP, AVIF, HEIC, GIF or BMP image"
        ) from None
    except PIL.Image.DecompressionBombError:
        limit = 2 * (PIL.Image.MAX_IMAGE_PIXELS or 0)
        raise GpustyleError(f"cannot read {name}: the limit for its format is {limit:,} pixels") from None


def _pil_pixels(source: "PIL.Image.Image", name: str) -> np.ndarray:  # -> [H, W] or [H, W, C], uint8 or uint16
    if not source.mode.startswith(("I", "F")):
        grey = source.mode in ("1", "L", "LA", "La")
        mode = "CMYK" if source.mode == "CMYK" else ("L" if grey else "RGB") + "A" * source.has_transparency_data
        return np.asarray(source if source.mode == mode else source.convert(mode))
    values, top = np.asarray(source), 1 if source.mode == "F" else 65535
    if getattr(source, "tag_v2", {}).get(_BITS_PER_SAMPLE_TAG) == (12,):
        top = 4095  # Pillow does not scale a scanner's 12-bit TIFF
    if source.mode == "I" and source.format is None:
        raise GpustyleError(f"{name} has mode I, whose range is ambiguous; give mode L, I;16 or F")
    if not 0 <= values.min() <= values.max() <= top:
        raise GpustyleError(f"{name} has mode {source.mode}, so its values must be from 0 to {top}")
    if "transparency" in source.info:
        values = np.dstack([values, (values != source.info["transparency"]) * top])
    return np.rint(values * (65535 / top)).astype(np.uint16)


def _check_heif_length(path: Path) -> None:
    """Phones store a photo as tiles, and libheif leaves those past the end of a cut file blank, with no error."""
    with path.open("rb") as file:
        at, end = 0, path.stat().st_size
        while len(box := file.read(16)) == 16:
            length, kind, long_length = struct.unpack(">I4sQ", box)
            length = long_length if length == 1 else length
            if kind == b"mdat" and at + length > end:
                raise EOFError(f"its last {at + length - end:,} bytes are missing")
            if not 0 < length <= end - at:
                return
            at = file.seek(at + length)


def _decode_heic(path: Path, header: vips.Image, header_only: bool) -> Decoded:
    """The libvips wheels read a HEIC's header, but have no HEVC decoder. libheif turns the picture upright."""
    import pi_heif

    heic = pi_heif.open_heif(path, convert_hdr_to_8bit=False)
    if header_only:
        bands = {"L": 1, "I": 1, "LA": 2, "RGB": 3}.get(heic.mode.partition(";")[0], 4)
        image = vips.as_plain(vips.Image.black(*heic.size, bands=bands).cast(header.format))
    else:
        image = vips.from_array(np.atleast_3d(np.array(heic))[:, : heic.size[0]])  # rows may be padded
    image = _with_exif_resolution(image, header)
    if heic.info.get("icc_profile"):
        vips.set_blob(image, vips.PROFILE, heic.info["icc_profile"])
    elif heic.info.get("nclx_profile", {}).get("color_primaries") == _DISPLAY_P3_PRIMARIES:
        vips.set_blob(image, vips.PROFILE, vips.Image.profile_load("p3"))
    return Decoded(image, lossy=True, decoder_bytes=_WHOLE_DECODER_BYTES_PER_PIXEL["heif"] * math.prod(heic.size))


def _with_exif_resolution(image: vips.Image, header: vips.Image) -> vips.Image:
    """For the formats whose resolution is in EXIF alone, where libvips does not apply it."""
    import PIL.Image
    from PIL.ExifTags import Base

    exif = PIL.Image.Exif()
    with suppress(SyntaxError, struct.error), warnings.catch_warnings(action="ignore"):  # viewers pass over bad EXIF
        exif.load(vips.field(header, "exif-data") or b"")
    per_inch = 2.54 if exif.get(Base.ResolutionUnit) == 3 else 1
    return _with_resolution(image, *(per_inch * exif.get(tag, 0) for tag in (Base.XResolution, Base.YResolution)))


def _with_resolution(image: vips.Image, across: float, down: float) -> vips.Image:
    if not (0 < across < 1e6 and 0 < down < 1e6):
        return image.copy()
    return image.copy(xres=float(across) / vips.MM_PER_INCH, yres=float(down) / vips.MM_PER_INCH)
