"""The strength of a picture's surface. Reading between pixels and mixing two pictures both weaken it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.colour import to_luma
from gpustyle.ops.sampling import Pyramid, blur, constant, resize

STRONGEST = 0.14  # an outline counts as no more than this
MOST_GAIN = 1.45, 1.35
SHARE_IN_BAND = 0.75  # the bands overlap, so only this much of what is added to one is found in it


def grain_of(paint: Tensor, size: tuple[int, ...]) -> Tensor:  # [3, H, W] -> [2, *size]
    """That of its finest marks, and that of its strokes."""
    return _strengths(_bands(paint), size)


def revived(paint: Tensor, grain: Tensor) -> Tensor:  # [3, H, W], [2, h, w]
    """Brought back up to this grain, in place."""
    fine, broad = bands = _bands(paint)
    gains = (grain + 0.001).div_(_strengths(bands, grain.shape[1:]).add_(0.001))
    gains = gains.clamp_(max=constant(MOST_GAIN, 3, paint.device)).sub_(1).clamp_(min=0).div_(SHARE_IN_BAND)
    broad = resize(broad.mul_(resize(gains[1:], broad.shape[1:])), fine.shape[1:])
    return paint.add_(broad.addcmul_(fine, resize(gains[:1], fine.shape[1:])))


def _bands(paint: Tensor) -> tuple[Tensor, Tensor]:  # -> [1, H, W], and one of half that size
    luma = to_luma(paint)
    padded = F.pad(luma, (1, 1, 1, 1), mode="replicate")
    rows = torch.add(padded[:, 2:], padded[:, :-2]).add_(padded[:, 1:-1], alpha=2)
    smooth = torch.add(rows[..., 2:], rows[..., :-2]).add_(rows[..., 1:-1], alpha=2).div_(16)
    bands = luma.sub_(smooth), Pyramid(F.avg_pool2d(smooth, 2, ceil_mode=True)).band(0, 2)
    return bands[0].clamp_(-STRONGEST, STRONGEST), bands[1].clamp_(-STRONGEST, STRONGEST)


def _strengths(bands: tuple[Tensor, Tensor], size: tuple[int, ...]) -> Tensor:
    return blur(torch.cat([resize(band.abs(), size) for band in bands]), 4)
