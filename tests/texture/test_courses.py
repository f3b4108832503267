"""Photographed patterns, whose courses lean and fan out."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import ndimage

from gpustyle import synthesize
from gpustyle.texture.courses import find_courses
from gpustyle.texture.gaussian import pack_features

BRICK = Path(__file__).parents[2] / "configs/images/brick.png"


def fanned(side, count, spread):
    """Light upright lines on a grainy ground, which lie further apart at the bottom by the share `spread`."""
    y, x = np.mgrid[:side, :side] / side - 0.5
    lines = np.cos(2 * np.pi * count * x / (1 + spread * y)) > 0.85
    return np.float32(
        0.4 + 0.3 * ndimage.gaussian_filter(lines * 1.0, 0.7) + np.random.default_rng(0).normal(0, 0.01, y.shape)
    )


def courses_of(sample, device):
    pixels = torch.from_numpy(sample).to(device).expand(1, 3, -1, -1)
    return find_courses(pack_features(pixels, [], torch.ones_like(pixels[0, 0], dtype=torch.bool)))[0]


def steadiness(texture):
    """How well the upright lines of all rows keep in step with one straight wave, from 0 to 1."""
    image = texture.image[0].cpu().numpy()
    rows = np.fft.rfft(image - image.mean(1, keepdims=True), 4 * image.shape[1])
    return np.abs(np.fft.fft(rows, 4 * len(rows), axis=0)).max() / np.abs(rows).max(1).sum()


@pytest.mark.parametrize(("side", "count"), [(128, 7), (300, 12)])
def test_the_pitch_and_direction_of_courses_are_found(device, side, count):
    (courses,) = courses_of(fanned(side, count, 0.2), device)
    assert np.abs(courses.cycles * side) == pytest.approx([0, count], abs=0.3)


def test_true_lines_and_clouds_need_no_help(device):
    clouds = ndimage.gaussian_filter(np.random.default_rng(0).random((128, 128), np.float32), 3)
    assert not courses_of(clouds, device)
    assert not courses_of(fanned(128, 8, 0), device)


@pytest.mark.parametrize("cyclic", [False, True])
def test_the_bundled_brick_keeps_its_courses(device, cyclic):
    for texture in synthesize(BRICK, seeds=range(2), width=512, height=512, cyclic=cyclic, device=str(device)):
        assert steadiness(texture) > 0.9


def test_courses_in_steep_perspective_come_out_parallel(device):
    assert steadiness(synthesize(fanned(256, 14, 0.4), device=str(device))) > 0.9


def test_samples_that_need_patches_of_different_sizes_share_a_batch(device):
    samples, shares = [fanned(192, 14, 0.4), fanned(192, 14, 0)], []
    batch = synthesize(samples, device=str(device), progress=lambda _, share: shares.append(share))
    assert all(
        torch.equal(a.image, synthesize(b, device=str(device)).image) for a, b in zip(batch, samples, strict=True)
    )
    assert shares == sorted(shares)
