"""A prepared painting: for each level, the patches that blocks choose among."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from kornia.contrib import extract_tensor_patches
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images.picture import Picture
from gpustyle.ops.chunks import chunks
from gpustyle.ops.orientation import axes_across, doubled_gradient
from gpustyle.ops.sampling import Pyramid, upright
from gpustyle.painterly.atlas import Atlas
from gpustyle.painterly.lattice import Level, levels_of
from gpustyle.painterly.patterns import Match, match_for
from gpustyle.painterly.surface import Surface
from gpustyle.settings.painterly import PainterlySettings
from gpustyle.painterly.tune import X


@dataclass(frozen=True)
class Shelf:
    """One level's patches."""

    level: Level
    match: Match
    reach: float  # how far from its centre a patch may read the atlas
    placements: Tensor  # [M, 3, 2]
    descriptors: Tensor  # [M, D]
    penalties: Tensor  # [M], added to every distance


class Library:
    def __init__(self, paintings: Sequence[Picture], settings: PainterlySettings, device: torch.device) -> None:
        self.atlas = Atlas(paintings, settings, device)
        self._surface: tuple[float, Surface] | None = None
        self._usable_area = int(self.atlas.usable.sum())
        flow = Pyramid(doubled_gradient(self.atlas.pyramid.octave(X.flow_oct)[:1]), self.atlas.pyramid.extent) if settings.turn else None
        shelves = [self._shelf(level, flow, settings) for level in levels_of(settings)]
        # Where masks leave no room for the largest patches, painting starts at a finer level.
        self.shelves: list[Shelf] = []
        while shelves and (shelf := shelves.pop()):
            self.shelves.insert(0, shelf)
        if not self.shelves:
            why = "painting_mask and transparency" if settings.painting_mask is not None else "transparent parts"
            raise GpustyleError(f"{paintings[0].name}: its {why} leave nothing large enough to paint with")

    def surface(self, zoom: float) -> Surface:
        """For outputs `zoom` times the size of the solve. Zooms are rounded, so that like photos share one."""
        zoom = 2 ** (round(4 * math.log2(zoom)) / 4)
        if not self._surface or self._surface[0] != zoom:
            self._surface = zoom, Surface(self.atlas, zoom)
        return self._surface[1]

    def _shelf(self, level: Level, flow: Pyramid | None, settings: PainterlySettings) -> Shelf | None:
        device = self.atlas.usable.device
        step = max(math.ceil(math.sqrt(self._usable_area / settings.patches)), 1)
        height, width = self.atlas.usable.shape
        x, y = (torch.arange(0, max(side - level.size + 1, 0), step, device=device) for side in (width, height))
        centres = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1) + level.size / 2  # [rows, columns, 2]
        # A patch that turns sweeps a circle, and is read between pixels.
        reach = level.size / math.sqrt(2) + 1 if flow else level.size / 2
        kept = self.atlas.is_clear(centres, reach).flatten().nonzero()[:, 0]
        if not len(kept):
            return None
        match = match_for(level, settings, device)
        placements = upright(centres.flatten(0, 1)[kept])
        if flow:
            placements = _turned(placements, flow, level)
        if flow or level.points < level.size:
            parts = chunks(len(kept), 8 * level.points**2, device)
            described = [match.describe(self.atlas.pyramid.patches(placements[p], level.size, level.points)) for p in parts]
            descriptors, penalties = map(torch.cat, zip(*described, strict=True))
        else:
            described = [match.describe(patches) for patches in self._patch_grid(level, step, len(y), len(x))]
            descriptors, penalties = (torch.cat(column)[kept] for column in zip(*described, strict=True))
        return Shelf(level, match, reach, placements, descriptors, penalties)

    def _patch_grid(self, level: Level, step: int, rows: int, columns: int):
        """The upright patches at every `step`, a few rows at a time, as [N, C, size²]."""
        image = self.atlas.pyramid.image
        for part in chunks(rows, columns * level.size**2, image.device):
            strip = image[None, :, part.start * step : (part.stop - 1) * step + level.size, : (columns - 1) * step + level.size]
            yield extract_tensor_patches(strip, level.size, step)[0].flatten(2)


def _turned(placements: Tensor, flow: Pyramid, level: Level) -> Tensor:  # [M, 3, 2]
    """Turn each patch so that its strokes run down it. Four poses do that, and they are dealt out in turn."""
    axes = axes_across(flow.at(placements[:, 2], max(level.stride >> X.flow_oct, X.min_flow)))
    pose = torch.arange(len(placements), device=placements.device)
    signs = 1 - 2 * torch.stack([pose % 2, pose // 2 % 2], 1)
    return torch.cat([axes * signs[..., None], placements[:, 2:]], 1)
