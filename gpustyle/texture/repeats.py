"""Filling a hole in a regular pattern. Small patches would let its lines wander, and a plain shift keeps them true."""

import math

import torch
from torch import Tensor

from gpustyle.ops.nearest import smallest
from gpustyle.texture.batch import Batch
from gpustyle.texture.gaussian import OUTSIDE, unpack
from gpustyle.texture.grid import Grid, slides
from gpustyle.texture.positions import Raster, position
from gpustyle.texture.regions import bounds, dilate, spread_over, whole_sites

POINTS = 128  # compared on the rim, and as many inside the hole
SHIFTS = 96  # tried along each axis
KEPT = 32
LEAST_SHARE = 0.25  # of the rim and of the hole, which a shift must bring into view
TOLERANCE = 0.06  # of the rim's variance: the most by which a shift may miss it


def repeat_pattern(grid: Grid, batch: Batch, hole: Tensor, features: Raster) -> bool:
    """If a few shifts of the picture match the hole's rim and cover it, give the free sites those and return true."""
    rim, textures, box = hole, batch.textures, bounds(hole)
    for _ in range(3):
        rim = dilate(rim, cyclic=False)
    if grid.free is None or not (rim := rim & batch.context).any():
        return False
    around, inside = (spread_over(mask, POINTS, batch.streams(8))[0] for mask in (rim, hole))
    wanted, usable = unpack(features.at(textures, around))[:, 1:4], Raster(batch.usable[None], 0, False)

    def errors(shifts: Tensor, points: Tensor, wanted: Tensor) -> Tensor:  # [...], [P], [P, 3] -> [...]
        shown = features.at(textures, shifts[..., None] + points)
        known = shown != OUTSIDE
        squares = unpack(shown)[..., 1:4].sub_(wanted).square_().mul_(known[..., None]).sum((-2, -1))
        covering = usable.at(textures, shifts[..., None] + inside).sum(-1)
        is_seen = covering.minimum(known.sum(-1)) >= LEAST_SHARE * POINTS
        return torch.where(is_seen, squares / known.sum(-1) + (POINTS - covering) / 16, 2**20)  # of equals, the fullest

    stride = math.ceil(3 * max(box.height, box.width) / SHIFTS)
    line = (torch.arange(SHIFTS, device=grid.device) - SHIFTS // 2).mul_(stride).clamp_(-(2**13), 2**13)
    shifts = position(line[:, None], line).flatten()
    shifts = shifts[smallest(errors(shifts, around, wanted), KEPT)]
    for halvings in reversed(range(stride.bit_length())):
        trials = shifts[:, None] + (slides(grid.device) << halvings)
        shifts = trials.gather(1, errors(trials, around, wanted).argmin(1, keepdim=True))[:, 0]

    # A shift that brings in a flaw or another object disagrees with the others about the inside.
    shown = features.at(textures, shifts[:, None] + inside).cpu()
    usual = unpack(shown)[..., 1:4].masked_fill_((shown == OUTSIDE)[..., None], torch.nan).nanmedian(0).values
    misses = errors(shifts, around, wanted) + errors(shifts, inside, usual.nan_to_num_().to(grid.device)) / 2
    variance = (wanted - (wanted.sum(0) / POINTS).round()).square().sum() / POINTS
    best = smallest(misses * 16, KEPT)
    fits = whole_sites(batch.usable, grid.level)
    sources = places = position(*grid.free.nonzero().T) << grid.level
    waiting = torch.ones_like(places, dtype=torch.bool)
    for shift in shifts[best][misses[best] < TOLERANCE * variance]:
        taking = waiting & fits.at(textures, places + shift)
        sources, waiting = torch.where(taking, places + shift, sources), waiting & ~taking
    grid.sources[0][grid.free] = sources
    return not waiting.any()
