"""Flows, and what is made of them, against motions that are known."""

import cv2
import numpy as np
import pytest
import torch

from gpustyle.ops.sampling import coordinates
from gpustyle.video.paint import flow, wear
from gpustyle.video.paint.carrying import carried, carried_where

CPU = torch.device("cpu")


def linear(matrix, size=(64, 80)):
    points = coordinates(*size, CPU) - torch.tensor([size[1] - 1, size[0] - 1])[:, None, None] / 2
    steps = torch.einsum("ij,jhw->ihw", torch.tensor(matrix, dtype=torch.float32) - torch.eye(2), points)
    return torch.cat([steps, torch.zeros(1, *size)])


def test_chained_flows_compose_as_their_matrices_do():
    first, then = np.array([[0.9, 0.1], [0, 0.8]]), np.array([[0.7, 0], [0.2, 0.9]])
    assert torch.allclose(flow.chained(linear(first), linear(then)), linear(then @ first), atol=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_strain_follows_the_singular_values(seed):
    matrix = np.eye(2) + np.random.default_rng(seed).normal(0, 0.15, (2, 2))
    large, small = np.linalg.svd(matrix)[1]
    zoom = max((large + small) / 2, 2 / (large + small)) - 1
    right = max((large - small) / (large + small) / wear.STRETCH, zoom / wear.ZOOM)
    assert float(wear.strain_of(linear(matrix))[0, 32, 40]) == pytest.approx(right, rel=0.02)


def test_a_flat_sky_moves_with_the_camera_and_not_with_its_noise():
    random = np.random.default_rng(0)
    world = cv2.GaussianBlur(random.normal(128, 200, (120, 200)), (0, 0), 2)
    world[:50] = 180
    frames = [(world[:, x : x + 160, None] + random.normal(0, 2, (120, 160, 3))).clip(0, 255) for x in (0, 2)]
    frames = [frame.astype(np.uint8) for frame in frames]
    estimated = torch.from_numpy(flow.estimate(*frames))
    settled, _ = flow.flows_between(*(torch.from_numpy(each).permute(2, 0, 1) / 255 for each in frames), estimated)
    raw, ours = (
        (each[:2, :30] - torch.tensor([-2, 0])[:, None, None]).abs().mean() for each in (estimated[0], settled)
    )
    assert ours < min(0.15, 0.5 * raw)


def test_carrying_a_part_gives_what_carrying_all_does():
    paint = torch.rand(3, 128, 150, generator=torch.Generator().manual_seed(0))
    needed, turn = torch.zeros(1, 64, 80, dtype=torch.bool), linear([[1, 0.1], [-0.1, 1]])
    needed[:, 10:20, 70:] = True
    part, whole = carried_where(paint, turn, needed), carried(paint, turn)
    assert torch.allclose(part[:, 19:41, 131:], whole[:, 19:41, 131:], atol=1e-5) and not part[:, 60:].any()
