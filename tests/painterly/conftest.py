import pytest
import torch

from gpustyle.cli.stylize import SAMPLES
from gpustyle.images.picture import open_picture


@pytest.fixture(scope="session")
def photo():
    return open_picture(SAMPLES / "mountains.jpg", "photo").read(torch.device("cpu"), (180, 240))


@pytest.fixture(scope="session")
def painting():
    return open_picture(SAMPLES / "starry_night.jpg", "painting").read(torch.device("cpu"), (240, 300))


@pytest.fixture
def quick(device):
    """The default look, solved small."""
    return {"device": str(device), "resolution": 200, "block_size": 32, "levels": 4, "patches": 1500}


@pytest.fixture
def paper(device):
    return {"device": str(device), "preset": "paper", "patches": 3000}


@pytest.fixture(params=["quick", "paper"])
def look(request, quick, paper):
    return {"quick": quick, "paper": paper}[request.param]
