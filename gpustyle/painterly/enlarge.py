"""From a plan at the scale of the solve to pixels at the scale of the output."""

import functools
import math

import torch
from torch import Tensor

from gpustyle.images.picture import Size
from gpustyle.ops.colour import to_rgb
from gpustyle.ops.noise import stream, uniform
from gpustyle.ops.resample import b_spline, catmull_rom, mix, taps
from gpustyle.ops.sampling import Pyramid, blur
from gpustyle.ops.window import Window
from gpustyle.painterly.job import Plan
from gpustyle.painterly.surface import Surface, without_pixel_grid

STEEPNESS, STEP, RAMP = 4.0, 1.2, 0.8  # an enlarged edge loses RAMP of its own slope, and gains a tanh STEP
SPLINE_SHARPENING = 2.2  # makes up for the softness of that kernel
MOST_GAIN = 1.3  # of fine detail; more would turn it to speckle
RAGGEDNESS = 0.3  # how far the grain breaks up that step, like a dry brush
GRAIN, LEAST_GRAIN = 1.3, 0.014  # in proportion to the local contrast, and everywhere
FRAY, FRAY_TILE = 0.55, 61  # how far joins stray from the plan's pixel grid, and the period of that noise


class Enlargement:
    def __init__(self, plan: Plan, size: Size, surface: Surface | None) -> None:
        self._size, self._surface, self._owner = size, surface, plan.canvas.owner
        enlarges = surface is not None and size[0] >= self._owner.shape[0]
        self._kernel = b_spline if enlarges else catmull_rom
        if surface is None:
            planes = to_rgb(plan.image)
        else:
            smooth = without_pixel_grid(plan.image, SPLINE_SHARPENING if enlarges else 1)
            relief = smooth[:1] - blur(smooth[:1], 3)
            planes = torch.cat([to_rgb(smooth), relief, blur(relief.abs(), 2) + 0.004])
            calm = Pyramid(plan.calm, self._owner.shape).at(plan.canvas.centres)
            gains = plan.canvas.gains[:, None].clamp(max=MOST_GAIN) * (1 - calm)
            self._strokes = _transposed(torch.cat([(plan.canvas.transforms * surface.scale).flatten(1), gains], 1))
            self._crispness = min(max(math.log2(surface.zoom) / 2, 0.2), 1)
        rows = planes.transpose(0, 1).flatten(0, 1)
        self._planes = _transposed(rows).unflatten(1, (-1, len(planes)))  # [W, H, planes]

    def __call__(self, window: Window) -> Tensor:  # -> RGB [3, h, w]
        planes = self._resampled(window)
        if self._surface is None:
            return planes
        points, gain = self._sources(window)
        detail, grain = self._surface.at(points)
        detail *= gain
        relief, contrast = planes[3], planes[4].clamp_(min=0.002)
        slope = relief.add(detail, alpha=0.7).div_(contrast)
        if grain is not None:
            slope.add_(grain, alpha=RAGGEDNESS)
            detail.addcmul_(grain, contrast + LEAST_GRAIN / GRAIN, value=GRAIN)
        detail.addcmul_(slope.mul_(STEEPNESS).tanh_(), contrast, value=STEP * self._crispness)
        return planes[:3] + detail.sub_(relief, alpha=RAMP * self._crispness)

    def _resampled(self, window: Window) -> Tensor:  # -> [planes, h, w]
        (height, width), device = self._owner.shape, self._owner.device
        rows = taps(height, self._size[0], window.top, window.height, device, self._kernel)
        columns = taps(width, self._size[1], window.left, window.width, device, self._kernel)
        source = self._planes[columns.start : columns.start + columns.length, rows.start : rows.start + rows.length]
        widened = _transposed(mix(source, columns).flatten(1)).unflatten(0, source.shape[1:])  # [H, planes, w]
        return mix(widened, rows).transpose(0, 1)

    def _sources(self, window: Window) -> tuple[Tensor, Tensor]:  # -> [2, h, w] on the surface, and gains [h, w]
        """Where the top stroke of each pixel took its paint from."""
        (height, width), device = self._owner.shape, self._owner.device
        y = (torch.arange(window.top, window.bottom, device=device)[:, None] + 0.5) * (height / self._size[0])
        x = (torch.arange(window.left, window.right, device=device) + 0.5) * (width / self._size[1])
        within = Window(window.top % FRAY_TILE, window.left % FRAY_TILE, window.height, window.width)
        fray = within.crop(_fray(device).repeat(1, within.bottom // FRAY_TILE + 1, within.right // FRAY_TILE + 1))
        row, column = fray[0].add_(y).clamp_(0, height - 1).int(), fray[1].add_(x).clamp_(0, width - 1).int()
        owner = self._owner.flatten().index_select(0, column.add_(row, alpha=width).flatten())
        strokes = self._strokes.index_select(1, owner).view(-1, window.height, window.width)
        # No fused multiply-add here: its rounding could differ from one window's edge to another's.
        return strokes[4:6].add_(strokes[0:2].mul_(x)).add_(strokes[2:4].mul_(y)), strokes[6]


def _transposed(matrix: Tensor) -> Tensor:
    return matrix.T.contiguous()


@functools.cache
def _fray(device: torch.device) -> Tensor:  # [2, FRAY_TILE, FRAY_TILE]
    noise = blur(uniform(stream(0, 0), torch.arange(2 * FRAY_TILE**2, device=device)).view(2, FRAY_TILE, -1) - 0.5, 4)
    return noise * (FRAY / 0.057)  # the blur leaves that standard deviation
