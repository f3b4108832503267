"""Turning a step in tone between two patches into a slope, without changing any pixel's colour.

Where the light falls unevenly on a sample, no cut can hide a join. So the steps are spread into a smooth correction,
and each site that needs one searches the sample for a block with the same detail that already has the corrected tone.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.texture.batch import Batch
from gpustyle.texture.gaussian import OUTSIDE, unpack, unpack_planes
from gpustyle.texture.grid import Grid, neighbourhood, slides
from gpustyle.texture.positions import ROW, Raster, position
from gpustyle.texture.regions import blocks_within, spread_over

LOWEST_LEVEL = 2  # a block is compared at 4 x 4 points, and a ring around them
BLOCKS = 1024  # searched
ROUNDS = 8  # of diffusion: a slope is a few sites wide
TONE = 4  # how much more an error in tone shows than one in detail
RELUCTANCE = 3  # a block is replaced only by one that is this many times nearer
NEGLIGIBLE = 0.05  # a squared correction under this share of the detail's variance finds no such block
OVERSHOOT = 1.4  # in restoring the range of tones, since only some blocks are replaced
_PRIME = 2654435761


def bridge(
    grid: Grid,
    batch: Batch,
    pyramid: list[Raster],
    searched: Tensor,  # bool [H, W]: the part of the sample that blocks come from
    wanted: Tensor,  # bool [B]: the textures to bridge
) -> Tensor:  # [B]: how many blocks were replaced
    level, device, textures = grid.level, grid.device, batch.textures
    fits = blocks_within(searched, 1 << level, 1 << level)
    bank, allowed = spread_over(fits, BLOCKS, batch.streams(3)), Raster(fits[None], 0, False)
    colours = pyramid[max(level - 3, 0)]
    line = torch.arange(-1, 5, device=device) << (level - 2)
    points, moves = position(line[:, None], line).flatten(), slides(device) << colours.level

    def describe(blocks: Tensor) -> tuple[Tensor, Tensor]:  # [B, ...] -> detail [B, ..., 3 P], tone [B, ..., 3]
        packed = colours.at(textures, blocks[..., None] + points)
        known, planes = (packed != OUTSIDE)[..., None, :], unpack_planes(packed)
        tone = planes.sum(-1, keepdim=True) / known.sum(-1, keepdim=True).clamp_min(1)
        return planes.sub_(tone.round()).mul_(known).flatten(-2), (TONE * tone[..., 0]).round_()

    details, tones = describe(bank)
    variance = details.square().sum(2).long().sum(1, keepdim=True) / (BLOCKS * len(points))
    correction = _correction(grid, batch, pyramid[level], bank).clamp_(-254, 254)  # so that its squares sum exactly
    correction = correction.mul_(TONE).round_().flatten(2).mT  # [B, h * w, 3]
    need = correction.square().sum(2)
    need *= (need > TONE**2 * (NEGLIGIBLE * variance).clamp_min(1)) & wanted[:, None]
    sites = need.argsort(dim=1, descending=True, stable=True)[:, : int((need > 0).sum(1).max())]
    sources = grid.sources.flatten(1).clone()
    for part in chunks(sites.shape[1], len(bank) * BLOCKS, device):
        site = sites[:, part]
        own = sources.gather(1, site)
        detail, tone = describe(own)
        tone += correction.gather(1, site[..., None].expand_as(tone))
        found = _apart(detail, details).add_(_apart(tone, tones).mul_(len(points))).argmin(2)
        trials = bank.gather(1, found)[..., None] + moves  # [B, S, 9]
        their_detail, their_tone = describe(trials)
        errors = their_detail.sub_(detail[:, :, None]).square_().sum(3) / len(points)
        errors += their_tone.sub_(tone[:, :, None]).square_().sum(3)
        error, move = errors.masked_fill_(~allowed.at(textures, trials), torch.inf).min(2, keepdim=True)
        better = RELUCTANCE * error[..., 0] < need.gather(1, site)
        sources.scatter_(1, site, torch.where(better, trials.gather(2, move)[..., 0], own))
    replaced = (sources != grid.sources.flatten(1)).sum(1)
    grid.sources.copy_(sources.view_as(grid.sources))
    return replaced


def _apart(queries: Tensor, entries: Tensor) -> Tensor:  # [B, S, F], [B, M, F] -> [B, S, M]
    """Squared distances, less each query's own squared length."""
    return torch.baddbmm(entries.square().sum(2)[:, None], queries, entries.mT, alpha=-2)


def _correction(grid: Grid, batch: Batch, tones: Raster, bank: Tensor) -> Tensor:  # [B, M] -> [B, 3, h, w]
    """What to add to each site's tone so that no seam is a step."""
    domain, centre = grid.domain, (ROW + 1) << (grid.level - 1)

    def tone_at(positions: Tensor) -> tuple[Tensor, Tensor]:  # [B, h, w] -> [B, 3, h, w], bool [B, 1, h, w]
        packed = tones.at(batch.textures, positions + centre)
        return unpack(packed).movedim(-1, 1)[:, :3], (packed != OUTSIDE)[:, None]

    def padded(field: Tensor) -> Tensor:
        return F.pad(field, (1, 1, 1, 1), mode="circular" if domain.cyclic else "replicate")

    grid.close_torus()
    own, own_known = tone_at(grid.sources)
    steps = torch.zeros(own.shape, device=grid.device)
    for dy, dx in neighbourhood(1, square=False):
        move, theirs = (dy * ROW + dx) << grid.level, grid.shifted(dy, dx)
        # Both patches are compared on the same spot, on each side of the seam where the sample reaches that far.
        (there, there_known), (ours, ours_known), (here, here_known) = map(
            tone_at, (theirs, grid.sources + move, theirs - move)
        )
        step = torch.where(ours_known, there - ours, torch.where(here_known, here, there) - own)
        step += torch.where(here_known, here - own, step)
        steps.add_(step.mul_(own_known & there_known), alpha=0.5)

    correction = torch.zeros_like(steps)
    for _ in range(ROUNDS):
        around = padded(correction)
        correction += steps + around[..., 1:-1, :-2] + around[..., 1:-1, 2:]
        correction += around[..., :-2, 1:-1] + around[..., 2:, 1:-1]
        correction /= 5
        if grid.free is not None:
            correction *= grid.free
    if domain.hole is not None or domain.height * domain.width < batch.usable.numel():
        return correction
    # Slopes cost the output its darkest and lightest tones, so stretch it back to the sample's range.
    light = F.avg_pool2d(padded(own + correction), 3, stride=1).flatten(2).contiguous()
    sampled, known = tone_at(bank[..., None] + (slides(grid.device) << grid.level))
    sample_light = (sampled * known).sum(3) / known.sum(3).clamp_min(1)
    return correction.add_(OVERSHOOT * _rematch(light, sample_light).view_as(own))


def _rematch(values: Tensor, wanted: Tensor) -> Tensor:  # [B, 3, N], [B, 3, M] -> [B, 3, N]
    """What to add to `values` to give them the histogram of `wanted`, channel by channel."""
    count = wanted.shape[2]
    picked = values[..., torch.arange(count, device=values.device) * _PRIME % values.shape[2]].sort().values
    rank = (torch.searchsorted(picked, values) + torch.searchsorted(picked, values, right=True)) // 2
    return (wanted.sort().values - picked).gather(2, rank.clamp_max_(count - 1))
