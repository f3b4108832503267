"""One photo to paint: what belongs to the whole picture, and the plan for any window of it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.images.picture import Picture
from gpustyle.ops.orientation import spread_out
from gpustyle.ops.window import Window
from gpustyle.painterly.candidates import Searches
from gpustyle.painterly.canvas import Canvas
from gpustyle.painterly.glaze import glaze
from gpustyle.painterly.layout import Layout
from gpustyle.painterly.library import Library
from gpustyle.painterly.palette import SWATCHES, Palette, swatches
from gpustyle.painterly.solve import Observer, solve
from gpustyle.painterly.subject import prepare_subject
from gpustyle.progress import Stopwatch
from gpustyle.settings.painterly import PainterlySettings

SURVEY_WINDOWS, SURVEY_SIDE = 5, 192  # a tiled photo is surveyed through this many windows a side, of this size


@dataclass(frozen=True)
class Plan:
    """A solved window."""

    window: Window
    image: Tensor  # [3, H, W], YCbCr
    canvas: Canvas  # which patch lies where
    calm: Tensor  # [1, h, w]
    energy: Tensor  # []


class Job:
    def __init__(
        self, photo: Picture, masks: dict[str, Picture], library: Library, settings: PainterlySettings, timed: Stopwatch
    ) -> None:
        self.photo, self.masks, self.library, self.settings, self.timed = photo, masks, library, settings, timed
        self.device, self.layout = library.atlas.device, Layout(photo, settings)
        self._palette: Palette | None = None
        self._searches: Searches = {}
        if self.layout.tile:
            self._survey()

    def plan(self, tile: Window, observer: Observer) -> Plan:
        """Solve one of the layout's tiles, and its halo."""
        window = self.layout.with_halo(tile)
        where = self.device, self.layout.working, None if window == self.layout.whole else window
        with self.timed("read"):
            pixels = self.photo.read(*where)
            finer = self.masks["detail_mask"].read_mask(*where) if "detail_mask" in self.masks else None
        with self.timed("palette"):
            palette = self._palette or self._fit_palette(pixels)
            subject = prepare_subject(window, tile, _colours(pixels), finer, palette, self.library, self.settings)
        solution = solve(subject, self.library, self._searches, self.settings, self.timed, observer)
        with self.timed("glaze"):
            image = glaze(solution.canvas.pyramid, subject, self.settings)
        return Plan(window, image, solution.canvas, subject.calm, solution.energy)

    def _fit_palette(self, pixels: Tensor) -> Palette | None:  # [3 or 4, H, W]
        if self.settings.match == "pattern" and not self.settings.palette:
            return None
        shown = pixels[3] > 0.5 if len(pixels) == 4 else torch.ones_like(pixels[0], dtype=torch.bool)
        return Palette(swatches(pixels[:3], shown, SWATCHES), self.library.atlas.swatches)

    def _survey(self) -> None:
        """Fit the palette and the searches once for all tiles, on a mosaic of windows from all over the photo."""
        size = self.layout.working
        height, width = (min(SURVEY_SIDE, side) for side in size)
        tops, lefts = (
            [room * (2 * step + 1) // (2 * SURVEY_WINDOWS) for step in range(SURVEY_WINDOWS)]
            for room in (size[0] - height, size[1] - width)
        )
        with self.timed("read"):
            rows = [[self.photo.read(self.device, size, Window(y, x, height, width)) for x in lefts] for y in tops]
            mosaic = torch.cat([torch.cat(row, 2) for row in rows], 1)
        self._palette = self._fit_palette(mosaic)
        whole = Window(0, 0, *mosaic.shape[1:])
        subject = prepare_subject(whole, whole, _colours(mosaic), None, self._palette, self.library, self.settings)
        self._searches = solve(subject, self.library, {}, self.settings, self.timed, Observer()).searches


def _colours(pixels: Tensor) -> Tensor:  # [3 or 4, H, W] -> [3, H, W]
    """Transparent parts take the colours near them. Left black, they would give a cut-out a dark fringe."""
    if len(pixels) == 3:
        return pixels
    colours, alpha = pixels.split(3)
    sums, weights = spread_out(torch.cat([colours * alpha, alpha]), share=0.25).split(3)
    return torch.where(alpha > 0, colours, sums / weights.clamp(min=1e-20))
