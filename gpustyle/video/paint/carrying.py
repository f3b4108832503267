"""Carrying a picture along a flow."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.sampling import displaced, grid_of, resize, sample_bicubic

RUN = 16  # pixels of a row, which are read or passed over together


def all_carried(maps: Sequence[Tensor], flow: Tensor) -> Sequence[Tensor]:  # [C, h, w] each, of one size
    return displaced(torch.cat(tuple(maps)), flow[:2]).split([len(each) for each in maps])


def carried(paint: Tensor, flow: Tensor) -> Tensor:  # [3, H, W] -> [3, H, W]
    return sample_bicubic(paint, grid_of(flow[:2], paint.shape[1:])).contiguous()


def carried_where(paint: Tensor, flow: Tensor, needed: Tensor) -> Tensor:  # [3, H, W], bool [1, h, w] -> [3, H, W]
    """It is right wherever `needed`, when enlarged, is above 0, and may be 0 elsewhere."""
    height, width = paint.shape[1:]
    if not paint.is_cpu:  # where reading all of it costs less than asking which part
        return carried(paint, flow)
    runs = -(-width // RUN)
    rows = F.pad(resize(needed.float(), (height, width)), (0, runs * RUN - width))
    chosen = rows.view(-1, RUN).amax(1).nonzero()[:, 0]
    if len(chosen) > 0.6 * height * runs:
        return carried(paint, flow)
    grid = F.pad(grid_of(flow[:2], (height, width)), (0, runs * RUN - width)).reshape(2, -1, RUN)
    found = torch.zeros(3, height * runs, RUN)
    if len(chosen):
        found.index_copy_(1, chosen, sample_bicubic(paint, grid.index_select(1, chosen)))
    return found.view(3, height, -1)[..., :width]
