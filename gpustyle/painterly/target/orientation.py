"""Which way strokes should run."""

import functools

import torch
from torch import Tensor

from gpustyle.ops.noise import smooth_noise, stream
from gpustyle.ops.orientation import axes_across, doubled_gradient, spread_out
from gpustyle.ops.sampling import Pyramid, coordinates
from gpustyle.painterly.source.brushwork import Direction
from gpustyle.settings.look import StrokeLook


class Orientation:
    """Along the photo's lines; where it has none, along those further away, or in waves about the painting's own."""

    def __init__(self, overview: Pyramid, direction: Direction, seed: int, look: StrokeLook) -> None:
        self._near, self._faint = Pyramid(doubled_gradient(overview.image[:1]), overview.extent), look.faint_lines
        far = spread_out(self._near.octave(3), look.surroundings)
        waves = _waves(
            stream(seed, 100), far.shape[1:], look.wave_length, look.wave_swing * (1 - direction.order), far.device
        )
        waves = (waves[:2] * direction.doubled[0]).addcmul_(waves[2:], direction.doubled[1])
        self._far = Pyramid(far.mul(look.surroundings).add_(waves, alpha=look.wave_pull), overview.extent)

    def at(self, points: Tensor, width: int) -> tuple[Tensor, Tensor]:  # [2, N] -> [2, 2, N], [N]
        """The axes across and along the strokes, and how certain they are, from 0 to 1."""
        flow = self._near.at(points, width).add_(self._far.at(points))
        strength = torch.hypot(flow[0], flow[1])
        return axes_across(flow), strength / (strength + self._faint)


@functools.lru_cache(16)
def _waves(seed: int, size: torch.Size, length: float, swing: float, device: torch.device) -> Tensor:  # [4, H, W]
    """The axes of a doubled turn, at an eighth of the overview's size."""
    doubled = (
        2 * swing * smooth_noise(seed, coordinates(size[0], size[1], device).flatten(1) * (8 / length))[0].view(size)
    )
    return torch.stack([doubled.cos(), doubled.sin(), -doubled.sin(), doubled.cos()])
