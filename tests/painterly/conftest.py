import pytest
import torch

from gpustyle.cli.stylize import SAMPLES
from gpustyle.images.picture import open_picture
from gpustyle.painterly.solve.loop import Observer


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


class Log(Observer):
    """A result solved again: by level, its blocks, last candidates and network, labels by iteration, and canvas."""

    def __init__(self, solve):
        self.blocks, self.candidates, self.networks, self.labels, self.canvases = [], {}, {}, {}, []
        self.outcome = solve(self)

    def beliefs(self, blocks, candidates, network):
        number = blocks.level.number
        self.candidates[number], self.networks[number], self.labels[number] = candidates, network, []
        return self.labels[number].append

    def level(self, blocks, canvas):
        self.blocks.append(blocks)
        self.canvases.append(canvas)


@pytest.fixture(scope="session")
def logged():
    def log(result):
        solver = result.rendering.paint.solver
        return Log(lambda observer: solver.plan(solver.tiling.whole, observer))

    return log
