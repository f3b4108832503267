"""People stay themselves, and are painted."""

from pathlib import Path

import pytest
import torch

import gpustyle
from gpustyle.images.picture import open_picture
from gpustyle.ops.colour import to_ycc
from gpustyle.ops.sampling import blur, resize
from gpustyle.ops.window import Window
from gpustyle.painterly.target import photo as photo_module

SIDE = 512
FEATURES, CHEEKS = Window(85, 190, 80, 70), Window(112, 198, 24, 54)


@pytest.fixture(scope="module")
def portrait():
    return open_picture(Path(__file__).parents[2] / "configs/images/astronaut.jpg", "photo").read("cpu", (SIDE, SIDE))


@pytest.fixture(scope="module")
def painter():
    return gpustyle.Painter("starry-night", device="cpu")


def likeness(image, photo):
    bands = [
        FEATURES.crop(blur(each.mean(0)[None], 5) - blur(each.mean(0)[None], 36)).flatten() for each in (image, photo)
    ]
    return float(torch.stack(bands).corrcoef()[0, 1])


def complexion_shift(image, photo):
    return float(CHEEKS.crop(to_ycc(image) - to_ycc(photo)).mean((1, 2)).norm())


@pytest.mark.parametrize("kind", ["light", "dark", "grey"])
def test_a_face_keeps_its_features_and_complexion_and_shows_strokes(portrait, painter, kind):
    photo = {
        "light": portrait,
        "dark": portrait * torch.tensor([0.55, 0.43, 0.36])[:, None, None],
        "grey": portrait.mean(0).repeat(3, 1, 1),
    }[kind]
    image = painter(photo).image
    assert likeness(image, photo) > 0.9 and complexion_shift(image, photo) < 0.05
    own, painted = (CHEEKS.crop(each - blur(each, 4)).flatten() for each in (photo, image))
    assert torch.stack([own, painted]).corrcoef()[0, 1] < 0.7


def test_each_small_face_of_a_group_survives(portrait, painter):
    small = resize(portrait, (170, 170))  # a face 30 pixels wide
    image = painter(small.repeat(1, 2, 3), size=3 * SIDE).image
    for person in Window(0, 0, 2 * SIDE, 3 * SIDE).split(SIDE, SIDE):
        assert likeness(person.crop(image), portrait) > 0.85 and complexion_shift(person.crop(image), portrait) < 0.06


def test_all_that_comes_from_finding_the_face(portrait, painter, monkeypatch):
    found = painter(portrait).image
    monkeypatch.setattr(photo_module, "find_faces", lambda rgb: torch.tensor([[0.0], [0], [1], [1], [0]]))
    missed = gpustyle.stylize(portrait, "starry-night", device="cpu").image
    assert likeness(missed, portrait) < likeness(found, portrait) - 0.05
    assert complexion_shift(missed, portrait) > 2 * complexion_shift(found, portrait)
