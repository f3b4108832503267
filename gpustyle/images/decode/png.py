"""PNG. libvips gives the pixels and the profile, but passes over the other chunks that a browser heeds."""

import os
import struct
from pathlib import Path

from gpustyle.images import vips
from gpustyle.images.colour_tags import ColourTags
from gpustyle.images.decode.decoded import Decoded, whole_bytes

_LONGEST_CHUNK = 32  # of those that are looked into


def decode_png(path: Path, header_only: bool) -> Decoded:
    image, chunks = vips.load("png", vips.file_source(path), unlimited=True), _chunks_before_pixels(path)
    return Decoded(
        image,
        decoder_bytes=whole_bytes(image, 8) if vips.field(image, "interlaced") else 0,
        colour_tags=_colour_tags(chunks),
        several=int.from_bytes(chunks.get(b"acTL", b"")[:4]) > 1,
    )


def _colour_tags(chunks: dict[bytes, bytes]) -> ColourTags | None:
    """In the standard's order of precedence."""
    if len(codes := chunks.get(b"cICP", b"")) == 4:
        return ColourTags.from_codes(codes[0], codes[1], full_range=bool(codes[3]))
    if b"iCCP" in chunks or b"sRGB" in chunks:
        return None
    gamma, chromaticities = (
        [int.from_bytes(data[at : at + 4]) / 100_000 for at in range(0, len(data), 4)]
        for data in (chunks.get(b"gAMA", bytes(4)), chunks.get(b"cHRM", b""))
    )
    return ColourTags.from_png(gamma[0], chromaticities)


def _chunks_before_pixels(path: Path) -> dict[bytes, bytes]:
    chunks: dict[bytes, bytes] = {}
    with path.open("rb") as file:
        file.seek(8)
        while b"IDAT" not in chunks:
            length, kind = struct.unpack(">I4s", file.read(8))
            chunks[kind] = file.read(min(length, _LONGEST_CHUNK))
            file.seek(length - len(chunks[kind]) + 4, os.SEEK_CUR)  # past the checksum
    return chunks
