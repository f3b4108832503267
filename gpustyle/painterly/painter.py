"""The Python interface to painting."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from gpustyle.devices import choose_device
from gpustyle.errors import GpustyleError
from gpustyle.images.picture import ImageLike, open_picture
from gpustyle.painterly.canvas import Canvas
from gpustyle.painterly.footprint import require_memory
from gpustyle.painterly.job import Job
from gpustyle.painterly.lattice import Blocks
from gpustyle.painterly.library import Library
from gpustyle.painterly.render import Painted
from gpustyle.painterly.solve import Observer
from gpustyle.progress import Progress, Stopwatch, no_progress
from gpustyle.result import Result
from gpustyle.settings.painterly import PainterlySettings


class PainterlyResult(Result):
    rendering: Painted

    def explain(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Solve again, and write the paper's figures: edges, distance, blocks, each level's canvas, and energy."""
        from gpustyle.painterly.explain import explain

        return explain(self.rendering.job, Path(folder), self.input_paths)


class Painter:
    """Prepares one painting, or several as one style, and then paints any number of photos."""

    def __init__(self, painting: "ImageLike | Sequence[ImageLike]", **settings: Any) -> None:
        self.settings = PainterlySettings.resolve(**settings)
        self.device = choose_device(self.settings.device)
        sources = painting if isinstance(painting, list | tuple) else [painting]
        if not sources:
            raise GpustyleError("the list of paintings is empty")
        self._paintings = [open_picture(source, "painting") for source in sources]
        self._given = settings
        self._prepared: tuple[PainterlySettings, Library] | None = None

    def __call__(self, photo: ImageLike, progress: Progress = no_progress, **settings: Any) -> PainterlyResult:
        """Paint a photo. `settings` override the painter's own for this call."""
        resolved = PainterlySettings.resolve(**self._given | settings)
        device, picture, timed = choose_device(resolved.device), open_picture(photo, "photo"), Stopwatch()
        with torch.no_grad():
            progress("solving", 0.0)
            if not self._prepared or self._prepared[0].painting_key() != resolved.painting_key():
                self._prepared = None
                require_memory(picture, self._paintings, resolved, device)
                with timed("prepare"):
                    self._prepared = resolved, Library(self._paintings, resolved, device)
            else:
                require_memory(picture, [], resolved, device)
            job = Job(picture, self._prepared[1], resolved, timed)
            rendering = Painted(job, _Reporter(progress, resolved.levels))
            progress("solving", 1.0)
        return PainterlyResult(
            rendering,
            settings=resolved,
            inputs=[picture, *self._paintings],
            stopwatch=timed,
            bit_depth=resolved.bit_depth,
            dpi=picture.dpi,
        )


def stylize(
    photo: ImageLike, painting: "ImageLike | Sequence[ImageLike]", progress: Progress = no_progress, **settings: Any
) -> PainterlyResult:
    """Repaint `photo` with the brushwork of `painting`. To paint many photos, use a `Painter`."""
    return Painter(painting, **settings)(photo, progress)


@dataclasses.dataclass
class _Reporter(Observer):
    progress: Progress
    levels: int

    def level(self, blocks: Blocks, canvas: Canvas) -> None:
        self.progress("solving", (blocks.level.number + 1) / (self.levels + 1))
