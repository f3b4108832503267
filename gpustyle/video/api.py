"""The Python interface to painting a clip. It can be imported without the video extra."""

import os
from importlib.util import find_spec
from typing import Any

from gpustyle.bundled import with_built_ins
from gpustyle.cluster import check_cluster
from gpustyle.errors import missing_extra
from gpustyle.painterly.api import Paintings
from gpustyle.progress import Progress, no_progress
from gpustyle.settings.definition import check_values
from gpustyle.settings.video import VideoSettings
from gpustyle.video.result import PaintedVideo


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
    if not (find_spec("av") and find_spec("cv2")):
        raise missing_extra("video", "video")
    from gpustyle.video.inputs import Inputs
    from gpustyle.video.run import run

    return run(Inputs(clip, painting, resolved), output, progress, workers, scheduler)
