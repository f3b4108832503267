"""HEIC and AVIF. libvips decodes only AVIF, and pillow-heif only HEIC, but that gives the colour codes of both."""

import struct
from pathlib import Path

import numpy as np

from gpustyle.images import vips
from gpustyle.images.colour_tags import ColourTags
from gpustyle.images.decode.decoded import Decoded, whole_bytes, with_exif_resolution


def decode_heif(path: Path, header_only: bool) -> Decoded:
    """libheif turns the picture upright."""
    import pillow_heif

    _check_length(path)
    header = vips.load("heif", vips.file_source(path), unlimited=True)  # its own limit is fewer tiles than a panorama's
    heif = pillow_heif.open_heif(path, convert_hdr_to_8bit=False)
    if vips.field(header, "heif-compression") != "hevc":
        image = header
    elif header_only:
        bands = {"L": 1, "I": 1, "LA": 2, "RGB": 3}.get(heif.mode.partition(";")[0], 4)
        image = vips.as_plain(vips.Image.black(*heif.size, bands=bands).cast(header.format))
    else:
        image = vips.from_array(np.atleast_3d(np.array(heif))[:, : heif.size[0]])  # rows may be padded
    image, tags = with_exif_resolution(image, header), None
    if profile := heif.info.get("icc_profile"):
        vips.set_blob(image, vips.PROFILE, profile)
    elif codes := heif.info.get("nclx_profile"):
        tags = ColourTags.from_codes(codes["color_primaries"], codes["transfer_characteristics"])
    several = len(heif) > 1 or heif.mimetype.endswith("sequence")
    return Decoded(image, lossy=True, decoder_bytes=whole_bytes(image, 10), colour_tags=tags, several=several)


def _check_length(path: Path) -> None:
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
