"""A window of the photo on the canvas, and what is found in it whatever the painting."""

import functools

import torch
from torch import Tensor

from gpustyle.ops.colour import to_ycc
from gpustyle.ops.faces import find_faces
from gpustyle.ops.orientation import spread_out
from gpustyle.ops.sampling import Pyramid, constant, resize
from gpustyle.ops.window import Window
from gpustyle.painterly.history import History
from gpustyle.painterly.statistics import Swatches, clutter_of, pick_swatches


class Photo:
    def __init__(
        self, pixels: Tensor, window: Window, canvas_height: int, overview_octave: int, history: History | None = None
    ) -> None:
        """`pixels` are RGB, [3 or 4, H, W], at the canvas's scale or twice that."""
        self.pixels, self.window, self.overview_octave = pixels, window, overview_octave
        self._history = history
        self._span = window.top / canvas_height, window.bottom / canvas_height
        self.opaque = opaque(pixels)
        self.colours = Pyramid(to_ycc(resize(self.opaque, (window.height, window.width))))

    @functools.cached_property
    def overview(self) -> Pyramid:
        return self.colours.from_octave(self.overview_octave)

    @functools.cached_property
    def clutter(self) -> Tensor:  # [1, h, w]
        return clutter_of(self.overview)

    @functools.cached_property
    def swatches(self) -> Swatches:
        if self._history:
            return self._history.swatches
        shown = self.pixels[3] > 0.5 if len(self.pixels) == 4 else None
        return Swatches(pick_swatches(self.overview, self.clutter, shown))

    @functools.cached_property
    def faces(self) -> Tensor:  # [5, F]: x, y, width, height and confidence
        scale = self.window.height / self.pixels.shape[1]
        found = find_faces(self.opaque).mul(constant((*[scale] * 4, 1), 2, self.pixels.device))
        return self._history.faces(found, self.colours.extent) if self._history else found

    def heights(self, rows: int) -> Tensor:  # [rows], from 0 at the top of the whole picture to 1 at its foot
        return torch.linspace(*self._span, rows, device=self.pixels.device)


def opaque(pixels: Tensor) -> Tensor:  # [3 or 4, H, W] -> [3, H, W]
    """Transparent parts take the colours near them. Left black, they would give a cut-out a dark fringe."""
    if len(pixels) == 3:
        return pixels
    colours, alpha = pixels.split(3)
    sums, weights = spread_out(torch.cat([colours * alpha, alpha]), share=0.25).split(3)
    return torch.where(alpha > 0, colours, sums / weights.clamp(min=1e-20))
