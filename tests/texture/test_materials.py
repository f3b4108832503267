"""Joins, light, maps and mixes: what the pyramid method does beyond copying."""

import itertools

import numpy as np
import pytest
import torch
from scipy import ndimage

from gpustyle import replay, synthesize
from gpustyle.ops.window import Window
from gpustyle.texture.cuts import cheapest_paths
from gpustyle.texture.fields import membrane

ROWS, COLUMNS = np.mgrid[:128, :128]


def grow(sample, device, **settings):
    return synthesize(sample, device=str(device), **settings).image[0].cpu().numpy()


def blobs(sigma, seed=0, side=128):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), sigma)
    return np.float32((noise - noise.mean()) / noise.std())


def steps(image):
    return np.concatenate([np.abs(np.diff(image, axis=axis)).ravel() for axis in (0, 1)])


def normals_of(height):
    vectors = np.dstack([*np.gradient(-height)[::-1], np.ones_like(height)])
    return vectors / np.linalg.norm(vectors, axis=2, keepdims=True) / 2 + 0.5


@pytest.mark.parametrize("seed", range(4))
def test_a_cut_is_the_cheapest_path(device, seed):
    costs = 1000 * torch.rand(5, 4, generator=torch.Generator().manual_seed(seed))
    paths = [path for path in itertools.product(range(4), repeat=5) if np.abs(np.diff(path)).max() <= 1]
    assert tuple(cheapest_paths(costs.to(device)).tolist()) == min(paths, key=lambda path: costs[range(5), path].sum())


def test_a_membrane_between_two_edges_is_a_ramp(device):
    ramp = torch.linspace(0, 1, 33, device=device).expand(1, 20, 33)
    known = (ramp[0] == 0) | (ramp[0] == 1)
    assert (membrane(ramp, known, cyclic=False) - ramp).abs().max() < 0.12


@pytest.mark.parametrize("settings", [{}, {"cyclic": True, "width": 201, "height": 150}])
def test_a_smooth_sample_shows_no_seam(device, settings):
    sample = 0.5 + 0.1 * blobs(5)
    texture, cut = grow(sample, device, **settings), grow(sample, device, feather=0, **settings)
    assert steps(np.tile(texture, (2, 2)) if settings else texture).max() < 1.5 * steps(sample).max() < steps(cut).max()
    assert 0.95 < texture.std() / sample.std() < 1.05


def test_a_window_does_not_depend_on_the_others(device, mottled):
    texture, window = synthesize(mottled(64, 64), width=131, cyclic=True, device=str(device)), Window(37, 90, 51, 41)
    assert torch.equal(texture.rendering.render(window), window.crop(texture.image))


def test_uneven_light_is_divided_out_and_the_grain_stays(device):
    even = 0.4 + 0.06 * blobs(1)
    lit = np.float32(even * (1.4 - 0.005 * ROWS - 0.5 * (COLUMNS / 128) ** 2))
    blotches = [ndimage.gaussian_filter(grow(lit, device, even_light=each), 12).std() for each in (None, 0)]
    assert blotches[0] < 0.005 < 0.03 < blotches[1]
    assert 0.9 < steps(grow(lit, device)).mean() / steps(lit).mean() < 1.1


@pytest.mark.parametrize("patches", [blobs(10), blobs(14, seed=1) > 0, COLUMNS > 64])
def test_large_patches_that_are_real_stay(device, patches):
    sample = np.float32(0.4 + 0.1 * (patches - patches.mean()) / patches.std() + 0.03 * blobs(1, seed=2))
    assert grow(sample, device).std() > 0.85 * sample.std()


@pytest.mark.parametrize("cyclic", [False, True])
def test_a_fill_leaves_no_outline(device, cyclic):
    sample = np.float32(0.35 + 0.002 * ROWS + 0.06 * blobs(3))
    inner = np.maximum(abs(ROWS - 63.5), abs(COLUMNS - 63.5)) < (44 if cyclic else 24)
    filled = grow(sample, device, fill=inner ^ cyclic, cyclic=cyclic)
    outline = steps(inner.astype(int)) > 0
    assert steps(filled)[outline].mean() < 1.25 * steps(sample)[outline].mean()
    assert steps(np.tile(filled, (2, 2)) if cyclic else filled).max() < 2 * steps(sample).max()


def test_a_fill_keeps_rough_and_smooth_of_one_colour_apart(device):
    sample = np.float32(0.5 + np.where(COLUMNS < 64, 0.1, 0.01) * blobs(0.7))
    filled = grow(sample, device, fill=np.maximum(abs(ROWS - 64), abs(COLUMNS - 64)) < 24)
    assert filled[44:84, 42:58].std() > 0.06
    assert filled[44:84, 70:86].std() < 0.02


def test_cuts_follow_the_maps(device):
    """Only the map has a pattern to keep."""
    sample, stripes = 0.5 + 0.1 * blobs(1), np.float32(COLUMNS // 7 % 2)

    def slips(texture):
        return float(texture.image[0].diff(dim=0).abs().sum())

    together = synthesize(sample, maps=[stripes], device=str(device)).maps[0]
    assert slips(together) < 0.05 * slips(replay(synthesize(sample, device=str(device)), stripes))


@pytest.mark.parametrize("settings", [{}, {"fill": abs(ROWS - 60) + abs(COLUMNS - 60) < 30}])
def test_normals_keep_their_length_and_show_no_speckle(device, settings):
    normals = normals_of(2 * blobs(3, seed=1))
    texture = synthesize(0.5 + 0.1 * blobs(2), maps=normals, device=str(device), **settings)
    for image in (each.image.cpu().numpy() for each in (texture.maps[0], replay(texture, normals))):
        assert np.abs(np.linalg.norm(2 * image - 1, axis=0) - 1).max() < 1e-4
        assert steps(image[0]).max() < 1.5 * steps(normals[..., 0]).max()


def test_a_mix_uses_each_sample_alike_and_has_no_straight_cut(device):
    tones, sides = (0.2, 0.5, 0.8), (96, 200, 128)
    samples = [tone + 0.02 * blobs(1, side=side) for tone, side in zip(tones, sides, strict=True)]
    texture = grow(samples, device, mix=True, width=400, height=400, feather=0)
    which = np.digitize(texture, [0.35, 0.65])
    assert (np.bincount(which.ravel()) / which.size > 0.25).all()
    for borders in (which[1:] != which[:-1], (which[:, 1:] != which[:, :-1]).T):
        assert ndimage.binary_opening(borders, np.ones((1, 24))).sum() < 0.1 * borders.sum()


def test_unlike_samples_form_clumps_and_no_chessboard(device):
    samples = [np.dstack([tone + 0.06 * blobs(1) for tone in colour]) for colour in ((0.35, 0.6, 0.3), (0.5, 0.5, 0.5))]
    first = synthesize(samples, mix=True, width=720, height=720, device=str(device)).source_map.rows < 128
    assert (first[:, 48:] == first[:, :-48]).mean() > 0.5  # one patch further on


@pytest.mark.parametrize(("row", "column", "contrast"), [(60, 70, 0.5), (30, 100, 0.5), (50, 40, 0.25)])
@pytest.mark.parametrize("seed", range(2))
def test_a_landmark_does_not_come_back_in_a_row(device, row, column, contrast, seed):
    sample = np.float32(0.4 + 0.04 * blobs(1) + contrast * ((ROWS - row) ** 2 + (COLUMNS - column) ** 2 < 25)).clip(
        0, 1
    )
    texture = grow(sample, device, width=700, height=700, seed=seed)
    spots, count = ndimage.label(ndimage.binary_opening(texture > 0.4 + 0.6 * contrast, iterations=2))
    centres = np.array(ndimage.center_of_mass(spots > 0, spots, range(1, count + 1)))
    apart = np.sort(np.abs(centres[:, None] - centres), axis=2)
    in_line = (apart[..., 0] < 15) & (apart[..., 1] < 100) & (apart[..., 1] > 0)
    assert count >= 8
    assert not in_line.any()
