"""A GPU's time goes on launches and on waiting for the host, so both are counted, at the chunk size that CUDA uses."""

import numpy as np
from benchmarks.traffic import traffic_as_on_cuda

from gpustyle import synthesize


def cost(sample, **settings):
    with traffic_as_on_cuda() as traffic:
        synthesize(sample, device="cpu", **settings)
    return traffic.launches.total(), traffic.waits.total()


def test_the_pyramid_launches_by_the_diagonal_and_waits_by_the_level(mottled):
    (small, small_waits), (large, large_waits) = (cost(mottled(128, 128), width=n, height=n) for n in (240, 480))
    assert small < 5500
    assert large - small < 10 * 250  # ten more diagonals
    assert large_waits == small_waits < 25


def test_the_strong_method_costs_the_same_for_any_size_and_content(mottled):
    settings = {"method": "strong", "square": True, "iterations": 2, "window": 5}
    launches, waits = cost(mottled(128, 128), **settings)
    assert launches < 6 * 1300
    assert waits < 6 * 10
    assert cost(mottled(128, 128), width=400, **settings)[0] <= launches
    assert cost(np.zeros((128, 128, 3), np.uint8), **settings)[0] <= launches


def test_a_batch_takes_hardly_more_launches_than_one_texture(mottled, method):
    samples = [mottled(grain=12, seed=seed) for seed in range(6)]
    assert cost(samples, method=method)[0] < 1.3 * cost(samples[0], method=method)[0]
