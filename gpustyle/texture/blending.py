"""Drawing a texture whose seams fade, and whose patches meet in tone.

Each pixel is a weighted mean of what the T x T sites around it would put there, plus a smooth correction of tone. Away
from a seam all those sites agree, so the detail is the sample's own.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gpustyle.images.source_map import NO_SLOPE
from gpustyle.ops.chunks import chunks
from gpustyle.ops.resample import Taps, mix
from gpustyle.ops.window import Window
from gpustyle.texture.histogram import restored, survey, surveyed
from gpustyle.texture.layout import Drawing, Layout
from gpustyle.texture.normals import is_normal_map, normalised
from gpustyle.texture.positions import ROW, Raster, copied, position, take
from gpustyle.texture.tone import tone_correction


class Lines(NamedTuple):
    """The m lines of sites that n lines of pixels draw on, along one axis."""

    sites: Tensor  # [m]
    starts: Tensor  # [m]: where each begins, in pixels from the first of the n
    pixels: Tensor  # [n], from the first
    own: Tensor  # [n], into the m
    first: Tensor  # [n], into the m: the first of the T that have a say
    weights: Tensor  # [n, T]


class Blending(Drawing):
    def __init__(self, image: Tensor, layout: Layout, keeps_histogram: bool) -> None:
        super().__init__(image, layout)
        self.keeps_histogram = keeps_histogram and layout.slope != NO_SLOPE

    @property
    def taps(self) -> int:
        return math.ceil(2 * self.layout.feather / 2**self.layout.level)

    def render(self, window: Window) -> Tensor:  # -> [C, height, width]
        result = self.image.new_empty((self.channels, window.height, window.width))
        across = self._lines(np.arange(window.left, window.right), self.width)
        for rows in chunks(window.height, 2 * window.width, self.device):
            down = self._lines(window.top + np.arange(rows.start, rows.stop), self.height)
            result[:, rows] = self.finished(self._blended(self._restored, down, across))
        return result

    def finished(self, pixels: Tensor) -> Tensor:  # [C, h, w]
        return normalised(pixels) if self._is_normal_map else pixels.clamp_(0, 1)

    @functools.cached_property
    def _is_normal_map(self) -> bool:
        return is_normal_map(self._survey)

    @functools.cached_property
    def _tone(self) -> Tensor:  # [C, h, w], for each site
        return tone_correction(self.image, self._usable, self.layout)

    @functools.cached_property
    def _restored(self) -> Tensor:  # [C, h, w]
        if self._is_normal_map or not self.keeps_histogram:
            return self.image
        down, across = (self._lines(surveyed(length), length) for length in (self.height, self.width))
        drawn = self._blended(self.image, down, across)
        sources = _picked(self.layout.sources, down.sites[down.own], across.sites[across.own])
        within = position((down.pixels - down.starts[down.own])[:, None], across.pixels - across.starts[across.own])
        return restored(self.image, self._survey, drawn.flatten(1), copied(self.image, sources + within).flatten(1))

    @functools.cached_property
    def _survey(self) -> Tensor:  # [C, N]
        assert self.layout.usable is not None
        return survey(self.image, self.layout.usable)

    @functools.cached_property
    def _usable(self) -> Raster:
        assert self.layout.usable is not None
        return Raster(self.layout.usable[None], 0, False)

    def _blended(self, image: Tensor, down: Lines, across: Lines) -> Tensor:  # -> [C, n, n]
        # Sites of one patch have the same origin: the source that they would give the window's first pixel.
        origins = _picked(self.layout.sources, down.sites, across.sites) - position(down.starts[:, None], across.starts)
        places = (down.pixels * ROW).int()[:, None] + across.pixels.int()
        sources = _picked(origins, down.own, across.own).add_(places)
        pixels = copied(image, sources)

        least, most = origins.unfold(0, self.taps, 1).aminmax(dim=2)
        on_seam = least.unfold(1, self.taps, 1).amin(2) != most.unfold(1, self.taps, 1).amax(2)
        seam = _picked(on_seam, down.first, across.first).view(-1).nonzero()[:, 0]
        steps = torch.arange(self.taps, device=self.device)
        steps, flat = (steps[:, None] * origins.shape[1] + steps).view(-1, 1), pixels.view(self.channels, -1)
        for part in chunks(len(seam), 2 * len(steps), self.device):
            pixel = seam[part]
            row, column = pixel // places.shape[1], pixel % places.shape[1]
            first = take(down.first, row) * origins.shape[1] + take(across.first, column)
            theirs = take(origins.view(-1), first + steps).add_(take(places.view(-1), pixel))  # [T * T, S]
            theirs = torch.where(self._usable.at(pixel, theirs), theirs, take(sources.view(-1), pixel))
            weights = (take(down.weights, row).T[:, None] * take(across.weights, column).T).flatten(0, 1)
            own = flat.index_select(1, pixel)
            shares = copied(image, theirs).sub_(own[:, None]).mul_(weights).unflatten(1, (self.taps, self.taps))
            # Line by line, as a sum's order would change with the number of threads.
            own = functools.reduce(Tensor.add_, functools.reduce(Tensor.add_, shares.unbind(1)).unbind(1), own)
            flat.index_copy_(1, pixel, own)
        return pixels if self.layout.slope == NO_SLOPE else pixels.add_(self._corrections(down, across))

    def _corrections(self, down: Lines, across: Lines) -> Tensor:  # -> [C, n, n]
        tone = self._tone.index_select(1, down.sites).index_select(2, across.sites).permute(2, 0, 1)
        taps = torch.arange(self.taps, device=self.device)
        columns, rows = (Taps(0, len(each.sites), each.first[:, None] + taps, each.weights) for each in (across, down))
        return mix(mix(tone, columns).permute(2, 1, 0), rows).transpose(0, 1)

    def _lines(self, pixels: np.ndarray, length: int) -> Lines:
        """For these rising pixels of an axis of `length`."""
        level, spacing = self.layout.level, 1 << self.layout.level
        total, start = -(-length >> level), pixels[0]
        lines = np.arange((start >> level) - self.taps, (pixels[-1] >> level) + self.taps + 1)
        laps, sites = np.divmod(lines, total) if self.layout.domain.cyclic else (0, lines.clip(0, total - 1))
        starts = laps * length + sites * spacing
        # On a torus the last block may be cut short, so a pixel is placed by the centres of the blocks around it.
        centres = (
            starts + np.minimum(spacing, length - sites * spacing) / 2 if np.ndim(laps) else (lines + 0.5) * spacing
        )
        place, reach = np.interp(pixels + 0.5, centres, np.arange(len(lines))), self.layout.feather / spacing
        first = np.floor(place - reach).astype(np.int64) + 1
        weights = _weights(first[:, None] + np.arange(self.taps) - place[:, None], reach)
        tables = sites, starts - start, pixels - start, (pixels >> level) - lines[0], first, weights
        return Lines(*(torch.from_numpy(table).to(self.device) for table in tables))


def _weights(distances: np.ndarray, reach: float) -> np.ndarray:  # in sites
    """A tent, widened by a box. Whatever the reach, it keeps a ramp straight."""
    half = max(reach - 1, 1e-3)
    before, after = (np.clip(distances + end, -1, 1) for end in (-half, half))
    return ((after - before - (after * abs(after) - before * abs(before)) / 2) / (2 * half)).astype(np.float32)


def _picked(table: Tensor, rows: Tensor, columns: Tensor) -> Tensor:  # [h, w], [n], [m] -> [n, m]
    if len(rows) < len(table):
        return table.index_select(0, rows).gather(1, columns.expand(len(rows), -1))
    return table.gather(1, columns.expand(len(table), -1)).index_select(0, rows)
