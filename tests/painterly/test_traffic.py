"""A GPU's time goes on launches and on waiting for the host, so both are counted, at the chunk size that CUDA uses."""

import pytest
from benchmarks.traffic import traffic_as_on_cuda

import gpustyle
from gpustyle.ops.sampling import resize


def count(painter, photo):
    painter(photo)  # prepares the painting
    with traffic_as_on_cuda() as traffic:

        def next_stage(job, done):
            traffic.stage = done

        assert painter(photo, next_stage).image.shape == photo.shape
    return list(traffic.launches.values()), list(traffic.waits.values())


@pytest.mark.parametrize(("preset", "most_launches", "most_waits"), [("default", 1400, 1), ("paper", 600, 4)])
def test_each_level_takes_few_launches_and_waits(photo, painting, preset, most_launches, most_waits):
    painter = gpustyle.Painter(painting, preset=preset, device="cpu")
    launches, waits = count(painter, resize(photo, (360, 480)))
    # The first two counts are the opening of the photo, and the first level with the palette and edges.
    assert len(launches) >= painter.settings.levels + 1
    assert max(launches[2:]) <= most_launches and max(waits[2:]) <= most_waits
    assert sum(launches) < 4700 and sum(waits) < (8 if preset == "default" else 50)


def test_a_larger_picture_takes_no_more_launches(photo, painting):
    painter = gpustyle.Painter(painting, preset="fast", device="cpu")
    small, large = (sum(count(painter, resize(photo, size))[0]) for size in ((600, 800), (1500, 2000)))
    assert large < small + 50
