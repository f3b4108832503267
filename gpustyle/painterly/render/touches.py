"""Laying the touches over a window of the picture. They are few, so each is drawn whole."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.images.picture import Size
from gpustyle.ops.chunks import chunks
from gpustyle.ops.sampling import constant, point_of
from gpustyle.ops.window import Window
from gpustyle.painterly.render.surface import Surface
from gpustyle.painterly.strokes import Strokes
from gpustyle.settings.look import FinishLook

OUTLINE, MOST_RIDGE = 0.72, 0.06  # as squared distances from a touch's centre, in halves of its size
_ONE = 2**16  # sums are in fixed point, since a GPU adds floats in no set order


class Dabs(NamedTuple):
    """Some touches, each on a square of S pixels."""

    pixels: Tensor  # [N, S], counted through the window. Any that lies outside it is one past the last.
    cover: Tensor  # [N, S], in 0..1
    weights: Tensor  # [N, S]: where touches overlap, the heavier shows
    points: Tensor  # [2, N, S], in the atlas
    paint: Tensor  # [3, N, S]


class Touches:
    def __init__(self, levels: Sequence[Strokes], canvas: Size, size: Size, surface: Surface, look: FinishLook) -> None:
        self._levels, self._size, self._surface, self._look = levels, size, surface, look
        self._zooms = size[1] / canvas[1], size[0] / canvas[0]

    def lay_over(self, paint: Tensor, window: Window) -> Tensor:  # YCbCr [3, h, w]
        if not (dabs := list(self._dabs(window))):
            return paint
        sums = paint.new_zeros(5, paint[0].numel() + 1, dtype=torch.int32)
        for each in dabs:
            terms = sums.new_empty(5, *each.pixels.shape)
            terms[:3], terms[3], terms[4] = (
                each.paint.mul_(each.weights.mul_(_ONE)),
                each.weights,
                each.cover.mul_(_ONE),
            )
            sums.scatter_add_(1, each.pixels.view(1, -1).expand(5, -1), terms.flatten(1))
        total, weights, cover = sums[:, :-1].float().unflatten(1, paint.shape[1:]).split([3, 1, 1])
        return paint.lerp_(total.div_(weights.clamp_(min=1)), cover.div_(_ONE).clamp_(max=1))

    def trace_over(self, points: Tensor, window: Window) -> Tensor:  # [2, h, w], in the atlas
        """Where a touch shows, its own source."""
        if not (dabs := list(self._dabs(window))):
            return points
        pixels, weights = (
            torch.cat([getattr(each, name).flatten() for each in dabs]) for name in ("pixels", "weights")
        )
        shows = torch.cat([each.cover.flatten() for each in dabs]) > 0.5
        own = torch.cat([points.flatten(1), *(each.points.flatten(1) for each in dabs)], 1)
        order = torch.arange(own.shape[1], device=own.device)
        ranks = order[points[0].numel() :].add(weights.mul_(_ONE).long(), alpha=len(order)).mul_(shows)
        top = F.pad(order[: points[0].numel()], (0, 1)).scatter_reduce_(0, pixels, ranks, "amax")
        return own[:, top[:-1] % len(order)].view_as(points)

    def _dabs(self, window: Window) -> Iterator[Dabs]:
        for strokes in self._levels:
            device, level = strokes.keys.device, strokes.level
            side = math.ceil(math.sqrt(OUTLINE + MOST_RIDGE) * level.painted_size / level.zoom * max(self._zooms))
            corners = (strokes.centres * constant(self._zooms, 2, device)).sub_(side / 2).round_()
            if (window.height, window.width) != self._size:
                x, y = corners
                near = (window.left - side < x) & (x < window.right) & (window.top - side < y) & (y < window.bottom)
                chosen = (near & strokes.is_used).nonzero()[:, 0]
                strokes, corners = strokes[chosen], corners[:, chosen]
            for part in chunks(len(strokes), 8 * side**2, device):
                yield self._drawn(strokes[part], corners[:, part, None] + torch.arange(side, device=device), window)

    def _drawn(self, strokes: Strokes, lines: Tensor, window: Window) -> Dabs:  # lines [2, N, side]: x and y
        level, look, device = strokes.level, self._look, lines.device
        zooms = constant(self._zooms, 3, device)
        u, v = (lines + 0.5).div_(zooms).sub_(strokes.centres[..., None]).mul_(level.zoom)
        local = torch.stack(torch.broadcast_tensors(u[:, None], v[:, :, None])).flatten(2)  # in the level's pixels
        points = point_of(strokes.placements[..., None], local)
        spacing = level.brush.reduction * level.zoom / min(self._zooms)
        luma, coarse = self._surface.luma.at(points, spacing), self._surface.chroma.at(points, spacing)

        offsets = strokes.offsets.permute(2, 0, 1).unflatten(2, (level.points, level.points))
        grid = (local * (2 / level.size)).permute(1, 2, 0)[:, None]
        paint = F.grid_sample(offsets, grid, "bilinear", "border", False)[:, :, 0].transpose(0, 1)
        paint = paint.addcmul(torch.cat([luma, coarse[1:]]), strokes.gains[..., None])

        across = (local * strokes.across[..., None]).sum(0).square_()
        distance = local.square().sum(0).add_(across, alpha=level.brush.slimness**2 - 1).mul_(4 / level.painted_size**2)
        ridge = luma[0].sub_(coarse[0]).mul_(look.ridge_lead / 2).clamp_(-0.25, MOST_RIDGE)
        priority = ridge.sub_(distance).add_(OUTLINE).clamp_(min=0).mul_(strokes.is_used[:, None])
        cover = (priority * min(lines.shape[2] / 5, look.touch_firmness)).clamp_(max=1)
        weights = priority.square_().square_().add_(cover, alpha=0.02).mul_(level.zoom)

        x, y = (lines - constant((window.left, window.top), 3, device)).long()
        count = window.height * window.width
        x.masked_fill_((x < 0) | (x >= window.width), 2 * count)
        pixels = (x[:, None] + y.masked_fill_(y < 0, window.height).mul_(window.width)[:, :, None]).clamp_(max=count)
        return Dabs(pixels.flatten(1), cover, weights, points, paint)
