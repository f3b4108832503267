"""The number of threads cannot change a texture."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from gpustyle import synthesize

PRODUCTS = {"matmul", "mm", "bmm", "addmm", "baddbmm", "mv", "dot"}
UNORDERED = {"mean", "var", "std", "cumsum", "cumsum_", "convolution", "linalg_vector_norm", "lerp", "addcmul"}


class ExactArithmetic(TorchDispatchMode):
    """Fails on any sum of floats that another order could round differently, and on any product that could be fused."""

    products = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__.split(".")[0], kwargs or {}
        floats = [each.double() for each in args if isinstance(each, torch.Tensor) and each.is_floating_point()]
        if floats and name in {"sum", *PRODUCTS}:
            assert all(torch.equal(each, each.round()) for each in floats), name
        if floats and name == "sum" and kwargs.get("dtype") is None:
            assert (function(floats[0].abs(), *args[1:], **kwargs) < 2**24).all()
        if floats and name in PRODUCTS:
            self.products += 1
            # No partial sum passes the total of the positive terms, or that of the negative ones.
            signed = function(*floats, **kwargs).abs()
            unsigned = function(*(each.abs() for each in floats), **{key: abs(value) for key, value in kwargs.items()})
            assert ((unsigned + signed) / 2 < (2**53 if args[0].dtype == torch.float64 else 2**24)).all()
        if name.rstrip("_") in ("add", "sub") and "alpha" in kwargs and args[1].is_floating_point():
            assert torch.equal((args[1] * kwargs["alpha"]).double(), args[1].double() * kwargs["alpha"])
        assert not floats or name not in UNORDERED
        return function(*args, **kwargs)


def stark(mottled):
    """Grey but for a black and a white region, whose colours are then as far apart as a sample's can be."""
    sample = mottled(200, 200) // 32 + 124
    sample[20:55, 60:95], sample[120:155, 90:125] = 0, 255
    return sample


HOLE = np.zeros((200, 200), bool)
HOLE[40:130, 80:110] = True
CASES = [{}, {"cyclic": True}, {"fill": HOLE}, {"pyramid": {"maps": [HOLE] * 5, "even_light": 1}}]


@pytest.mark.parametrize("settings", CASES)
def test_every_sum_is_exact(mottled, method, settings):
    with ExactArithmetic() as arithmetic:
        for each in synthesize([stark(mottled), mottled(200, 200, grain=60)], method=method, device="cpu", **settings):
            assert each.image.isfinite().all()
    assert bool(arithmetic.products) == (method == "pyramid")


@pytest.mark.parametrize("settings", CASES)
def test_the_number_of_threads_changes_nothing(mottled, method, settings):
    samples, textures = [stark(mottled), mottled(200, 200, grain=60)], []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            textures.append([each.image for each in synthesize(samples, method=method, device="cpu", **settings)])
    finally:
        torch.set_num_threads(1)
    assert all(map(torch.equal, *textures))
