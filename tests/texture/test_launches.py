"""A GPU's time goes on launches and on waiting for the host, so both are counted, at the chunk size that CUDA uses."""

from collections import Counter

import numpy as np
import pytest
from torch.utils._python_dispatch import TorchDispatchMode

from gpustyle import synthesize
from gpustyle.ops.chunks import BATCH_ELEMENTS
from gpustyle.texture.job import BATCH_BYTES

WAITS = {"nonzero", "item", "_local_scalar_dense", "unique_consecutive", "_unique2", "is_nonzero", "bincount"}


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.counts[function.__name__.split(".")[0]] += not function.is_view
        return function(*args, **(kwargs or {}))


@pytest.fixture
def cost(monkeypatch):
    monkeypatch.setitem(BATCH_ELEMENTS, "cpu", BATCH_ELEMENTS["cuda"])
    monkeypatch.setitem(BATCH_BYTES, "cpu", BATCH_BYTES["cuda"])

    def count(sample, **settings):
        with Operations() as operations:
            synthesize(sample, device="cpu", **settings)
        return operations.counts.total(), sum(operations.counts[name] for name in WAITS)

    return count


def test_the_pyramid_launches_by_the_diagonal_and_waits_by_the_level(cost, mottled):
    (small, small_waits), (large, large_waits) = (cost(mottled(128, 128), width=n, height=n) for n in (240, 480))
    assert small < 5500
    assert large - small < 10 * 250  # ten more diagonals
    assert large_waits == small_waits < 25


def test_the_strong_method_costs_the_same_for_any_size_and_content(cost, mottled):
    settings = {"method": "strong", "square": True, "iterations": 2, "window": 5}
    launches, waits = cost(mottled(128, 128), **settings)
    assert launches < 6 * 1300
    assert waits < 6 * 10
    assert cost(mottled(128, 128), width=400, **settings)[0] <= launches
    assert cost(np.zeros((128, 128, 3), np.uint8), **settings)[0] <= launches


def test_a_batch_takes_hardly_more_launches_than_one_texture(cost, mottled, method):
    samples = [mottled(grain=12, seed=seed) for seed in range(6)]
    assert cost(samples, method=method)[0] < 1.3 * cost(samples[0], method=method)[0]
