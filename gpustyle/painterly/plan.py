"""A solved picture: its strokes, and the way from them to pixels."""

import dataclasses
import functools
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from torch import Tensor

from gpustyle.images.picture import Size
from gpustyle.images.rectangle import Rectangle, window_in
from gpustyle.ops.modes import plain_torch
from gpustyle.ops.window import Window
from gpustyle.painterly.method import method_for
from gpustyle.painterly.render.canvas import Canvas
from gpustyle.painterly.render.drawing import Drawing
from gpustyle.painterly.render.glaze import glaze
from gpustyle.painterly.render.overpainting import Border
from gpustyle.painterly.render.surface import Surface, density_for
from gpustyle.painterly.render.view import CanvasView, Overpainted, PaintView, View
from gpustyle.painterly.source.atlas import Atlas
from gpustyle.painterly.stages import Stages, key_for
from gpustyle.painterly.strokes import Strokes
from gpustyle.painterly.target.prepare import Target
from gpustyle.settings.painterly import PainterlySettings


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """Strokes, the paintings that they come from, and the target that they lie on. Pixels follow from these alone."""

    padded_strokes: tuple[Strokes, ...]  # with those that only fill a level's capacity
    target: Target
    atlas: Atlas
    settings: PainterlySettings
    size: Size  # of the output
    overlays: tuple["Overlay", ...] = ()  # the regions and the redone spots

    @property
    def canvas_size(self) -> Size:
        return self.target.paint.extent

    @functools.cached_property
    def strokes(self) -> list[Strokes]:
        """For each level that has any, from coarse to fine."""
        used = (strokes[strokes.is_used] for strokes in self.padded_strokes)
        return [strokes for strokes in used if len(strokes)]

    @property
    def energy(self) -> float:
        return sum(float(strokes.costs.cpu().double().sum()) for strokes in self.padded_strokes)

    def with_strokes(self, strokes: Iterable[Strokes]) -> "Plan":
        return dataclasses.replace(self, padded_strokes=tuple(strokes))

    @plain_torch()
    def render(self, window: Rectangle | None = None, size: Size | None = None) -> Tensor:  # -> RGB [3, h, w]
        """A window of the picture at any size. By default, all of it at the output's."""
        view, part = self._viewed(size, window)
        return view.render(part).clamp_(0, 1)

    @plain_torch()
    def sources(self, window: Rectangle | None = None, size: Size | None = None) -> tuple[Tensor, Tensor]:
        """For each pixel's top stroke: which painting it is from, [h, w], and the point in that painting, [2, h, w]."""
        view, part = self._viewed(size, window)
        return view.sources(part)

    def view(self, size: Size, stages: Stages) -> View:
        """`stages` keeps the scans from one view to the next."""
        own = self._own_view(size, stages)
        parts = [
            (plan._own_view(size, stages.branch(*branch)), Border(mask, plan.glazed, size, plan.canvas), first)
            for plan, mask, first, branch in self.overlays
        ]
        return Overpainted(own, parts) if parts else own

    def _own_view(self, size: Size, stages: Stages) -> View:
        atlas, settings = self.atlas, self.settings
        if not method_for(settings).has_surface:
            return CanvasView(self.canvas, self.glazed, atlas.scans, size)
        density = density_for(atlas.paintings, atlas.places, max(size) / max(self.canvas_size), settings.most_zoom)
        key = atlas, density, key_for("surface", settings)
        surface = stages.get("surface", key, lambda: Surface(atlas, density, settings.look))
        touches = [strokes for strokes in self.padded_strokes if strokes.level.zoom > 1]
        finish = self.canvas, key_for("glaze", settings)
        drawing = stages.get("drawing", finish, lambda: Drawing(self.canvas, self.glazed, atlas, settings.look))
        return PaintView(drawing, touches, surface, size, settings)

    @functools.cached_property
    def canvas(self) -> Canvas:
        canvas = Canvas.bare(self.target, method_for(self.settings).levels)
        for strokes in self.padded_strokes:
            if len(strokes) and strokes.level.zoom == 1:
                canvas = canvas.with_strokes(strokes, self.atlas, self.settings)
        return canvas

    @functools.cached_property
    def glazed(self) -> Tensor:  # YCbCr [3, H, W]
        return glaze(self.canvas, self.atlas, self.settings)

    def with_overlays(self, overlays: Iterable["Overlay"]) -> "Plan":
        return dataclasses.replace(self, overlays=tuple(overlays)).knowing(self.canvas, self.glazed)

    def knowing(self, canvas: Canvas, glazed: Tensor) -> "Plan":
        """A solve has drawn these already."""
        vars(self).update(canvas=canvas, glazed=glazed)
        return self

    def _viewed(self, size: Size | None, window: Rectangle | None) -> tuple[View, Window]:
        height, width = size or self.size
        part = window_in(window or (0, 0, height, width), height, width)
        if (view := vars(self).get("latest_view")) is None or view.size != (height, width):
            view = vars(self)["latest_view"] = self.view((height, width), Stages())
        return view, part


class Overlay(NamedTuple):
    plan: Plan
    mask: Tensor  # [H, W], on the canvas
    first_painting: int  # a region's is numbered after the picture's own
    branch: tuple[Hashable | None, int]  # of the stages that keep its scan
