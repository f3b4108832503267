"""PIL images, and the formats that libvips lacks."""

import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyvips

from gpustyle.images import vips
from gpustyle.images.colour_tags import ColourTags
from gpustyle.images.decode.decoded import Decoded, to_16_bits, whole_bytes, with_resolution
from gpustyle.images.decode.refusal import Unreadable, too_large_to_hold, unrecognised, unsupported

if TYPE_CHECKING:
    import PIL.Image
    import PIL.ImageFile

_FORMATS = ("BMP", "TIFF", "PPM", "JPEG2000", "PSD", "DDS", "QOI", "TGA")
_BITS_PER_SAMPLE_TAG = 258


def decode_with_pillow(path: Path, header_only: bool, page: int = 0) -> Decoded:
    import PIL.Image

    try:
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(path, formats=_FORMATS) as source:
            if page:
                source.seek(page)
            read_in_full = {"PPM": _deep_ppm, "JPEG2000": _deep_jpeg_2000}.get(source.format or "")
            return decode_pil(source, read_in_full(source, path.read_bytes()) if read_in_full else None)
    except PIL.UnidentifiedImageError:
        raise unrecognised(path) from None
    except PIL.Image.DecompressionBombError:
        raise too_large_to_hold() from None


def decode_pil(source: "PIL.Image.Image", deep_pixels: np.ndarray | None = None) -> Decoded:
    """`deep_pixels` stand in for those that Pillow would cut to 8 bits."""
    import PIL.ExifTags

    image = vips.from_array(np.atleast_3d(_pixels(source) if deep_pixels is None else deep_pixels))
    image = with_resolution(image, *source.info.get("dpi", (0, 0)))
    if source.mode == "CMYK":
        image = image.copy(interpretation="cmyk")
    if (orientation := source.getexif().get(PIL.ExifTags.Base.Orientation)) in range(2, 9):
        image.set_type(pyvips.GValue.gint_type, "orientation", orientation)
    info, tags = source.info, None
    if info.get("icc_profile") and source.mode != "LAB":
        vips.set_blob(image, vips.PROFILE, info["icc_profile"])
    elif "srgb" not in info:
        tags = ColourTags.from_png(info.get("gamma", 0), info.get("chromaticity", ()))
    return Decoded(
        image,
        lossy=source.format in ("JPEG", "MPO", "WEBP", "AVIF", "HEIF"),
        random_access=True,
        decoder_bytes=whole_bytes(image, 10 if deep_pixels is None else 40),
        colour_tags=tags,
    )


def _pixels(source: "PIL.Image.Image") -> np.ndarray:  # -> [H, W] or [H, W, C], uint8 or uint16
    source.load()
    if not source.mode.startswith(("I", "F")):
        grey = source.mode in ("1", "L", "LA", "La")
        mode = "CMYK" if source.mode == "CMYK" else ("L" if grey else "RGB") + "A" * source.has_transparency_data
        return np.asarray(source if source.mode == mode else source.convert(mode))
    values, top = np.asarray(source), 1 if source.mode == "F" else 65535
    if getattr(source, "tag_v2", {}).get(_BITS_PER_SAMPLE_TAG) == (12,):
        top = 4095  # Pillow does not scale a scanner's 12-bit TIFF
    if source.mode == "I" and source.format is None:
        raise Unreadable("it has mode I, whose range is ambiguous; give mode L, I;16 or F")
    if not 0 <= values.min() <= values.max() <= top:
        raise Unreadable(f"it has mode {source.mode}, so its values must be from 0 to {top}")
    if "transparency" in source.info:
        values = np.dstack([values, (values != source.info["transparency"]) * top])
    return to_16_bits(values, top)


def _deep_ppm(header: "PIL.ImageFile.ImageFile", data: bytes) -> np.ndarray | None:  # -> [H, W, 3], uint16
    arguments: Any
    codec, _, start, arguments = header.tile[0]
    if header.mode != "RGB" or codec == "raw" or (white := arguments[-1]) < 256:
        return None
    count = 3 * header.height * header.width
    if codec == "ppm_plain":
        values = np.array(re.sub(rb"#.*", b"", data[start:]).split()[:count], np.uint16)
    else:
        values = np.frombuffer(data, ">u2", count, start)
    return to_16_bits(values.clip(max=white), white).reshape(header.height, header.width, 3)


def _deep_jpeg_2000(header: "PIL.ImageFile.ImageFile", data: bytes) -> np.ndarray | None:  # -> [H, W, C], uint16
    import imagecodecs

    start = data.index(b"\xff\x4f\xff\x51")  # of the codestream, whose first segment has the depth
    if (at := data.find(b"colr\x02", 0, start)) > 0:  # a box with a profile, which Pillow passes over
        header.info["icc_profile"] = data[at + 7 : at - 4 + int.from_bytes(data[at - 4 : at])]
    signed, bits = data[start + 42] >> 7, data[start + 42] % 128 + 1
    if bits <= 8:
        return None
    if signed:
        raise unsupported("JPEG 2000 with signed samples")
    return to_16_bits(imagecodecs.jpeg2k_decode(data), 2**bits - 1)
