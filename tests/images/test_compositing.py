import io
import pickle
from dataclasses import dataclass

import imagecodecs
import numpy as np
import pytest
import pyvips
import torch
from PIL import Image

import gpustyle
from gpustyle import GpustyleError
from gpustyle.cli.main import main
from gpustyle.compositing import Composite, output_bit_depth
from gpustyle.images import vips
from gpustyle.images.picture import open_picture
from gpustyle.ops.window import Window
from gpustyle.progress import Stopwatch
from gpustyle.result import Result
from gpustyle.settings.common import CommonSettings

CPU = torch.device("cpu")
PAINT = (200, 100, 50)
RIGHT_HALF = np.tile(np.arange(60) >= 30, (40, 1))
LINEAR = imagecodecs.cms_profile(
    "rgb", whitepoint=[0.3127, 0.329, 1], primaries=[0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1], gamma=1
)


class Settings(CommonSettings):
    task = "flat"


@dataclass
class Flat:
    device: torch.device
    height, width, channels, tile, bytes_per_pixel = 40, 60, 3, None, 12

    def render(self, window):
        return (torch.tensor(PAINT, device=self.device) / 255).view(3, 1, 1).repeat(1, window.height, window.width)


def painted(source, mask=RIGHT_HALF, device=CPU):
    photo = open_picture(source, "photo")
    composite = Composite(Flat(device), photo, None if mask is None else open_picture(mask, "mask"))
    depth = output_bit_depth(None, photo, mask)
    return Result(composite, settings=Settings(), inputs=[photo], stopwatch=Stopwatch(), bit_depth=depth)


def loaded(path):
    return pyvips.Image.new_from_buffer(path.read_bytes(), "")


def shown(source):
    return open_picture(source, "output").read(CPU)[:3].permute(1, 2, 0).numpy() * 255


@pytest.fixture
def tagged(tmp_path):
    def save(pixels, profile):
        image = vips.from_array(pixels)
        if profile:
            vips.set_blob(image, vips.PROFILE, profile)
        image.write_to_file(path := tmp_path / "photo.png")
        return path

    return save


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(("channels", "dtype"), [(3, np.uint8), (3, np.uint16), (4, np.uint16)])
def test_protected_pixels_come_back_untouched(
    tmp_path, tagged, noise, display_p3, device, suffix, wide, channels, dtype
):
    pixels = noise(40, 60, channels, dtype)
    result = painted(tagged(pixels, display_p3 if wide else None), device=device)
    output = loaded(path := result.save(tmp_path / f"out{suffix}"))
    assert np.array_equal(output.numpy()[:, :30], pixels[:, :30])
    assert np.array_equal(output.numpy()[..., 3:], pixels[..., 3:])
    assert (output.get(vips.PROFILE) == display_p3) == wide
    assert np.abs(shown(path)[:, 30:] - PAINT).max() <= 1


def test_views_in_python_are_srgb_and_leave_the_file_wide(tmp_path, tagged, noise, display_p3):
    result = painted(photo := tagged(pixels := noise(40, 60), display_p3))
    for view in (np.asarray(result), result.to_pil(), result.image):
        assert np.abs(shown(view) - np.where(RIGHT_HALF[..., None], PAINT, shown(photo))).max() < 0.01
    assert np.array_equal(loaded(result.save(tmp_path / "out.png")).numpy()[:, :30], pixels[:, :30])


def test_a_pil_image_keeps_its_wide_colours_on_a_worker_too(tagged, noise, display_p3):
    photo = Image.open(io.BytesIO(tagged(pixels := noise(40, 60), display_p3).read_bytes()))
    composite = pickle.loads(pickle.dumps(painted(photo).rendering)).for_file(8)
    assert np.array_equal((composite.render(Window(0, 0, 40, 30)) * 255).round().permute(1, 2, 0), pixels[:, :30])


def test_what_was_erased_does_not_come_back(tmp_path, tagged, noise, display_p3):
    pixels = noise(40, 60, 4)
    pixels[:, :10, 3] = 0
    assert not loaded(painted(tagged(pixels, display_p3)).save(tmp_path / "out.png")).numpy()[:, :10].any()


@pytest.mark.parametrize(
    ("profile", "suffix", "kept"), [("p3", ".jpg", True), ("linear", ".png", True), ("linear", ".jpg", False)]
)
def test_linear_light_is_not_cut_to_8_bits(tmp_path, tagged, noise, display_p3, profile, suffix, kept):
    profile = {"p3": display_p3, "linear": LINEAR}[profile]
    path = painted(tagged(noise(40, 60, 3, np.uint16), profile)).save(tmp_path / f"out{suffix}")
    assert (loaded(path).get(vips.PROFILE) == profile) == kept
    assert np.abs(shown(path)[:, 40:] - PAINT).max() <= 2


def test_with_no_mask_the_output_is_8_bit_srgb(tmp_path, tagged, noise, display_p3):
    output = loaded(painted(tagged(noise(40, 60, 3, np.uint16), display_p3), None).save(tmp_path / "out.png"))
    assert (output.numpy() == PAINT).all() and output.get(vips.PROFILE) != display_p3


def test_a_float_array_is_not_taken_for_16_bits():
    assert np.asarray(painted(torch.rand(3, 40, 60))).dtype == np.uint8


@pytest.mark.parametrize("name", ["mask.png", "mask.jpg"])
def test_a_mask_that_selects_nothing_is_refused(saved, noise, name):
    for mask in (np.zeros((40, 60)), np.zeros((40, 60, 4), np.uint8), saved(np.zeros((40, 60, 1), np.uint8), name)):
        with pytest.raises(GpustyleError, match="selects nothing"):
            gpustyle.stylize(noise(40, 60), noise(40, 60), mask=mask)


def test_the_command_protects_a_deep_wide_photo_by_default(tmp_path, tagged, saved, noise, display_p3):
    photo, output = tagged(pixels := noise(40, 60, 3, np.uint16), display_p3), tmp_path / "out.tif"
    painting, mask = saved(noise(128, 128), "painting.png"), saved(np.uint8(255 * RIGHT_HALF[..., None]), "mask.png")
    main(["stylize", *map(str, (photo, painting, "--mask", mask, "-o", output))])
    assert np.array_equal((loaded(output).numpy() == pixels).all(axis=-1), ~RIGHT_HALF)
    assert loaded(output).get(vips.PROFILE) == display_p3
