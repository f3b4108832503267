"""A plan at one size, a window at a time."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gpustyle.images.picture import Size
from gpustyle.ops.colour import to_rgb
from gpustyle.ops.resample import Resized, resample_columns, taps
from gpustyle.ops.sampling import look_up, point_of
from gpustyle.ops.window import Window
from gpustyle.painterly.render.bristles import REACH, Grain
from gpustyle.painterly.render.canvas import Canvas
from gpustyle.painterly.render.drawing import Drawing
from gpustyle.painterly.render.overpainting import Border
from gpustyle.painterly.render.surface import ENOUGH, Surface
from gpustyle.painterly.render.touches import Touches
from gpustyle.painterly.source.atlas import Scans
from gpustyle.painterly.strokes import Strokes
from gpustyle.settings.painterly import PainterlySettings

Sources = tuple[Tensor, Tensor]  # which painting, [h, w], and where in its own pixels, [2, h, w]


class CanvasView:
    """The canvas itself, resized."""

    def __init__(self, canvas: Canvas, glazed: Tensor, scans: Scans, size: Size) -> None:
        self._scans = scans
        self.size, self._canvas, self.render = size, canvas, Resized(to_rgb(glazed), size)

    def sources(self, window: Window) -> Sources:
        canvas, (height, width) = self._canvas, self._canvas.paint.extent
        y, x = (
            (torch.arange(first, last, device=canvas.owner.device) + 0.5) * scale
            for first, last, scale in (
                (window.top, window.bottom, height / self.size[0]),
                (window.left, window.right, width / self.size[1]),
            )
        )
        points = torch.stack(torch.meshgrid(x, y, indexing="xy"))
        return self._scans.locate(point_of(canvas.transforms[:, :, look_up(canvas.owner, points)], points))


class PaintView:
    """The strokes, drawn from the scans. Far beyond what those hold, the drawing is enlarged and given a grain."""

    def __init__(
        self, drawing: Drawing, touches: Sequence[Strokes], surface: Surface, size: Size, settings: PainterlySettings
    ) -> None:
        self.size, self._drawing, self._surface, self._settings = size, drawing, surface, settings
        height, width = canvas = drawing.wash.shape[1], drawing.wash.shape[2]
        zoom = max(size) / max(canvas)
        finest = min(max(ENOUGH * surface.density, *(1.5 * each.level.zoom for each in touches), 1), settings.most_zoom)
        self._drawn, self._has_grain = size, zoom > 1.25 * finest and finest < settings.most_zoom
        if not 1 <= zoom <= 1.25 * finest:
            zoom = min(max(zoom, 1), finest)
            self._drawn = round(height * zoom), round(width * zoom)
        firmness = drawing.firmness.clamp(max=min(zoom, surface.density) * settings.look.join_sharpness)
        self._smooth = Resized(torch.cat([drawing.wash, firmness]), self._drawn)
        self._touches = [Touches(touches, canvas, each, surface, settings.look) for each in (self._drawn, size)]

    def render(self, window: Window) -> Tensor:  # -> RGB [3, h, w]
        if self._drawn == self.size:
            return to_rgb(self._paint(window))
        device = self._drawing.wash.device
        rows = taps(self._drawn[0], self.size[0], window.top, window.height, device)
        columns = taps(self._drawn[1], self.size[1], window.left, window.width, device)
        needed = Window(rows.start, columns.start, rows.length, columns.length)
        around = needed.grow(REACH * self._has_grain).intersect(Window(0, 0, *self._drawn))
        paint, inner = self._paint(around), needed.relative_to(around)
        image = resample_columns(torch.stack(to_rgb(inner.crop(paint)).mT.unbind(), 2), rows, columns)
        if self._has_grain:
            places = rows.sources[:, 1] + inner.top, columns.sources[:, 1] + inner.left
            image += Grain(paint[:1], self._settings.look).marks(*places, window)
        return image

    def sources(self, window: Window) -> Sources:
        points = self._drawing.sources(self._surface, self.size, window)
        return self._surface.scans.locate(self._touches[1].trace_over(points, window))

    def _paint(self, window: Window) -> Tensor:  # -> YCbCr [3, h, w]
        smooth = self._smooth(window)
        paint = self._drawing.paint(self._surface, self._drawn, window, smooth[3]).add_(smooth[:3])
        return self._touches[0].lay_over(paint, window)


class Overpainted:
    """One view, with parts of others over it."""

    def __init__(self, ground: "View", parts: Sequence[tuple["View", Border, int]]) -> None:
        """Each part comes with the number of its first painting."""
        self.size: Size = ground.size
        self._ground, self._parts = ground, parts

    def render(self, window: Window) -> Tensor:  # -> RGB [3, h, w]
        image = self._ground.render(window)
        for view, border, _ in self._parts:
            if border.reaches(window):
                paint = view.render(window)
                image.lerp_(paint, border.cover(paint, window))
        return image

    def sources(self, window: Window) -> Sources:
        paintings, points = self._ground.sources(window)
        for view, border, number in self._parts:
            shows, (own, places) = border.cover(view.render(window), window) > 0.5, view.sources(window)
            paintings, points = torch.where(shows, own + number, paintings), torch.where(shows, places, points)
        return paintings, points


View = CanvasView | PaintView | Overpainted
