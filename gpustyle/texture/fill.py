"""Filling a hole, by the expectation-maximisation of Wexler, Shechtman and Irani.

From coarse to fine, each site in or beside the hole finds the patch that is most like its surroundings, and the patches
then vote on the hole's picture. The picture around it counts most, so its lines and regions grow inwards. How busy each
spot is gets matched along with its colour, as Newson and others proposed, or smooth patches would take over.
"""

import functools
from collections.abc import Iterator

import torch
from torch import Tensor

from gpustyle.progress import Progress
from gpustyle.settings.texture import TextureSettings
from gpustyle.texture.batch import Batch
from gpustyle.texture.gaussian import OUTSIDE, gaussian_pyramid, pack_features, unpack
from gpustyle.texture.grid import Domain, Grid, neighbourhood
from gpustyle.texture.inpainting import SIDE, Inpainting, free_sites
from gpustyle.texture.layout import Layout
from gpustyle.texture.positions import ROW, UNKNOWN
from gpustyle.texture.regions import any_in_block, has_room, thickness, whole_sites
from gpustyle.texture.repeats import repeat_pattern

SPAN = 4.5  # the largest patches are about this many times `patch_size` times as wide as the hole
ROUNDS = (8, 4, 3, 2)  # at the top level, and at each below it
WIDEST_FEATHER = 3  # patches are small here, and a wider fade would blur them
SLOPE = 3  # as in `Layout`
REMOTE = 4.0  # a handicap for each hole's width of distance, as far as the picture changes in that direction


def fill(batch: Batch, domain: Domain, settings: TextureSettings, progress: Progress) -> Iterator[Layout]:
    """One texture at a time, since each searches for its own hole."""
    for index, single in enumerate(batch.singles()):
        for grid in _levels(single, domain, settings.patch_size):
            progress("solving", (index + 1 / 3 ** max(grid.level - 1, 0)) / len(batch.seeds))
        _overhang(grid, batch.usable, single.textures)
        feather = min(settings.feather, WIDEST_FEATHER) * grid.level
        layout = Layout(
            domain, grid.sources[0].clone(), grid.level, max(feather, 2), SLOPE, batch.usable, batch.context
        )
        yield layout if feather else Layout(domain, layout.pixel_sources())


def _levels(batch: Batch, domain: Domain, patch_size: float) -> Iterator[Grid]:
    """Each level once it is solved. The last has sites 2 pixels apart, unless the mask leaves no such blocks."""
    assert domain.hole is not None
    top = max(int(SPAN * patch_size * thickness(domain.hole) / SIDE), 1).bit_length()
    while top > 1 and not has_room(batch.usable, SIDE << top - 1, SIDE << top - 1):
        top -= 1
    top = top if has_room(batch.usable, 2, 2) else 0
    features = pack_features(batch.pixels, [_busyness(batch.pixels, batch.context), *batch.maps], batch.context)
    pyramid = gaussian_pyramid(features, max(top, 1), reach=SIDE // 2)
    grid = Grid(domain, min(top, 1), 2, 1, features.device)
    grid.pin(free_sites(domain.hole, grid))
    if not domain.cyclic and repeat_pattern(grid, batch, domain.hole, pyramid[0]):
        yield grid
        return
    grid = Grid(domain, top, 2, 1, features.device)
    remoteness = [REMOTE / max(thickness(domain.hole), SIDE) * _layering(features[0], dim) ** 2 for dim in (1, 0)]
    for depth in range(max(top, 1)):
        grid = grid.finer(inherit=True) if depth else grid
        inpainting = Inpainting(grid, batch, domain.hole, pyramid[max(grid.level - 1, 0)], remoteness)
        for turn in range(ROUNDS[min(depth, len(ROUNDS) - 1)]):
            if depth or turn:
                inpainting.vote()
            else:
                inpainting.guess()
            inpainting.match(turn, everywhere=not depth)
        yield grid


def _layering(features: Tensor, dim: int) -> Tensor:  # [H, W] -> []
    """The share of the colours' variance that lies between the lines along `dim`: much in a landscape's rows."""
    features = features[:: len(features) // 256 + 1, :: features.shape[1] // 256 + 1]
    colours, counts = unpack(features)[..., 1:4].long(), (features != OUTSIDE).sum(dim)[:, None]
    sums = colours.sum(dim)
    level = sums.sum(0).square().sum() // counts.sum().clamp_min(1)
    return ((sums.square() // counts.clamp_min(1)).sum() - level).clamp_min(0) / (colours.square().sum() - level + 1)


def _overhang(grid: Grid, usable: Tensor, textures: Tensor) -> None:
    """Carry the hole's patches on over its rim, where their error can be measured and then taken out."""
    assert grid.domain.hole is not None
    fits = whole_sites(usable, grid.level)
    carried = Grid(grid.domain, grid.level, 1, 1, grid.device)
    carried.sources.copy_(grid.sources.where(any_in_block(grid.domain.hole, grid.level), UNKNOWN))
    for _ in range(2):
        carried.close_torus()
        sources = carried.sources.clone()
        for dy, dx in neighbourhood(1, square=True):
            theirs = carried.shifted(dy, dx) - ((dy * ROW + dx) << grid.level)
            sources = torch.where((sources == UNKNOWN) & fits.at(textures, theirs), theirs, sources)
        carried.sources.copy_(sources)
    grid.sources.copy_(carried.sources.where(carried.sources != UNKNOWN, grid.sources))


def _busyness(pixels: Tensor, shown: Tensor) -> Tensor:  # [1, 3, H, W], bool [H, W] -> [1, 2, H, W]
    """How much the lightness changes down and across."""
    light, changes = functools.reduce(torch.add, pixels.unbind(1)), []
    for dim in (-2, -1):
        change = (light - light.roll(1, dim)).abs_().mul_(shown & shown.roll(1, dim))
        change.select(dim, 0).zero_()
        changes.append(change.div_(3).sqrt_())
    return torch.stack(changes, 1)
