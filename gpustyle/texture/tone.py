"""Turning each step in tone between two patches into a slope."""

import torch
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.texture.fields import agreed_mean, undo_steps
from gpustyle.texture.layout import Layout
from gpustyle.texture.positions import ROW, Raster, copied, take

_LEVELS = 4096  # to which values are rounded, so that they sum alike in any order


def tone_correction(image: Tensor, usable: Raster, layout: Layout) -> Tensor:  # [C, H, W] -> [C, h, w]
    """What to add at each site."""
    sources, domain, spacing = layout.sources, layout.domain, 1 << layout.level
    steps = image.new_zeros((len(image), sources.numel()))
    along = (2 * torch.arange(4, device=image.device) + 1) * spacing // 8
    over = torch.arange(-2, 2, device=image.device)[:, None] * max(spacing // 4, 1)
    for dim, length, unit in ((0, domain.height, ROW), (1, domain.width, 1)):
        # Each site is compared with the one before it, at points that straddle their border.
        lines = sources.shape[dim]
        continued = sources.roll(1, dim) + spacing * unit
        continued.select(dim, 0).sub_((lines * spacing - length) * unit)
        on_seam = continued != sources
        if not domain.cyclic:
            on_seam.select(dim, 0).fill_(False)
        seam, step = on_seam.view(-1).nonzero()[:, 0], torch.zeros_like(steps)
        sideways = (along * (ROW + 1 - unit)).int().repeat(4)[:, None]
        points = (over * unit).int().repeat_interleave(4)[:, None] + sideways  # [P, 1]
        for part in chunks(len(seam), 4 * len(points), image.device):
            site = seam[part]
            sides = torch.stack([take(sources.view(-1), site), take(continued.view(-1), site)])  # [2, S]
            spots = sides[:, None] + points
            shared = usable.at(site, spots).all(0)  # [P, S]
            # Where both patches end with the sample, their last lines are compared.
            edges = torch.stack([sides[0], sides[1] - unit])[:, None] + sideways
            counted = shared | ~shared.any(0)
            ours, theirs = copied(image, torch.where(shared, spots, edges)).unbind(1)
            step.index_copy_(1, site, _step((theirs - ours).mul_(counted), counted.sum(0)))
        step = step.view(-1, *sources.shape)
        steps += (step - step.roll(-1, dim + 1)).flatten(1)
    return undo_steps(steps.view(-1, *sources.shape), layout.slope, domain.cyclic)


def _step(differences: Tensor, count: Tensor) -> Tensor:  # [C, P, S], [S] -> [C, S]
    whole = differences.mul_(_LEVELS).round_()
    total, squares = whole.sum(1), whole.square_().sum(1, dtype=torch.int32)
    return agreed_mean(total, squares.float(), count).div_(_LEVELS)
