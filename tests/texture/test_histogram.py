"""The curves that give a texture its sample's colours back."""

import numpy as np
import pytest
import torch

from gpustyle.texture.histogram import restored


def scattered(mixing, seed):
    """Colours about grey, [3, N], with the covariance of this matrix times its transpose."""
    return torch.from_numpy(np.float32(0.5 + 0.1 * mixing @ np.random.default_rng(seed).normal(size=(3, 2**15))))


@pytest.mark.parametrize("pair", [(0, 1), (1, 2)])
def test_channels_that_drifted_together_are_parted(device, pair):
    """Each channel alone has the right histogram already, and the principal axes are the channels."""
    spreads, drift = np.diag([1.2, 1, 0.8]), np.eye(3)
    drift[pair[1], list(pair)] = 0.25, (1 - 0.25**2) ** 0.5
    wanted, found = (scattered(mixing, seed).to(device) for seed, mixing in enumerate([spreads, spreads @ drift]))
    result = restored(found[:, None], wanted, found, wanted)[:, 0]
    assert found.corrcoef()[pair] > 0.22
    assert result.corrcoef()[pair].abs() < 0.1
    assert (result.std(1) / wanted.std(1)).tolist() == pytest.approx([1, 1, 1], abs=0.03)


def test_what_blending_did_not_change_is_left_alone(device):
    wanted, found = (scattered(np.eye(3) * spread, 0).to(device) for spread in (1, 0.8))
    assert torch.equal(restored(found[:, None], wanted, found, found)[:, 0], found)
