"""Cutting a run of frames into legs. Only the anchors at their ends are painted, and paint is carried to the rest."""

import itertools
from collections.abc import Container, Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from gpustyle.images.picture import Picture, Size
from gpustyle.video.clip import Clip
from gpustyle.video.paint.flow import chained, estimate, flows_between, overshoot
from gpustyle.video.threads import mapped_ahead

SECONDS, MOST_FRAMES = 0.25, 12  # of a leg
MOST_LOST = 0.2  # a leg ends early once the flow has lost this share of the frame


class Frame(NamedTuple):
    number: int
    picture: Picture
    scene: Tensor


class Leg(NamedTuple):
    """The frames after one anchor, up to and with the next."""

    end: Frame
    scenes: list[Tensor]
    to_start: list[Tensor]  # a flow from each
    to_next: list[Tensor]  # from each but the last

    def to_end(self) -> list[Tensor]:
        """From each but the last."""
        return list(itertools.accumulate(self.to_next[::-1], lambda rest, step: chained(step, rest)))[::-1]


class Footage:
    """A clip, with scenes of one size on one device."""

    def __init__(self, clip: Clip, scene_size: Size, device: torch.device) -> None:
        self.clip, self.scene_size, self.device = clip, scene_size, device

    def frame(self, number: int) -> Frame:
        (pixels,) = self.clip.frames(range(number, number + 1))
        return Frame(number, self.clip.picture_of(pixels), self._scene(self._reduced(pixels)))

    def legs(self, numbers: range, anchors: Container[int] | None = None) -> Iterator[Leg]:
        """`numbers` run forwards or backwards from an anchor. The further `anchors` are chosen here, unless given."""
        longest = min(max(round(self.clip.rate * SECONDS), 1), MOST_FRAMES)
        pairs = itertools.pairwise((pixels, self._reduced(pixels)) for pixels in self.clip.frames(numbers))
        found = mapped_ahead(lambda pair: (*pair, estimate(pair[0][1], pair[1][1])), pairs, self.device)
        scenes: list[Tensor] = []
        to_start: list[Tensor] = []
        to_next: list[Tensor] = []
        for number, ((_, before), (pixels, reduced), estimated) in zip(numbers[1:], found, strict=True):
            previous = scenes[-1] if scenes else self._scene(before)
            scenes.append(self._scene(reduced))
            forth, back = flows_between(previous, scenes[-1], torch.from_numpy(estimated).to(self.device))
            to_next += [forth] * bool(to_start)
            to_start.append(chained(back, to_start[-1]) if to_start else back)
            is_due = number in anchors if anchors is not None else len(scenes) == longest or _is_lost(to_start)
            if is_due or number == numbers[-1]:
                yield Leg(Frame(number, self.clip.picture_of(pixels), scenes[-1]), scenes, to_start, to_next)
                scenes, to_start, to_next = [], [], []

    def _reduced(self, pixels: np.ndarray) -> np.ndarray:
        return cv2.resize(np.ascontiguousarray(pixels), self.scene_size[::-1], interpolation=cv2.INTER_AREA)

    def _scene(self, reduced: np.ndarray) -> Tensor:
        return torch.from_numpy(reduced).to(self.device).permute(2, 0, 1).contiguous() / 255


def _is_lost(to_start: list[Tensor]) -> bool:
    flow = to_start[-1]
    return len(to_start) > 1 and int((flow[2:] + overshoot(flow) > 3).sum()) > MOST_LOST * flow[0].numel()
