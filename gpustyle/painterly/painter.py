"""The Python interface to painting."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from gpustyle.compositing import Composite, output_bit_depth
from gpustyle.devices import choose_device
from gpustyle.errors import GpustyleError
from gpustyle.images.formats import check_pixel_limit
from gpustyle.images.picture import ImageLike, open_picture
from gpustyle.memory import with_retry
from gpustyle.ops.modes import plain_torch
from gpustyle.painterly.canvas import Canvas
from gpustyle.painterly.footprint import require_memory
from gpustyle.painterly.job import Job
from gpustyle.painterly.lattice import Blocks
from gpustyle.painterly.layout import Layout
from gpustyle.painterly.library import Library
from gpustyle.painterly.masks import open_masks
from gpustyle.painterly.render import Painted
from gpustyle.painterly.solve import Observer
from gpustyle.progress import Progress, Stopwatch, no_progress
from gpustyle.result import Result
from gpustyle.settings.painterly import PainterlySettings

Paintings: TypeAlias = "ImageLike | Sequence[ImageLike]"
MOST_PAINTINGS = 32


class PainterlyResult(Result):
    rendering: Composite[Painted]

    @property
    def ideal_scan_side(self) -> int | None:
        """If the painting's scan had to be enlarged much, the long side of one that would not need it."""
        enlargement = self.rendering.paint.scan_enlargement
        side = max(max(painting.height, painting.width) for painting in self.inputs[1:])
        return math.ceil(side * enlargement / 100) * 100 if enlargement > 2.5 else None

    def explain(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Solve again, and write the paper's figures: edges, distance, blocks, each level's canvas, and energy."""
        from gpustyle.painterly.explain import explain

        with plain_torch():
            return with_retry(lambda: explain(self.rendering.paint.job, Path(folder), self.input_paths))


class Painter:
    """Paints any number of photos with one painting, or several as one style. The first call prepares the painting."""

    def __init__(self, painting: Paintings, **settings: Any) -> None:
        self.settings, self._given = PainterlySettings.resolve(**settings), settings
        self.device = choose_device(self.settings.device)
        sources: Sequence[Any] = painting if isinstance(painting, list | tuple) else [painting]
        if not 1 <= len(sources) <= MOST_PAINTINGS:
            raise GpustyleError(f"a style takes from 1 to {MOST_PAINTINGS} paintings, not {len(sources)}")
        self._paintings = [open_picture(source, "painting") for source in sources]
        self._library: Library | None = None
        self._library_key: object = None

    def __call__(self, photo: ImageLike, progress: Progress = no_progress, **settings: Any) -> PainterlyResult:
        """Paint a photo. `settings` override the painter's own for this call."""
        resolved = PainterlySettings.resolve(**self._given | settings)
        picture, timed = open_picture(photo, "photo"), Stopwatch()
        self.check(picture, **settings)
        progress("solving", 0.0)

        @plain_torch()
        def paint() -> Composite[Painted]:
            if self._library is None:
                with timed("prepare"):
                    self._library = Library(self._paintings, resolved, choose_device(resolved.device))
            job = Job(picture, open_masks(picture, resolved, "mask", "detail_mask"), self._library, resolved, timed)
            return Composite(Painted(job, _Reporter(progress, resolved.levels)), picture, job.masks.get("mask"))

        rendering = with_retry(paint)
        progress("solving", 1.0)
        inputs, bit_depth = [picture, *self._paintings], output_bit_depth(resolved.bit_depth, picture, resolved.mask)
        return PainterlyResult(
            rendering, settings=resolved, inputs=inputs, stopwatch=timed, bit_depth=bit_depth, dpi=picture.dpi
        )

    def check(self, photo: ImageLike, saving_bytes: int = 0, **settings: Any) -> None:
        """Refuse a photo that cannot be painted, or that leaves less than `saving_bytes` for an encoder."""
        resolved, picture = PainterlySettings.resolve(**self._given | settings), open_picture(photo, "photo")
        barring = open_masks(self._paintings[0], resolved, "painting_mask").values()
        if (key := (resolved.painting_key(), *(mask.digest() for mask in barring))) != self._library_key:
            self._library, self._library_key = None, key
        check_pixel_limit(*Layout(picture, resolved).output, "the output")
        masks = open_masks(picture, resolved, "mask", "detail_mask").values()
        require_memory(picture, list(masks), self._paintings, self._library is not None, saving_bytes, resolved)


def stylize(
    photo: ImageLike, painting: Paintings, progress: Progress = no_progress, **settings: Any
) -> PainterlyResult:
    """Repaint `photo` with the brushwork of `painting`. To paint many photos, use a `Painter`."""
    return Painter(painting, **settings)(photo, progress)


@dataclass
class _Reporter(Observer):
    progress: Progress
    levels: int

    def level(self, blocks: Blocks, canvas: Canvas) -> None:
        self.progress("solving", (blocks.level.number + 1) / (self.levels + 1))
