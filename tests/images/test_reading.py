import io
import os
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import pyvips
import torch
from PIL import ExifTags, Image, ImageCms, ImageOps

from gpustyle import GpustyleError
from gpustyle.images import file_pixels, picture
from gpustyle.images.picture import open_picture
from gpustyle.ops.window import Window

CPU = torch.device("cpu")


def levels(source, top=255, **how):
    """What the reader gives, as whole numbers [H, W, C]."""
    return (open_picture(source, "photo").read(CPU, **how) * top).round().permute(1, 2, 0).numpy().astype(int)


def gradient(height=48, width=64):
    y, x = np.mgrid[:height, :width]
    return np.dstack([40 + 3 * x, 60 + 3 * y, 220 - x - y]).astype(np.uint8)


@pytest.fixture(params=["decoded whole", "streamed"])
def any_size(request, monkeypatch):
    """Small files also take the path of large ones, in many blocks."""
    if request.param == "streamed":
        monkeypatch.setattr(file_pixels, "DECODED_WHOLE_BYTES", 0)
        monkeypatch.setattr(picture, "BLOCK_SIDE", dict.fromkeys(picture.BLOCK_SIDE, 40))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_lossless_files_give_their_exact_values(saved, noise, any_size, suffix, dtype, channels):
    pixels = noise(70, 45, channels, dtype)
    path = saved(pixels, "picture" + suffix)
    as_colour = pixels[..., [0, 0, 0, 1][: channels + 2]] if channels < 3 else pixels
    assert np.array_equal(levels(path, np.iinfo(dtype).max), as_colour)
    opened = open_picture(path, "map", raw=True)
    assert opened.read(CPU).shape == (channels, 70, 45)
    assert (opened.is_grey, opened.has_alpha) == (channels < 3, channels % 2 == 0)
    assert opened.bit_depth == 8 * pixels.itemsize


@pytest.mark.parametrize(
    ("name", "mode", "options", "tolerance"),
    [
        ("progressive.jpg", "RGB", {"progressive": True}, 3),
        ("grey.jpg", "L", {}, 1),
        ("cmyk.jpg", "CMYK", {}, 2),
        ("cmyk.tif", "CMYK", {}, 1),
        ("lab.tif", "LAB", {}, 3),
        ("palette.png", "P", {"transparency": 0}, 0),
        ("one bit.png", "1", {}, 0),
        ("picture.bmp", "RGB", {}, 0),
        ("picture.webp", "RGB", {"lossless": True}, 0),
        ("picture.avif", "RGB", {"subsampling": "4:4:4"}, 2),
    ],
)
def test_files_look_as_they_do_in_pillow(tmp_path, any_size, name, mode, options, tolerance):
    path = tmp_path / name
    Image.fromarray(gradient()).convert(mode).save(path, **options)
    with Image.open(path) as opened:
        expected = np.asarray(opened.convert("RGBA" if opened.has_transparency_data else "RGB"))
        assert np.abs(levels(path) - expected).max() <= tolerance
        assert np.abs(levels(opened) - expected).max() <= tolerance


@pytest.mark.parametrize("suffix", [".gif", ".webp", ".png", ".tif", ".avif", ".mpo"])
def test_an_animation_gives_its_first_frame_and_says_so(tmp_path, recwarn, suffix):
    red, blue = (Image.new("RGB", (16, 16), colour) for colour in ("red", "blue"))
    red.save(path := tmp_path / f"frames{suffix}", save_all=True, append_images=[blue])
    assert np.abs(levels(path)[..., :3] - [255, 0, 0]).max() <= 3
    # A camera's MPO is one photo, with its preview or gain map.
    assert ["several frames or pages" in str(note.message) for note in recwarn] == [True] * (suffix != ".mpo")


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(tmp_path, any_size, suffix, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(gradient()).save(path := tmp_path / f"turned{suffix}", exif=exif, lossless=True)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(path.read_bytes()))))
    assert np.abs(levels(path) - expected).max() <= 2
    assert np.abs(levels(Image.open(io.BytesIO(path.read_bytes()))) - expected).max() <= 2
    assert np.abs(levels(path, window=Window(5, 7, 20, 30)) - expected[5:25, 7:37]).max() <= 2


def test_resolution_turns_with_the_picture(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (8, 4)).save(path := tmp_path / "turned.png", exif=exif, dpi=(300, 150))
    assert open_picture(path, "photo").dpi == (150, 300)


@pytest.mark.parametrize(("mode", "profile_name"), [("RGB", "p3"), ("CMYK", "cmyk")])
def test_profiles_are_honoured(tmp_path, any_size, mode, profile_name):
    profile, stored = pyvips.Image.profile_load(profile_name), Image.fromarray(gradient()).convert(mode)
    stored.save(path := tmp_path / "tagged.tif", icc_profile=profile)
    intent, flags = ImageCms.Intent.RELATIVE_COLORIMETRIC, ImageCms.Flags.BLACKPOINTCOMPENSATION
    srgb = ImageCms.createProfile("sRGB")
    expected = np.asarray(ImageCms.profileToProfile(stored, io.BytesIO(profile), srgb, intent, "RGB", flags=flags))
    assert np.abs(expected.astype(int) - gradient()).mean() > 3
    assert np.abs(levels(path) - expected).mean() < 0.5
    with Image.open(path) as opened:
        assert np.array_equal(levels(opened), levels(path))


def test_a_profile_leaves_alpha_and_data_maps_alone(tmp_path, noise, display_p3):
    pixels = noise(20, 20, 4)
    Image.fromarray(pixels).save(path := tmp_path / "tagged.png", icc_profile=display_p3)
    assert np.array_equal(levels(path)[..., 3], pixels[..., 3])
    assert np.array_equal(levels(open_picture(path, "map", raw=True)), pixels)


@pytest.mark.parametrize("profile", [ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), b"broken"])
def test_an_srgb_or_broken_profile_changes_nothing(tmp_path, noise, profile):
    Image.fromarray(pixels := noise(40, 40)).save(path := tmp_path / "tagged.tif", icc_profile=profile)
    assert np.array_equal(levels(path), pixels)


def test_heic_is_decoded_and_its_profile_honoured():
    """Pillow cannot write HEIC, so this one is stored: (200, 100, 50) beside (20, 40, 160), in Display P3."""
    pixels = levels(Path(__file__).with_name("display_p3.heic"))
    assert pixels.shape == (32, 48, 3)
    assert np.abs(pixels[16, [4, 40]] - [[215, 93, 31], [11, 41, 167]]).max() <= 4


def test_a_heic_that_is_cut_short_is_refused_before_decoding(tmp_path):
    (path := tmp_path / "cut.heic").write_bytes(Path(__file__).with_name("display_p3.heic").read_bytes()[:-20])
    with pytest.raises(GpustyleError, match="its last 20 bytes are missing"):
        open_picture(path, "photo")


def test_a_12_bit_tiff_reaches_white(tmp_path):
    Image.fromarray(np.full((4, 4), 65535, np.uint16)).save(path := tmp_path / "scan.tif")
    sixteen, twelve = (struct.pack("<HHIH", 258, 3, 1, bits) for bits in (16, 12))
    path.write_bytes(path.read_bytes().replace(sixteen, twelve))
    assert (levels(path, 65535) == 65535).all()


def test_float_files_are_read_or_refused_but_never_clipped(tmp_path):
    Image.fromarray(np.float32([[0, 0.25, 1]])).save(path := tmp_path / "height.tif")
    assert levels(path, 65535)[0, :, 0].tolist() == [0, 16384, 65535]
    Image.fromarray(np.float32([[0, 0.25, 80]])).save(path)
    with pytest.raises(GpustyleError, match="from 0 to 80; floats must be from 0 to 1"):
        open_picture(path, "map")


@pytest.mark.parametrize("name", ["UPPER.PNG", "really a png.jpg", "no suffix", "été 絵 [1].png", "a.png[shrink=2]"])
def test_names_do_not_matter(saved, noise, name):
    path = saved(pixels := noise(5, 6))
    assert np.array_equal(levels(path.rename(path.with_name(name))), pixels)


def test_a_changed_file_is_read_afresh_and_never_mixed_with_the_old_one(saved, noise):
    before = open_picture(path := saved(noise(9, 9)), "photo")
    before.read(CPU)
    saved(pixels := noise(9, 9, seed=1))
    os.utime(path, (1, 1))
    assert np.array_equal(levels(path), pixels)
    with pytest.raises(GpustyleError, match="changed while it was in use"):
        before.read(CPU)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".gif", ".bmp"])
def test_a_truncated_file_is_one_line_and_nothing_else(tmp_path, noise, any_size, capfd, suffix):
    Image.fromarray(noise(200, 200)).save(path := tmp_path / f"cut{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    for window in (None, Window(150, 0, 50, 50)):
        with pytest.raises(GpustyleError, match=rf"\Acannot read photo .*cut\{suffix}: it is damaged.*\Z"):
            levels(path, window=window)
    assert capfd.readouterr().err == ""


def test_a_damaged_tile_is_an_error_and_not_a_black_square(saved, noise, any_size):
    path = saved(noise(300, 300), "tiled.tif", tile=True, compression="deflate")
    data = path.read_bytes()
    path.write_bytes(data[:100_000] + bytes(60_000) + data[160_000:])
    with pytest.raises(GpustyleError, match="it is damaged"):
        levels(path)


def test_a_tiled_file_with_its_tags_out_of_order_still_opens(saved, noise):
    data = bytearray((path := saved(pixels := noise(40, 40), "tiled.tif", tile=True)).read_bytes())
    at = struct.unpack("<I", data[4:8])[0] + 2
    data[at : at + 24] = data[at + 12 : at + 24] + data[at : at + 12]
    path.write_bytes(data)
    assert np.array_equal(levels(path), pixels)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"a shopping list", "not a JPEG, PNG"),
        (b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>', r"not supported \(Scalable Vector"),
    ],
)
def test_what_is_no_picture_is_named_with_the_cause(tmp_path, content, cause):
    path = tmp_path / "art.png"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(GpustyleError, match=rf"painting .*art\.png: .*{cause}"):
        open_picture(path, "painting")
    with pytest.raises(GpustyleError, match="is a folder"):
        open_picture(tmp_path, "painting")


def test_a_header_past_the_pixel_limit_is_refused(saved, noise):
    data = bytearray((path := saved(noise(1, 1))).read_bytes())
    data[16:24] = struct.pack(">II", 100_000, 100_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(GpustyleError, match="100000 x 100000 pixels; the limit is 4,000,000,000"):
        open_picture(path, "photo")


def test_a_jpeg_that_claims_more_than_it_holds_is_refused(saved, noise):
    data = bytearray((path := saved(noise(8, 8), "claims.jpg")).read_bytes())
    at = data.index(b"\xff\xc0") + 5
    data[at : at + 4] = struct.pack(">HH", 50_000, 50_000)
    path.write_bytes(data)
    with pytest.raises(GpustyleError, match="too few bytes for 50000 x 50000"):
        open_picture(path, "photo")


@pytest.mark.parametrize("size", [None, (23, 31), (150, 170)])
def test_the_same_pixels_give_the_same_values_from_every_source(saved, noise, device, size):
    pixels = noise(61, 83)
    tensor = torch.from_numpy(pixels).permute(2, 0, 1).contiguous().to(device)
    opaque = np.dstack([pixels, np.full((61, 83), 255, np.uint8)])
    sources = [Image.fromarray(pixels), pixels, pixels.transpose(2, 0, 1), opaque, tensor, tensor[None], tensor / 255]
    expected = open_picture(saved(pixels), "photo").read(device, size)
    assert expected.device.type == device.type
    for source in sources:
        assert torch.equal(open_picture(source, "photo").read(device, size)[:3], expected)
    assert torch.allclose(open_picture(pixels * np.uint16(257), "photo").read(device, size), expected, atol=1e-6)


def test_arrays_are_copied_whatever_their_strides_and_byte_order(noise):
    pixels = noise(6, 7, dtype=np.uint16)
    assert np.array_equal(levels(pixels.astype(">u2")[::-1], 65535), pixels[::-1])
    opened, original = open_picture(pixels, "photo"), pixels.copy()
    pixels[:] = 0
    assert np.array_equal(levels(opened, 65535), original)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.full((8, 8, 3), 200.0), "floats must be from 0 to 1"),
        (torch.linspace(-1, 1, 64).view(8, 8), "from -1 to 1; floats must be from 0 to 1"),
        (torch.tensor([[0.5, torch.nan]]), "holds NaN"),
        (np.zeros((8, 8), np.int64), "int64, whose range is ambiguous"),
        (Image.new("I", (8, 8)), "range is ambiguous"),
        (np.zeros((8, 8, 8), np.uint8), r"expected one picture as \[H, W\]"),
        (np.zeros((3, 100, 3), np.uint8), r"ambiguous: it could be \[H, W, C\] or \[C, H, W\]"),
        (torch.zeros(1, 4, 64, 3), "ambiguous"),
        (torch.zeros(2, 3, 8, 8), "expected one picture"),
        (np.zeros((0, 8, 3), np.uint8), "no pixels"),
        ([[0, 1]], "must be a path, PIL image, NumPy array or tensor, not list"),
    ],
)
def test_an_unclear_array_says_what_is_expected(source, message):
    with pytest.raises(GpustyleError, match=message):
        open_picture(source, "photo")


@pytest.mark.parametrize("seed", range(12))
def test_resizing_agrees_with_torch_and_windows_with_the_whole(saved, noise, any_size, device, seed):
    random = np.random.default_rng(seed)
    stored_height, stored_width, height, width = (int(side) for side in random.choice([1, 5, 37, 64, 211], 4))
    name, options = [("plain.png", {}), ("tiled.tif", {"tile": True, "tile_width": 16, "tile_height": 16})][seed % 2]
    opened = open_picture(saved(noise(stored_height, stored_width), name, **options), "photo")
    whole = opened.read(device, (height, width))
    stored = opened.read(CPU)[None].double()
    # One axis at a time, and along the last: torch mishandles an output that is one pixel wide.
    for length in (width, height):
        size = (stored.shape[2], length)
        stored = torch.nn.functional.interpolate(stored, size, mode="bicubic", antialias=True).mT.contiguous()
    assert torch.allclose(whole.cpu(), stored[0].clamp(0, 1).float(), atol=1e-5)
    for window in reversed(Window(0, 0, height, width).split(50, 29)):
        assert torch.allclose(opened.read(device, (height, width), window), window.crop(whole), atol=1e-6)


def test_windows_do_not_decode_the_file_again(saved, noise, any_size, monkeypatch):
    opened, calls, decode = open_picture(saved(noise(200, 200)), "photo"), [], file_pixels.decode_file
    monkeypatch.setattr(file_pixels, "decode_file", lambda *arguments: calls.append(1) or decode(*arguments))
    for window in Window(0, 0, 150, 150).split(60, 60):
        opened.read(CPU, (150, 150), window.grow(10).intersect(Window(0, 0, 150, 150)))
    assert len(calls) == 1


@pytest.mark.parametrize("size", [(13, 13), (90, 90)])
def test_hidden_colour_does_not_bleed(device, size):
    pixels = np.full((40, 40, 4), [0, 255, 0, 0], np.uint8)
    pixels[:, :21] = [200, 0, 0, 255]
    opened = open_picture(pixels, "painting")
    red, green, _, alpha = opened.read(device, size)
    assert green.max() == 0
    assert torch.allclose(red[alpha > 0.01], torch.tensor(200 / 255), atol=0.08)
    assert (alpha[:, 0] == 1).all() and (alpha[:, -1] == 0).all()
    assert torch.equal(opened.read_alpha(device, size), alpha)


@pytest.mark.parametrize("size", [None, (40, 13), (90, 90)])
@pytest.mark.parametrize("channels", [2, 4])
def test_what_was_erased_reaches_no_read(noise, device, size, channels):
    pixels = noise(40, 40, channels)
    pixels[:, 21:, -1] = 0
    secret, clean = (open_picture(source, "photo") for source in (pixels, pixels * (pixels[..., -1:] > 0)))
    assert torch.equal(secret.read(device, size), clean.read(device, size))
    assert torch.equal(secret.read_luma(device, size), clean.read_luma(device, size))


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 3, 3), (2, 4, 1)])
def test_a_tiny_picture_has_the_layout_of_its_library(noise, shape):
    pixels = noise(*shape)
    for source in (pixels, torch.from_numpy(pixels).permute(2, 0, 1)):
        assert np.array_equal(levels(source), np.broadcast_to(pixels, (*shape[:2], 3)))


def test_a_picture_survives_pickling_and_a_change_of_folder(saved, noise, tmp_path, monkeypatch):
    saved(pixels := noise(9, 9, dtype=np.uint16))
    monkeypatch.chdir(tmp_path)
    pictures = [open_picture(source, "photo") for source in ("picture.png", pixels)]
    monkeypatch.chdir("..")
    for opened in pictures:
        opened.read(CPU, window=Window(0, 0, 2, 2))
        assert np.array_equal(levels(pickle.loads(pickle.dumps(opened)), 65535), pixels)
