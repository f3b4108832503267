"""JPEG.

libjpeg paints grey whatever is missing before an end marker, and gives the same kind of warning as for quirks that do
no harm. So the file's own marker is ignored: a picture is whole if its data lasts until the last block.
"""

import os
import tempfile
from pathlib import Path
from typing import BinaryIO

import pyvips

from gpustyle.images import vips
from gpustyle.images.decode.decoded import Decoded, whole_bytes
from gpustyle.ops.window import Window

CHUNK_BYTES = 2**25  # a longer file is not held in memory
_END_MARKER = b"\xff\xd9"
_READ_AHEAD = bytes(8)  # how far past the last block the decoder looks
_START_OF_SCAN, _ARITHMETIC_FRAMES = 0xDA, {0xC9, 0xCA, 0xCB}
_MOST_PIXELS_PER_BYTE = 2048  # even a blank picture spends a bit on each block of 64


def decode_jpeg(path: Path, header_only: bool) -> Decoded:
    image = _load(vips.file_source(path))
    if image.height * image.width > _MOST_PIXELS_PER_BYTE * path.stat().st_size:
        raise EOFError(f"too few bytes for {image.width} x {image.height} pixels")
    progressive = vips.field(image, "interlaced")
    if not header_only:
        with path.open("rb") as file:
            if not _markers_to_scan(file) & _ARITHMETIC_FRAMES:  # such data needs its marker
                image = _load_progressive(file, image) if progressive else _load(_ending_in(_READ_AHEAD, file))
    held = whole_bytes(image, 6) if progressive else 0
    return Decoded(image, lossy=True, decoder_bytes=held + min(path.stat().st_size, CHUNK_BYTES))


def _load(source: pyvips.Source, fail_on: str = "error") -> vips.Image:
    return vips.load("jpeg", source, fail_on, unlimited=True)


def _load_progressive(file: BinaryIO, lenient: vips.Image) -> vips.Image:
    """Only a marker ends the scans. But all are read before the first pixel, so a warning can be judged here."""
    image = _load(_ending_in(_END_MARKER, file), fail_on="warning")
    try:
        vips.fetch(image, Window(0, 0, 1, 1))
    except vips.Error as error:
        if "premature end" in error.detail:
            raise
        return lenient
    return image


def _markers_to_scan(file: BinaryIO) -> set[int]:
    """Read up to the first coded data, past the thumbnails and their own end markers."""
    markers, previous = set(), 0
    while _START_OF_SCAN not in markers and (byte := file.read(1)):
        if previous == 0xFF and 0xC0 <= byte[0] < 0xFF and not 0xD0 <= byte[0] <= 0xD9:  # those have no length
            markers.add(byte[0])
            file.seek(int.from_bytes(file.read(2)) - 2, os.SEEK_CUR)
        previous = byte[0]
    return markers


def _end_of_data(file: BinaryIO) -> int:
    """At the next end marker, or else before the zeros that a broken download leaves."""
    end = start = file.tell()
    while chunk := file.read(CHUNK_BYTES + 1):
        if (found := chunk.find(_END_MARKER)) >= 0:
            return start + found
        if length := len(chunk.rstrip(b"\0")):
            end = start + length
        start = file.seek(start + CHUNK_BYTES)
    return end


def _ending_in(ending: bytes, file: BinaryIO) -> pyvips.Source:
    """A copy, since a source that called back into Python would swallow Ctrl-C."""
    end = _end_of_data(file)
    file.seek(0)
    if end <= CHUNK_BYTES:
        return pyvips.Source.new_from_memory(file.read(end) + ending)
    with tempfile.TemporaryFile() as copy:
        copy.writelines(file.read(min(CHUNK_BYTES, end - start)) for start in range(0, end, CHUNK_BYTES))
        copy.write(ending)
        copy.seek(0)
        return pyvips.Source.new_from_descriptor(copy.fileno())
