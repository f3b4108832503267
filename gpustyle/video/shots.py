"""Getting every shot of a job painted, here or on workers, and saying how far that has come."""

import functools
import threading
from collections.abc import Callable

from gpustyle.cluster import Cluster
from gpustyle.video.job import Job

_WATCH_SECONDS = 0.5


class Remainder:
    """The frames that this run has to paint. Progress counts only those, so that the time remaining is right."""

    def __init__(self, job: Job, progress: Callable[[float], None]) -> None:
        self._job, self._progress = job, progress
        saved = {shot: job.workspace.shot(shot).saved_frames for shot in job.clip.shots}
        self.resumed = sum(saved.values())
        self._reached = {shot: float(frames) for shot, frames in saved.items() if frames < len(shot)}
        self._painted, self._lock = 0.0, threading.Lock()

    def paint(self, cluster: Cluster | None) -> None:
        self._progress(0.0)
        if cluster:
            self._paint_on(cluster)
        else:
            for shot in self._reached:
                self._job.paint(shot, functools.partial(self._report, shot))
        self._progress(1.0)

    def _paint_on(self, cluster: Cluster) -> None:
        unfinished, has_ended = dict.fromkeys(sorted(self._reached, key=len, reverse=True)), threading.Event()

        def watch() -> None:
            while not has_ended.wait(_WATCH_SECONDS):
                for shot in list(unfinished)[: 2 * cluster.size]:  # they are begun in order
                    self._report(shot, self._job.workspace.shot(shot).told())

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            for shot, _ in cluster.map(self._job.paint, list(unfinished)):
                del unfinished[shot]
                self._report(shot, 1.0)
        finally:
            has_ended.set()
            watcher.join()

    def _report(self, shot: range, done: float) -> None:
        with self._lock:
            if (gain := done * len(shot) - self._reached[shot]) > 0:
                self._reached[shot] += gain
                self._painted += gain
                self._progress(min(self._painted / (len(self._job.clip) - self.resumed), 1.0))
