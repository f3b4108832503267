"""What each method promises of the picture, on samples whose right answer is known."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from gpustyle import synthesize

ROWS, COLUMNS = np.mgrid[:96, :96]


def grow(sample, device, **settings):
    return synthesize(sample, device=str(device), **settings).image[0].cpu().numpy()


@pytest.mark.parametrize(
    "settings", [{}, {"method": "strong"}, {"method": "strong", "order": 2, "square": True, "iterations": 2}]
)
def test_dots_on_white_come_out_as_dots(device, settings):
    dots, rng = np.zeros((96, 96), bool), np.random.default_rng(0)
    for y, x in np.mgrid[9:96:19, 9:96:19].reshape(2, -1).T + rng.integers(-4, 5, (25, 2)):
        dots |= (ROWS - y) ** 2 + (COLUMNS - x) ** 2 <= 8
    black = grow(np.uint8(255) * ~dots, device, **settings) < 0.5
    areas = np.bincount(ndimage.label(black)[0].ravel())[1:]
    assert 0.6 < black.mean() / dots.mean() < 1.4
    assert (areas == 25).mean() > 0.65


def test_bricks_keep_their_courses(device):
    rng = np.random.default_rng(0)
    along = COLUMNS + 10 * (ROWS // 11)
    shade = rng.uniform(0.3, 0.6, (9, 12))[ROWS // 11, along // 21]
    wall = np.where((ROWS % 11 < 2) | (along % 21 < 2), 0.9, shade).astype(np.float32)
    mortar = (grow(wall, device, width=400, height=330) > 0.8).mean(1)
    courses = mortar.reshape(-1, 11).mean(0)
    assert np.sort(courses)[-2] > 0.95


@pytest.mark.parametrize(("side", "square"), [(128, 10), (64, 6)])
def test_a_checkerboard_never_slips(device, side, square):
    def board(size):
        return np.add(*np.mgrid[:size, :size] // square) % 2 == 1

    for seed in range(3):
        texture = grow(board(side), device, width=3 * side, height=3 * side, seed=seed)
        assert np.array_equal(texture[: -2 * square, : -2 * square], texture[2 * square :, 2 * square :])


def test_light_that_is_kept_leaves_no_step_and_keeps_its_range(device):
    grain = np.random.default_rng(0).normal(0, 0.004, (96, 96))
    sample = (0.3 + 0.004 * ROWS + 0.001 * COLUMNS + grain).astype(np.float32)
    texture = grow(sample, device, width=256, height=256, even_light=0)
    # Each patch spans 0.13 from top to bottom, so uncorrected patches meet in steps of at least that.
    assert np.quantile(np.abs(np.diff(texture, axis=0)), 0.995) < 0.06
    assert 0.8 < texture.std() / sample.std() < 1.2


def test_the_whole_sample_is_used_and_never_pasted_whole(device, mottled):
    rows, columns, _ = synthesize(mottled(96, 96), width=384, height=384, feather=0, device=str(device)).source_map
    y, x = np.mgrid[:384, :384]
    assert len(np.unique(rows.astype(int) * 96 + columns)) > 0.9 * 96**2
    assert np.unique((rows - y) * 1000 + columns - x, return_counts=True)[1].max() < 0.3 * 96**2


def test_a_fill_continues_the_pattern(device):
    stripes = (np.sin((ROWS + 2 * COLUMNS) * np.pi / 7) / 2 + 0.5).astype(np.float32)
    hole = (ROWS - 50) ** 2 + (COLUMNS - 40) ** 2 < 20**2
    assert np.abs(grow(np.where(hole, 0, stripes), device, fill=hole) - stripes).max() < 0.01


def test_a_fill_keeps_a_horizon_that_shows_only_in_strips_beside_it(device):
    ground = np.random.default_rng(0).uniform(0.1, 0.4, (96, 96))
    scene = np.where(ROWS < 45, 0.7 + 0.004 * ROWS, ground).astype(np.float32)
    filled = grow(scene, device, fill=(abs(ROWS - 45) < 20) & (abs(COLUMNS - 48) < 28))
    assert np.abs(filled - scene)[:45].max() < 0.02
    assert filled[45:].max() < 0.5


@pytest.mark.parametrize(
    "change",
    [
        {"grey_levels": 4},
        {"order": 2},
        {"square": True},
        {"tree_max": 2},
        {"iterations": 2},
        {"window": 50},
        {"candidates": 1},  # so the scores, and not the votes alone, decide
    ],
)
def test_every_flag_of_the_strong_method_acts(device, mottled, change):
    plain, changed = (synthesize(mottled(), method="strong", device=str(device), **values) for values in ({}, change))
    assert not torch.equal(plain.image, changed.image)
