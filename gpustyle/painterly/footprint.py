"""How much memory a picture needs, so that one that cannot fit is refused before the work starts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gpustyle.devices import choose_device
from gpustyle.images.picture import BLOCK_SIDE, Picture
from gpustyle.memory import Budget
from gpustyle.ops.chunks import BATCH_ELEMENTS
from gpustyle.painterly.levels import Level
from gpustyle.painterly.matching import BROAD_COMPONENTS, components_of
from gpustyle.painterly.method import method_for
from gpustyle.painterly.render.surface import Surface, density_for
from gpustyle.painterly.solve.layers import share_covered
from gpustyle.painterly.source.atlas import lay_out
from gpustyle.painterly.tiling import Tiling
from gpustyle.settings.painterly import PainterlySettings

# Bytes, measured on a CPU with room to spare. Those for a pixel are for each channel that is pasted, and one more.
CODE = 100e6  # libraries load their kernels as these are first used
PER_ATLAS_PIXEL, PER_ATLAS_PIXEL_WHILE_PREPARING = 9, 30
PER_SOLVED_PIXEL, PER_OVERLAID_PIXEL = 42, 160
PER_SURFACE_PIXEL, PER_SURFACE_PIXEL_WHILE_PREPARING = 9, 14
PER_CLOSE_UP_PIXEL, PER_CLOSE_UP_PIXEL_WHILE_PREPARING, FINDING_A_CROWD = 18, 20, 120e6
PER_VALUE_BATCHED, PER_VALUE_READ = 24, 10  # only on a GPU is one batch large enough to matter
JOINED_PLAN_BYTES_PER_PIXEL = 100


class Style(NamedTuple):
    """The picture's own paintings or a region's, and what a `Painter` has of them already."""

    paintings: Sequence[Picture]
    is_prepared: bool
    surface: Surface | None


def require_memory(photo: Picture, styles: Sequence[Style], saving_bytes: int, settings: PainterlySettings) -> None:
    """What is kept adds up. Of what each stage needs only while it runs, the largest counts."""
    tiling, device = Tiling(photo, settings), choose_device(settings.device)
    pixels, masks = (
        tiling.solved_pixels(settings.stride),
        [mask for mask in (settings.mask, settings.detail_mask) if mask],
    )
    each_kept, each_passing = zip(
        *(_style_bytes(style, tiling, device.type, settings) for style in styles), strict=True
    )
    kept, passing = sum(each_kept), [*each_passing, solving_bytes(tiling, settings)]
    overlays = (1 + len(settings.region or ())) * (1 + len(settings.redo or ())) - 1
    kept += overlays * pixels * PER_OVERLAID_PIXEL
    for level in tiling.touches[-1:]:
        kept += level.zoom**2 * pixels * PER_CLOSE_UP_PIXEL
        passing.append(level.zoom**2 * pixels * PER_CLOSE_UP_PIXEL_WHILE_PREPARING + FINDING_A_CROWD * (level.zoom > 2))
    pictures = [
        photo,
        *(painting for style in styles for painting in style.paintings),
        *(p for _, p in settings.images()),
    ]
    passing += [min(p.height * p.width, BLOCK_SIDE[device.type] ** 2) * p.channels * PER_VALUE_READ for p in pictures]
    # Pictures that are read by window stay open, and a masked photo may be so twice. The rest are read one at a time.
    windowed = [*masks, photo] if tiling.tile or masks or photo.has_alpha else []
    windowed += [photo] * bool(tiling.tile and masks and photo.stored_profile)
    reading = max(sum(picture.reading_bytes for picture in windowed), *(picture.reading_bytes for picture in pictures))
    host = reading + CODE * (not styles[0].is_prepared) + saving_bytes
    Budget(settings.memory_bytes, device).require(math.ceil(host), math.ceil(kept + max(passing)))


def _style_bytes(style: Style, tiling: Tiling, device_type: str, settings: PainterlySettings) -> tuple[float, float]:
    """Those that are kept, and those that are needed only while it is prepared."""
    places, method = lay_out(style.paintings, settings), method_for(settings)
    pixels = places[-1].bottom * max(at.width for at in places)
    patches, passing = min(settings.patches, pixels), 0.0
    components = [components_of(level, settings) + 2 * BROAD_COMPONENTS for level in method.levels]
    batch = min(BATCH_ELEMENTS[device_type], 8 * max(tiling.solved_pixels(settings.stride), pixels))
    kept: float = PER_VALUE_BATCHED * batch
    if settings.search == "grouped":
        kept += sum(4 * settings.groups * min(settings.shortlist, patches) * (count + 2) for count in components)
    if not style.is_prepared:
        kept += pixels * (method.channels + 1) * PER_ATLAS_PIXEL + sum(4 * patches * (n + 8) for n in components)
        kept += sum(24 * patches * each.shared_points * each.points for each in method.levels if each.has_fixed_rims)
        passing = pixels * PER_ATLAS_PIXEL_WHILE_PREPARING
    if method.has_surface:
        density = density_for(style.paintings, places, tiling.zoom, settings.most_zoom)
        if not (style.is_prepared and style.surface and style.surface.density == density):
            kept += density**2 * pixels * PER_SURFACE_PIXEL
            passing = max(passing, density**2 * pixels * PER_SURFACE_PIXEL_WHILE_PREPARING)
    return kept, passing


def solving_bytes(tiling: Tiling, settings: PainterlySettings) -> float:
    """The most that the solve of one tile holds."""
    method = method_for(settings)
    levels = max(
        tiling.solved_pixels(level.stride) * _level_bytes(level, method.channels, settings)
        + 12 * settings.patches * components_of(level, settings)  # a search holds the bank again, rounded
        for level in method.levels
    )
    return tiling.solved_pixels(settings.stride) * (method.channels + 1) * PER_SOLVED_PIXEL + levels


def _level_bytes(level: Level, channels: int, settings: PainterlySettings) -> float:
    """For each pixel of the canvas, if the photo calls for all of this level that it may."""
    labels = max(settings.candidates, 6)
    rims = 4 * channels * level.shared_points * level.points * (not level.has_fixed_rims or level.rounds > 1)
    network = 4 * labels * (2 * labels + rims + 24)
    merge = 8 * level.painted_size**2
    coverage = share_covered(level, settings) if settings.layers and level.number else 1
    return (
        coverage
        * (max(network, merge) + 20 * channels * level.points**2 + 16 * components_of(level, settings))
        / level.stride**2
    )
