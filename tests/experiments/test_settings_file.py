import subprocess
import sys

import numpy as np
import pytest

from gpustyle import GpustyleError
from gpustyle.images import vips
from gpustyle.images.encode import encode
from gpustyle.settings.file import read_settings
from gpustyle.settings.painterly import PainterlySettings as Painterly
from gpustyle.settings.texture import TextureSettings as Texture


def resolved(path, owner, **flags):
    return owner.resolve(**read_settings(path, owner, flags))


@pytest.fixture
def output(tmp_path):
    def output(settings, name="out.png"):
        encode(lambda: vips.from_array(np.zeros((4, 4, 3), np.uint8)), tmp_path / name, record=settings.record())
        return tmp_path / name

    return output


@pytest.mark.parametrize(
    "text",
    [
        'stroke_size = 2\npreset = "fast"',
        '[settings]\nstroke_size = 2\npreset = "fast"',
        '\ufeff[settings]\r\nstroke-size = 2.0\r\npreset = "fast"\r\n',
        'format = 1\ntask = "stylize"\nphotos = ["a.jpg"]\nstroke_size = 2\n[settings]\npreset = "fast"',
    ],
)
def test_ways_to_write_the_same_settings(config, text):
    assert read_settings(config(text), Painterly, {}) == {"stroke_size": 2.0, "preset": "fast"}


def test_a_flag_beats_the_file_which_beats_the_preset(config):
    path = config('preset = "paper"\ncandidates = 3\niterations = 2')
    assert resolved(path, Painterly, iterations=5) == Painterly.resolve(preset="paper", candidates=3, iterations=5)


def test_masks_are_found_beside_the_file(config, tmp_path):
    assert read_settings(config(r"mask = 'masks\sky.png'"), Painterly, {}) == {"mask": tmp_path / "masks" / "sky.png"}


def test_only_the_table_of_the_chosen_method_applies(config):
    path = config("[settings]\nwidth = 50\n[settings.strong]\norder = 2\nwidth = 60\n[settings.pyramid]\nnearest = 3")
    assert read_settings(path, Texture, {}) == {"width": 50, "nearest": 3}
    assert read_settings(path, Texture, {"method": "strong", "order": 3}) == {
        "method": "strong",
        "order": 3,
        "width": 60,
    }


@pytest.mark.parametrize(
    ("text", "owner", "message"),
    [
        ("strok_size = 1", Painterly, "did you mean 'stroke_size'"),
        ("[setings]\nseed = 1", Painterly, "did you mean 'settings'"),
        ('seed = "1"', Painterly, "seed must be a whole number"),
        ("mask = 3", Painterly, "mask must be the path"),
        ("seed = 1\n[settings]\nseed = 2", Painterly, "seed is given both"),
        ("stroke-size = 1\nstroke_size = 2", Painterly, "given twice"),
        ('task = "synthesize"', Painterly, "its task is 'synthesize'"),
        ("format = 2", Painterly, "format must be 1"),
        (r'mask = "C:\Users\sky.png"', Painterly, "single quotes"),
        ("[strong]\nnearest = 2", Texture, r"\[strong\]: nearest belongs to method pyramid"),
    ],
)
def test_mistakes_name_the_file_and_the_key(config, text, owner, message):
    with pytest.raises(GpustyleError, match=f"study.toml: .*{message}"):
        read_settings(config(text), owner, {})


def test_a_sweep_is_not_dropped_in_silence(config):
    with pytest.warns(UserWarning, match="gpustyle run"):
        assert read_settings(config("[sweep]\nseed = [1, 2]"), Painterly, {}) == {}


@pytest.mark.parametrize("name", ["out.png", "OUT.JPG", "out.tif", "out.webp"])
def test_an_output_gives_back_its_settings(output, name):
    settings = Painterly.resolve(preset="paper", seed=7, candidates=10)
    assert resolved(output(settings, name), Painterly) == settings


def test_under_another_preset_only_what_was_chosen_carries_over(output):
    path = output(Painterly.resolve(preset="fast", seed=7, detail=0.9))
    assert resolved(path, Painterly, preset="paper") == Painterly.resolve(preset="paper", seed=7, detail=0.9)


def test_under_another_method_its_own_settings_are_left_behind(output):
    path = output(Texture.resolve(nearest=3, width=70, cyclic=True))
    assert resolved(path, Texture, method="strong") == Texture.resolve(method="strong", width=70, cyclic=True)


def test_the_masks_of_an_output_must_be_given_again(output):
    path = output(Painterly.resolve(mask="a.png", detail_mask="b.png"))
    with pytest.raises(GpustyleError, match="give --detail-mask again"):
        read_settings(path, Painterly, {"mask": "a.png"})
    assert resolved(path, Painterly, mask="c.png", detail_mask="d.png").detail_mask == "d.png"


def test_pictures_that_cannot_serve(output, draw):
    with pytest.raises(GpustyleError, match="holds no settings"):
        read_settings(draw("photo.png"), Painterly, {})
    with pytest.raises(GpustyleError, match="its task is 'synthesize'"):
        read_settings(output(Texture.resolve()), Painterly, {})


def test_toml_does_not_load_torch(config):
    code = f"""
import sys
from gpustyle.settings.file import read_settings
from gpustyle.settings.painterly import PainterlySettings
assert read_settings({str(config("seed = 3"))!r}, PainterlySettings, {{}}) == {{"seed": 3}}
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
