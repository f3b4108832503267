"""What the writers of every kind of output have in common."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

import numpy as np

from gpustyle.errors import GpustyleError

AddFrame = Callable[[np.ndarray], None]  # [H, W, 3 or 4], uint8 sRGB


class MissingPiece(GpustyleError):
    def __init__(self, output: Path) -> None:
        super().__init__(f"some of the work that was saved for {output} is gone; run the same command again")


class Writer(Protocol):
    """Frames are stored in pieces as they are painted, and the pieces become the output at the very end."""

    size: tuple[int, int]

    def piece(self, folder: Path, first: int) -> AbstractContextManager[AddFrame]:
        """Stores frames in `folder` from number `first` on. They are safe once the block has ended."""

    def join(self, folder: Path, progress: Callable[[float], None]) -> None: ...
