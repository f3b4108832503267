"""TIFF. tifffile says what each page is, and unpacks what libvips cannot; libvips streams and interprets the pixels."""

import io
import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyvips

from gpustyle.images import vips
from gpustyle.images.decode.decoded import Decoded, to_16_bits, whole_bytes
from gpustyle.images.decode.pillow import decode_with_pillow
from gpustyle.images.decode.refusal import MOST_WHOLE_PIXELS, camera_raw, has_raw_suffix, too_large_to_hold

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

_YCBCR, _LAB, _SENSOR_DATA = 6, 8, (32803, 34892)  # photometric interpretations
_JPEG, _WEBP = (6, 7), 50001  # compressions
_STREAMED = (1, 2, 3, 4, 5, *_JPEG, 8, 32773, 32946, _WEBP)  # also none, fax, LZW, Deflate and PackBits
_CANON_RAW_SLICES = 50752

Place = tuple[int, int]  # a page, and which of its subpages or -1

# Or else Python would print its remarks on a file's quirks.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def decode_tiff(path: Path, header_only: bool) -> Decoded:
    import tifffile

    if has_raw_suffix(path):
        raise camera_raw()
    with path.open("rb") as file, tifffile.TiffFile(file) as tiff:
        pages = _pages(tiff)
        if any(p.is_dng or p.photometric in _SENSOR_DATA or _CANON_RAW_SLICES in p.tags for p in pages.values()):
            raise camera_raw()
        pictures = {place: page for place, page in pages.items() if not (page.is_reduced or page.is_mask)} or pages
        largest = max(map(_area, pictures.values()))
        place = next(place for place, page in pictures.items() if 4 * _area(page) > largest)  # not a bare thumbnail
        page = pages[place]
        if page.photometric == _LAB and page.bitspersample == 8:  # libvips takes it for a packing of its own
            decoded = decode_with_pillow(path, header_only, page=place[0])
        else:
            decoded = _stream(path, place, page) if _streams(page) else _unpack(page)
        if page.photometric == _YCBCR and page.compression not in _JPEG and page.subsampling == (1, 1):
            decoded = decoded._replace(image=_to_rgb(decoded.image, page))  # libtiff converts only the other kinds
        return decoded._replace(lossy=page.compression in (*_JPEG, _WEBP), several=len(pictures) > 1)


def _pages(tiff: "TiffFile") -> "dict[Place, TiffPage]":
    pages = {
        (number, subpage): page.aspage()
        for number, top in enumerate(tiff.pages)
        for subpage, page in enumerate([top, *(top.aspage().pages or ())], -1)
    }
    if not (pages := {place: page for place, page in pages.items() if _area(page) or page.is_dng}):
        raise EOFError("it has no page")
    return pages


def _area(page: "TiffPage") -> int:
    return int(page.imagelength) * int(page.imagewidth)


def _streams(page: "TiffPage") -> bool:
    depths = (8, 16, 32, 64) if page.samplesperpixel > 1 else (1, 2, 4, 8, 16, 32, 64)
    tiled_planes = page.is_tiled and page.planarconfig == 2
    return page.compression in _STREAMED and page.bitspersample in depths and not tiled_planes


def _load(source: pyvips.Source, place: Place = (0, -1), fail_on: str = "error") -> vips.Image:
    """libvips's own limit refuses a long strip, or a tag with Photoshop's layers."""
    return vips.load("tiff", source, fail_on, page=place[0], subifd=place[1], unlimited=True)


def _stream(path: Path, place: Place, page: "TiffPage") -> Decoded:
    image = _load(vips.file_source(path), place)
    if page.is_tiled:
        with suppress(vips.Error):  # a harmless warning about the header is no reason to refuse the file
            image = _load(vips.file_source(path), place, "warning")  # or else a tile that cannot be read is left black
    if page.photometric == _YCBCR:
        image = image[: page.samplesperpixel]  # libtiff's conversion adds an opaque alpha
    longest_strip = 0 if page.compression == 1 else max(page.databytecounts, default=0)
    return Decoded(image, random_access=page.is_tiled, decoder_bytes=int(longest_strip))


def _unpack(page: "TiffPage") -> Decoded:
    """Through a plain copy in memory, whose tags mean what the page's do."""
    import tifffile

    if _area(page) > MOST_WHOLE_PIXELS:
        raise too_large_to_hold()
    pixels = page.asarray()
    if page.colormap is None and pixels.dtype.kind == "u" and page.bitspersample != 8 * pixels.itemsize:
        pixels = to_16_bits(pixels, 2**page.bitspersample - 1)
    tifffile.imwrite(
        plain := io.BytesIO(),
        pixels,
        photometric="rgb" if page.photometric == _YCBCR else page.photometric,
        planarconfig=page.planarconfig if page.samplesperpixel > 1 else None,
        extrasamples=page.extrasamples,
        colormap=page.colormap,
        iccprofile=page.iccprofile,
        resolution=page.resolution,
        resolutionunit=page.resolutionunit,
        extratags=[tag.astuple() for tag in page.tags.getall("Orientation") or ()],
    )
    image = _load(pyvips.Source.new_from_memory(plain.getvalue()))
    return Decoded(image, decoder_bytes=whole_bytes(image, 4 * page.samplesperpixel * pixels.itemsize))


def _to_rgb(image: vips.Image, page: "TiffPage") -> vips.Image:
    """From YCbCr, by section 21 of TIFF 6.0."""

    def fractions(tag: str, default: list[float]) -> np.ndarray:
        pairs = page.tags.valueof(tag)
        return np.array(default) if pairs is None else np.divide(pairs[::2], pairs[1::2])

    white = 255 if image.format == "uchar" else 65535
    red, green, blue = fractions("YCbCrCoefficients", [0.299, 0.587, 0.114])
    zero, full = fractions("ReferenceBlackWhite", [0, white, *[(white + 1) / 2, white] * 2]).reshape(3, 2).T
    gains = np.array([white, white // 2, white // 2]) / (full - zero)
    from_cb, from_cr = 2 - 2 * blue, 2 - 2 * red
    matrix = np.array([[1, 0, from_cr], [1, -blue * from_cb / green, -red * from_cr / green], [1, from_cb, 0]]) * gains
    rgb = ((image[:3] - zero.tolist()).recomb(matrix.tolist()) + 0.5).cast(image.format)
    return rgb.bandjoin(image[3:]) if image.bands > 3 else rgb
