"""The parts of the Python API that an application needs besides painting."""

import numpy as np
import pytest
from PIL import Image, ImageOps

import gpustyle

QUICK = {"preset": "fast", "resolution": 64}


@pytest.fixture
def photo(tmp_path):
    """Stored on its side."""
    exif, path = Image.Exif(), tmp_path / "photo.png"
    exif[274] = 6
    with Image.open(gpustyle.PAINTINGS["morisot-villa"].path) as scan:
        Image.fromarray(np.asarray(scan.resize((90, 60)))).save(path, exif=exif)
    return path


def test_an_opened_picture_is_what_a_viewer_shows(photo):
    picture, upright = gpustyle.open_picture(photo), ImageOps.exif_transpose(Image.open(photo))
    assert (picture.height, picture.width) == (90, 60)
    assert np.array_equal(picture.to_pil(), upright)
    enlarged = np.asarray(upright.resize((120, 180), Image.BICUBIC)).astype(int)
    assert np.abs(picture.to_pil((10, 20, 30, 40), (180, 120)) - enlarged[10:40, 20:60]).max() <= 2
    for wrong in {"window": (80, 0, 20, 20)}, {"size": (0, 10)}:
        with pytest.raises(gpustyle.GpustyleError):
            picture.to_pil(**wrong)


def test_a_window_of_a_result_is_that_part_of_the_whole(photo):
    texture = gpustyle.synthesize(Image.open(photo).convert("L"), width=96, height=96)
    for result in gpustyle.stylize(photo, **QUICK), texture:
        whole = np.asarray(result.to_pil()).astype(int)
        assert np.abs(result.to_pil((5, 10, 40, 30)) - whole[5:45, 10:40]).max() <= 1


@pytest.mark.parametrize("settings", [{}, {"size": 100}, {"size": "3cm", "dpi": 120}])
def test_the_output_size_is_known_without_solving(photo, settings):
    painter = gpustyle.Painter(**QUICK)
    assert painter.output_size(photo, **settings) == painter(photo, **settings).image.shape[1:]


def test_an_output_that_is_too_large_has_no_size(photo):
    with pytest.raises(gpustyle.GpustyleError, match="the limit is"):
        gpustyle.Painter().output_size(photo, size=100_000)


def test_the_described_settings_are_those_that_a_painter_takes():
    settings = gpustyle.describe_settings("stylize")
    assert (
        gpustyle.Painter(**{name: each.default for name, each in settings.items()}).settings
        == gpustyle.Painter().settings
    )
    with pytest.raises(gpustyle.GpustyleError, match="detail must be"):
        gpustyle.Painter(detail=settings["detail"].within[1] + 0.1)
    assert "cyclic" in gpustyle.describe_settings("synthesize").keys() - settings.keys()
    with pytest.raises(gpustyle.GpustyleError, match="did you mean 'stylize'"):
        gpustyle.describe_settings("stylise")
