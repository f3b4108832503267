"""A prepared painting: for each level, the patches that blocks choose among."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from kornia.contrib import extract_tensor_patches
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images.picture import Picture
from gpustyle.ops.chunks import chunks
from gpustyle.ops.orientation import axes_across
from gpustyle.ops.sampling import Pyramid, upright
from gpustyle.painterly.atlas import Atlas
from gpustyle.painterly.brushes import octaves_skipped
from gpustyle.painterly.brushwork import Brushwork
from gpustyle.painterly.lattice import Level, levels_of
from gpustyle.painterly.palette import bareness
from gpustyle.painterly.patterns import Match, PatternMatch, ToneMatch
from gpustyle.painterly.surface import Surface
from gpustyle.settings.painterly import PainterlySettings


@dataclass(frozen=True)
class Shelf:
    """One level's patches."""

    level: Level
    match: Match
    reach: float  # how far from its centre a patch may read the atlas
    flaws: Pyramid | None  # the cost, for each point, of a patch centred anywhere in the atlas
    placements: Tensor  # [M, 3, 2]
    descriptors: Tensor  # [M, D]
    penalties: Tensor  # [M], added to every distance
    variation: float  # the usual contrast among a patch's points


class Library:
    def __init__(self, paintings: Sequence[Picture], settings: PainterlySettings, device: torch.device) -> None:
        self.atlas, self.settings = Atlas(paintings, settings, device), settings
        self._usable_area = int(self.atlas.usable.count_nonzero())
        self._surface: Surface | None = None
        # Where a mask leaves no room for the largest patches, painting starts at a finer level.
        self.shelves: list[Shelf] = []
        for level in reversed(levels_of(settings)):
            if (shelf := self._stock(level)) is None:
                break
            self.shelves.insert(0, shelf)
        if not self.shelves:
            cause = "its transparency" if settings.painting_mask is None else "painting_mask"
            raise GpustyleError(f"{paintings[0].name}: {cause} leaves no area large enough to paint with")

    @functools.cached_property
    def brushwork(self) -> Brushwork:
        return Brushwork(self.atlas.pyramid, self.atlas.usable, octaves_skipped(self.settings))

    def surface(self, zoom: float) -> Surface:
        """For outputs `zoom` times the size of the solve. The last one is kept."""
        if self._surface is None or self._surface.zoom != Surface.rounded(zoom):
            self._surface = None
            self._surface = Surface(self.atlas, zoom)
        return self._surface

    def _stock(self, level: Level) -> Shelf | None:
        atlas, settings = self.atlas, self.settings
        step = max(math.ceil(math.sqrt(self._usable_area / settings.patches)), level.size // level.points // 2, 1)
        y, x = (
            torch.arange(0, max(side - level.size + 1, 0), step, device=atlas.device) for side in atlas.usable.shape
        )
        centres = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).flatten(0, 1) + level.size / 2
        # A patch that turns sweeps a circle, and is read between pixels.
        reach = level.painted_size / math.sqrt(2) + 2 if settings.turn else level.painted_size / 2
        kept = atlas.is_clear(centres, reach).nonzero()[:, 0]
        if not len(kept):
            return None
        placements = self._turned(centres[kept], level) if settings.turn else upright(centres[kept])

        components = level.points**2 if settings.search == "exact" else settings.dimensions
        match: Match
        if settings.match == "tone":
            match, flaws = ToneMatch(level, components, bareness(atlas.swatches)), self._flaws(level)
        else:
            match, flaws = PatternMatch(level, components, atlas.device), None
        if settings.turn or level.points < level.size:
            parts = chunks(len(kept), 8 * level.points**2, atlas.device)
            patches = (atlas.pyramid.patches(placements[part], level.size, level.points) for part in parts)
            descriptors, penalties = map(torch.cat, zip(*map(match.describe, patches), strict=True))
        else:
            described = map(match.describe, self._patch_grid(level, step, len(y), len(x)))
            descriptors, penalties = (torch.cat(column)[kept] for column in zip(*described, strict=True))

        if flaws:
            penalties += flaws.at(placements[:, 2])[:, 0]
        variation = float(descriptors[:, 1 : min(components, level.points**2)].norm(dim=1).median())
        return Shelf(level, match, reach, flaws, placements, descriptors, penalties, variation)

    def _patch_grid(self, level: Level, step: int, rows: int, columns: int) -> Iterator[Tensor]:  # [N, C, size²]
        """The upright patches at every `step`, a few rows at a time."""
        image = self.atlas.pyramid.image[None, :, :, : (columns - 1) * step + level.size]
        for part in chunks(rows, columns * level.size**2, image.device):
            strip = image[:, :, part.start * step : (part.stop - 1) * step + level.size]
            yield extract_tensor_patches(strip, level.size, step)[0].flatten(2)

    def _turned(self, centres: Tensor, level: Level) -> Tensor:  # [M, 2] -> [M, 3, 2]
        """Turn each patch so that its strokes run down it, and every other one so that they run up."""
        axes = axes_across(self.brushwork.flow.at(centres, level.flow_width))
        axes[1::2] *= -1
        return torch.cat([axes, centres[:, None]], 1)

    def _flaws(self, level: Level) -> Pyramid:
        motifs, dullness = self.brushwork.flaws.octave_for(level.stride)[:, None]
        cost = level.brush.motif_cost * motifs + level.brush.dullness_cost * dullness
        return Pyramid(cost, self.atlas.pyramid.extent)
