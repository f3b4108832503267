"""The steps from a clip to its output. Whatever can be refused is refused before any painting."""

import os
from dataclasses import replace
from functools import partial

from gpustyle.cluster import open_cluster
from gpustyle.devices import choose_device, describe_device
from gpustyle.errors import GpustyleError
from gpustyle.images.picture import Picture
from gpustyle.progress import Progress
from gpustyle.settings.video import VideoSettings
from gpustyle.video.clip import Clip
from gpustyle.video.inputs import Inputs
from gpustyle.video.job import Job
from gpustyle.video.matte import check_mask
from gpustyle.video.paint import ShotPainter
from gpustyle.video.result import PaintedVideo
from gpustyle.video.shots import Remainder
from gpustyle.video.workspace import open_workspace
from gpustyle.video.write import Output


def run(
    inputs: Inputs, output: str | os.PathLike[str], progress: Progress, workers: int | None, scheduler: str | None
) -> PaintedVideo:
    settings, device = inputs.settings, choose_device(inputs.settings.device)
    destination = Output(output, inputs.paths)

    frames = Clip(inputs.reader, partial(progress, "reading"))
    _check_keyframes(settings, frames)
    given = inputs.mask
    mask = given if isinstance(given, Picture | None) else Clip(given, partial(progress, "reading the mask"))
    if mask is not None:
        check_mask(mask, frames)
    painter = ShotPainter(frames, inputs.paintings, settings)
    writer = destination.writer(frames, painter.size, inputs)

    # Any further worker would have no shot to paint.
    workers = workers and min(workers, len(frames.shots))
    with open_cluster(workers if workers != 1 else None, scheduler, settings.device) as cluster:
        if cluster and settings.device == "auto":
            settings = replace(settings, device=cluster.common_device() if scheduler else device.type)
        label = inputs.label(destination.suffix, settings.device.partition(":")[0] if cluster else device.type)
        with open_workspace(destination.path, label) as workspace:
            job = Job(frames, inputs.paintings, settings, mask, writer, workspace, None if cluster else painter)
            del painter
            remainder = Remainder(job, partial(progress, "painting"))
            remainder.paint(cluster)
            writer.join(workspace.pieces, partial(progress, "saving"))
        painted_on = f"{cluster.size} workers" if cluster else describe_device(device)
    progress("saving", 1.0)
    return PaintedVideo(destination.path, *writer.size, len(frames), frames.shots, remainder.resumed, painted_on)


def _check_keyframes(settings: VideoSettings, clip: Clip) -> None:
    for frame, _ in settings.keyframe or ():
        if frame >= len(clip):
            raise GpustyleError(f"keyframe {frame} is not in {clip.name}, whose frames are 0 to {len(clip) - 1}")
