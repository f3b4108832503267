from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import gpustyle
from gpustyle import GpustyleError
from gpustyle.images.picture import open_picture

DISC = np.hypot(*np.mgrid[-40:40, -50:50]) < 27


def selected(source, device, size=None):
    return open_picture(source, "mask").read_mask(device, size).cpu().numpy()


@pytest.mark.parametrize(
    "kind", ["1.png", "RGB.png", "RGBA.png", "P.png", "1.tif", "1.bmp", "L.jpg", "RGB.jpg", "L.gif", "RGB.webp"]
)
def test_black_is_exactly_0_and_white_exactly_1_however_it_was_saved(tmp_path, device, kind):
    Image.fromarray(DISC).convert(kind.partition(".")[0]).save(path := tmp_path / kind)
    assert np.array_equal(selected(path, device), DISC)
    enlarged = selected(path, device, (170, 230))
    assert (enlarged[:20] == 0).all() and (enlarged[70:100, 100:130] == 1).all()


@pytest.mark.parametrize(("suffix", "grey"), [(".png", 10), (".png", 128), (".jpg", 64), (".jpg", 128), (".jpg", 190)])
def test_grey_keeps_its_strength(tmp_path, device, suffix, grey):
    Image.new("L", (16, 16), grey).save(path := tmp_path / f"m{suffix}")
    assert selected(path, device) == pytest.approx(grey / 255, abs=1 / 255)


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        pytest.param([255, 255, 255, 255], [0, 0, 0, 0], id="white on a clear layer"),
        pytest.param([255, 255, 255, 255], [255, 255, 255, 0], id="white with the rest erased"),
        pytest.param([90, 20, 140, 255], [90, 20, 140, 0], id="a photo with the rest erased"),
        pytest.param([0, 0, 0, 0], [0, 0, 0, 255], id="a hole erased in black"),
        pytest.param([255, 0, 0, 255], [0, 0, 0, 255], id="red on black"),
    ],
)
def test_layers_select_what_their_author_meant(device, inside, outside):
    assert np.array_equal(selected(np.uint8(np.where(DISC[..., None], inside, outside)), device), DISC)


def test_a_black_and_white_mask_with_a_clear_margin_is_still_black_and_white(device):
    pixels = np.uint8(np.where(DISC[..., None], [255, 255], [0, 255]))
    pixels[:5] = [255, 0]
    assert np.array_equal(selected(pixels, device), DISC)


@pytest.mark.parametrize("alpha", [0, 255])
def test_a_blank_layer_selects_nothing(device, alpha):
    assert not selected(np.full((9, 9, 4), [0, 0, 0, alpha], np.uint8), device).any()


def test_bool_is_a_mask_but_uint8_ones_are_ambiguous(device):
    assert np.array_equal(selected(torch.from_numpy(DISC).to(device), device), DISC)
    with pytest.raises(GpustyleError, match="only 0 and 1"):
        selected(DISC.astype(np.uint8), device)


@pytest.mark.parametrize(("dtype", "top"), [(np.uint8, 1), (np.uint8, 3), (np.uint16, 1), (np.uint16, 255)])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_file_of_class_numbers_gets_the_same_answer_as_an_array(saved, device, dtype, top, channels):
    pixels = np.dstack([DISC * dtype(top)] * channels)
    for source in (pixels, saved(pixels), saved(pixels, "mask.tif")):
        with pytest.raises(GpustyleError, match=f"only 0 (and|to) {top}, but white is {np.iinfo(dtype).max}"):
            selected(source, device)


@pytest.mark.parametrize("gain", [1, 0.15])
@pytest.mark.parametrize("zoom", [1, 8])
def test_a_grey_photo_with_parts_erased_selects_what_is_left(device, gain, zoom):
    size = (100 * zoom, 80 * zoom)
    with Image.open(Path(gpustyle.__file__).with_name("samples") / "mountains.jpg") as photo:
        grey = np.asarray(photo.convert("L").resize((100, 80)).resize(size)) * gain
    left = DISC.repeat(zoom, 0).repeat(zoom, 1)
    assert np.array_equal(selected(np.uint8(np.dstack([grey, 255 * left])), device), left)


def test_drawn_greys_on_a_clear_layer_keep_their_strength(device):
    ramp = np.linspace(20, 235, 100) + np.random.default_rng(0).random(DISC.shape)  # dithered
    stripes = np.broadcast_to(255 * (np.arange(100) % 2), DISC.shape)
    for grey in map(np.uint8, (np.full(DISC.shape, 128), ramp, stripes)):
        assert selected(np.dstack([grey, np.uint8(255 * DISC)]), device) == pytest.approx(grey / 255 * DISC)
