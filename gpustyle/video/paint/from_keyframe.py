"""Fresh paint from a keyframe: an analogy, in which the keyframe's own scene is the guide."""

import functools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.analogies.example import Example, weighted_paint
from gpustyle.analogies.guides import size_at
from gpustyle.analogies.levels import doubled, swept
from gpustyle.images.picture import Picture, Size
from gpustyle.ops.colour import to_ycc
from gpustyle.ops.noise import stream
from gpustyle.ops.sampling import Pyramid, blur, constant, coordinates, displaced, grid_of, resize
from gpustyle.settings.analogy import AnalogySettings
from gpustyle.video.paint.easel import Fresh
from gpustyle.video.paint.flow import chained, overshoot, quarter
from gpustyle.video.paint.grain import grain_of, revived
from gpustyle.video.paint.legs import Frame
from gpustyle.video.paint.wear import unlikeness

# The guides' weights: Y, Cb and Cr, and where the flow says that a place was, from -1 to 1. Things that the keyframe
# has are held to their own paint. What it never saw would all ask for one patch, so that is guided loosely.
CLOSELY, LOOSELY = (1.3, 3.5, 3.5, 1.2, 1.2), (0.6, 0.7, 0.7, 0.03, 0.15)
UNSEEN = 16  # pixels beyond the keyframe's border
ROUNDS = 1, 2, 2, 2  # of each level, from the scene's own
MISFIT, PIECING = 3.0, 0.5  # paint that is pieced together counts as this worn, and more where it fits badly
SMALLEST_LEVEL = 8  # pixels a side
VOTERS = (-1, 0), (0, 1), (1, 0), (0, -1)  # the neighbours whose patches are mixed into a pixel of the scene


class FromKeyframe:
    def __init__(self, keyframe: Picture, frame: Frame, size: Size, seed: int) -> None:
        """Where the keyframe is transparent, its `frame` shows."""
        self._frame, device = frame, frame.scene.device
        paint = keyframe.read(device, size)
        if keyframe.has_alpha:
            paint = frame.picture.read(device, size).lerp_(paint[:3], paint[3])
        self._paint, self.zones = paint, quarter(torch.zeros_like(frame.scene[:1]))
        self._settings = AnalogySettings(guide=((keyframe, keyframe, 1),), seed=seed)
        self._examples: dict[tuple[float, ...], list[Example]] = {}
        self.state: dict[str, Any] = {"flow": torch.zeros_like(frame.scene)}

    def follow(self, flow: Tensor) -> None:
        self.state = {"flow": chained(flow, self.state["flow"])}

    def paint(self, frame: Frame, wanted: Tensor) -> Fresh:
        unchanged = self.zones.expand(3, -1, -1)
        if frame.number == self._frame.number:
            return Fresh(self._paint, unchanged, self.zones)
        is_unseen = resize(blur(quarter(overshoot(self.state["flow"])), 2), wanted.shape[1:]) > UNSEEN
        steps = self.state["flow"][:2].round()
        for part, weights in (~is_unseen, CLOSELY), (is_unseen, LOOSELY):
            if (wanted & part).any():
                steps = torch.where(part, self._steps(frame.scene, wanted & part, weights), steps)
        misfit = quarter(unlikeness(frame.scene, displaced(self._frame.scene, steps)))
        return Fresh(self._drawn(steps), unchanged, misfit.mul_(MISFIT).add_(PIECING))

    def _examples_for(self, weights: tuple[float, ...]) -> list[Example]:
        """From fine to coarse."""
        scene = self._frame.scene
        paint = weighted_paint(resize(self._paint, scene.shape[1:]))
        pyramid = Pyramid(torch.cat([paint, _guides(scene, torch.zeros_like(scene[:2]), weights)]))
        levels = [level for level in range(len(ROUNDS)) if min(scene.shape[1:]) >> level >= SMALLEST_LEVEL]
        return [Example(pyramid.octave(level), 3, stream(self._settings.seed, level)) for level in levels]

    def _steps(self, scene: Tensor, wanted: Tensor, weights: tuple[float, ...]) -> Tensor:  # -> [2, h, w], to sources
        """It starts from the flow. Away from what is `wanted`, it asks for what is there, and so is left alone."""
        examples = self._examples[weights] = self._examples.get(weights) or self._examples_for(weights)
        steps, size = self.state["flow"][:2], (scene.shape[1], scene.shape[2])
        near = blur(quarter(wanted.float()), 6) > 0.01
        guides = Pyramid(_guides(scene, resize(blur(quarter(steps), 6), size), weights))
        top = len(examples) - 1
        x, y = coordinates(*size_at(size, top), scene.device) + resize(steps, size_at(size, top)).div(2**top).round()
        places = examples[top].place(y.long(), x.long()).int()
        for level in reversed(range(top + 1)):
            example = examples[level]
            if level < top:
                places = doubled(places, examples[level + 1], example, size_at(size, level))
            there = example.table[:, example.colours :][places].permute(2, 0, 1)
            targets = _Targets(size, torch.where(resize(near.float(), places.shape) > 0, guides.octave(level), there))
            for _ in range(ROUNDS[level]):
                places = swept(example, places, targets, level, self._settings)
        return torch.stack(examples[0].rows_and_columns(places)[::-1]) - coordinates(*size, scene.device)

    def _drawn(self, steps: Tensor) -> Tensor:  # [2, h, w] -> [3, H, W]
        """Whole pixels of the keyframe, mixed only along the seams."""
        (height, width), device = self._paint.shape[1:], steps.device
        scale = constant((width / steps.shape[2], height / steps.shape[1]), 3, device)
        padded = F.pad((steps * scale).round_(), (1, 1, 1, 1), mode="replicate")
        points, total = coordinates(height, width, device), torch.zeros_like(self._paint)
        for down, across in VOTERS:
            theirs = padded[:, 1 + down :, 1 + across :][:, : steps.shape[1], : steps.shape[2]]
            x, y = F.interpolate(theirs[None], (height, width), mode="nearest-exact")[0].long().add_(points)
            places = x.clamp_(0, width - 1).add_(y.clamp_(0, height - 1), alpha=width).view(1, -1)
            total += self._paint.flatten(1).gather(1, places.expand(3, -1)).view_as(total)
        return revived(total.div_(len(VOTERS)), displaced(self._grain, steps))

    @functools.cached_property
    def _grain(self) -> Tensor:
        return grain_of(self._paint, self.zones.shape[1:])


class _Targets:
    """Of one level."""

    def __init__(self, size: Size, guides: Tensor) -> None:
        self.size, self._guides = size, guides

    def of_target(self, level: int, rows: Tensor, columns: Tensor) -> Tensor:
        device = self._guides.device
        return self._guides.index_select(1, rows.to(device)).index_select(2, columns.to(device))


def _guides(scene: Tensor, steps: Tensor, weights: tuple[float, ...]) -> Tensor:  # [3, h, w], [2, h, w] -> [5, h, w]
    places = grid_of(steps, steps.shape[1:]).clamp_(-1, 1)
    return torch.cat([to_ycc(scene - 0.5), places]).mul_(constant(weights, 3, scene.device))
