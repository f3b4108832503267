"""The Python interface to painting a clip."""

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from gpustyle.bundled import with_built_ins
from gpustyle.cluster import check_cluster, open_cluster
from gpustyle.devices import choose_device, describe_device
from gpustyle.errors import GpustyleError
from gpustyle.images.picture import Picture
from gpustyle.painterly.api import Paintings
from gpustyle.progress import Progress, no_progress
from gpustyle.settings.definition import check_values
from gpustyle.settings.video import VideoSettings
from gpustyle.video.clip import Clip
from gpustyle.video.inputs import Inputs
from gpustyle.video.job import Job
from gpustyle.video.matte import check_mask
from gpustyle.video.paint import ShotPainter
from gpustyle.video.shots import Remainder
from gpustyle.video.workspace import open_workspace
from gpustyle.video.write import Output


@dataclass(frozen=True)
class PaintedVideo:
    path: Path
    height: int
    width: int
    frames: int
    shots: list[range]
    resumed: int  # frames that an earlier run had painted
    painted_on: str


def paint_video(
    clip: str | os.PathLike[str],
    painting: Paintings = None,
    *,
    output: str | os.PathLike[str],
    progress: Progress = no_progress,
    workers: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> PaintedVideo:
    """Repaint a video or a folder of frames. If the same call was stopped before, it carries on from there."""
    resolved = VideoSettings.resolve(**with_built_ins(check_values(VideoSettings, settings)))
    check_cluster(workers, scheduler)
    device = choose_device(resolved.device)
    inputs = Inputs(clip, painting, resolved)
    destination = Output(output, inputs.paths)

    frames = Clip(inputs.reader, partial(progress, "reading"))
    _check_keyframes(resolved, frames)
    mask = inputs.mask if isinstance(inputs.mask, Picture | None) else Clip(inputs.mask, partial(progress, "reading"))
    if mask is not None:
        check_mask(mask, frames)
    painter = ShotPainter(frames, inputs.paintings, inputs.settings)
    writer = destination.writer(frames, painter.size, resolved)

    # Any further worker would have no shot to paint.
    workers = workers and min(workers, len(frames.shots))
    with open_cluster(workers if workers != 1 else None, scheduler, resolved.device) as cluster:
        own = inputs.settings
        if cluster and own.device == "auto":
            own = replace(own, device=cluster.common_device() if scheduler else device.type)
        label = inputs.label(destination.suffix, own.device.partition(":")[0] if cluster else device.type)
        with open_workspace(destination.path, label) as workspace:
            job = Job(frames, inputs.paintings, own, mask, writer, workspace, None if cluster else painter)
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
