"""Saying why a file cannot be read."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpustyle.errors import GpustyleError
from gpustyle.images import vips

MOST_WHOLE_PIXELS = 178_956_970  # Pillow's limit, which suits whatever is decoded before the memory budget is known

# Each maker has a layout of its own, and many look like a TIFF of the preview.
_RAW_SUFFIX = (
    r"\.(3fr|arw|cr[23w]|dcr|dng|erf|fff|gpr|iiq|k25|kdc|m[eo][fs]|mrw|nef|nrw|orf|pef|raf|rw[2l]|sr[2fw]|x3f)"
)
MOVIE_SIGNATURE = rb"(?s)....(ftyp(?!crx|M4A)|moov|mdat|wide|free|skip)|\x1aE\xdf\xa3|RIFF....AVI "
_LACKING = r"unsupported|unimplemented|not (yet )?(supported|implemented|configured)|requires the|no decoding plugin"
_COMPLAINTS = (
    OSError,
    ValueError,
    TypeError,
    EOFError,
    SyntaxError,
    RuntimeError,
    LookupError,
    ArithmeticError,
    struct.error,
)


class Unreadable(Exception):
    """Its message is the reason, which `read_errors` puts after the picture's name."""


@contextmanager
def read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except GpustyleError:
        raise
    except (Unreadable, vips.Error, *_COMPLAINTS) as error:
        raise GpustyleError(f"cannot read {name}: {_reason(error)}") from error


def has_raw_suffix(path: Path) -> bool:
    return bool(re.fullmatch(_RAW_SUFFIX, path.suffix.lower()))


def camera_raw() -> Unreadable:
    return Unreadable("it is a camera RAW file; develop it, and export a JPEG or TIFF")


def unsupported(what: str) -> Unreadable:
    return Unreadable(f"its format is not supported ({what}); save it as a plain JPEG, PNG or TIFF")


def too_large_to_hold() -> Unreadable:
    return Unreadable(f"the limit for its format is {MOST_WHOLE_PIXELS:,} pixels")


def unrecognised(path: Path) -> Unreadable:
    """For a file that no decoder takes."""
    import puremagic

    if has_raw_suffix(path):
        return camera_raw()
    with path.open("rb") as file:
        start = file.read(2**16)
    if re.match(MOVIE_SIGNATURE, start):
        return Unreadable("it is a video; paint it with gpustyle video")
    try:
        return unsupported(puremagic.magic_string(start)[0].name)
    except (puremagic.PureError, IndexError):
        return Unreadable("it is not a JPEG, PNG, TIFF, WebP, AVIF, HEIC, GIF or BMP image")


def _reason(error: Exception) -> str:
    if isinstance(error, Unreadable):
        return str(error)
    cause = vips.cause(error)
    if re.search(_LACKING, cause, re.IGNORECASE):
        return str(unsupported(cause))
    return getattr(error, "strerror", None) or f"it is damaged or cut short ({cause})"
