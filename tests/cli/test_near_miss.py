import random

import pytest

import gpustyle
from gpustyle.cli.main import main
from gpustyle.near_miss import near_miss
from gpustyle.settings.definition import settings_of
from gpustyle.settings.painterly import PainterlySettings


def refusals(name, folder):
    """As a flag, a config key and a Python keyword."""
    (folder / "settings.toml").write_text(f"{name} = 1")
    for flags in [f"--{name.replace('_', '-')}=1"], ["--config", str(folder / "settings.toml")]:
        with pytest.raises(SystemExit) as stop:
            main(["stylize", "photo.jpg", "-o", "out.png", *flags])
        yield stop.value.code.replace("-", "_")
    with pytest.raises(gpustyle.GpustyleError) as error:
        gpustyle.Painter(**{name: 1})
    yield str(error.value)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[(typed, "palette") for typed in ("pallete", "pallet", "Palette")],
        *[(typed, "stroke_size") for typed in ("strokesize", "storke_size", "size_stroke")],
        ("detial", "detail"),
        ("ppi", "dpi"),
        ("relief", "look.relief"),
    ],
)
def test_a_slip_is_put_right_everywhere(typed, meant, tmp_path):
    for message in refusals(typed, tmp_path):
        assert meant in message.partition("did you mean")[2]


@pytest.mark.parametrize("typed", ["quality", "sharpness", "strength", "style", "scale", "gpu", "edge_max", "x"])
def test_another_word_gets_no_guess(typed, tmp_path):
    for message in refusals(typed, tmp_path):
        assert "unknown" in message and typed in message and "did you mean" not in message


def test_dpi_is_not_damping():
    assert near_miss("--dpi", ["--damping", "--device", "-o"]) is None


def test_another_painting_gets_no_guess():
    with pytest.raises(gpustyle.GpustyleError) as error:
        gpustyle.Painter("morisot-cradle")
    assert "did you mean" not in str(error.value)


def test_any_one_slip_in_a_setting_is_recognised():
    choose = random.Random(0)
    for name in (name for name in settings_of(PainterlySettings) if len(name) > 4):
        at = choose.randrange(len(name) - 1)
        head, letter, following, tail = name[:at], name[at], name[at + 1], name[at + 2 :]
        for middle in following, following + letter, "q" + following, letter + "q" + following:
            assert near_miss(head + middle + tail, [name, "other"]) == name
