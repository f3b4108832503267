import numpy as np
import pytest
import torch
from kornia.filters import canny
from scipy import ndimage

from gpustyle.ops.edges import distance_to, find_edges
from gpustyle.ops.sampling import blur


@pytest.mark.parametrize("limit", [1, 7, 16, 200])
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (61, 2), (83, 127)])
def test_distance_equals_scipy_up_to_its_limit(device, shape, limit):
    edges = np.random.default_rng(limit).random(shape) < 0.002
    edges[0, 0] = True
    distance = distance_to(torch.from_numpy(edges).to(device), limit)
    np.testing.assert_allclose(distance.cpu(), ndimage.distance_transform_edt(~edges).clip(max=limit), atol=1e-4)


def test_with_no_edges_everything_is_far(device):
    assert (distance_to(torch.zeros(9, 9, dtype=torch.bool, device=device), 30) == 30).all()


def test_a_step_has_one_edge_and_the_border_has_none(device):
    luma = torch.zeros(20, 30, device=device)
    luma[:, 12:] = 0.8
    columns = find_edges(luma, 1.0, 0.1, 0.2).nonzero()[:, 1]
    assert len(columns) >= 20 and set(columns.tolist()) <= {11, 12}


@pytest.mark.parametrize(("sigma", "low", "high"), [(1.0, 0.15, 0.35), (2.0, 0.02, 0.3), (0.5, 0.3, 0.3)])
def test_edges_equal_kornias(device, sigma, low, high):
    luma = 5 * blur(torch.rand(1, 500, 310, generator=torch.Generator().manual_seed(0)), 12)
    radius = int(2 * sigma)
    padded = torch.nn.functional.pad(luma, (20,) * 4, mode="replicate")[None]
    _, expected = canny(padded, low, high, kernel_size=2 * radius + 1, sigma=(sigma, sigma))
    # A chain of weak edges can leave by the border and come back, so the rim is left out.
    expected, found = expected[0, 0, 40:-40, 40:-40] > 0.5, find_edges(luma[0].to(device), sigma, low, high)
    assert expected.sum() > 500 and (found[20:-20, 20:-20].cpu() != expected).sum() < 0.01 * expected.sum()
