"""The pyramid method: quilt patches by K-nearest search, cut between them, and refine the cuts."""

import itertools
import math
from collections.abc import Sequence

from torch import Tensor

from gpustyle.ops.window import Window
from gpustyle.progress import Progress, no_progress
from gpustyle.settings.texture import TextureSettings
from gpustyle.texture.batch import Batch, Masks
from gpustyle.texture.cells import Partition, Schedule
from gpustyle.texture.courses import Courses, find_courses
from gpustyle.texture.cuts import Cuts
from gpustyle.texture.drawing import SITE_BYTES
from gpustyle.texture.fill import fill
from gpustyle.texture.gaussian import gaussian_pyramid, pack_features
from gpustyle.texture.grid import Domain, Grid, sweep_bytes
from gpustyle.texture.layout import Layout
from gpustyle.texture.quilt import Quilt
from gpustyle.texture.regions import bounds, has_room, whole_sites
from gpustyle.texture.repairs import REPAIR_BYTES, repair
from gpustyle.texture.seams import DISC, RADIUS, move_seams
from gpustyle.texture.sheet import Sheet

SMALLEST_PATCH = 12  # pixels, if the sample has room
LARGEST_PATCH = 4096  # keeps every offset well inside the bits of a position
SHRINK = 0.75  # at each try, of patches that do not suit a mask or a pattern
SMALLEST_FOR_COURSES = 32  # pixels: a pattern shrinks them twice at most, and no further than this
SITES_ACROSS = 8  # a patch is at least this many sites wide at the top level
SLOPES_ACROSS = 8  # and at least this many slopes of tone
REPAIRED_LEVEL = 2  # or the nearest to it that is solved
COPYING_SWEEPS = 2  # of each level but the finest, when no fade will hide a seam


def bytes_held(sample: Sheet, masks: Masks | None, output_pixels: int, settings: TextureSettings) -> int:
    """For one texture, apart from its steps' scratch. A mask that is not given can only add to it."""
    sample_pixels = sample.height * sample.width
    if settings.fill is not None:
        box = 0 if masks is None or masks.hole is None else math.prod(bounds(masks.hole)[2:])
        mended = sample_pixels if settings.cyclic else box
        return 80 * sample_pixels + 4 * SITE_BYTES * mended + sweep_bytes(mended // 4) + 2**24
    parts, size = sample.parts, settings.patch_size
    cell = _cells_for_courses(_first_cell(parts, size) if masks is None else _cell(masks.usable, parts, size))[-1]
    top, lowest = _levels(cell, settings.feather)
    sites, cells = output_pixels >> 2 * lowest, output_pixels // math.prod(cell) + 1
    repairing = REPAIR_BYTES * (output_pixels >> 2 * _repaired_level(top, lowest))
    return (
        52 * sample_pixels
        + 6 * sites
        + max(repairing, 3 * SITE_BYTES * sites * bool(settings.feather))
        + sweep_bytes(sites) // min(min(cell) // SITES_ACROSS + 1, 4)  # only the sites on seams are listed
        + (1600 + 600 * len(parts)) * cells
        + 2**26 * (1 + bool(settings.maps))  # the bank of patches
    )


def largest_step(sample_pixels: int, output_pixels: int, settings: TextureSettings) -> int:
    """The most elements that one step works through for one texture: for the pyramid, the seams or the quilt."""
    return max(3 * sample_pixels, 4 * (1 + len(DISC)) * output_pixels, 16 * settings.nearest * output_pixels)


def grow(batch: Batch, domain: Domain, settings: TextureSettings, progress: Progress) -> list[Layout]:
    if domain.hole is not None:
        return list(fill(batch, domain, settings, progress))
    features = pack_features(batch.pixels, batch.maps, batch.usable)
    courses = find_courses(features) if len(batch.parts) == 1 else [[]] * len(features)
    sizes = _cells_for_courses(_cell(batch.usable, batch.parts, settings.patch_size))
    cells = {next((cell for cell in sizes if all(each.can_meet(cell) for each in own)), sizes[-1]) for own in courses}
    if len(cells) == 1:
        courses *= len(batch.seeds) // len(courses)
        return _grow(batch, features, courses, cells.pop(), domain, settings, progress)
    layouts = []
    for index, single in enumerate(batch.singles()):
        layouts += grow(single, domain, settings, no_progress)
        progress("solving", (index + 1) / len(batch.seeds))
    return layouts


def _grow(
    batch: Batch,
    features: Tensor,  # [B, H, W]
    courses: Sequence[Sequence[Courses]],
    cell: tuple[int, int],
    domain: Domain,
    settings: TextureSettings,
    progress: Progress,
) -> list[Layout]:
    (top, lowest), feather = _levels(cell, settings.feather), _feather(cell, settings.feather)
    down, across = (Partition.cut(n, side, top, domain.cyclic) for n, side in zip(domain.shape(0), cell, strict=True))
    corners = Quilt(batch, features, courses, Schedule(down, across), settings.nearest).solve(progress)
    pyramid = gaussian_pyramid(features, max(top, 1), reach=RADIUS)
    grid = Grid(domain, top, RADIUS, len(batch.seeds), batch.usable.device)
    for level in range(top, lowest - 1, -1):
        fits = whole_sites(batch.usable, level)
        if level == top:
            Cuts(grid, batch, corners, (down, across), pyramid[0], fits).solve()
        else:
            grid = grid.finer(inherit=True)
            for _ in range(COPYING_SWEEPS if level and not feather else 1):
                move_seams(grid, pyramid[level], fits)
        if level == _repaired_level(top, lowest) and min(cell) >= SITES_ACROSS:
            repair(grid, batch, pyramid[0])
        progress("solving", 0.5 + 0.4 / 2 ** (level - lowest))
    progress("solving", 1.0)
    slope = max((min(cell) // SLOPES_ACROSS).bit_length() - 1 - lowest, 0)
    return [
        Layout(domain, own.clone() if feather or len(corners) > 1 else own, lowest, feather, slope, batch.usable)
        for own in grid.sources
    ]


def _top_level(side: int) -> int:
    return max(side // SITES_ACROSS, 1).bit_length() - 1


def _feather(cell: tuple[int, int], wanted: int) -> int:
    return min(wanted, min(cell) // 4)


def _levels(cell: tuple[int, int], feather: int) -> tuple[int, int]:
    """The top one and the lowest: a cut need be no finer than its fade."""
    top = _top_level(min(cell))
    return top, min(max(_feather(cell, feather) * 2 // 3, 1).bit_length() - 1, top)


def _repaired_level(top: int, lowest: int) -> int:
    return max(lowest, min(top, REPAIRED_LEVEL))


def _first_cell(parts: Sequence[Window], patch_size: float, scale: float = 1) -> tuple[int, int]:
    """The height and width of the patches, in whole sites, before any mask is considered."""
    smallest = min(part.height for part in parts), min(part.width for part in parts)
    side = min(patch_size * min(smallest), LARGEST_PATCH)
    return _in_whole_sites([scale * max(side, min(SMALLEST_PATCH, 0.6 * length)) for length in smallest])


def _in_whole_sites(sides: Sequence[float]) -> tuple[int, int]:
    step = 1 << _top_level(round(min(sides)))
    height, width = (max(round(length / step), 1) * step for length in sides)
    return height, width


def _cells_for_courses(cell: tuple[int, int]) -> list[tuple[int, int]]:
    """The cell, and the smaller ones that crooked courses may call for."""
    smaller = (_in_whole_sites([SHRINK**times * side for side in cell]) for times in (1, 2))
    return [cell, *(each for each in smaller if min(each) >= SMALLEST_FOR_COURSES)]


def _cell(usable: Tensor, parts: Sequence[Window], patch_size: float) -> tuple[int, int]:
    """Patches shrink until every sample has room for them."""
    cells = (_first_cell(parts, patch_size, SHRINK**shrunk) for shrunk in itertools.count())
    return next(cell for cell in cells if all(has_room(part.crop(usable), *cell) for part in parts))
