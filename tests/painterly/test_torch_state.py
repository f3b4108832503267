"""Painting inside a program that uses torch for other things, and shares the device with them."""

from contextlib import contextmanager

import pytest
import torch

import gpustyle
from gpustyle.ops.modes import overridden
from gpustyle.painterly.solve.costs import Costs


@contextmanager
def doubles(device):
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@contextmanager
def rough_products(device):
    matmul, precision = (
        (torch.backends.cuda.matmul, "tf32") if device.type == "cuda" else (torch.backends.mkldnn.matmul, "bf16")
    )
    with overridden(matmul, "fp32_precision", precision):
        yield
        assert matmul.fp32_precision == precision


STATES = {
    "autocast": lambda device: torch.autocast(device.type),
    "default device": lambda device: torch.device("meta"),
    "inference": lambda device: torch.inference_mode(),
    "doubles": doubles,
    "rough products": rough_products,
}


@pytest.mark.parametrize("state", STATES)
def test_the_callers_torch_settings_change_nothing(photo, painting, quick, device, state):
    with STATES[state](device):
        result = gpustyle.stylize(photo, painting, **quick, mask=photo[:1])
        pixels, image = result.to_pil(), result.image
    plain = gpustyle.stylize(photo, painting, **quick, mask=photo[:1])
    assert pixels.tobytes() == plain.to_pil().tobytes() and torch.equal(image, plain.image)
    assert torch.backends.cudnn.enabled


def test_a_solve_that_runs_out_of_memory_is_tried_once_more(photo, painting, quick, monkeypatch):
    painter, network, failures, emptied = gpustyle.Painter(painting, **quick), Costs.network, [], []

    def short_of_memory(costs, *candidates):
        if failures:
            raise failures.pop()
        return network(costs, *candidates)

    expected = gpustyle.stylize(photo, painting, **quick).image
    monkeypatch.setattr(Costs, "network", short_of_memory)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: emptied.append(True))
    failures += [torch.OutOfMemoryError]
    assert torch.equal(painter(photo).image, expected) and emptied
    failures += [torch.OutOfMemoryError] * 2
    with pytest.raises(gpustyle.GpustyleError, match="the device is out of memory"):
        painter(photo, seed=1)
