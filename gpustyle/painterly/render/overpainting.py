"""One picture over part of another, with a border made of its own strokes."""

import torch
from torch import Tensor

from gpustyle.images.picture import Size
from gpustyle.ops.colour import to_luma
from gpustyle.ops.noise import uniform
from gpustyle.ops.resample import Resized
from gpustyle.ops.sampling import Pyramid, blur
from gpustyle.ops.window import Window
from gpustyle.painterly.render.canvas import Canvas

BORDER_PASSES = 40  # of the blur that gives strokes room to stray
STROKE_STRAY, RIDGE_STRAY = 0.35, 0.3


class Border:
    """A stroke that is centred inside the mask runs on beyond it, and so does a ridge of paint. Others stop short."""

    def __init__(self, mask: Tensor, glazed: Tensor, size: Size, canvas: Canvas | None = None) -> None:
        """`mask` is [H, W], and `glazed` [C, H, W] with luma first. With no `canvas`, only ridges stray."""
        inside = (mask > 0.5).float()[None]
        inside = torch.maximum(blur(inside, BORDER_PASSES), blur(inside) * 0.7)  # so that a thin line counts
        room = (inside * (1 - inside)).mul_(4)
        lead = inside
        if canvas:
            luck = uniform(0, torch.arange(canvas.centres.shape[1], device=mask.device))
            strays = Pyramid(inside).at(canvas.centres)[0].add_(luck).sub_(1)[canvas.owner]
            lead = strays.mul_(STROKE_STRAY).mul(room).add_(inside)
        ground = blur(glazed[:1], 8)
        contrast = blur((glazed[:1] - ground).abs_(), 8).add_(0.005)
        self._planes = Resized(torch.cat([lead - 0.5, room * RIDGE_STRAY, ground, contrast]), size)
        self._firmness = max(4 * size[0] / len(mask), 4)
        self._reached, self._scale = (inside[0] > 0.05).cpu(), (len(mask) / size[0], mask.shape[1] / size[1])

    def reaches(self, window: Window) -> bool:
        down, across = self._scale
        rows = slice(max(int(window.top * down) - 3, 0), int(window.bottom * down) + 4)
        return bool(self._reached[rows, max(int(window.left * across) - 3, 0) : int(window.right * across) + 4].any())

    def cover(
        self, paint: Tensor, window: Window
    ) -> Tensor:  # RGB [3, h, w] -> [h, w], exactly 0 or 1 but at the border
        lead, room, ground, contrast = self._planes(window)
        ridges = to_luma(paint)[0].sub_(ground).div_(contrast.clamp_(min=0.002)).tanh_()
        return lead.addcmul_(room, ridges).mul_(self._firmness).add_(0.5).clamp_(0, 1)
