"""One photo to paint: its sizes, what belongs to the whole picture, and the plan for any window of it."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.images.picture import Picture, Size, open_picture
from gpustyle.ops.colour import to_ycc
from gpustyle.ops.sampling import Pyramid
from gpustyle.ops.window import Window
from gpustyle.painterly.candidates import Searches
from gpustyle.painterly.canvas import Canvas
from gpustyle.painterly.glaze import glaze
from gpustyle.painterly.library import Library
from gpustyle.painterly.masks import check_fits
from gpustyle.painterly.palette import SWATCHES, Palette, swatches
from gpustyle.painterly.solve import Observer, solve
from gpustyle.painterly.subject import prepare_subject
from gpustyle.progress import Stopwatch
from gpustyle.settings.painterly import PainterlySettings

TILE = 960  # a solve on the output's own pixels goes tile by tile, on a partition that nothing can change
HALO = 2  # blocks solved beyond a tile, so that it agrees with its neighbours
SURVEY = (6, 4)  # a survey of a tiled photo takes this many windows a side, each of this many blocks a side


@dataclass(frozen=True)
class Plan:
    """A solved window."""

    window: Window
    image: Tensor  # [3, H, W], YCbCr
    canvas: Canvas  # which patch lies where
    energy: Tensor  # []


class Layout:
    """The sizes of a job, which follow from the photo's header alone."""

    def __init__(self, photo: Picture, settings: PainterlySettings) -> None:
        sides = (photo.height, photo.width)
        self.output = _scaled(sides, settings.size / max(sides)) if settings.size else sides
        # The cap keeps the area of a thin strip bounded once its short side is padded out to a block.
        scale = min(settings.resolution / math.sqrt(math.prod(sides)), 8 * settings.resolution / max(sides))
        self.working = _scaled(sides, scale) if settings.resolution else self.output
        self.whole = Window(0, 0, *self.working)
        self.halo = HALO * settings.stride
        tile = TILE // settings.stride * settings.stride
        fits = settings.resolution or math.prod(self.working) <= (tile + 2 * self.halo) ** 2
        self.tile = None if fits else tile
        self.tiles = [self.whole] if fits else self.whole.split(tile, tile)
        self.zoom = math.sqrt(math.prod(self.output) / math.prod(self.working))
        self.solved_pixels = math.prod(self.working) if fits else (tile + 2 * self.halo) ** 2

    def with_halo(self, tile: Window) -> Window:
        return tile.grow(self.halo).intersect(self.whole)


class Job:
    def __init__(self, photo: Picture, library: Library, settings: PainterlySettings, timed: Stopwatch) -> None:
        self.photo, self.library, self.settings, self.timed = photo, library, settings, timed
        self.device, self.layout = library.atlas.device, Layout(photo, settings)
        self.mask, self._detail_mask = (photo_mask(photo, settings, name) for name in ("mask", "detail_mask"))
        self._palette: Palette | None = None
        self._searches: Searches = {}
        if self.layout.tile:
            self._survey()

    def plan(self, window: Window, observer: Observer) -> Plan:
        """Solve a window of the picture, at the scale of the solve."""
        size, part = self.layout.working, None if window == self.layout.whole else window
        with self.timed("read"):
            pixels = self.photo.read(self.device, size, part)
            finer = self._detail_mask.read_mask(self.device, size, part) if self._detail_mask else None
        with self.timed("palette"):
            palette = self._palette or self._fit_palette(pixels)
            subject = prepare_subject(window, pixels[:3], finer, palette, self.library, self.settings)
        solution = solve(subject, self.library, self._searches, self.settings, self.timed, observer)
        with self.timed("glaze"):
            return Plan(
                window, glaze(solution.canvas.pyramid, subject, self.settings), solution.canvas, solution.energy
            )

    def _fit_palette(self, pixels: Tensor) -> Palette | None:  # [3 or 4, H, W]
        if self.settings.match == "pattern" and not self.settings.palette:
            return None
        shown = pixels[3] > 0.5 if len(pixels) == 4 else torch.ones_like(pixels[0], dtype=torch.bool)
        return Palette(swatches(pixels[:3], shown, SWATCHES), self.library.atlas.swatches)

    def _survey(self) -> None:
        """Fit the palette and the searches once, on a mosaic of windows from all over the photo."""
        count, side = SURVEY[0], SURVEY[1] * self.settings.stride
        height, width = (min(side, whole) for whole in self.layout.working)
        tops, lefts = (
            [(whole - part) * (2 * step + 1) // (2 * count) for step in range(count)]
            for whole, part in zip(self.layout.working, (height, width), strict=True)
        )
        with self.timed("read"):
            windows = [[Window(top, left, height, width) for left in lefts] for top in tops]
            rows = [
                torch.cat([self.photo.read(self.device, self.layout.working, w) for w in row], 2) for row in windows
            ]
            mosaic = torch.cat(rows, 1)
        self._palette = self._fit_palette(mosaic)
        whole = Window(0, 0, *mosaic.shape[1:])
        subject = prepare_subject(whole, mosaic[:3], None, self._palette, self.library, self.settings)
        self._searches = solve(subject, self.library, {}, self.settings, self.timed, Observer()).searches


def photo_mask(photo: Picture, settings: PainterlySettings, name: str) -> Picture | None:
    if (source := getattr(settings, name)) is None:
        return None
    mask = open_picture(source, name)
    check_fits(mask, photo)
    return mask


def _scaled(sides: Size, scale: float) -> Size:
    return max(round(sides[0] * scale), 1), max(round(sides[1] * scale), 1)
