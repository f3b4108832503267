import io
import json
import os
import pickle
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil
import pytest
import pyvips
import torch
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from gpustyle import GpustyleError, rendering
from gpustyle import result as result_module
from gpustyle.images import file_pixels, write_image
from gpustyle.images.picture import Picture, open_picture
from gpustyle.images.record import read_record
from gpustyle.progress import Stopwatch
from gpustyle.result import Result
from gpustyle.settings.common import CommonSettings
from gpustyle.settings.definition import ImageSetting, setting

CPU = torch.device("cpu")


@dataclass(frozen=True, kw_only=True)
class Settings(CommonSettings):
    task = "copy"
    mask: ImageSetting = setting(None, "A mask.")


@dataclass
class Copy:
    """Renders a picture as it is, and notes the windows that it drew."""

    picture: Picture
    device: torch.device
    tile: int | None = None
    bytes_per_pixel: int = 100
    most_pixels: float = np.inf
    drawn: list = field(default_factory=list)

    def __post_init__(self):
        self.height, self.width, self.channels = self.picture.height, self.picture.width, self.picture.channels

    def render(self, window):
        if window.height * window.width > self.most_pixels:
            raise torch.OutOfMemoryError
        self.drawn.append(window)
        return self.picture.read(self.device, window=window)[-self.channels :]


def copy_of(source, device=CPU, raw=False, settings=None, **options):
    picture = open_picture(source, "photo", raw)
    return Result(
        Copy(picture, device, **options),
        settings=settings or Settings(),
        inputs=[picture],
        stopwatch=Stopwatch(),
        bit_depth=picture.bit_depth,
        dpi=picture.dpi,
    )


def stored(path):
    picture = open_picture(path, "output", raw=True)
    return (picture.read(CPU) * (2**picture.bit_depth - 1)).round().permute(1, 2, 0).numpy()


def area(windows):
    return sum(window.height * window.width for window in windows)


def open_files(folder):
    return [file.path for file in psutil.Process().open_files() if Path(file.path).is_relative_to(folder)]


def stop_half_way(job, done):
    if done >= 0.5:
        raise KeyboardInterrupt


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(rendering, "WINDOW_PIXELS", dict.fromkeys(rendering.WINDOW_PIXELS, rendering.CELL**2))


@pytest.fixture
def with_scratch(monkeypatch):
    monkeypatch.setattr(result_module, "RESUMABLE_PIXELS", 0)


@pytest.mark.parametrize("scratch", [False, True])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_an_unchanged_picture_comes_back_bit_for_bit(
    request, tmp_path, noise, device, small_windows, scratch, suffix, dtype, channels
):
    if scratch:
        request.getfixturevalue("with_scratch")
    pixels = noise(150, 270, channels, dtype)
    path = copy_of(pixels, device).save(tmp_path / "é [1]" / f"out [2]{suffix}")
    assert np.array_equal(stored(path), pixels)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".avif"])
def test_outputs_carry_colour_resolution_and_settings_but_nothing_private(tmp_path, display_p3, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "SecretCamera"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "SecretPlace"
    photo = tmp_path / "SecretName.png"
    Image.new("RGB", (32, 32), (200, 100, 50)).save(photo, exif=exif, dpi=(300, 300), icc_profile=display_p3)
    settings = Settings(seed=7, mask=photo)
    path = copy_of(photo, settings=settings).save(tmp_path / f"out{suffix}")

    assert b"Secret" in photo.read_bytes() and b"Secret" not in path.read_bytes()
    assert read_record(path) == settings.record() and read_record(photo) is None
    assert open_picture(path, "output").dpi == (300, 300)
    with Image.open(path) as output:
        assert not output.getexif().get_ifd(ExifTags.IFD.GPSInfo)
        shown = ImageCms.profileToProfile(
            output, io.BytesIO(output.info["icc_profile"]), ImageCms.createProfile("sRGB")
        )
        assert shown.getpixel((9, 9)) == pytest.approx((215, 93, 31), abs=3)
        if suffix in (".png", ".jpg", ".tif"):
            assert output.info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_a_version_1_record_still_opens(tmp_path):
    info = PngImagePlugin.PngInfo()
    info.add_itxt(
        "XML:com.adobe.xmp",
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description rdf:about="" xmlns:gpustyle="urn:gpustyle:record:1">'
        '<gpustyle:record>{"format": 1, "settings": {"seed": 3}}</gpustyle:record>'
        "</rdf:Description></rdf:RDF></x:xmpmeta>",
    )
    Image.new("L", (1, 1)).save(path := tmp_path / "old.png", pnginfo=info)
    assert read_record(path) == {"format": 1, "settings": {"seed": 3}}


@pytest.mark.parametrize("tagged", [False, True])
def test_a_data_map_keeps_its_own_profile_or_none(tmp_path, display_p3, tagged):
    profile = display_p3 if tagged else None
    Image.new("RGB", (8, 8), (200, 100, 50)).save(source := tmp_path / "map.png", icc_profile=profile)
    with Image.open(copy_of(source, raw=True).save(tmp_path / "out.png")) as output:
        assert output.info.get("icc_profile") == profile and output.getpixel((0, 0)) == (200, 100, 50)


@pytest.mark.parametrize("channels", [2, 4])
def test_transparency_in_a_jpeg_is_white_and_said_so(tmp_path, channels):
    pixels = np.zeros((16, 32, channels), np.uint16)
    pixels[:, :16, -1] = 65535
    with pytest.warns(UserWarning, match="white background"):
        output = stored(copy_of(pixels).save(tmp_path / "out.jpg"))
    assert (output[:, :16] <= 1).all() and (output[:, 16:] >= 254).all()


@pytest.mark.parametrize("suffix", [".webp", ".avif"])
def test_lossy_formats_keep_transparency(tmp_path, suffix):
    pixels = np.full((32, 32, 4), 255, np.uint8)
    pixels[:, :16, 3] = 0
    assert np.abs(stored(copy_of(pixels).save(tmp_path / f"out{suffix}"))[..., 3] - pixels[..., 3]).max() <= 2


def test_no_input_or_mask_is_overwritten(saved, noise):
    photo, mask = saved(noise(4, 4)), saved(noise(4, 4), "mask.png")
    with Image.open(photo) as opened:
        for source, target in [(photo, photo), (opened, photo), (photo, mask)]:
            with pytest.raises(GpustyleError, match="one of the inputs"):
                copy_of(source, settings=Settings(mask=mask)).save(target)


def test_image_pil_and_notebook_views_agree_and_render_once(tmp_path, noise, device, small_windows):
    result = copy_of(pixels := noise(140, 300), device)
    assert result.image.device.type == device.type
    assert np.array_equal((result.image * 255).round().permute(1, 2, 0).cpu(), pixels)
    assert np.array_equal(result.to_pil(), pixels)
    assert np.array_equal(Image.open(io.BytesIO(result._repr_png_())), pixels)
    assert np.array_equal(stored(result.save(tmp_path / "out.png")), pixels)
    assert area(result.rendering.drawn) == 140 * 300
    write_image(result.image[0], tmp_path / "red.png")
    assert np.array_equal(stored(tmp_path / "red.png"), pixels[..., :1])


@pytest.mark.parametrize("tile", [None, 100])
def test_an_interrupted_render_resumes_even_with_other_windows(tmp_path, noise, with_scratch, monkeypatch, tile):
    pixels, path = noise(600, 500), tmp_path / "out.png"
    path.write_bytes(b"earlier")
    first, second = copy_of(pixels, tile=tile), copy_of(pixels, tile=tile, bytes_per_pixel=10**9)
    with pytest.raises(KeyboardInterrupt):
        first.save(path, stop_half_way)
    assert path.read_bytes() == b"earlier"
    monkeypatch.undo()  # a run that would need no scratch file still takes up the one it finds
    assert np.array_equal(stored(second.save(path)), pixels)
    assert area(first.rendering.drawn) + area(second.rendering.drawn) == 600 * 500
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("change", ["photo", "mask", "seed"])
def test_nothing_is_resumed_from_another_picture(tmp_path, saved, noise, with_scratch, small_windows, change):
    def result(**seeds):
        photo, mask = (saved(noise(256, 256, seed=seeds.get(name, 0)), f"{name}.png") for name in ("photo", "mask"))
        return copy_of(photo, settings=Settings(seed=seeds.get("seed", 0), mask=mask))

    with pytest.raises(KeyboardInterrupt):
        result().save(path := tmp_path / "out" / "out.png", stop_half_way)
    (changed := result(**{change: 1})).save(path)
    assert area(changed.rendering.drawn) == 256 * 256
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("kind", ["cpu", "cuda"])
def test_only_windows_from_the_same_kind_of_device_are_resumed(tmp_path, noise, with_scratch, small_windows, kind):
    def on_workers(render, windows):
        return ((window, render(window)) for window in windows)

    on_workers.device_type, pixels = kind, noise(256, 256)
    with pytest.raises(KeyboardInterrupt):
        copy_of(pixels).save(tmp_path / "out.png", stop_half_way, on_workers)
    (here := copy_of(pixels)).save(tmp_path / "out.png")
    assert (area(here.rendering.drawn) < 256 * 256) == (kind == "cpu")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("scratch", [False, True])
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".avif"])
def test_a_write_that_runs_out_of_room_leaves_only_the_earlier_file(request, tmp_path, noise, scratch, suffix):
    import resource

    if scratch:
        request.getfixturevalue("with_scratch")
    (path := tmp_path / f"out{suffix}").write_bytes(b"earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(GpustyleError, match=r"cannot write .*: File too large"):
            copy_of(noise(100, 100)).save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"earlier"


def test_out_of_memory_shrinks_the_windows_and_carries_on(tmp_path, noise, device):
    result = copy_of(pixels := noise(500, 700), device, most_pixels=20_000)
    assert np.array_equal(stored(result.save(tmp_path / "out.png")), pixels)
    assert area(result.rendering.drawn) == 500 * 700
    with pytest.raises(GpustyleError, match="out of memory"):
        copy_of(pixels, device, most_pixels=10).save(tmp_path / "out.png")


def test_an_encoder_that_cannot_fit_the_budget_is_refused_before_rendering(tmp_path):
    result = copy_of(np.zeros((2000, 2000), bool), settings=Settings(memory="50MB"))
    with pytest.raises(GpustyleError, match=r"it needs --memory \d+MB"):
        result.save(tmp_path / "out.avif")
    assert not result.rendering.drawn


def test_a_name_may_begin_with_a_tilde(tmp_path, noise, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy_of(pixels := noise(4, 4)).save("~draft.png")
    assert np.array_equal(stored("~draft.png"), pixels) and read_record("~draft.png")["task"] == "copy"


def test_windows_can_be_rendered_elsewhere_and_in_any_order(tmp_path, saved, noise, small_windows):
    def elsewhere(function, windows):
        function = pickle.loads(pickle.dumps(function))
        return ((window, function(window)) for window in reversed(windows))

    result, reports = copy_of(saved(pixels := noise(300, 300))), []
    path = result.save(tmp_path / "out.png", lambda *report: reports.append(report), elsewhere)
    assert np.array_equal(stored(path), pixels) and not result.rendering.drawn
    done = [share for job, share in reports if job == "rendering"]
    assert done == sorted(done) and done[-1] == 1


@pytest.mark.parametrize("seed", range(10))
def test_planned_windows_cover_the_picture_once_and_fit(seed):
    random = np.random.default_rng(seed)
    height, width = random.choice([1, 127, 1009, 3001], 2)
    spare = int(random.integers(5e6, 2e8))
    covered = torch.zeros(height, width, dtype=torch.uint8)
    for window in rendering.plan_windows(copy_of(np.zeros((height, width), bool)).rendering, spare):
        window.crop(covered).add_(1)
        assert area([window]) * 100 <= spare
    assert (covered == 1).all()


@pytest.mark.parametrize("seed", [0, 1])
def test_two_commands_can_write_one_large_output(tmp_path, noise, with_scratch, small_windows, seed):
    path, slow, quick = tmp_path / "out.png", noise(256, 256), noise(256, 256, seed=seed)

    def overtake(job, done):
        if (job, done) == ("rendering", 0.5):
            assert np.array_equal(stored(copy_of(quick).save(path)), quick)

    assert np.array_equal(stored(copy_of(slow).save(path, overtake)), slow)
    assert list(tmp_path.iterdir()) == [path]


def test_a_photo_copied_over_while_saving_is_an_error(tmp_path, saved, noise, small_windows, monkeypatch):
    monkeypatch.setattr(file_pixels, "DECODED_WHOLE_BYTES", 0)
    photo, other = (saved(noise(256, 256, seed=seed), f"{seed}.tif", tile=True) for seed in (0, 1))

    def copy_over(job, done):
        if done == 0.5:
            photo.write_bytes(other.read_bytes())

    with pytest.raises(GpustyleError, match="changed while it was in use"):
        copy_of(photo).save(tmp_path / "out.png", copy_over)
    assert not (tmp_path / "out.png").exists()


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".avif"])
def test_a_failed_save_closes_its_files_before_removing_them(tmp_path, noise, with_scratch, monkeypatch, suffix):
    """As on Windows, an open file cannot be removed here."""
    resource, unlink = pytest.importorskip("resource"), Path.unlink
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def unlink_unless_open(path, **options):
        if path.suffix != ".lock" and str(path) in open_files(tmp_path):
            raise PermissionError(13, "The file is in use")
        unlink(path, **options)

    def fill_disk(*arguments, **options):
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
        encode(*arguments, **options)

    encode = result_module.encode
    monkeypatch.setattr(Path, "unlink", unlink_unless_open)
    monkeypatch.setattr(result_module, "encode", fill_disk)
    try:
        with pytest.raises(GpustyleError, match="File too large"):
            copy_of(noise(300, 300)).save(tmp_path / f"out{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".avif"])
def test_outputs_are_clean_in_other_tools(tmp_path, noise, suffix):
    for seed in (1, 10):  # a record of even length, and one of odd
        path = copy_of(noise(40, 40), settings=Settings(seed=seed)).save(tmp_path / f"out{suffix}")
        assert subprocess.run(["identify", "-verbose", path], capture_output=True, check=True).stderr == b""
        found = subprocess.check_output(["exiftool", "-validate", "-warning", "-a", "-s3", path], text=True)
        # exiftool holds a TIFF to the baseline of 1992, which has neither tiles nor Deflate.
        assert [line for line in found.splitlines()[1:] if not re.search("Strip|Compression", line)] == []
        assert json.loads(subprocess.check_output(["exiftool", "-b", "-record", path]))["settings"]["seed"] == seed


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
@pytest.mark.parametrize("suffix", [".png", ".webp"])
@pytest.mark.parametrize("umask", [0o002, 0o077])
def test_outputs_follow_the_umask(tmp_path, noise, suffix, umask):
    earlier = os.umask(umask)
    try:
        path = copy_of(noise(4, 4)).save(tmp_path / f"out{suffix}")
    finally:
        os.umask(earlier)
    assert path.stat().st_mode & 0o777 == 0o666 & ~umask


def test_the_libvips_cache_keeps_its_size_and_nothing_of_ours(tmp_path, saved, noise, with_scratch, display_p3):
    code = "import pyvips; pyvips.cache_set_max(77); import gpustyle.result; assert pyvips.cache_get_max() == 77"
    subprocess.run([sys.executable, "-c", code], check=True)
    most = pyvips.cache_get_max()
    Image.fromarray(noise(50, 50)).save(photo := tmp_path / "photo.jpg", icc_profile=display_p3)
    read_record(copy_of(photo).save(tmp_path / "out.png"))
    assert pyvips.cache_get_max() == most > 0
    assert pyvips.cache_get_size() == 0 and open_files(tmp_path) == []


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_result_is_an_array(noise, device, dtype, channels):
    result = copy_of(pixels := noise(9, 7, channels, dtype), device)
    array = np.asarray(result)
    assert array.dtype == dtype and np.array_equal(array, pixels.squeeze())
    array[:] = 0
    floats = np.array(result, dtype=np.float32)
    assert floats.dtype == np.float32 and np.array_equal(floats, pixels.squeeze())
    with pytest.raises(ValueError, match="copy=False"):
        np.asarray(result, copy=False)


@pytest.mark.parametrize(("tile", "drawn"), [(None, 30 * 50), (32, 4 * 32 * 32)])
def test_a_window_is_that_part_of_the_image_and_the_rest_is_not_drawn(device, tile, drawn):
    pixels = np.random.default_rng(0).integers(1, 256, (100, 130, 4), dtype=np.uint8)
    result = copy_of(pixels, device, tile=tile)
    window = result.render((20, 40, 30, 50))
    assert area(result.rendering.drawn) == drawn
    assert torch.equal(window, result.image[:, 20:50, 40:90])
    with pytest.raises(GpustyleError, match="not inside"):
        result.render((90, 0, 20, 20))
