import shutil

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


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on the PATH")
    with sync_api.sync_playwright() as playwright:
        # No name resolves, so neither the page nor the browser's own services can reach a host.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[rules])
