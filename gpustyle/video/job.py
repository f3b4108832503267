"""Painting shots into the pieces of an output, from wherever the last run stopped."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
from filelock import FileLock

from gpustyle.devices import choose_device
from gpustyle.errors import GpustyleError
from gpustyle.images.picture import Picture
from gpustyle.images.working_files import discard
from gpustyle.ops.modes import plain_torch
from gpustyle.settings.video import VideoSettings
from gpustyle.video.clip import Clip
from gpustyle.video.matte import Compositor
from gpustyle.video.paint import ShotPainter, Span
from gpustyle.video.threads import Backlog
from gpustyle.video.workspace import ShotFolder, Workspace, serialised
from gpustyle.video.write.writer import Writer

PIECE_FRAMES = 48  # the fewest between two checkpoints. A count, since a clock would give other pieces each time
_WAITING_FRAMES = 8


@dataclass
class Job:
    """It can be sent to a worker, which prepares a painter of its own."""

    clip: Clip
    paintings: Sequence[Picture]
    settings: VideoSettings  # without the mask
    mask: Picture | Clip | None
    writer: Writer
    workspace: Workspace
    painter: ShotPainter | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"painter": None}

    def paint(self, shot: range, progress: Callable[[float], None] | None = None) -> None:
        """With no `progress`, the shot's folder is told how much is done."""
        if not self.workspace.pieces.is_dir():
            raise GpustyleError(f"a worker cannot see {self.workspace.path.parent}; put the output on a shared drive")
        self.painter = self.painter or ShotPainter(self.clip, self.paintings, self.settings)
        folder = self.workspace.shot(shot)
        folder.scratch.mkdir(parents=True, exist_ok=True)
        # A remote worker may still be at it, for a command that was killed.
        with FileLock(folder.path / "lock"), plain_torch():
            if (saved := folder.saved_frames) < len(shot):
                spans = self.painter.paint(
                    shot, folder.scratch, folder.load(choose_device(self.settings.device)), progress or folder.tell
                )
                composite = Compositor(self.clip, self.mask, self.painter.size, shot[saved:])
                self._store(spans, shot, saved, folder, composite)
            discard(folder.scratch)

    def _store(self, spans: Iterator[Span], shot: range, saved: int, folder: ShotFolder, composite: Compositor) -> None:
        """Encodes in a thread. A checkpoint is saved only after the piece that leads up to it."""
        with ExitStack() as piece, Backlog(1, _WAITING_FRAMES) as backlog:

            @functools.lru_cache(maxsize=1)
            def opened(first: int) -> Callable[[np.ndarray], None]:
                return piece.enter_context(self.writer.piece(self.workspace.pieces, first))

            def write(first: int, painted: np.ndarray) -> None:
                opened(first)(composite(painted))

            def finish(frames: int, checkpoint: bytes) -> None:
                piece.close()
                folder.save(frames, checkpoint)

            done = saved
            for span in spans:
                for frame in span.frames:
                    backlog.add(write, shot.start + saved, frame.numpy())
                done += len(span.frames)
                if done == len(shot) or done - saved >= PIECE_FRAMES:
                    backlog.add(finish, done, b"" if done == len(shot) else serialised(span.checkpoint()))
                    saved = done
            assert done == len(shot), f"{done} frames were painted for {shot}"
