"""The Python interface to painting."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, overload

import numpy as np
from torch import Tensor

from gpustyle.bundled import DEFAULT, painting_path, with_built_ins
from gpustyle.compositing import Composite, check_selects, output_bit_depth
from gpustyle.devices import choose_device
from gpustyle.errors import GpustyleError
from gpustyle.images.formats import check_pixel_limit
from gpustyle.images.picture import ImageLike, Picture, Size, open_picture
from gpustyle.memory import with_retry
from gpustyle.ops.modes import plain_torch
from gpustyle.painterly.footprint import Style, require_memory
from gpustyle.painterly.history import History
from gpustyle.painterly.masks import check_shapes, opened_images
from gpustyle.painterly.painted import Painted
from gpustyle.painterly.parts import Part, for_region, identity, parts_of
from gpustyle.painterly.plan import Overlay
from gpustyle.painterly.render.canvas import Canvas
from gpustyle.painterly.result import PainterlyResult
from gpustyle.painterly.solve.lattice import Blocks
from gpustyle.painterly.solve.loop import Observer
from gpustyle.painterly.solver import CostFunction, Solver
from gpustyle.painterly.source.prepare import Source, prepare_source
from gpustyle.painterly.stages import Stages
from gpustyle.painterly.tiling import Tiling
from gpustyle.progress import Progress, Stopwatch, no_progress
from gpustyle.settings.definition import check_values, ungrouped
from gpustyle.settings.painterly import PainterlySettings

Paintings: TypeAlias = "ImageLike | Sequence[ImageLike] | None"
Photos: TypeAlias = "list[ImageLike] | tuple[ImageLike, ...]"
MOST_PAINTINGS = 32


class Painter:
    """Paints any number of photos with one painting, or several as one style. A built-in name serves as a path.

    It keeps the outcome of each stage for the next call. Threads may share it: their solves take turns.
    """

    def __init__(self, painting: Paintings = None, *, cost: CostFunction | None = None, **settings: Any) -> None:
        self.settings, self._given, self._cost = PainterlySettings.resolve(**settings), ungrouped(settings), cost
        self.device = choose_device(self.settings.device)
        painting = DEFAULT.path if painting is None else painting
        sources: Sequence[Any] = painting if isinstance(painting, list | tuple) else [painting]
        if not 1 <= len(sources) <= MOST_PAINTINGS:
            raise GpustyleError(f"a style takes from 1 to {MOST_PAINTINGS} paintings, not {len(sources)}")
        sources = [painting_path(each) if isinstance(each, str | os.PathLike) else each for each in sources]
        self._paintings = [open_picture(source, "painting") for source in sources]
        self._stages = Stages()

    @overload
    def __call__(self, photo: Photos, progress: Progress = ..., **settings: Any) -> list[PainterlyResult]: ...
    @overload
    def __call__(self, photo: ImageLike, progress: Progress = ..., **settings: Any) -> PainterlyResult: ...
    def __call__(
        self, photo: Any, progress: Progress = no_progress, *, cost: CostFunction | None = None, **settings: Any
    ) -> PainterlyResult | list[PainterlyResult]:
        """Paint a photo, or each of a list or an [N, C, H, W] batch. `settings` override the painter's own."""
        resolved, cost = self._resolve(settings), cost or self._cost
        if cost is not None and not callable(cost):
            raise GpustyleError(f"cost must be a function of the candidates, not {cost!r}")
        is_batch = isinstance(photo, np.ndarray | Tensor) and photo.ndim == 4 and len(photo) > 1
        if not (is_batch or isinstance(photo, list | tuple)):
            return self._paint(open_picture(photo, "photo"), resolved, cost, progress)
        pictures = [open_picture(each, "photo") for each in photo]  # so that a bad one is refused before any work
        return [
            self._paint(picture, resolved, cost, _share_of(progress, number, len(pictures)))
            for number, picture in enumerate(pictures)
        ]

    def paint_frame(self, frame: Picture, history: History) -> PainterlyResult:
        """For `paint_video`: one frame of a shot."""
        return self._paint(frame, self._resolve({}), self._cost, no_progress, history)

    def check(self, photo: ImageLike, saving_bytes: int = 0, **settings: Any) -> None:
        """Refuse a photo that cannot be painted, or that leaves less than `saving_bytes` for an encoder."""
        with self._stages.lock:
            self._check(open_picture(photo, "photo"), self._resolve(settings), saving_bytes)

    def output_size(self, photo: ImageLike, **settings: Any) -> Size:
        """The height and width that a call would give, without solving. It refuses a bad setting as that would."""
        size = Tiling(open_picture(photo, "photo"), self._resolve(settings)).output
        check_pixel_limit(*size, "the output")
        return size

    def _resolve(self, settings: dict[str, Any]) -> PainterlySettings:
        return PainterlySettings.resolve(
            **with_built_ins(check_values(PainterlySettings, self._given | ungrouped(settings)))
        )

    def _check(self, photo: Picture, settings: PainterlySettings, saving_bytes: int = 0) -> PainterlySettings:
        """Returns the settings with their images opened."""
        check_pixel_limit(*Tiling(photo, settings).output, "the output")
        settings = replace(settings, **opened_images({name: settings.value_of(name) for name, _ in settings.images()}))
        check_shapes(photo, self._paintings[0], settings)
        for mask in settings.mask, *(row[0] for row in (*(settings.region or ()), *(settings.redo or ()))):
            check_selects(mask)
        styles = {None: self._paintings} | {identity(painting): [painting] for _, painting in settings.region or ()}
        self._stages.prune(styles, len(settings.redo or ()))
        held = []
        for key, paintings in styles.items():
            stages, own = self._stages.branch(key, 0), settings if key is None else for_region(settings)
            held.append(Style(paintings, stages.has("source", _source_key(own)), stages.latest("surface")))
        require_memory(photo, held, saving_bytes, settings)
        return settings

    def _paint(
        self,
        photo: Picture,
        settings: PainterlySettings,
        cost: CostFunction | None,
        progress: Progress,
        history: History | None = None,
    ) -> PainterlyResult:
        timed, device = Stopwatch(), choose_device(settings.device)

        def solver(paintings: Sequence[Picture], own: PainterlySettings, stages: Stages, number: int = 0) -> Solver:
            def prepared() -> Source:
                with timed("prepare"):
                    return prepare_source(paintings, own, device)

            source = stages.get("source", _source_key(own), prepared)
            return Solver(photo, source, own, cost, timed, history and history.of_part(number))

        def overlay(number: int, part: Part) -> Overlay:
            painting = part.painting(opened)
            stages = self._stages.branch(*(branch := (identity(painting), part.attempt)))
            found = solver([painting] if painting else self._paintings, part.settings(opened), stages, number)
            first = 0 if part.region is None else len(self._paintings) + part.region
            return Overlay(found.plan(found.tiling.whole, Observer(), stages), part.mask, first, branch)

        @plain_torch()
        def paint() -> Painted:
            ground = solver(self._paintings, opened, self._stages)
            overlays = itertools.starmap(overlay, enumerate(parts_of(opened, ground.tiling.canvas, device), 1))
            return Painted(ground, _Reporter(progress, settings.levels), self._stages, overlays)

        with self._stages.lock:
            opened = self._check(photo, settings)
            progress("solving", 0.0)
            rendering = Composite(with_retry(paint), photo, opened.mask)
        progress("solving", 1.0)
        return PainterlyResult(
            rendering,
            settings=settings,
            inputs=[photo, *self._paintings],
            stopwatch=timed,
            bit_depth=output_bit_depth(settings.bit_depth, photo, settings.mask),
            dpi=(settings.print_dpi, settings.print_dpi) if settings.print_dpi else photo.dpi,
            can_resume=cost is None,
        )


@overload
def stylize(
    photo: Photos, painting: Paintings = ..., progress: Progress = ..., **settings: Any
) -> list[PainterlyResult]: ...
@overload
def stylize(
    photo: ImageLike, painting: Paintings = ..., progress: Progress = ..., **settings: Any
) -> PainterlyResult: ...
def stylize(
    photo: Any, painting: Paintings = None, progress: Progress = no_progress, **settings: Any
) -> PainterlyResult | list[PainterlyResult]:
    """Repaint `photo` with the brushwork of `painting`. To paint again and again, use a `Painter`."""
    return Painter(painting, **settings)(photo, progress)


def _source_key(settings: PainterlySettings) -> object:
    images = settings.painting_mask, *(row[0] for row in settings.guide or ())
    return settings.painting_key(), choose_device(settings.device), [image and image.digest() for image in images]


def _share_of(progress: Progress, number: int, count: int) -> Progress:
    return lambda job, done: progress(job, (number + done) / count)


@dataclass
class _Reporter(Observer):
    progress: Progress
    levels: int

    def level(self, blocks: Blocks, canvas: Canvas) -> None:
        self.progress("solving", (blocks.level.number + 1) / (self.levels + 1))
