"""The JPEGs that the report shows of a run. They are made from pixels, so no input's metadata follows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import PIL.Image
from torch import Tensor

from gpustyle.experiments.folder import Folder
from gpustyle.experiments.jobs import Job
from gpustyle.experiments.views import fit, whole_view
from gpustyle.images.atomic import atomic_write
from gpustyle.images.encode import quantise
from gpustyle.images.picture import Picture, Size

LONGEST_BEFORE = 4096


class Previews:
    """Making one does the tensor work, and `write` then suits any thread. Runs share the previews of their inputs."""

    def __init__(
        self,
        folder: Folder,
        job: Job,
        subject: Picture,
        output_size: Size,
        thumbnail: Tensor,
        sources: Sequence[Tensor],
    ) -> None:  # thumbnail and each source: [3, h, w]
        def place(source: Path, size: Sequence[int]) -> Path:
            return folder.previews / f"{job.hashes[source]!s:.16}-{size[1]}x{size[0]}.jpg"

        # The slider shows a photo at the output's size, and a sample at its own, tiled.
        is_sample = bool(job.run.paths("sample"))
        size = fit((subject.height, subject.width) if is_sample else output_size, LONGEST_BEFORE)
        own, before = folder.previews / f"{job.key}.jpg", place(job.run.inputs[0].path, size)
        paths = job.run.paths("painting", "sample")
        shared = {place(path, view.shape[1:]): view for path, view in zip(paths, sources, strict=True)}
        self._listing = {
            "thumbnail": folder.name_of(own),
            "before": folder.name_of(before),
            "sources": [folder.name_of(path) for path in shared],
            **({"sample_width": subject.width} if is_sample else {}),
        }
        missing = {own: thumbnail} | {path: view for path, view in shared.items() if not path.exists()}
        if not before.exists():
            missing[before] = whole_view(subject, thumbnail.device, size)
        self._pixels = {path: quantise(view, 8) for path, view in missing.items()}

    def write(self) -> dict[str, Any]:
        """Return the `previews` of the run's record."""
        for path, pixels in self._pixels.items():
            with atomic_write(path) as partial:
                PIL.Image.fromarray(pixels).save(partial, quality=90)
        return self._listing
