import numpy as np
import PIL.Image
import pytest

import gpustyle
from gpustyle.bundled import SAMPLES
from gpustyle.cli.main import main
from gpustyle.settings.painterly import PainterlySettings

QUICK = {"preset": "fast", "resolution": 96, "patches": 200}
FLAGS = [f"--{name}={value}" for name, value in QUICK.items()]


@pytest.fixture
def photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PIL.Image.open(SAMPLES / "mountains.jpg").resize((120, 90)).save("photo.jpg", dpi=(180, 180))
    return "photo.jpg"


@pytest.mark.parametrize(
    ("given", "pixels", "dpi"),
    [
        ({"size": "36in"}, 10800, 300),
        ({"size": "90cm"}, 10630, 300),
        ({"size": "297 mm"}, 3508, 300),
        ({"size": "8.5 Inches", "dpi": 240}, 2040, 240),
        ({"size": 500, "dpi": 304.8}, 500, 304.8),
        ({"size": 500}, 500, None),
        ({"dpi": 150}, None, 150),
    ],
)
def test_a_length_becomes_pixels(given, pixels, dpi):
    settings = PainterlySettings.resolve(**given)
    assert (settings.long_side, settings.print_dpi) == (pixels, dpi)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        *[({"size": size}, "or a length such as 36in") for size in ("3ft", "in", "0in", "-2in", "24x36in", 3.5)],
        ({"size": "400in"}, "400in at 300 dpi is 120000 pixels"),
        ({"size": "0.01mm"}, "is 0 pixels"),
        ({"dpi": 0}, "dpi must be a number from 1"),
    ],
)
def test_a_bad_size_is_refused(given, message):
    with pytest.raises(gpustyle.GpustyleError, match=message):
        PainterlySettings.resolve(**given)


@pytest.mark.parametrize(
    ("output", "flags", "width", "dpi"),
    [
        ("out.tif", ["--size", "1in"], 300, 300),
        ("out.jpg", ["--size", "5.08cm", "--dpi", "100"], 200, 100),
        ("out.png", ["--dpi", "600"], 120, 600),
        ("out.png", ["--size", "200"], 200, 180),
    ],
)
def test_the_file_states_its_resolution_and_its_record_remakes_it(photo, tmp_path, output, flags, width, dpi):
    main(["stylize", photo, "-o", output, *FLAGS, *flags])
    with PIL.Image.open(output) as written:
        assert written.width == width
        assert written.info["dpi"] == pytest.approx((dpi, dpi), abs=0.02)
    main(["stylize", photo, "-o", f"again_{output}", "--config", output])
    assert (tmp_path / f"again_{output}").read_bytes() == (tmp_path / output).read_bytes()


def test_python_and_toml_use_the_same_words(photo, tmp_path):
    (tmp_path / "print.toml").write_text('size = "2in"\ndpi = 90')
    main(["stylize", photo, "-o", "out.png", "--config", "print.toml", *FLAGS])
    picture = gpustyle.stylize(photo, size="2in", dpi=90, **QUICK).to_pil()
    assert (picture.width, picture.info["dpi"]) == (180, (90, 90))
    assert np.array_equal(picture, PIL.Image.open("out.png"))
