import math

import numpy as np
import pytest
import torch
from scipy import ndimage

from gpustyle.ops.colour import to_rgb, to_ycc
from gpustyle.ops.noise import smooth_noise, stream, uniform
from gpustyle.ops.orientation import axes_across, doubled_gradient
from gpustyle.ops.sampling import Pyramid, blur, moved, resize, upright


@pytest.fixture
def image(device):
    return torch.rand(3, 41, 53, generator=torch.Generator().manual_seed(0)).to(device)


def test_a_turned_patch_equals_scipy(image):
    cos, sin = math.cos(0.7), math.sin(0.7)
    placement = image.new_tensor([[cos, sin], [-sin, cos], [25.3, 19.1]])
    v, u = np.mgrid[:8, :8].reshape(2, -1) - 3.5
    points = [19.1 + u * sin + v * cos - 0.5, 25.3 + u * cos - v * sin - 0.5]
    expected = [ndimage.map_coordinates(plane, points, order=1) for plane in image.cpu().numpy()]
    np.testing.assert_allclose(Pyramid(image).patches(placement[..., None], 8, 8)[..., 0].cpu(), expected, atol=1e-4)
    np.testing.assert_allclose(
        Pyramid(image).large_patches(placement[..., None], 8, 8)[:, 0].cpu(), expected, atol=1e-4
    )


def test_a_moved_patch_carries_the_picture_on(image):
    placement = moved(upright(image.new_tensor([[10.5], [10.5]])), image.new_tensor([[7.0], [3.0]]))
    for patch in Pyramid(image).patches(placement, 5, 5), Pyramid(image).squares(placement[2], 5):
        torch.testing.assert_close(patch.reshape(3, 5, 5), image[:, 11:16, 15:20], atol=1e-4, rtol=0)


@pytest.mark.parametrize("passes", [1, 3, 50])
def test_blur_equals_scipy(image, passes):
    expected = image.cpu().numpy()
    for _ in range(passes):
        expected = ndimage.convolve(expected, np.outer([1, 2, 1], [1, 2, 1])[None] / 16, mode="nearest")
    np.testing.assert_allclose(blur(image, passes).cpu(), expected, atol=1e-6)


def test_a_picture_shrinks_by_any_factor(device):
    ramp = torch.linspace(0, 1, 4000, device=device).expand(1, 4000, -1)
    torch.testing.assert_close(
        resize(ramp, (2, 5))[0, :, 1:4].cpu(), torch.tensor([[0.3, 0.5, 0.7]] * 2), atol=3e-3, rtol=0
    )


def test_many_channels_enlarge_as_a_few_do(image):
    many = resize(image.repeat(20, 1, 1), (90, 131))
    torch.testing.assert_close(many[-3:], resize(image, (90, 131)), atol=1e-4, rtol=0)


def test_grey_has_no_chroma_and_colours_come_back(image):
    torch.testing.assert_close(to_rgb(to_ycc(image)), image)
    torch.testing.assert_close(to_ycc(image[:1].repeat(3, 1, 1)), torch.cat([image[:1], torch.zeros_like(image[1:])]))


@pytest.mark.parametrize("angle", [0.0, 0.5, 1.2, 2.5])
def test_axes_lie_across_stripes(device, angle):
    y, x = torch.meshgrid(*[torch.arange(64.0, device=device)] * 2, indexing="ij")
    stripes = torch.sin((x * math.cos(angle) + y * math.sin(angle)) / 3)[None]
    across = axes_across(doubled_gradient(stripes)[:, 2:-2, 2:-2].mean((1, 2))[:, None])[0]
    assert abs(across[0] * math.cos(angle) + across[1] * math.sin(angle)) > 0.999


def test_noise_is_uniform_and_depends_on_seed_and_position_alone(device):
    positions = torch.arange(-5000, 45_000, device=device)
    first, second = uniform(stream(1, 0), positions), uniform(stream(1, 1), positions)
    assert torch.equal(first[700:900].cpu(), uniform(stream(1, 0), positions[700:900].cpu()))
    assert (first.histc(10, 0, 1) / 5000 - 1).abs().max() < 0.05
    assert torch.stack([first, second, first.roll(1)]).corrcoef().triu(1).abs().max() < 0.02


def test_smooth_noise_has_no_jumps(device):
    line = torch.linspace(-3, 3, 600, device=device)
    values = smooth_noise(stream(0, 0), torch.stack([line, 0.6 * line]))
    assert values.diff(dim=1).abs().max() < 0.05 < values.std()
