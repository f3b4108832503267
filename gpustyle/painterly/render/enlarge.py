"""From the glazed canvas to pixels at the scale of the output."""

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
from gpustyle.painterly.render.canvas import Canvas
from gpustyle.painterly.render.glaze import brushwork_kept
from gpustyle.painterly.render.surface import Surface, without_pixel_grid
from gpustyle.settings.look import FinishLook

SPLINE_SHARPENING = 2.2  # makes up for the softness of that kernel
FRAY_PERIOD = 61


class Enlargement:
    def __init__(self, glazed: Tensor, canvas: Canvas, size: Size, surface: Surface | None, look: FinishLook) -> None:
        self.size, self._surface, self._look, self._owner = size, surface, look, canvas.owner.contiguous()
        enlarges = surface is not None and size[0] >= self._owner.shape[0]
        self._kernel = b_spline if enlarges else catmull_rom
        if surface is None:
            planes = to_rgb(glazed)
        else:
            smooth = without_pixel_grid(glazed, SPLINE_SHARPENING if enlarges else 1)
            relief = smooth[:1] - blur(smooth[:1], 3)
            planes = torch.cat([to_rgb(smooth), relief, blur(relief.abs(), 2).add_(0.004)])
            kept = Pyramid(brushwork_kept(canvas.target, look), self._owner.shape).at(canvas.centres)
            gains = kept.mul_(canvas.gains.clamp(max=look.most_gain))
            self._strokes = torch.cat([(canvas.transforms * surface.scale).flatten(0, 1), gains])
            self._crispness = min(max(math.log2(surface.zoom) / 2, 0.2), 1)
        self._planes = torch.stack(planes.mT.contiguous().unbind(), 2)  # [W, H, planes]

    def __call__(self, window: Window) -> Tensor:  # -> RGB [3, h, w]
        planes, look = self._resampled(window), self._look
        if self._surface is None:
            return planes
        points, (gain,) = trace(self._owner, self._strokes, self.size, window, look.fray)
        detail, grain = self._surface.at(points)
        detail *= gain
        relief, contrast = planes[3], planes[4].clamp_(min=0.002)
        slope = relief.add(detail, alpha=0.7).div_(contrast)
        if grain is not None:
            slope.add_(grain, alpha=look.dryness)
            detail.addcmul_(grain, contrast + look.least_grain / look.grain, value=look.grain)
        detail.addcmul_(slope.mul_(look.edge_steepness).tanh_(), contrast, value=look.edge_step * self._crispness)
        return planes[:3] + detail.sub_(relief, alpha=look.edge_ramp * self._crispness)

    def _resampled(self, window: Window) -> Tensor:  # -> [planes, h, w]
        (height, width), device = self._owner.shape, self._owner.device
        rows = taps(height, self.size[0], window.top, window.height, device, self._kernel)
        columns = taps(width, self.size[1], window.left, window.width, device, self._kernel)
        source = self._planes[columns.start : columns.start + columns.length, rows.start : rows.start + rows.length]
        widened = mix(source, columns).flatten(1)[None].mT.contiguous().view(*source.shape[1:], -1)  # [H, planes, w]
        return mix(widened, rows).transpose(0, 1)


def trace(owner: Tensor, strokes: Tensor, size: Size, window: Window, fray: float) -> tuple[Tensor, Tensor]:
    """Where the top stroke of each pixel of the output took its paint from, [2, h, w], and its other rows, [R, h, w].

    `owner` is the canvas's, and `strokes` is [6 + R, T], with the transforms first.
    """
    (height, width), device = owner.shape, owner.device
    y = (torch.arange(window.top, window.bottom, device=device)[:, None] + 0.5) * (height / size[0])
    x = (torch.arange(window.left, window.right, device=device) + 0.5) * (width / size[1])
    within = Window(window.top % FRAY_PERIOD, window.left % FRAY_PERIOD, window.height, window.width)
    noise = within.crop(
        _noise(fray, device).repeat(1, within.bottom // FRAY_PERIOD + 1, within.right // FRAY_PERIOD + 1)
    )
    row, column = noise[0].add_(y).clamp_(0, height - 1).int(), noise[1].add_(x).clamp_(0, width - 1).int()
    top = owner.flatten().index_select(0, column.add_(row, alpha=width).flatten())
    found = strokes.gather(1, top.long().expand(len(strokes), -1)).view(-1, window.height, window.width)
    return found[4:6].addcmul_(found[0:2], x).addcmul_(found[2:4], y), found[6:]


@functools.lru_cache(4)
def _noise(strength: float, device: torch.device) -> Tensor:  # [2, FRAY_PERIOD, FRAY_PERIOD]
    white = uniform(stream(0, 0), torch.arange(2 * FRAY_PERIOD**2, device=device)).view(2, FRAY_PERIOD, -1) - 0.5
    return blur(white, 4) * (strength / 0.057)  # the blur leaves that standard deviation
