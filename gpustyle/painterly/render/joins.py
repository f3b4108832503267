"""Where strokes meet, at any scale finer than the canvas's pixels."""

import functools

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.images.picture import Size
from gpustyle.ops.exact import snapped
from gpustyle.ops.noise import stream, uniform
from gpustyle.ops.sampling import blur, constant, resize
from gpustyle.ops.window import Window

SMOOTHING = 0.22, 0.56, 0.22  # enough to take the steps out of an outline, and not the thinnest stroke
FRAY_PERIOD = 24  # pixels of the canvas
_INNER = 2**24


class Joins:
    """Each cell between four pixels of the canvas knows two strokes, and how far the first leads across it."""

    def __init__(self, owner: Tensor, fray: float) -> None:  # int32 [H, W]
        self._extent, self._fray, device = owner.shape, fray, owner.device
        padded = F.pad(owner[None].float(), (2, 2, 2, 2), mode="replicate")[0]
        around = padded.unfold(0, 4, 1).unfold(1, 4, 1).permute(2, 3, 0, 1).reshape(4, 4, -1)
        first = around[1:3, 1:3].amax((0, 1))
        is_first = torch.eq(around, first, out=torch.empty_like(around))
        # One of the cell's own corners, or else a stroke that comes near.
        ranks = around.int().add_(_inner_bonus(device)).masked_fill_(around == first, 0).amax((0, 1))
        second = torch.where(ranks > 0, (ranks % _INNER).float(), first)
        votes = is_first.sub_(torch.eq(around, second, out=around))
        self._strokes = torch.stack([first, second]).long()
        self._lead = _lead_terms(device) @ votes.flatten(0, 1)

    def at(self, size: Size, window: Window) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For a window of the picture at `size`: strokes [2, h, w], lead in -1..1 [h, w], and x [w] and y [h, 1]."""
        (height, width), device = self._extent, self._lead.device
        y = (torch.arange(window.top, window.bottom, device=device)[:, None] + 0.5) * (height / size[0])
        x = (torch.arange(window.left, window.right, device=device) + 0.5) * (width / size[1])
        period = max(round(FRAY_PERIOD * size[0] / height), 1)
        within = Window(window.top % period, window.left % period, window.height, window.width)
        places = within.crop(
            _fraying(self._fray, period, device).repeat(1, *(n // period + 1 for n in (within.bottom, within.right)))
        )
        places = torch.stack([places[0].add_(x).clamp_(0, width), places[1].add_(y).clamp_(0, height)])
        column, row = corner = places.floor()
        across, down = places.sub_(corner)
        cells = column.add_(row, alpha=width + 1).long().view(1, -1)
        strokes, terms = (
            table.gather(1, cells.expand(len(table), -1)).view(-1, *down.shape) for table in (self._strokes, self._lead)
        )
        top, change = terms[:2].addcmul_(terms[2:], across)
        return strokes, top.addcmul_(change, down), x, y


@functools.cache
def _inner_bonus(device: torch.device) -> Tensor:  # [4, 4, 1]
    return F.pad(torch.full((2, 2), _INNER, dtype=torch.int32), (1, 1, 1, 1))[..., None].to(device)


@functools.cache
def _lead_terms(device: torch.device) -> Tensor:  # [4, 16]
    """From the votes around a cell to the terms in 1, y, x and xy of a bilinear function. The sums are exact."""
    near = torch.tensor([*SMOOTHING, 0])
    terms = torch.stack([near, near.roll(1) - near])
    return snapped(terms[None, :, :, None] * terms[:, None, None], 10).view(4, 16).to(device)


@functools.lru_cache(4)
def _fraying(strength: float, period: int, device: torch.device) -> Tensor:  # [2, period, period]
    """How far each pixel looks aside, plus the half pixel from the canvas's grid to the cells'."""
    side = 3 * FRAY_PERIOD
    noise = blur(uniform(stream(0, 0), torch.arange(2 * side**2, device=device)).view(2, side, side) - 0.5)
    return constant((0.5,), 1, device).add(
        resize(noise, (period, period), "bicubic"), alpha=strength / 0.11
    )  # the noise's strength
