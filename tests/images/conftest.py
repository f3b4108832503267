import numpy as np
import pytest
import pyvips

from gpustyle.images import vips


@pytest.fixture
def noise():
    """Seeded random pixels, [H, W, C]. None is wholly transparent, since that would hide its colour."""

    def make(height, width, channels=3, dtype=np.uint8, seed=0):
        least = int(channels in (2, 4))
        return np.random.default_rng(seed).integers(least, np.iinfo(dtype).max + 1, (height, width, channels), dtype)

    return make


@pytest.fixture
def saved(tmp_path):
    """Write [H, W, C] pixels through libvips, which, unlike Pillow, can write 16-bit colour."""

    def save(pixels, name="picture.png", **options):
        path = tmp_path / name
        path.write_bytes(vips.from_array(pixels).write_to_buffer(path.suffix.lower(), **options))
        return path

    return save


@pytest.fixture
def display_p3():
    return pyvips.Image.profile_load("p3")
