"""What a level's strokes should look like, and which way they should run."""

import functools
from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.ops.noise import smooth_noise, stream, uniform
from gpustyle.ops.orientation import axes_across, doubled_gradient, spread_out
from gpustyle.ops.sampling import Pyramid, blur
from gpustyle.painterly.brushes import octaves_skipped
from gpustyle.painterly.canvas import Canvas
from gpustyle.painterly.lattice import Blocks
from gpustyle.painterly.library import Shelf
from gpustyle.painterly.subject import Subject
from gpustyle.settings.painterly import PainterlySettings

SURROUNDINGS = 0.5  # how much each wider ring of the photo counts towards a stroke's direction
FAINT_LINES = 0.01  # the strength of lines whose direction is half certain
# Where the photo is flat, strokes run in waves about the horizontal: their pull, swing in radians, and length.
WAVE_PULL, WAVE_SWING, WAVE_LENGTH = 0.002, 1.1, 200


@dataclass(frozen=True)
class Aim:
    picture: Pyramid
    axes: Tensor | None = None  # [N, 2, 2]: across each block's strokes, and along them; None if patches do not turn
    certainty: Tensor | float = 0  # [N, 1], of those axes


class Sight:
    """Looks at the photo and the canvas, and takes aim for each level."""

    def __init__(self, subject: Subject, settings: PainterlySettings) -> None:
        self._target, self._settings = subject.target, settings

    def aim(self, blocks: Blocks, shelf: Shelf, canvas: Canvas) -> Aim:
        picture = self._picture(shelf, canvas)
        if not self._settings.turn:
            return Aim(picture)
        near, far = self._flow
        flow = near.at(blocks.centres, blocks.level.flow_width) + far.at(blocks.centres)
        strength = torch.hypot(*flow.T)[:, None]
        return Aim(picture, axes_across(flow), strength / (strength + FAINT_LINES))

    def _picture(self, shelf: Shelf, canvas: Canvas) -> Pyramid:
        """The photo, with some of the strokes already on the canvas and a little noise."""
        level, brush = shelf.level, shelf.level.brush
        if not (brush.memory or brush.whim):
            return self._target
        photo, painted = (image.octave_for(level.size / level.points) for image in (self._target, canvas.pyramid))
        picture = photo.add(Pyramid(painted - photo).band(0, 2), alpha=brush.memory)
        if brush.whim:
            noise = _whims(stream(self._settings.seed, level.number, 2), photo.shape[1:], photo.device)
            picture[:1].add_(noise, alpha=brush.whim * shelf.variation)
        return Pyramid(picture, self._target.extent)

    @functools.cached_property
    def _flow(self) -> tuple[Pyramid, Pyramid]:
        """The photo's doubled gradient, and what is added to it from further away."""
        extent = self._target.extent
        near = Pyramid(doubled_gradient(self._target.octave(1 - octaves_skipped(self._settings))[:1]), extent)
        far = spread_out(near.octave(3), SURROUNDINGS)
        waves = _waves(stream(self._settings.seed, 100), far.shape[1:], far.device)
        return near, Pyramid(waves.add(far, alpha=SURROUNDINGS), extent)


@functools.lru_cache(16)
def _whims(seed: int, size: torch.Size, device: torch.device) -> Tensor:  # [1, H, W], about 1 in strength
    noise = uniform(seed, torch.arange(size.numel(), device=device)).view(1, *size) - 0.5
    return 1.7 * (noise + 2.5 * blur(noise))


@functools.lru_cache(4)
def _waves(seed: int, size: torch.Size, device: torch.device) -> Tensor:  # [2, H, W], at a sixteenth of the size
    y, x = (torch.arange(side, device=device) for side in size)
    points = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1) * (16 / WAVE_LENGTH)
    doubled = 2 * WAVE_SWING * smooth_noise(seed, points)[..., 0]
    return -WAVE_PULL * torch.stack([doubled.cos(), doubled.sin()])
