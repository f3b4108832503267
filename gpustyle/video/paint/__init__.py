"""Painting one shot, frame by frame."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images.picture import ImageLike
from gpustyle.painterly.api import Painter
from gpustyle.painterly.tiling import Tiling
from gpustyle.settings.video import VideoSettings
from gpustyle.video.clip import Clip


class Span(NamedTuple):
    frames: list[Tensor]  # the next few, in order: uint8 sRGB [H, W, 3] on the host, at the output's size
    checkpoint: Callable[[], dict]  # to be called before the next span is asked for


class ShotPainter:
    def __init__(self, clip: Clip, paintings: Sequence[ImageLike], settings: VideoSettings) -> None:
        """`paintings` is empty if the user named none."""
        if settings.keyframe:
            raise GpustyleError("keyframes cannot be carried by painting frame by frame")
        self._clip, self._painter = clip, Painter(list(paintings) or None, **settings.for_frames())
        first = clip.picture(0)
        self._painter.check(first)
        self.size = Tiling(first, settings).output

    def paint(
        self, shot: range, scratch: Path, checkpoint: dict | None, progress: Callable[[float], None]
    ) -> Iterator[Span]:
        """From the shot's start, or from just after the span whose checkpoint is given. The spans are the same."""
        start = checkpoint["done"] if checkpoint else 0
        for done, frame in enumerate(self._clip.frames(shot[start:]), start + 1):
            painted = torch.from_numpy(np.asarray(self._painter(frame)))
            progress(done / len(shot))
            yield Span([painted], {"done": done}.copy)
