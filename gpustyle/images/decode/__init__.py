"""Files and PIL images as libvips images, with their pixels as stored."""

import re
import stat
from pathlib import Path

from gpustyle.images import vips
from gpustyle.images.decode.decoded import Decoded, whole_bytes, with_exif_resolution
from gpustyle.images.decode.heif import decode_heif
from gpustyle.images.decode.jpeg import decode_jpeg
from gpustyle.images.decode.pillow import decode_pil, decode_with_pillow
from gpustyle.images.decode.png import decode_png
from gpustyle.images.decode.refusal import Unreadable, read_errors
from gpustyle.images.decode.tiff import decode_tiff
from gpustyle.images.formats import check_pixel_limit

__all__ = ["Decoded", "decode_file", "decode_pil", "read_errors"]


def decode_file(path: Path, name: str, header_only: bool = False) -> Decoded:
    """The main picture. What libvips reads is decoded later, as its pixels are asked for."""
    with read_errors(name):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable(f"it is {'a folder' if path.is_dir() else 'not a file'}")
        if status.st_size == 0:
            raise Unreadable("the file is empty")
        with path.open("rb") as file:
            start = file.read(12)
        found = (decoder for signature, decoder in _DECODERS.items() if re.match(signature, start, re.DOTALL))
        decoded = next(found, decode_with_pillow)(path, header_only)
        check_pixel_limit(decoded.image.height, decoded.image.width, name)
        return decoded


def _decode_webp(path: Path, header_only: bool) -> Decoded:
    image = vips.load("webp", vips.file_source(path))
    several = vips.pages(image) > 1
    return Decoded(
        with_exif_resolution(image, image), lossy=True, decoder_bytes=whole_bytes(image, 10), several=several
    )


def _decode_gif(path: Path, header_only: bool) -> Decoded:
    image = vips.load("gif", vips.file_source(path))
    return Decoded(image, decoder_bytes=whole_bytes(image, 12), several=vips.pages(image) > 1)


# Only these decoders see a user's file. The libraries have more, which run scripts or are not hardened.
_DECODERS = {
    rb"\xff\xd8": decode_jpeg,
    rb"\x89PNG": decode_png,
    rb"II[*+]\x00|MM\x00[*+]": decode_tiff,
    rb"RIFF....WEBP": _decode_webp,
    rb"GIF8": _decode_gif,
    rb"....ftyp(he[iv][cxms]|m[is]f1|avi[fs])": decode_heif,
}
