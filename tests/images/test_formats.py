"""Files as cameras and programs really save them: each is read as a viewer shows it, or refused with its cause."""

import io
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
import torch
from PIL import Image

from gpustyle import GpustyleError
from gpustyle.images.decode import jpeg
from gpustyle.images.picture import open_picture

pytestmark = pytest.mark.filterwarnings("error:.*several frames")

Y, X = np.mgrid[:48, :64]
COLOURS = np.dstack([40 + 3 * X, 60 + 3 * Y, 220 - X - Y]).astype(np.uint8)
THUMBNAIL = COLOURS[::4, ::4]
ORANGE = np.full((32, 32, 3), (200, 100, 50), np.uint8)
ORANGE_IN_P3, ORANGE_IF_LINEAR = (215, 93, 31), (229, 168, 122)  # what those numbers mean in sRGB
END_MARKER = b"\xff\xd9"


def levels(source, top=255):
    return (open_picture(source, "photo").read(torch.device("cpu")) * top).round().permute(1, 2, 0).numpy()


@pytest.fixture
def written(tmp_path):
    def write(data, name="picture"):
        (path := tmp_path / name).write_bytes(data)
        return path

    return write


def encoded(pixels, format_name, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), format_name, **options)
    return file.getvalue()


def tiff(*pages):
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        for pixels, options in pages:
            writer.write(pixels, **{"photometric": "rgb", "metadata": None} | options)
    return file.getvalue()


def retag(path, **values):
    with tifffile.TiffFile(path, mode="r+") as opened:
        for name, value in values.items():
            opened.pages[0].tags[name].overwrite(value)


def png(pixels, profile=None, **chunks):
    return with_chunks(encoded(pixels, "PNG", icc_profile=profile), **chunks)


def with_chunks(data, **chunks):
    for name, body in chunks.items():
        chunk = name.encode() + body
        data = data[:33] + struct.pack(">I", len(body)) + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]
    return data


def heif(pixels, format_name, primaries, transfer):
    if format_name == "AVIF":
        return imagecodecs.avif_encode(pixels, 95, primaries=primaries, transfer=transfer, matrix=6)
    codes = {"color_primaries": primaries, "transfer_characteristics": transfer, "matrix_coefficients": 6}
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(file := io.BytesIO(), quality=95, **codes)
    return file.getvalue()


def fixed(*numbers):
    return b"".join(round(100_000 * number).to_bytes(4) for number in numbers)


@pytest.mark.parametrize(
    "pages",
    [
        [(THUMBNAIL, {"subfiletype": 1}), (COLOURS, {})],
        [(THUMBNAIL, {"subfiletype": 1, "subifds": 1}), (COLOURS, {})],
        [(COLOURS, {}), (COLOURS[::2, ::2], {"subfiletype": 1})],
    ],
)
def test_a_tiff_gives_its_main_picture(written, pages):
    assert np.array_equal(levels(written(tiff(*pages))), COLOURS)


def test_a_thumbnail_need_not_say_that_it_is_one(written):
    with pytest.warns(UserWarning, match="several frames or pages"):
        assert np.array_equal(levels(written(tiff((THUMBNAIL, {}), (COLOURS, {})))), COLOURS)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("dng", tiff((THUMBNAIL, {"extratags": [(50706, "B", 4, (1, 4, 0, 0))]}))),
        ("mosaic", tiff((THUMBNAIL, {"subifds": 1}), (np.uint16(X), {"photometric": "cfa"}))),
        ("preview.CR2", tiff((THUMBNAIL, {}))),
        ("picture.cr3", b"\0\0\0\x18ftypcrx " + bytes(99)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_camera_raw_is_refused_by_name(written, name, data):
    with pytest.raises(GpustyleError, match="it is a camera RAW file"):
        open_picture(written(data, name), "photo")


def ycbcr(pixels, gains=(1, 1, 1), black=0):
    luma = pixels @ [0.299, 0.587, 0.114]
    stored = np.dstack([luma, (pixels[..., 2] - luma) / 1.772, (pixels[..., 0] - luma) / 1.402])
    return np.uint8(np.rint(stored * gains + [black, 128, 128]))


@pytest.mark.parametrize("compression", [None, "zlib", "zstd"])
def test_a_ycbcr_tiff_has_its_true_colours(written, compression):
    options = {"photometric": "ycbcr", "subsampling": (1, 1), "compression": compression}
    assert np.abs(levels(written(tiff((ycbcr(COLOURS), options)))) - COLOURS).max() <= 1
    path = written(tiff((ycbcr(COLOURS, [219 / 255, 112 / 127, 112 / 127], 16), options)))
    retag(path, ReferenceBlackWhite=(16, 1, 235, 1, *[128, 1, 240, 1] * 2))
    assert np.abs(levels(path) - COLOURS).max() <= 2


def test_so_has_one_with_half_the_chroma(written):
    pixels = COLOURS.repeat(2, 0).repeat(2, 1)
    squares = ycbcr(COLOURS)[..., [0, 0, 0, 0, 1, 2]].tobytes()
    data = tiff((pixels, {"photometric": "ycbcr", "subsampling": (1, 1)}))
    retag(path := written(data[: -pixels.size] + squares), YCbCrSubSampling=(2, 2), StripByteCounts=len(squares))
    assert np.abs(levels(path) - pixels).max() <= 2


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(
    "options", [{"compression": "zstd"}, {"compression": "lzma"}, {"tile": (16, 16), "planarconfig": "separate"}]
)
def test_a_tiff_that_libvips_cannot_unpack_keeps_its_depth_and_tags(written, noise, channels, options):
    pixels = noise(20, 30, channels, np.uint16)
    stored = np.moveaxis(pixels, -1, 0) if "planarconfig" in options else pixels
    tags = {"extratags": [(274, "H", 1, 3)], "resolution": (300, 300)}  # upside down
    if channels == 1:
        tags |= {"photometric": "minisblack", "planarconfig": None}
    path = written(tiff((stored.squeeze(), options | tags)))
    assert np.array_equal(levels(path, 65535)[..., :channels], pixels[::-1, ::-1])
    assert open_picture(path, "photo").dpi == (300, 300)


def test_a_12_bit_colour_tiff_is_read(written, noise):
    pixels = noise(20, 30, 3, np.uint16) >> 4
    Image.fromarray(np.zeros((20, 30, 3), np.uint8)).save(file := io.BytesIO(), "TIFF")
    packed = np.packbits(np.unpackbits(pixels.astype(">u2").view(np.uint8)).reshape(-1, 16)[:, 4:]).tobytes()
    path = written(file.getvalue()[: -20 * 30 * 3] + packed)
    retag(path, BitsPerSample=(12, 12, 12), StripByteCounts=len(packed))
    assert np.array_equal(levels(path, 4095), pixels)


def test_a_tiff_in_one_long_strip_is_read(written, noise):
    pixels = np.tile(noise(400, 6000), (9, 1, 1))
    path = written(tiff((pixels, {"rowsperstrip": 3600, "compression": "zlib", "compressionargs": {"level": 0}})))
    assert (open_picture(path, "photo").read(torch.device("cpu"), (36, 60)) - 0.5).abs().max() < 0.02


def test_a_tiff_with_large_layers_is_read(written):
    layers = (37724, 7, 60_000_000, bytes(60_000_000))
    assert np.array_equal(levels(written(tiff((COLOURS, {"extratags": [layers]})))), COLOURS)


@pytest.mark.parametrize(
    ("chunks", "shown"),
    [
        ({"gAMA": fixed(1)}, ORANGE_IF_LINEAR),
        ({"cICP": bytes([1, 8, 0, 1])}, ORANGE_IF_LINEAR),
        ({"cICP": bytes([12, 13, 0, 1]), "gAMA": fixed(1)}, ORANGE_IN_P3),
        ({"cICP": bytes([1, 13, 0, 0])}, (214, 98, 40)),
        ({"cHRM": fixed(0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06), "gAMA": fixed(0.45455)}, ORANGE_IN_P3),
    ],
)
def test_the_colour_chunks_of_a_png_are_honoured_except_in_a_data_map(written, chunks, shown):
    path = written(png(ORANGE, **chunks))
    assert np.abs(levels(path) - shown).max() <= 1
    assert np.array_equal(levels(open_picture(path, "map", raw=True)), ORANGE)
    if "cICP" not in chunks:
        with Image.open(path) as opened:
            assert np.array_equal(levels(opened), levels(path))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_gamma_is_right_down_to_the_shadows(saved, written, channels, dtype):
    light = np.tile(np.arange(256)[:, None] / 255, (2, 1, channels))
    data = saved(np.rint(light * np.iinfo(dtype).max).astype(dtype)).read_bytes()
    shown = 255 * np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    assert np.abs(levels(written(with_chunks(data, gAMA=fixed(1)))) - shown).max() <= 1


def test_what_says_srgb_changes_nothing(written, noise, display_p3):
    pixels = noise(30, 30)
    for data in (
        png(pixels, gAMA=fixed(0.45455), cHRM=fixed(0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)),
        png(pixels, gAMA=fixed(1), sRGB=b"\0"),
        png(pixels, gAMA=fixed(0), cHRM=bytes(32)),
        png(pixels, display_p3, cICP=bytes([1, 13, 0, 1])),
    ):
        assert np.array_equal(levels(written(data)), pixels)


@pytest.mark.parametrize("format_name", ["AVIF", "HEIC"])
@pytest.mark.parametrize(
    ("primaries", "transfer", "shown"),
    [(12, 13, ORANGE_IN_P3), (1, 8, ORANGE_IF_LINEAR), (9, 1, (240, 77, 29)), (2, 2, (200, 100, 50))],
)
def test_colour_codes_are_honoured(written, format_name, primaries, transfer, shown):
    assert np.abs(levels(written(heif(ORANGE, format_name, primaries, transfer))) - shown).max() <= 3


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_is_refused_as_hdr(written, transfer):
    profile = imagecodecs.cms_profile("srgb")
    coded = profile.replace(b"cprt", b"cicp", 1)
    at = int.from_bytes(coded[coded.index(b"cicp") + 4 :][:4])
    coded = coded[:at] + b"cicp" + bytes([0, 0, 0, 0, 9, transfer, 0, 1]) + coded[at + 12 :]
    named = profile.replace("sRGB".encode("utf-16-be"), {16: "PQ  ", 18: "HLG "}[transfer].encode("utf-16-be"))
    for data in (
        *(heif(ORANGE, format_name, 9, transfer) for format_name in ("AVIF", "HEIC")),
        png(ORANGE, cICP=bytes([9, transfer, 0, 1])),
        encoded(ORANGE, "JPEG", icc_profile=coded),
        encoded(ORANGE, "TIFF", icc_profile=named),
    ):
        with pytest.raises(GpustyleError, match="it is HDR"):
            open_picture(written(data), "photo")


def test_a_heic_of_many_tiles_is_read(written):
    pixels = COLOURS.repeat(16, 0).repeat(24, 1)
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(file := io.BytesIO(), quality=90, tile_size=64)
    assert file.getvalue().count(b"hvc1") > 256
    assert np.abs(levels(written(file.getvalue())) - pixels).mean() < 2


@pytest.fixture(params=["baseline", "restarts", "progressive", "long"])
def whole_jpeg(request, noise, monkeypatch):
    """With a thumbnail, which has an end marker of its own."""
    if request.param == "long":
        monkeypatch.setattr(jpeg, "CHUNK_BYTES", 7)
    options = {"restarts": {"restart_marker_rows": 1}, "progressive": {"progressive": True}}.get(request.param, {})
    return encoded(noise(96, 96), "JPEG", comment=encoded(THUMBNAIL, "JPEG"), **options)


def with_stray_bytes(data):
    at = data.rindex(b"\xff\xdb")
    return data[:at] + b"junk" + data[at:]


def test_a_jpeg_that_has_all_its_pixels_is_read(written, whole_jpeg):
    expected = levels(written(whole_jpeg))
    assert np.abs(expected - np.asarray(Image.open(io.BytesIO(whole_jpeg)))).max() <= 2
    for data in (
        whole_jpeg[:-2],
        whole_jpeg[:-1],
        whole_jpeg + b"a motion photo's video",
        with_stray_bytes(whole_jpeg),
    ):
        assert np.array_equal(levels(written(data)), expected)


@pytest.mark.parametrize("ending", [b"", END_MARKER, END_MARKER + bytes(9999), bytes(9999)], ids=len)
@pytest.mark.parametrize("missing", [40, 2000])
def test_a_jpeg_that_lacks_pixels_is_damaged(written, whole_jpeg, missing, ending):
    with pytest.raises(GpustyleError, match="it is damaged"):
        levels(written(whole_jpeg[:-missing] + ending))


def test_a_quirk_does_not_hide_a_missing_half(written, noise):
    data = with_stray_bytes(encoded(noise(96, 96), "JPEG"))
    with pytest.raises(GpustyleError, match="it is damaged"):
        levels(written(data[: len(data) // 2] + END_MARKER))


@pytest.mark.parametrize("bits", [12, 16])
def test_deep_ppm_and_jpeg_2000_keep_their_depth(written, noise, bits):
    pixels, white = noise(40, 50, 3, np.uint16) >> (16 - bits), 2**bits - 1
    for data in (
        b"P6 50 40 # a comment\n%d\n" % white + pixels.astype(">u2").tobytes(),
        b"P3 50 40 %d\n" % white + " ".join(map(str, pixels.flat)).encode(),
        *(imagecodecs.jpeg2k_encode(pixels, 0, codecformat=kind, bitspersample=bits) for kind in ("jp2", "j2k")),
    ):
        assert np.array_equal(levels(written(data), white), pixels)


@pytest.mark.parametrize(
    ("format_name", "data"),
    [
        ("JPEG XL", imagecodecs.jpegxl_encode(COLOURS)),
        ("OpenEXR", b"v/1\x01\x02" + bytes(99)),
        ("Photoshop", b"8BPS" + struct.pack(">H6xHIIHH", 1, 3, 1, 1, 16, 3) + bytes(20)),
        ("JPEG data precision 12", imagecodecs.jpeg8_encode(np.uint16(COLOURS), bitspersample=12)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_valid_file_that_is_not_supported_is_named_and_not_called_damaged(written, format_name, data):
    with pytest.raises(GpustyleError, match=rf"its format is not supported \(.*{format_name}"):
        levels(written(data))


def test_a_plain_jpeg_loads_no_other_decoder(written, tmp_path):
    code = (
        "import sys; from gpustyle.images import write_image, picture\n"
        "write_image(picture.open_picture(sys.argv[1], 'photo').read('cpu'), sys.argv[2]); print(*sys.modules)"
    )
    arguments = written(encoded(COLOURS, "JPEG")), tmp_path / "out.jpg"
    loaded = subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).split()
    assert "pyvips" in loaded and not {"PIL", "tifffile", "imagecodecs", "pillow_heif", "puremagic"} & set(loaded)


def test_a_tiff_with_scrambled_tags_is_one_line(written):
    data = bytearray(tiff((COLOURS, {})))
    data[14] = 2  # its width is two numbers
    with pytest.raises(GpustyleError, match="it is damaged"):
        levels(written(data))
