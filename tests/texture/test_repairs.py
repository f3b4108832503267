"""Small patches over the worst spots of the seams."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import ndimage

from gpustyle import synthesize
from gpustyle.ops.window import Window
from gpustyle.texture import pyramid
from gpustyle.texture.batch import Batch
from gpustyle.texture.gaussian import gaussian_pyramid, pack_features
from gpustyle.texture.grid import Domain, Grid
from gpustyle.texture.layout import Layout
from gpustyle.texture.positions import ROW, copied
from gpustyle.texture.repairs import repair


def scene(device, cyclic):
    """A dark sample with one light square, and a grid that copies its dark corner."""
    pixels = torch.zeros(1, 3, 96, 96, device=device)
    pixels[..., 60:72, 60:72] = 1
    usable = torch.ones(96, 96, dtype=torch.bool, device=device)
    grid = Grid(Domain(48, 48, cyclic), 2, 2, 1, device)
    grid.pin(torch.zeros_like(grid.sources[0], dtype=torch.bool))
    grid.free = None
    batch = Batch(pixels, usable, [0], [Window(0, 0, 96, 96)], usable)
    return grid, batch, gaussian_pyramid(pack_features(pixels, [], usable), 1, reach=2)[0]


def light_pixels(grid, batch):
    return int(copied(batch.pixels[0], Layout(grid.domain, grid.sources[0], 2, 4).pixel_sources())[0].sum())


@pytest.mark.parametrize(("cyclic", "site"), [(False, 6), (True, 6), (True, 0)])
def test_a_stray_piece_of_a_shape_is_covered(device, cyclic, site):
    grid, batch, features = scene(device, cyclic)
    grid.sources[0, site, site] = 64 * ROW + 64
    assert light_pixels(grid, batch) == 16
    repair(grid, batch, features)
    assert light_pixels(grid, batch) == 0


def test_a_seam_that_does_not_show_is_left(device):
    grid, batch, features = scene(device, cyclic=False)
    grid.sources[0, 6:] += 3
    before = grid.sources.clone()
    repair(grid, batch, features)
    assert torch.equal(grid.sources, before)


def test_repairs_bring_a_textures_worst_spots_nearer_to_its_sample(device, monkeypatch):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(128, 128)), 3)
    sample = np.float32(ndimage.gaussian_filter((noise > 0) * 0.6 + 0.2, 1))

    def spots(image, stride):
        return F.unfold(image[None], 8, stride=stride)[0].T

    def worst_distance():
        textures = synthesize(sample, seeds=range(3), device=str(device))
        known = spots(torch.from_numpy(sample)[None], 1)
        return torch.cat([torch.cdist(spots(each.image.cpu(), 5), known).amin(1) for each in textures]).quantile(0.995)

    repaired = worst_distance()
    monkeypatch.setattr(pyramid, "repair", lambda *_: None)
    assert repaired < 0.95 * worst_distance()
