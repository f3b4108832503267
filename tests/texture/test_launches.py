"""A GPU's time goes on launches and on waiting for the host, so those and its memory are counted, in CUDA's chunks."""

import weakref

import numpy as np
import pytest
import torch
from benchmarks.traffic import traffic_as_on_cuda
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from gpustyle import GpustyleError, synthesize
from gpustyle.ops.window import Window
from gpustyle.settings.texture import TextureSettings
from gpustyle.texture.synthesis import Synthesis


def cost(sample, **settings):
    with traffic_as_on_cuda() as traffic:
        synthesize(sample, device="cpu", **settings)
    return traffic.launches.total(), traffic.waits.total()


def test_the_pyramid_launches_by_the_wave_and_waits_by_the_level(mottled):
    (small, small_waits), (large, large_waits) = (cost(mottled(128, 128), width=n, height=n) for n in (240, 480))
    assert small < 3000
    assert large - small < 6 * 130  # six more waves
    assert large_waits == small_waits < 25


def test_a_4k_texture_is_solved_and_drawn_in_5000_launches(mottled):
    with traffic_as_on_cuda() as traffic:
        assert synthesize(mottled(512, 512), width=4096, height=4096, device="cpu").image.any()
    assert traffic.launches.total() <= 5000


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


class TensorPeak(TorchDispatchMode):
    """The most bytes that tensors hold at once, which is what a GPU's budget bounds."""

    def __init__(self):
        super().__init__()
        self.alive, self.peak = weakref.WeakSet(), 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.alive.update(leaf.untyped_storage() for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor))
        self.peak = max(self.peak, sum(storage.nbytes() for storage in self.alive))
        return result


@pytest.mark.parametrize(
    ("side", "values", "most"),
    [
        (64, {"width": 64, "height": 64}, 125e6),
        (256, {"width": 16, "height": 16, "cyclic": True}, 500e6),
        (64, {"pyramid": {"nearest": 64, "patch_size": 0.05}, "strong": {"order": 2, "square": True}}, 500e6),
        (128, {"fill": np.tri(128, k=-90, dtype=bool), "strong": {"window": 50, "box_members": 4}}, 500e6),
    ],
)
def test_a_small_texture_asks_a_gpu_for_enough_and_not_for_gigabytes(mottled, method, side, values, most):
    sample, values = mottled(side, side), {"method": method, "device": "cpu", **values}
    synthesis = Synthesis(TextureSettings.resolve(**values))
    with traffic_as_on_cuda(), TensorPeak() as tensors:
        asked = synthesis.bytes_needed(sheet := synthesis.open_sample(sample), 1, synthesis.read_masks(sheet))
        assert synthesize(sample, **values).image.any()
    assert tensors.peak < asked < most


SPECKLED = np.random.default_rng(0).random((64, 64)) > 0.2


@pytest.mark.parametrize(
    ("side", "values"),
    [
        (256, {"width": 2048, "height": 2048}),
        (256, {"width": 2048, "height": 2048, "feather": 0}),
        (1600, {"width": 64, "height": 64}),
        (64, {"width": 400, "height": 400, "sample_mask": SPECKLED}),
    ],
)
def test_a_cpu_is_asked_for_enough_and_not_for_many_times_that(mottled, side, values):
    sample, synthesis = mottled(side, side), Synthesis(TextureSettings.resolve(device="cpu", **values))
    asked = synthesis.bytes_needed(sheet := synthesis.open_sample(sample), 1, synthesis.read_masks(sheet))
    with TensorPeak() as tensors:
        synthesize(sample, device="cpu", **values).rendering.render(Window(0, 0, 64, 64))
    assert tensors.peak < asked < 2 * tensors.peak + 2**27


def test_a_mask_that_shrinks_the_patches_is_counted_before_the_start(mottled):
    with pytest.raises(GpustyleError, match="needs --memory"):
        synthesize(mottled(64, 64), sample_mask=SPECKLED, width=8192, height=8192, memory="8GB", device="cpu")
