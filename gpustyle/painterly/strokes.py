"""What a solve decides. In shapes, N is the blocks of one level and K their candidates; points are x and y first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from gpustyle.painterly.levels import Level
from gpustyle.painterly.source.atlas import Scans


@dataclass(frozen=True, eq=False)
class Patches:
    """Patches of the paintings, laid on one level's blocks."""

    level: Level
    scans: Scans
    centres: Tensor  # [2, N], on the canvas
    placements: Tensor  # [3, 2, ..., N], in the atlas

    def __len__(self) -> int:
        return self.centres.shape[1]

    @property
    def paintings(self) -> Tensor:  # [..., N]
        """Which painting each comes from, counted from 0."""
        return self.scans.locate(self.placements[2])[0]

    @property
    def sources(self) -> Tensor:  # [2, ..., N]
        """Where each is centred, in that painting's own pixels."""
        return self.scans.locate(self.placements[2])[1]

    @property
    def turns(self) -> Tensor:  # [..., N]
        """How far each is turned on its way to the canvas, in radians anticlockwise."""
        return torch.atan2(self.placements[0, 1], self.placements[0, 0])


@dataclass(frozen=True, eq=False)
class Candidates(Patches):
    """The K patches that each block chooses among."""

    canvas_size: tuple[int, int]  # height, width


@dataclass(frozen=True, eq=False)
class Strokes(Patches):
    """One patch for each block, with its colour correction: paint = gain * patch + offset."""

    gains: Tensor  # [C, N]
    offsets: Tensor  # [C, 1 or P, N]: one for the whole stroke, or one at each of the level's points
    costs: Tensor  # [N], which add up to the level's energy
    across: Tensor  # [2, N]: the direction in which the stroke is slim
    keys: Tensor  # [N], from which its outline is drawn
    is_used: Tensor  # bool [N]

    def __getitem__(self, index: Tensor | slice) -> "Strokes":
        return self._with(lambda name: getattr(self, name)[..., index])

    @staticmethod
    def joined(parts: Sequence["Strokes"]) -> "Strokes":
        return parts[0]._with(lambda name: torch.cat([getattr(part, name) for part in parts], -1))

    def _with(self, tensor_for: Callable[[str], Any]) -> "Strokes":
        return replace(self, **{name: tensor_for(name) for name, old in vars(self).items() if isinstance(old, Tensor)})
