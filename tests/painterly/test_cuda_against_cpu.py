"""Rounding can tip a choice between two patches, so the devices agree in kind, not in bytes."""

import pytest
import torch

import gpustyle
from gpustyle.ops.sampling import resize

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.mark.parametrize("preset", ["default", "fast", "paper"])
def test_cuda_paints_like_the_cpu(photo, painting, preset):
    results = [gpustyle.stylize(photo, painting, preset=preset, size=1600, device=device) for device in ("cpu", "cuda")]
    on_cpu, on_cuda = (result.image.cpu() for result in results)
    assert (resize(on_cpu, (30, 40)) - resize(on_cuda, (30, 40))).abs().mean() < 0.02
    assert float(on_cuda.diff().abs().mean()) == pytest.approx(float(on_cpu.diff().abs().mean()), rel=0.1)
    assert results[1].energy == pytest.approx(results[0].energy, rel=0.15)
