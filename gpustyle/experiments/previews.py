"""The JPEGs that the report shows of a run. They are made from pixels, so no input's metadata follows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from torch import Tensor

from gpustyle.experiments.folder import Folder
from gpustyle.experiments.run import Input, Run
from gpustyle.experiments.views import fit, on_white
from gpustyle.images.atomic import atomic_write
from gpustyle.images.encode import quantise
from gpustyle.images.picture import Picture, Size
from gpustyle.ops.window import Window

LONGEST_BEFORE = 4096
_STRIP_ROWS = 512


class Previews:
    """Making one does the tensor work, and `write` then suits any thread. Runs share the previews of their inputs."""

    def __init__(
        self,
        folder: Folder,
        run: Run,
        subject: Picture,
        output_size: Size,
        thumbnail: Tensor,
        sources: Sequence[Tensor],
    ) -> None:  # thumbnail and each source: [3, h, w]
        def place(source: Input, size: Sequence[int]) -> Path:
            return folder.previews / f"{source.sha256:.16}-{size[1]}x{size[0]}.jpg"

        # The slider shows a photo at the output's size, and a sample at its own, tiled.
        is_sample = bool(run.paths("sample", "example"))
        size = fit((subject.height, subject.width) if is_sample else output_size, LONGEST_BEFORE)
        own, before = folder.previews / f"{run.key}.jpg", place(run.inputs[0], size)
        inputs = run.inputs_for("painting", "sample", "example")
        shared = {place(each, view.shape[1:]): view for each, view in zip(inputs, sources, strict=True)}
        self._listing = {
            "thumbnail": folder.name_of(own),
            "before": folder.name_of(before),
            "sources": [folder.name_of(path) for path in shared],
            **({"sample_width": subject.width} if is_sample else {}),
        }
        missing = {own: thumbnail} | {path: view for path, view in shared.items() if not path.exists()}
        self._pixels = {path: quantise(view, 8) for path, view in missing.items()}
        if not before.exists():  # whole and as floats, it could take more memory than the solve
            strips = Window(0, 0, *size).split(_STRIP_ROWS, size[1])
            views = (on_white(subject.read(thumbnail.device, size, strip)) for strip in strips)
            self._pixels[before] = np.concatenate([quantise(view, 8) for view in views])

    def write(self) -> dict[str, Any]:
        """Return the `previews` of the run's record."""
        for path, pixels in self._pixels.items():
            with atomic_write(path) as partial:
                PIL.Image.fromarray(pixels).save(partial, quality=90)
        return self._listing
