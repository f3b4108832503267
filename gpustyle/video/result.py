"""What painting a clip returns."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class PaintedVideo:
    path: Path
    height: int
    width: int
    frames: int
    shots: list[range]
    resumed: int  # frames that an earlier run had painted
    painted_on: str
