import pytest

from gpustyle.cli.startup import tune_environment

tune_environment()

import torch  # noqa: E402

# Test inputs are small, and spinning threads on busy cores are far slower than one.
torch.set_num_threads(1)

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    """Every test of tensor code takes this, and so runs on CUDA too when it is present."""
    return torch.device(request.param)
