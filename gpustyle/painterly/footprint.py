"""How much memory a job needs, so that one that cannot fit is refused before it starts."""

import math
from collections.abc import Sequence

from gpustyle.devices import choose_device
from gpustyle.images.picture import Picture
from gpustyle.memory import Budget
from gpustyle.ops.chunks import BATCH_ELEMENTS
from gpustyle.painterly.atlas import lay_out
from gpustyle.painterly.lattice import Level, levels_of
from gpustyle.painterly.layout import Layout
from gpustyle.painterly.surface import surface_pixels
from gpustyle.settings.painterly import PainterlySettings

# Bytes, measured on a CPU with room to spare.
CODE = 120e6  # libraries load their kernels as these are first used
PER_ATLAS_PIXEL = {"tone": 50, "pattern": 30}
PER_SOLVED_PIXEL = 170
PER_SURFACE_PIXEL = 6


def require_memory(
    photo: Picture,
    masks: Sequence[Picture],
    paintings: Sequence[Picture],
    is_prepared: bool,
    saving_bytes: int,
    settings: PainterlySettings,
) -> None:
    device = choose_device(settings.device)
    layout, places = Layout(photo, settings), lay_out(paintings, settings)
    solving = layout.solved_pixels * (
        PER_SOLVED_PIXEL + max(_level_bytes(level, settings) for level in levels_of(settings))
    )
    batch = 12 * min(BATCH_ELEMENTS[device.type], 8 * layout.solved_pixels)
    prepared = surface = 0.0
    if not is_prepared:
        atlas_pixels = places[-1].bottom * max(place.width for place in places)
        patches = min(settings.patches, atlas_pixels)
        prepared = atlas_pixels * PER_ATLAS_PIXEL[settings.match] + patches * sum(
            8 * (8 + (level.points**2 if settings.search == "exact" else settings.dimensions))
            for level in levels_of(settings)
        )
    if settings.match == "tone":
        surface = PER_SURFACE_PIXEL * surface_pixels(paintings, places, layout.zoom)
    # Pictures read by window stay open during the work. The rest are read one at a time.
    windowed = [*masks, photo] if layout.tile or masks or photo.has_alpha else []
    reading = max(picture.reading_bytes for picture in (photo, *paintings))
    held = sum(picture.reading_bytes for picture in windowed)
    host = max(held, reading) + CODE * (not is_prepared) + saving_bytes
    Budget(settings.memory_bytes, device).require(math.ceil(host), math.ceil(prepared + surface + solving + batch))


def _level_bytes(level: Level, settings: PainterlySettings) -> float:
    """For each pixel of the solve, if the whole picture calls for this level."""
    labels, channels = max(settings.candidates, 6), 3 if settings.match == "tone" else 1
    network = 4 * labels * (2 * labels + 4 * channels * level.shared_points * level.points + 24)
    merge = 24 * level.painted_size**2
    coverage = 1 if level.number == 0 else min(2 * level.brush.coverage, 1)
    return coverage * (max(network, merge) + 12 * channels * level.points**2) / level.stride**2
