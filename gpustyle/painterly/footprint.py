"""How much memory a job needs, so that one that cannot fit is refused before it starts."""

import math
from collections.abc import Sequence

from gpustyle.devices import choose_device
from gpustyle.images.picture import BLOCK_SIDE, Picture
from gpustyle.memory import Budget
from gpustyle.ops.chunks import BATCH_ELEMENTS
from gpustyle.painterly.atlas import lay_out
from gpustyle.painterly.lattice import Level, levels_of
from gpustyle.painterly.layout import Layout
from gpustyle.painterly.surface import surface_pixels
from gpustyle.settings.painterly import PainterlySettings

# Bytes, measured on a CPU with room to spare.
CODE = 120e6  # libraries load their kernels as these are first used
PER_ATLAS_PIXEL = {"tone": 35, "pattern": 10}
PER_ATLAS_PIXEL_WHILE_PREPARING = 30
PER_SOLVED_PIXEL = {"tone": 170, "pattern": 70}
PER_SURFACE_PIXEL, PER_SURFACE_PIXEL_WHILE_PREPARING = 5, 14
PER_VALUE_DESCRIBED, PER_VALUE_READ = 16, 10  # in one batch, which only on a GPU is large enough to matter


def require_memory(
    photo: Picture,
    masks: Sequence[Picture],
    paintings: Sequence[Picture],
    is_prepared: bool,
    saving_bytes: int,
    settings: PainterlySettings,
) -> None:
    layout, places, levels = Layout(photo, settings), lay_out(paintings, settings), levels_of(settings)
    device = choose_device(settings.device)
    pixels = layout.solved_pixels(settings.stride)
    blocks = max(layout.solved_pixels(level.stride) * _level_bytes(level, settings) for level in levels)
    # What is kept adds up. Of what each stage needs only while it runs, the largest counts.
    kept = 12.0 * min(BATCH_ELEMENTS[device.type], 8 * pixels)
    passing = [pixels * PER_SOLVED_PIXEL[settings.match] + blocks]
    if not is_prepared:
        atlas_pixels = places[-1].bottom * max(place.width for place in places)
        components = sum(
            8 + (level.points**2 if settings.search == "exact" else settings.dimensions) for level in levels
        )
        kept += atlas_pixels * PER_ATLAS_PIXEL[settings.match] + 8 * components * min(settings.patches, atlas_pixels)
        described = min(BATCH_ELEMENTS[device.type], settings.patches * levels[0].points ** 2)
        passing += [atlas_pixels * PER_ATLAS_PIXEL_WHILE_PREPARING, described * PER_VALUE_DESCRIBED]
    block = BLOCK_SIDE[device.type] ** 2
    passing += [min(p.height * p.width, block) * p.channels * PER_VALUE_READ for p in (photo, *masks, *paintings)]
    if settings.match == "tone":
        surface = surface_pixels(paintings, places, layout.zoom)
        kept += surface * PER_SURFACE_PIXEL
        passing.append(surface * PER_SURFACE_PIXEL_WHILE_PREPARING)
    # Pictures that are read by window stay open. The rest are read one at a time.
    windowed = [*masks, photo] if layout.tile or masks or photo.has_alpha else []
    reading = max(sum(picture.reading_bytes for picture in windowed), *(p.reading_bytes for p in (photo, *paintings)))
    host = reading + CODE * (not is_prepared) + saving_bytes
    Budget(settings.memory_bytes, device).require(math.ceil(host), math.ceil(kept + max(passing)))


def _level_bytes(level: Level, settings: PainterlySettings) -> float:
    """For each pixel of the solve, if the photo calls for all of this level that it may."""
    labels, channels = max(settings.candidates, 6), 3 if settings.match == "tone" else 1
    network = 4 * labels * (2 * labels + 4 * channels * level.shared_points * level.points + 24)
    merge = 24 * level.painted_size**2
    is_unlimited = settings.detail > 0.5 or settings.detail_mask is not None or not settings.layers or not level.number
    coverage = 1 if is_unlimited else min(2 * level.brush.coverage, 1)
    return coverage * (max(network, merge) + 24 * channels * level.points**2) / level.stride**2
