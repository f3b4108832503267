"""Growing the textures of several runs as one batch, since a small texture alone leaves a GPU idle."""

from collections.abc import Iterable, Iterator

import torch

import gpustyle
from gpustyle.errors import GpustyleError
from gpustyle.experiments.jobs import Job
from gpustyle.images.picture import Picture, open_picture
from gpustyle.ops.chunks import BATCH_ELEMENTS
from gpustyle.result import Result


def grow_together(job: Job, sample: Picture, coming: Iterable[Job], device: torch.device) -> dict[str, Result]:
    """By key: the job's texture, and those of the next jobs that differ from it only in their sample's pixels."""
    settings, samples = job.run.settings, {job.key: sample}
    # A waiting texture holds its sample and its sources. Under a set budget, that memory may be needed.
    if settings.memory is None and not sample.has_alpha:
        height, width = settings.output_size(sample.height, sample.width)
        room = BATCH_ELEMENTS[device.type] // max(height * width, sample.height * sample.width)
        samples.update(mate for _, mate in zip(range(room - 1), _alike(job, sample, coming), strict=False))
    return dict(zip(samples, gpustyle.synthesize(list(samples.values()), **job.run.values), strict=True))


def _alike(job: Job, sample: Picture, coming: Iterable[Job]) -> Iterator[tuple[str, Picture]]:
    """It stops before any job that could fail where `job` does not, so that a bad sample fails its own row alone."""
    for other in coming:
        if other.run.values != job.run.values:
            return
        try:
            picture = open_picture(other.run.inputs[0].path, "sample")
            if picture.has_alpha or (picture.height, picture.width) != (sample.height, sample.width):
                return
            picture.read(torch.device("cpu"))
        except GpustyleError:
            return
        yield other.key, picture
