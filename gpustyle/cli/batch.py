"""Doing the jobs of `stylize`. Where memory allows, the next photo is decoded and the last output encoded meanwhile."""

import itertools
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from gpustyle.cli.encoders import Encoders
from gpustyle.cli.failures import Failures
from gpustyle.cli.jobs import Job
from gpustyle.errors import GpustyleError
from gpustyle.images.picture import Picture, open_picture
from gpustyle.memory import TooLittleMemory
from gpustyle.painterly.api import Painter
from gpustyle.painterly.result import PainterlyResult
from gpustyle.progress import Progress
from gpustyle.rendering import MapWindows

_ROOM = 4  # for each byte of work in the background, since rendering may take three quarters of what is spare
_SHARES = {"solving": (0.0, 0.5), "rendering": (0.5, 0.9), "saving": (0.9, 1.0)}  # of one picture's time


class _StyleError(Exception):
    """Carries an error that every other photo would meet too."""


class Batch:
    def __init__(
        self, painter: Painter, jobs: Sequence[Job], failures: Failures, bar: Progress, map_windows: MapWindows | None
    ) -> None:
        self._painter, self._jobs, self._failures, self._map_windows = painter, jobs, failures, map_windows
        self._progress = {job.output: _share_of(bar, number, len(jobs)) for number, job in enumerate(jobs)}
        self._reader, self._encoders = ThreadPoolExecutor(1), Encoders()
        self._decoding: dict[Path, Future[Picture]] = {}
        self.written: list[Job] = []
        self.ideal_scan_side = 0

    def paint(self) -> None:
        by_photo = [list(jobs) for _, jobs in itertools.groupby(self._jobs, lambda job: job.photo)]
        try:
            with self._reader, self._encoders:
                for jobs, coming in itertools.zip_longest(by_photo, (jobs[0] for jobs in by_photo[1:])):
                    with self._failures.of(jobs[0].photo):
                        self._paint_photo(jobs, coming)
                    self._failures.report()
        except _StyleError as error:
            raise error.args[0] from None
        finally:
            self._failures.report()

    def _paint_photo(self, jobs: Sequence[Job], coming: Job | None) -> None:
        picture = self._open(jobs[0])
        if coming and self._has_room(picture, jobs[0], coming.reading_bytes):
            self._decoding[coming.photo] = self._reader.submit(_decoded, coming.photo)
        for job in jobs:
            if self._encoders.needed_bytes and not self._has_room(picture, job):
                self._encoders.wait()
            self._paint_job(job, picture, self._progress[job.output])

    def _open(self, job: Job) -> Picture:
        """Where memory is short, pixels that were decoded ahead are let go, so that they are not counted twice."""
        if job.photo in self._decoding and self._has_room(picture := self._decoding.pop(job.photo).result(), job):
            return picture
        return open_picture(job.photo, "photo")

    def _paint_job(self, job: Job, picture: Picture, progress: Progress) -> None:
        result, drawn = self._solve(job, picture, progress), ExitStack()
        self.ideal_scan_side = max(self.ideal_scan_side, result.ideal_scan_side or 0)
        write = drawn.enter_context(result.drawn(job.output, progress, self._map_windows))

        def encode(progress: Progress) -> None:
            with self._failures.of(job.photo), drawn:
                write(progress)
                self.written.append(job)

        if job.figures or job is self._jobs[-1]:
            encode(progress)
        else:
            self._encoders.start(encode, job.encoder_bytes)
        if job.figures:
            result.explain(job.figures)

    def _solve(self, job: Job, picture: Picture, progress: Progress) -> PainterlyResult:
        try:
            return self._painter(picture, progress, **job.settings)
        except GpustyleError as error:
            if isinstance(error, TooLittleMemory) or picture.name in str(error):
                raise
            raise _StyleError(error) from None

    def _has_room(self, picture: Picture, job: Job, reading_bytes: int = 0) -> bool:
        """For this job beside the encoders that are running, and the reading of another photo."""
        try:
            self._painter.check(picture, job.encoder_bytes + _ROOM * (self._encoders.needed_bytes + reading_bytes))
        except TooLittleMemory:
            return False
        return True


def _decoded(photo: Path) -> Picture:
    picture = open_picture(photo, "photo")
    picture.decode_ahead()
    return picture


def _share_of(bar: Progress, number: int, count: int) -> Progress:
    """One picture has a bar for each activity. Several have one for all."""

    def progress(activity: str, done: float) -> None:
        start, end = _SHARES[activity]
        bar(f"{count:,} pictures", (number + start + done * (end - start)) / count)

    return bar if count == 1 else progress
