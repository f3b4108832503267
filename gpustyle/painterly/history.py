"""What the frames of a shot hand on from one solve to the next, so that colours, faces and strokes hold."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from gpustyle.images.picture import Size
from gpustyle.ops.sampling import Pyramid, constant, look_up, moved
from gpustyle.painterly.statistics import Swatches

# The confidence that a face loses with each solve that does not find it, and with each pixel of doubt in its flow.
FORGETTING, DOUBTING = 1 / 512, 1 / 128


@dataclass(frozen=True, eq=False)
class History:
    """Of one solve. It reads `earlier`, and leaves in `later` what the next one reads."""

    swatches: Swatches  # of the whole shot
    flow: Tensor  # [3, h, w]: the steps to where each place was at the last solve, and the doubt, in its own pixels
    leave_cost: float
    earlier: dict[Hashable, Tensor]
    later: dict[Hashable, Tensor] = field(default_factory=dict)
    token: object = field(default_factory=object)  # the same for all its parts, which share the photo
    part: int = 0  # regions and redone spots have strokes of their own

    def of_part(self, part: int) -> "History":
        return replace(self, part=part)

    def faces(self, found: Tensor, canvas: Size) -> Tensor:  # [5, F] -> [5, F]
        """Those that are found, and those that were there a moment ago."""
        if (old := self.earlier.get("faces")) is not None:
            steps, doubt = self._flow_at(old[:2], canvas)
            centres, confidence = old[:2] - steps, (old[4] - FORGETTING).sub_(doubt, alpha=DOUBTING).clamp_(min=0)
            apart = (centres[:, :, None] - found[:2, None]).abs_().div_(old[2:4, :, None]).amax(0)
            is_same = (apart < 0.7) & (found[4] > 0)  # [old, found]
            surest = torch.maximum(found[4], (is_same * confidence[:, None]).amax(0))
            unseen = torch.cat([centres, old[2:4], (confidence * ~is_same.any(1))[None]])
            both = torch.cat([torch.cat([found[:4], surest[None]]), unseen], 1)
            found = both[:, both[4].argsort(descending=True, stable=True)[: found.shape[1]]]
        self.later["faces"] = found
        return found

    def carried(self, level: int, centres: Tensor) -> Tensor | None:  # [2, N] -> placements [3, 2, N]
        """The patch that lay under each of these points after the same level of the last solve."""
        if (owner := self.earlier.get((self.part, level, "owner"))) is None:
            return None
        before = centres + self._flow_at(centres, (owner.shape[0], owner.shape[1]))[0]
        return moved(self.earlier[self.part, level, "transforms"][:, :, look_up(owner, before)], before)

    def keep(self, level: int, owner: Tensor, transforms: Tensor) -> None:
        self.later.update({(self.part, level, "owner"): owner, (self.part, level, "transforms"): transforms})

    def _flow_at(self, points: Tensor, canvas: Size) -> tuple[Tensor, Tensor]:  # [2, N] -> steps [2, N], doubt [N]
        scale = canvas[1] / self.flow.shape[2], canvas[0] / self.flow.shape[1]
        found = Pyramid(self.flow, canvas).at(points)
        return found[:2] * constant(scale, 2, points.device), found[2]
