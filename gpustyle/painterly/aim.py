"""What a level's strokes should look like, and which way they should run."""

import functools

import torch
from torch import Tensor

from gpustyle.ops.noise import smooth_noise, stream, uniform
from gpustyle.ops.orientation import doubled_gradient, spread_out
from gpustyle.ops.sampling import Pyramid, blur
from gpustyle.painterly.brushes import octaves_skipped
from gpustyle.painterly.canvas import Canvas
from gpustyle.painterly.lattice import Blocks
from gpustyle.painterly.library import Shelf
from gpustyle.painterly.subject import Subject
from gpustyle.settings.painterly import PainterlySettings

SURROUNDINGS = 0.5  # how much each wider ring of the photo counts towards a stroke's direction
# Where the photo is flat, strokes run in waves about the horizontal: their pull, swing in radians, and length.
WAVE_PULL, WAVE_SWING, WAVE_LENGTH = 0.002, 1.1, 200


class Aim:
    def __init__(self, subject: Subject, settings: PainterlySettings) -> None:
        self._target, self._settings, self._skipped = subject.target, settings, octaves_skipped(settings)

    def picture(self, shelf: Shelf, canvas: Canvas) -> Pyramid:
        """The photo, with some of the strokes already on the canvas and a little noise."""
        level, brush = shelf.level, shelf.level.brush
        if not (brush.memory or brush.whim):
            return self._target
        aim = self._target.octave_for(level.size / level.points)
        aim = aim + brush.memory * Pyramid(canvas.pyramid.octave_for(level.size / level.points) - aim).band(0, 2)
        if brush.whim:
            pixels = torch.arange(aim[0].numel(), device=aim.device).view_as(aim[:1])
            noise = uniform(stream(self._settings.seed, level.number, 2), pixels) - 0.5
            aim[:1] += (noise + 2.5 * blur(noise)) * (1.7 * brush.whim * shelf.variation)
        return Pyramid(aim, self._target.extent)

    def flow(self, blocks: Blocks) -> Tensor | None:  # [N, 2]
        """The photo's doubled gradient at each block, or None if patches do not turn."""
        if not self._settings.turn:
            return None
        near, far = self._flow
        return near.at(blocks.centres, blocks.level.flow_width) + far.at(blocks.centres)

    @functools.cached_property
    def _flow(self) -> tuple[Pyramid, Pyramid]:
        extent = self._target.extent
        near = Pyramid(doubled_gradient(self._target.octave(1 - self._skipped)[:1]), extent)
        far = SURROUNDINGS * spread_out(near.octave(3), SURROUNDINGS)
        y, x = (torch.arange(side, device=far.device) for side in far.shape[1:])
        points = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1) * (2**4 / WAVE_LENGTH)
        doubled = 2 * WAVE_SWING * smooth_noise(stream(self._settings.seed, 100), points)[..., 0]
        return near, Pyramid(far - WAVE_PULL * torch.stack([doubled.cos(), doubled.sin()]), extent)
