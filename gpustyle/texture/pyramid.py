"""The pyramid method: quilt patches by K-nearest search, then hide their seams from coarse to fine."""

import torch
from torch import Tensor

from gpustyle.progress import Progress
from gpustyle.settings.texture import TextureSettings
from gpustyle.texture.batch import Batch
from gpustyle.texture.bridging import LOWEST_LEVEL, bridge
from gpustyle.texture.gaussian import gaussian_pyramid
from gpustyle.texture.grid import Domain, Grid
from gpustyle.texture.positions import Raster
from gpustyle.texture.quilt import Quilt
from gpustyle.texture.regions import any_in_block, blocks_within, covered_by, dilate, thickness
from gpustyle.texture.seams import DISC, RADIUS, feather_seams, move_seams

SMALLEST_PATCH = 12  # pixels, if the sample has room
LARGEST_PATCH = 4096  # keeps every offset well inside the bits of a position
SITES_ACROSS = 4  # a patch is at least this many sites wide at the top level
SMOOTH = 0.4  # if bridging replaced this share of the blocks, there is too little grain to hide the steps left
MOST_BRIDGED_SITES = 2**22  # bridging holds a whole level in floats
ROOM = 0.1  # patches shrink until they can start at this share of the usable pixels
RIM = 0.9  # and, for a fill, until they can reach this share of the hole's rim
SWEEPS = 2  # of each level but the finest, which has the most sites and needs only one


def bytes_held(sample_pixels: int, output_pixels: int, settings: TextureSettings) -> int:
    """For one texture, apart from its steps' scratch. The constant is for the bank of patches."""
    bridging = 280 * min(output_pixels >> 2 * LOWEST_LEVEL, MOST_BRIDGED_SITES)
    return 36 * sample_pixels + max(6 * output_pixels, bridging) + 2**24 * (5 if settings.fill is None else 8)


def largest_step(sample_pixels: int, output_pixels: int, settings: TextureSettings) -> int:
    """The most elements that one step works through for one texture: for the pyramid, the seams or the quilt."""
    return max(3 * sample_pixels, 4 * (1 + len(DISC)) * output_pixels, 16 * settings.nearest * output_pixels)


def grow(batch: Batch, domain: Domain, settings: TextureSettings, progress: Progress) -> Tensor:  # -> [B, H, W]
    searched, cell = _patches(batch.usable, domain.hole, settings.patch_size)
    top = _top_level(min(cell))
    pyramid = gaussian_pyramid(batch.pixels, batch.usable, top + 1, reach=RADIUS)

    grid = Grid(domain, top, max(RADIUS, settings.feather), len(batch.seeds), batch.usable.device)
    _pin(grid)
    Quilt(grid, batch, pyramid, cell, searched, settings.nearest).solve(progress)
    _pin(grid)
    smooth = _bridge(grid, batch, pyramid, searched, torch.ones_like(batch.textures, dtype=torch.bool))
    for level in reversed(range(top)):
        grid = grid.finer(inherit=True)
        _pin(grid)
        if level == top - 1 or level > LOWEST_LEVEL:  # any finer, and there are too many blocks to search for
            smooth = _bridge(grid, batch, pyramid, searched, smooth)
        # A site may only hold a source whose whole block is usable, so all that it hands down is usable too.
        fits = Raster(blocks_within(batch.usable, 1 << level, 1 << level)[None], 0, False)
        for _ in range(SWEEPS if level else 1):
            move_seams(grid, pyramid[level], fits)
        progress("solving", 0.4 + 0.3 / 2**level)
    if settings.feather and top:
        feather_seams(grid, pyramid[0], pyramid[top], min(settings.feather, min(cell) // 4))
    progress("solving", 1.0)
    return grid.sources


def _bridge(grid: Grid, batch: Batch, pyramid: list[Raster], searched: Tensor, wanted: Tensor) -> Tensor:
    """Bridge the `wanted` textures, bool [B]. Returns those that want it at the next level too."""
    if grid.level < LOWEST_LEVEL or grid.height * grid.width > MOST_BRIDGED_SITES or not wanted.any():
        return wanted
    free = grid.height * grid.width if grid.free is None else grid.free.count_nonzero()
    return bridge(grid, batch, pyramid, searched, wanted) > SMOOTH * free


def _pin(grid: Grid) -> None:
    if grid.domain.hole is not None:
        grid.pin(any_in_block(grid.domain.hole, grid.level))


def _top_level(side: int) -> int:
    return max(side // SITES_ACROSS, 1).bit_length() - 1


def _patches(usable: Tensor, hole: Tensor | None, patch_size: float) -> tuple[Tensor, tuple[int, int]]:
    """The part of the sample that patches come from, and their height and width."""
    side = min(patch_size * min(usable.shape), LARGEST_PATCH)
    if hole is not None:
        # A fill is most like its own surroundings, and a thin one needs small patches.
        side = min(side, max(2 * patch_size * thickness(hole), 2 * SMALLEST_PATCH))
        nearby = usable & dilate(hole, round(4 * max(side, SMALLEST_PATCH)))
        usable = nearby if nearby.any() else usable
    sides = [max(side, min(SMALLEST_PATCH, 0.6 * length)) for length in usable.shape]
    enough = ROOM * int(usable.count_nonzero())
    while True:
        step = 1 << _top_level(round(min(sides)))
        height, width = (max(round(length / step), 1) * step for length in sides)
        has_room = blocks_within(usable, height, width).count_nonzero() >= enough
        if has_room and (hole is None or min(sides) <= SMALLEST_PATCH or _reach_rim(usable, hole, height, width)):
            return usable, (height, width)
        sides = [0.75 * length for length in sides]


def _reach_rim(usable: Tensor, hole: Tensor, height: int, width: int) -> bool:  # bool [H, W] each
    """Whether patches of this size can hold what meets the hole. A horizon may show only in a strip beside it."""
    rim = usable & dilate(hole, 1)
    reached = covered_by(blocks_within(usable, height, width), height, width)
    return bool((rim & reached).count_nonzero() >= RIM * rim.count_nonzero())
