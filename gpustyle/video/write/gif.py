"""Writing a GIF."""

import itertools
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from gpustyle.images.atomic import atomic_write
from gpustyle.images.picture import Size
from gpustyle.video.clip import Clip
from gpustyle.video.threads import read_ahead
from gpustyle.video.write.folder import FolderWriter
from gpustyle.video.write.palette import Palette
from gpustyle.video.write.writer import AddFrame, MissingPiece

_TICK = Fraction(1, 100)
_SHORTEST = 2  # ticks. Browsers slow down a frame that asks for less
_SAMPLED_FRAMES = 32


class GifWriter:
    """One palette serves every frame, so the frames wait as PNG until all are painted."""

    def __init__(self, path: Path, clip: Clip, size: Size) -> None:
        self.size, self._path, self._clip, self._frames = size, path, clip, FolderWriter(path, clip, size, None)
        if left_out := len(clip) - sum(1 for _ in self._schedule()):
            warnings.warn(f"a GIF plays at most 50 frames a second, so {path} leaves out {left_out:,}", stacklevel=1)

    def piece(self, folder: Path, first: int) -> AbstractContextManager[AddFrame]:
        return self._frames.piece(folder, first)

    def join(self, folder: Path, progress: Callable[[float], None]) -> None:
        def read(number: int) -> np.ndarray:  # -> [H, W, 4]
            pixels = cv2.imdecode(np.fromfile(folder / self._frames.name_of(number), np.uint8), cv2.IMREAD_UNCHANGED)
            assert pixels is not None
            return cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA)

        count, plays = len(self._clip), self._clip.survey.plays
        if not all((folder / self._frames.name_of(number)).exists() for number in range(count)):
            raise MissingPiece(self._path)
        palette = Palette(map(read, range(0, count, math.ceil(count / _SAMPLED_FRAMES))))
        schedule = list(self._schedule())
        options = {"loop": str(-1 if plays == 1 else max(plays - 1, 0)), "final_delay": str(schedule[-1][2])}
        with atomic_write(self._path) as partial, av.open(str(partial), "w", "gif", container_options=options) as gif:
            stream = gif.add_stream("gif", time_base=_TICK)
            assert isinstance(stream, av.VideoStream)
            (stream.cctx.height, stream.cctx.width), stream.cctx.pix_fmt = self.size, "pal8"
            indexed = read_ahead(palette.indices(read(number)) for number, _, _ in schedule)
            for (number, start, _), indices in zip(schedule, indexed, strict=True):
                progress(number / count)
                frame = av.VideoFrame.from_ndarray((indices, palette.argb), "pal8")
                frame.pts, frame.time_base = start, _TICK
                gif.mux(stream.encode(frame))
            gif.mux(stream.encode(None))

    def _schedule(self) -> Iterator[tuple[int, int, int]]:
        """The number, start and duration of each frame that is shown."""
        survey, start = self._clip.survey, 0
        for number, time in enumerate(itertools.islice(survey.times, 1, None)):
            end = round((time - survey.times[0]) * survey.tick / _TICK)
            if end - start >= _SHORTEST or (start == 0 and number == len(self._clip) - 1):
                yield number, start, max(end - start, _SHORTEST)
                start = end
