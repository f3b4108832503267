"""A keyframe carried backwards. Frames go out in order, so its anchors wait on the disk."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from gpustyle.images.atomic import atomic_write, write_errors
from gpustyle.video.paint.coats import in_bytes
from gpustyle.video.paint.easel import Easel
from gpustyle.video.paint.legs import Footage, Leg
from gpustyle.video.paint.tweening import Anchor
from gpustyle.video.workspace import serialised


class Rewound:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self._folder, self._device, self._index = folder, device, folder / "anchors"

    @property
    def is_painted(self) -> bool:
        return self._index.exists()

    def paint(self, easel: Easel, footage: Footage, numbers: range, progress: Callable[[float], None]) -> None:
        """`numbers` run back from the keyframe."""
        legs, stored = footage.legs(numbers), []
        anchors = ((leg.end.number, easel.advance(leg)) for leg in legs)
        for number, anchor in itertools.chain([(numbers[0], easel.first_anchor())], anchors):
            # Seen forwards, all of it is new but what the next anchor leads.
            anchor = anchor._replace(arrived=torch.ones_like(anchor.led), led=1 - anchor.arrived)
            with write_errors(path := self._folder / str(number)):
                self._folder.mkdir(exist_ok=True)
                path.write_bytes(serialised([in_bytes(anchor.paint), *(each.half() for each in anchor[1:])]))
            stored.append(number)
            progress((numbers[0] - number) / len(numbers))
        with atomic_write(self._index) as partial:
            partial.write_text(" ".join(map(str, stored)))

    @property
    def anchors(self) -> set[int]:
        return set(map(int, self._index.read_text().split()))

    @property
    def state(self) -> dict[str, Any]:
        return {}

    def first_anchor(self) -> Anchor:
        return self._load(min(self.anchors))

    def advance(self, leg: Leg) -> Anchor:
        return self._load(leg.end.number)

    def _load(self, number: int) -> Anchor:
        paint, *maps = torch.load(self._folder / str(number), self._device, weights_only=True)
        return Anchor(paint / 255, *(each.float() for each in maps))
