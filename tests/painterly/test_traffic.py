"""A GPU's time goes on launches and on waiting for the host, so both are counted, with the work done as on CUDA."""

import pickle

import pytest
import torch
from benchmarks.traffic import BY_DEVICE, traffic_as_on_cuda

import gpustyle
from gpustyle import portable
from gpustyle.ops.sampling import resize
from gpustyle.ops.window import Window
from gpustyle.painterly.painted import Painted
from gpustyle.painterly.solve.loop import Observer
from gpustyle.painterly.stages import Stages


def count(painter, photo):
    with traffic_as_on_cuda():
        _ = painter(photo.flip(2)).image  # prepares the painting, and leaves nothing of this photo
    with traffic_as_on_cuda() as traffic:

        def next_stage(job, done):
            traffic.stage = done

        assert painter(photo, next_stage).image.shape == photo.shape
    return list(traffic.launches.values()), list(traffic.waits.values())


def test_a_warm_12_megapixel_call_takes_few_launches(photo, painting):
    launches, waits = count(gpustyle.Painter(painting, device="cpu"), resize(photo, (3000, 4000)))
    assert sum(launches) < 4000
    assert not any(waits[2:]) and sum(waits) == 1  # to see whether the photo is the last one again


def test_each_level_of_the_papers_method_takes_few_launches_and_waits(photo, painting):
    painter = gpustyle.Painter(painting, preset="paper", device="cpu")
    launches, waits = count(painter, resize(photo, (360, 480)))
    # The first two counts are the opening of the photo, and the first level with the edges.
    assert len(launches) >= painter.settings.levels + 1
    assert max(launches[2:]) <= 600 and max(waits[2:]) <= 4
    assert sum(launches) < 4700 and sum(waits) < 50


def test_a_larger_picture_takes_no_more_launches(photo, painting):
    painter = gpustyle.Painter(painting, preset="fast", device="cpu")
    small, large = (sum(count(painter, resize(photo, size))[0]) for size in ((600, 800), (1500, 2000)))
    assert large < small + 50


@pytest.mark.parametrize("settings", [{}, {"preset": "fast", "detail": 1, "detail_mask": torch.eye(60, 80)}])
def test_a_warm_solve_runs_on_tensors_that_have_no_values(photo, painting, settings, monkeypatch):
    """So no shape depends on the picture, and the host never waits for the device."""
    solver = gpustyle.stylize(photo, painting, device="cpu", **settings).rendering.paint.solver
    for table in BY_DEVICE:
        monkeypatch.setitem(table, "meta", table["cuda"])
    monkeypatch.setattr(portable, "choose_device", torch.device)
    solver = pickle.loads(pickle.dumps(portable.Portable(solver, solver.device, "meta")))
    painted = Painted(solver, Observer(), Stages())
    assert all(strokes.placements.is_meta for strokes in painted.plan.padded_strokes)
    image = painted.render(Window(0, 0, 180, 240))
    assert image.is_meta and image.shape == photo.shape
