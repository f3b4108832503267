import pytest
import torch
import torch.nn.functional as F


@pytest.fixture(params=["pyramid", "strong"])
def method(request):
    return request.param


@pytest.fixture
def mottled():
    """Makes a seeded colour sample with blobs about `grain` pixels wide, as uint8 [H, W, 3]."""

    def make(height=48, width=48, grain=3, seed=0):
        shape = (1, 3, height // grain + 2, width // grain + 2)
        coarse = torch.rand(shape, generator=torch.Generator().manual_seed(seed))
        smooth = F.interpolate(coarse, scale_factor=grain, mode="bilinear")[0, :, :height, :width]
        return (smooth * 255).byte().permute(1, 2, 0).contiguous().numpy()

    return make
