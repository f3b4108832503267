import itertools

import pytest
import torch
from scipy import ndimage

from gpustyle.texture import grid as grid_module
from gpustyle.texture.gaussian import OUTSIDE, gaussian_pyramid, pack_features, unpack
from gpustyle.texture.grid import Domain, Grid, neighbourhood, with_centre
from gpustyle.texture.positions import UNKNOWN, position
from gpustyle.texture.regions import blocks_within, dilate, spread_over


def test_neighbourhoods_have_pagets_sizes():
    assert [len(neighbourhood(order, square=False)) for order in range(1, 6)] == [4, 8, 8, 12, 20]
    assert [len(neighbourhood(order, square=True)) for order in range(1, 5)] == [8, 24, 48, 80]


@pytest.mark.parametrize(("height", "width", "radius"), [(7, 10, 1), (11, 5, 2), (2, 13, 4), (1, 1, 1)])
@pytest.mark.parametrize("cyclic", [False, True])
def test_phases_cover_every_site_and_never_hold_neighbours(device, height, width, radius, cyclic):
    grid = Grid(Domain(height, width, cyclic), 0, radius, 1, device)
    phases = [
        [divmod(site, width + 2 * radius) for site in phase.tolist()]
        for phase in grid.phases(slice(0, height), radius + 1, None)
    ]
    assert sorted(itertools.chain(*phases)) == [(y + radius, x + radius) for y in range(height) for x in range(width)]
    for (y, x), (v, u) in itertools.chain(*(itertools.combinations(phase, 2) for phase in phases)):
        dy, dx = abs(y - v), abs(x - u)
        assert (max(min(dy, height - dy), min(dx, width - dx)) if cyclic else max(dy, dx)) > radius


@pytest.mark.parametrize("cyclic", [False, True])
def test_a_sweep_equals_visiting_the_sites_one_by_one(device, cyclic, monkeypatch):
    monkeypatch.setattr(grid_module, "BAND_SITES", 21)
    grid, neighbours = Grid(Domain(5, 7, cyclic), 0, 1, 1, device), neighbourhood(1, square=True)
    grid.sources.copy_(torch.arange(35).view(5, 7))
    expected = grid.sources[0].tolist()
    for site in torch.cat([*grid.phases(slice(0, 3), 2, None), *grid.phases(slice(3, 5), 2, None)]).tolist():
        y, x = site // 9 - 1, site % 9 - 1
        around = [(y + dy, x + dx) for dy, dx in [(0, 0), *neighbours]]
        expected[y][x] = sum(expected[v % 5][u % 7] for v, u in around if cyclic or (0 <= v < 5 and 0 <= u < 7)) % 101
    grid.sweep(lambda sites: sites.around.clamp_min(0).sum(1).int() % 101, with_centre(neighbours, device), 2, 2**19)
    assert grid.sources[0].tolist() == expected


def test_only_sites_near_a_seam_are_visited(device):
    grid = Grid(Domain(6, 12), 0, 2, 1, device)
    grid.sources.copy_(position(torch.arange(6)[:, None], torch.arange(12) + 50 * (torch.arange(12) >= 5)))
    grid.sweep(lambda sites: sites.around[:, 0] * 0 + UNKNOWN, with_centre([(0, 1)], device), 1, 1, seams_within=2)
    assert (grid.sources[0] == UNKNOWN).tolist() == [[3 <= x < 7 for x in range(12)]] * 6


def test_mask_geometry_matches_scipy(device):
    mask = torch.rand(20, 23, generator=torch.Generator().manual_seed(0)) > 0.04
    expected = ndimage.minimum_filter(mask.numpy(), (3, 5), origin=(-1, -2), mode="constant")
    assert (blocks_within(mask.to(device), 3, 5).cpu().numpy() == expected).all()
    assert not blocks_within(mask.to(device), 21, 1).any()
    assert (dilate(~mask.to(device), False).cpu().numpy() == ndimage.maximum_filter(~mask.numpy(), 3)).all()
    assert (dilate(~mask.to(device), True).cpu().numpy() == ndimage.maximum_filter(~mask, 3, mode="wrap")).all()
    every = spread_over(mask.to(device), int(mask.sum()), torch.tensor([7], device=device))
    assert every[0].tolist() == position(*mask.nonzero().T).tolist()


def test_the_pyramid_is_a_binomial_blur_of_the_usable_pixels(device):
    pixels = torch.rand(1, 3, 9, 12, generator=torch.Generator().manual_seed(0)).to(device)
    usable = torch.ones(9, 12, dtype=torch.bool, device=device)
    usable[2:8, 4:10] = False
    fine, coarse = (
        raster.padded[0, 1:-1, 1:-1].cpu() for raster in gaussian_pyramid(pack_features(pixels, [], usable), 2, 0)
    )

    def blur(plane):
        return ndimage.correlate(
            plane.numpy(), torch.outer(*[torch.tensor([1, 3, 3, 1])] * 2), mode="constant", origin=-1
        )

    weights, sums = (torch.tensor(blur(plane))[::2, ::2] for plane in (usable.cpu().float(), unpack(fine)[..., 1]))
    assert torch.equal(coarse != OUTSIDE, weights >= 16)
    assert (unpack(coarse)[..., 1] - sums / weights)[weights >= 16].abs().max() <= 0.5
