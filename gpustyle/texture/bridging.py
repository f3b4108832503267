"""Turning a step in tone between two patches into a slope, without changing any pixel's colour.

Where the light falls unevenly on a sample, no cut can hide a join. So the steps are spread into a smooth correction,
and each site that needs one searches the sample for a block that looks the same but already has the corrected tone.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.texture.atlas import ROW, Atlas, position
from gpustyle.texture.gaussian import OUTSIDE, unpack, unpack_planes
from gpustyle.texture.lattice import Lattice, neighbourhood, with_centre
from gpustyle.texture.regions import blocks_within, spread_over
from gpustyle.texture.sample import Batch

LOWEST_LEVEL = 2  # a block is compared at 4 x 4 points, and a ring around them
BLOCKS = 1024  # searched
ROUNDS = 8  # of diffusion: a slope is a few sites wide
TONE = 4  # how much more an error in tone shows than one in detail
RELUCTANCE = 3  # a block is replaced only by one that is this many times nearer
NEGLIGIBLE = 0.05  # a squared correction under this share of the detail's variance finds no such block
STRETCH = 1.4  # the tones overshoot, since only some blocks are replaced
_PRIME = 2654435761


def bridge(lattice: Lattice, batch: Batch, pyramid: list[Atlas], searched: Tensor) -> None:  # searched: bool [H, W]
    level, device, textures = lattice.level, lattice.device, batch.textures
    fits = blocks_within(searched, 1 << level, 1 << level)
    bank, allowed = spread_over(fits, BLOCKS, batch.streams(3)), Atlas(fits[None], 0, False)
    detail = pyramid[max(level - 3, 0)]
    line = torch.arange(-1, 5, device=device) << (level - 2)
    points = position(line[:, None], line).flatten()
    slides = position(*with_centre(neighbourhood(1, square=True), device).T) << detail.level

    def describe(blocks: Tensor) -> Tensor:  # [B, ...] -> [B, ..., 3, P], whole numbers
        packed = detail.at(textures, blocks[..., None] + points)
        known = (packed != OUTSIDE)[..., None, :]
        colours = unpack_planes(packed)
        tone = colours.sum(-1, keepdim=True) / known.sum(-1, keepdim=True).clamp_min(1)
        return torch.where(known, colours, tone).add_(tone, alpha=TONE - 1).round_()

    entries = describe(bank)
    variance = (entries - entries.mean(3, keepdim=True).round()).square().sum((2, 3)).long().sum(1) / entries[0, :, 0].numel()
    entries = entries.flatten(2).mT
    norms = entries.square().sum(1, keepdim=True)

    correction = (TONE * _correction(lattice, batch, pyramid[level], bank)).round_().flatten(2)  # [B, 3, h * w]
    need = correction.square().sum(1)
    need *= need > (NEGLIGIBLE * TONE**2 * variance[:, None]).clamp_min(TONE**2)
    sites = need.argsort(dim=1, descending=True, stable=True)[:, : int((need > 0).sum(1).max())]
    sources = lattice.sources.flatten(1).clone()
    for part in chunks(sites.shape[1], len(bank) * BLOCKS, device):
        site = sites[:, part]
        own = sources.gather(1, site)
        wanted = describe(own) + correction.gather(2, site[:, None].expand(-1, 3, -1)).mT[..., None]
        found = bank.gather(1, torch.baddbmm(norms, -2 * wanted.flatten(2), entries).argmin(2))
        trials = found[..., None] + slides
        errors = describe(trials).sub_(wanted[:, :, None]).square_().sum((3, 4))
        error, slide = errors.masked_fill_(~allowed.at(textures, trials), torch.inf).min(2, keepdim=True)
        better = RELUCTANCE * error[..., 0] < len(points) * need.gather(1, site)
        sources.scatter_(1, site, torch.where(better, trials.gather(2, slide)[..., 0], own))
    lattice.sources.copy_(sources.view_as(lattice.sources))


def _correction(lattice: Lattice, batch: Batch, tones: Atlas, bank: Tensor) -> Tensor:  # [B, M] -> [B, 3, h, w]
    """What to add to each site's tone so that no seam is a step."""
    canvas, centre = lattice.canvas, (ROW + 1) << (lattice.level - 1)

    def tone_at(positions: Tensor) -> tuple[Tensor, Tensor]:  # [B, h, w] -> [B, 3, h, w], bool [B, 1, h, w]
        packed = tones.at(batch.textures, positions + centre)
        return unpack(packed).movedim(-1, 1)[:, :3], (packed != OUTSIDE)[:, None]

    def padded(field: Tensor) -> Tensor:
        return F.pad(field, (1, 1, 1, 1), mode="circular" if canvas.cyclic else "replicate")

    lattice.close_torus()
    own, own_known = tone_at(lattice.sources)
    steps = torch.zeros(own.shape, device=lattice.device)
    for dy, dx in neighbourhood(1, square=False):
        move, theirs = (dy * ROW + dx) << lattice.level, lattice.shifted(dy, dx)
        # Both patches are compared on the same spot, on each side of the seam where the sample reaches that far.
        (there, there_known), (ours, ours_known), (here, here_known) = map(
            tone_at, (theirs, lattice.sources + move, theirs - move)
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
        if lattice.free is not None:
            correction *= lattice.free
    if canvas.hole is not None or canvas.height * canvas.width < batch.usable.numel():
        return correction
    # Slopes cost the output its darkest and lightest tones, so stretch it back to the sample's range.
    light = F.avg_pool2d(padded(own + correction), 3, stride=1).flatten(2).contiguous()
    ring = position(*(with_centre(neighbourhood(1, square=True), lattice.device) << lattice.level).T)
    sampled, known = tone_at(bank[..., None] + ring)
    sample_light = (sampled * known).sum(3) / known.sum(3).clamp_min(1)
    shift = _rematch(light, sample_light).view_as(own)
    return correction + shift


def _rematch(values: Tensor, wanted: Tensor) -> Tensor:  # [B, 3, N], [B, 3, M] -> [B, 3, N]
    """What to add to `values` to give them the histogram of `wanted`, channel by channel."""
    count = wanted.shape[2]
    picked = values[..., torch.arange(count, device=values.device) * _PRIME % values.shape[2]].sort().values
    rank = (torch.searchsorted(picked, values) + torch.searchsorted(picked, values, right=True)) // 2
    return (wanted.sort().values - picked).gather(2, rank.clamp_max_(count - 1)) * STRETCH
