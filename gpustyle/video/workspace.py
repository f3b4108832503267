"""The hidden folder beside an output, in which a job's work outlasts a kill."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from gpustyle.images.atomic import atomic_write, write_errors
from gpustyle.images.working_files import discard, working_file
from gpustyle.video.write.writer import MissingPiece

_CHECKPOINTS = "[0-9]*.checkpoint"


class Workspace:
    def __init__(self, path: Path) -> None:
        self.path, self.pieces = path, path / "pieces"

    def shot(self, shot: range) -> "ShotFolder":
        return ShotFolder(self.path / f"shot-{shot.start}")

    def checkpoints(self) -> list[Path]:
        return list(self.path.glob(f"shot-*/{_CHECKPOINTS}"))

    def remove(self) -> None:
        """The checkpoints go first, so that a kill leaves none without its pieces."""
        for path in *self.checkpoints(), self.path:
            discard(path)


@contextmanager
def open_workspace(output: Path, label: str) -> Iterator[Workspace]:
    """Work that was left under another `label` is removed. This job's goes when it ends, unless it can be resumed."""
    with working_file(Path(os.path.realpath(output)), "video", label) as path:
        workspace = Workspace(path)
        with write_errors(output):
            workspace.pieces.mkdir(parents=True, exist_ok=True)
        try:
            yield workspace
        except BaseException as error:
            if isinstance(error, MissingPiece) or not workspace.checkpoints():
                workspace.remove()
            raise
        workspace.remove()


class ShotFolder:
    """A checkpoint is named for the number of the shot's frames that are safely in pieces."""

    def __init__(self, path: Path) -> None:
        self.path, self.scratch = path, path / "scratch"

    @property
    def saved_frames(self) -> int:
        return max((int(path.stem) for path in self.path.glob(_CHECKPOINTS)), default=0)

    def load(self, device: torch.device) -> dict | None:
        saved = self.saved_frames
        return torch.load(self.path / f"{saved}.checkpoint", device, weights_only=True) if saved else None

    def save(self, frames: int, checkpoint: bytes) -> None:
        with atomic_write(latest := self.path / f"{frames}.checkpoint") as partial:
            partial.write_bytes(checkpoint)
        for earlier in set(self.path.glob(_CHECKPOINTS)) - {latest}:
            discard(earlier)

    def tell(self, done: float) -> None:
        """For a process that watches this one."""
        (self.path / "done").write_text(f"{done:.6f}")

    def told(self) -> float:
        try:
            return float((self.path / "done").read_text() or 0)
        except FileNotFoundError:
            return 0.0


def serialised(tensors: dict | list) -> bytes:
    torch.save(tensors, file := io.BytesIO())
    return file.getvalue()
