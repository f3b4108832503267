"""The number of a CPU's threads must not change a picture."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import gpustyle
from gpustyle.painterly import tiling


@pytest.fixture(autouse=True)
def one_thread_afterwards():
    yield
    torch.set_num_threads(1)


@pytest.mark.parametrize("settings", [{}, {"preset": "paper"}, {"preset": "paper", "search": "exact", "patches": 900}])
def test_the_number_of_threads_changes_no_bit(photo, painting, settings, monkeypatch):
    monkeypatch.setattr(tiling, "TILE", 400)
    pictures = []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        pictures.append(gpustyle.stylize(photo, painting, size=600, device="cpu", **settings).image)
    assert torch.equal(*pictures)


class Products(TorchDispatchMode):
    """Whether each matrix product in float32 equals the true one, as it then does in any order of its sums."""

    def __init__(self):
        super().__init__()
        self.exact = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        name = function.__name__.split(".")[0].rstrip("_")
        if name in ("mm", "bmm", "mv", "addmm", "baddbmm", "dot", "convolution") and result.dtype == torch.float32:
            truth = args[0].double() @ args[1].double() if name in ("mm", "bmm") else None
            # A search's spare columns, and patches priced out of it, lose by far more than any rounding.
            self.exact.append(truth is not None and bool(((truth == result) | (truth > 2**24)).all()))
        return result


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_every_matrix_product_is_exact_or_in_double_precision(photo, painting, preset):
    with Products() as products:
        _ = gpustyle.stylize(photo, painting, preset=preset, device="cpu").image
    assert len(products.exact) > 10 and all(products.exact)
