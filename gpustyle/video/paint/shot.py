"""A shot from end to end: which paint each stretch of it takes, and how to carry on after a stop."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from gpustyle.devices import choose_device
from gpustyle.images.encode import quantise
from gpustyle.images.picture import Picture
from gpustyle.memory import Budget
from gpustyle.painterly.api import Painter
from gpustyle.painterly.masks import check_shape
from gpustyle.painterly.tiling import Tiling
from gpustyle.settings.video import VideoSettings
from gpustyle.video.clip import Clip
from gpustyle.video.paint.easel import Easel
from gpustyle.video.paint.fades import faded
from gpustyle.video.paint.flow import scene_size
from gpustyle.video.paint.from_keyframe import FromKeyframe
from gpustyle.video.paint.from_paintings import FromPaintings
from gpustyle.video.paint.handover import Handover
from gpustyle.video.paint.legs import Footage
from gpustyle.video.paint.rewound import Rewound
from gpustyle.video.paint.tweening import Anchor, tweened

SCENE_PIXELS, SCENE_OVER_CANVAS = 480 * 270, 0.7  # the most; a coarse canvas has no use for a fine flow
BYTES, BYTES_PER_PIXEL = 200e6, 370  # for carrying paint and for the codecs, measured on a CPU with room to spare
WITH_KEYFRAMES = 1.3  # times that
REWINDING = 0.45  # its share of the time that a stretch before a keyframe takes


class Span(NamedTuple):
    frames: list[Tensor]  # the next few, in order: uint8 sRGB [H, W, 3] on the host, at the output's size
    checkpoint: Callable[[], dict]  # to be called before the next span is asked for


class ShotPainter:
    def __init__(self, clip: Clip, paintings: Sequence[Picture], settings: VideoSettings) -> None:
        """`paintings` is empty if the user named none. Whatever can be refused is refused here."""
        self._paintings, self._settings = paintings, settings
        self._device, self._keyframes = choose_device(settings.device), dict(settings.keyframe or ())
        self._painter = functools.lru_cache(1)(self._painter_with)
        first = clip.picture(0)
        self._tiling = Tiling(first, settings)
        self.size = self._tiling.output
        most = min(max(SCENE_OVER_CANVAS * math.prod(self._tiling.canvas), SCENE_PIXELS / 4), SCENE_PIXELS)
        self._footage = Footage(clip, scene_size(clip.size, most), self._device)
        for keyframe in self._keyframes.values():
            check_shape(keyframe, first)
        pixels = max(math.prod(self.size), math.prod(clip.size) / 4)
        carrying = math.ceil((BYTES + BYTES_PER_PIXEL * pixels) * (WITH_KEYFRAMES if self._keyframes else 1))
        for shot in itertools.islice((shot for shot in clip.shots if not self._keyframes_in(shot)), 1):
            self._painter_for(shot).check(first, carrying * (self._device.type == "cpu"))
        Budget(settings.memory_bytes, self._device).require(0, carrying)

    def paint(
        self, shot: range, scratch: Path, checkpoint: dict | None, progress: Callable[[float], None]
    ) -> Iterator[Span]:
        """From the shot's start, or from just after the span whose checkpoint is given. The spans are the same."""
        stops, done = sorted({shot[0], *self._keyframes_in(shot), shot[-1]}), checkpoint["frame"] if checkpoint else -1
        for start, end in itertools.pairwise(stops if stops[1:] else stops * 2):
            if end > done:

                def report(share: float, start: int = start, end: int = end) -> None:
                    progress((start + 1 - shot.start + share * (end - start)) / len(shot))

                state = checkpoint if done > start else None
                spans = self._stretch(shot, range(start, end + 1), scratch, state, report)
                # A stretch begins with the frame that the last one ended with.
                yield from itertools.islice(spans, not state and (start > shot.start or done == start), None)

    def _stretch(
        self, shot: range, frames: range, scratch: Path, state: dict | None, progress: Callable[[float], None]
    ) -> Iterator[Span]:
        """It has keyframes only at its ends, if any."""
        start, end, footage = frames[0], frames[-1], self._footage
        anchors, before = None, 0.0
        track: Easel | Rewound | Handover
        if end in self._keyframes and end > start:
            track = Rewound(scratch / f"before-{end}", self._device)
            if not track.is_painted:
                track.paint(
                    self._easel(shot, end, None), footage, frames[::-1], lambda done: progress(REWINDING * done)
                )
            anchors, before = track.anchors, REWINDING
            if start in self._keyframes:
                easel = self._easel(shot, start, state)
                handed = state["handed"] if state else torch.zeros_like(easel.first_anchor().misfit)
                track = Handover(easel, track, (start, end), self._settings.seed, handed)
        else:
            track = self._easel(shot, start, state)

        def span(pictures: Iterable[Tensor], scenes: Sequence[Tensor], number: int) -> Span:
            if not (start in self._keyframes or end in self._keyframes):  # an artist may paint on a blank frame
                pictures = map(faded, pictures, scenes)
            painted = [torch.from_numpy(quantise(picture, 8)) for picture in pictures]
            progress(before + (1 - before) * (number - start) / max(end - start, 1))
            return Span(painted, lambda: track.state | {"frame": number, "anchor": tuple(anchor)})

        anchor = Anchor(*state["anchor"]) if state else track.first_anchor()
        if not state:
            scene = footage.frame(start).scene
            yield span([anchor.picture(scene)], [scene], start)
        for leg in footage.legs(range(state["frame"] if state else start, end + 1), anchors):
            previous, anchor = anchor, track.advance(leg)
            yield span(tweened(previous, anchor, leg), leg.scenes, leg.end.number)

    def _easel(self, shot: range, number: int, state: dict | None) -> Easel:
        frame, settings = self._footage.frame(number), self._settings
        supply: FromKeyframe | FromPaintings
        if number in self._keyframes:
            supply = FromKeyframe(self._keyframes[number], frame, self.size, settings.seed)
        else:
            supply = FromPaintings(self._painter_for(shot), self._footage, shot, self._tiling.canvas, settings)
        return Easel.resumed(supply, state, settings) if state else Easel.begun(supply, frame, settings)

    def _keyframes_in(self, shot: range) -> list[int]:
        return [number for number in self._keyframes if number in shot]

    def _painter_for(self, shot: range) -> Painter:
        """If the user named no painting, the nearest keyframe is one."""
        numbers = () if self._paintings else sorted(self._keyframes)
        return self._painter(min(numbers, key=lambda each: abs(2 * each - shot[0] - shot[-1]), default=None))

    def _painter_with(self, keyframe: int | None) -> Painter:
        paintings = self._paintings if keyframe is None else [self._keyframes[keyframe]]
        return Painter(list(paintings) or None, **self._settings.for_frames())
