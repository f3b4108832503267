"""Paget's method: at each level, every new site takes the likeliest of the sources that its neighbours propose."""

import functools

import torch
from torch import Tensor

from gpustyle.ops.noise import random_bits
from gpustyle.progress import Progress
from gpustyle.settings.texture import TextureSettings
from gpustyle.texture.atlas import ROW, take
from gpustyle.texture.lattice import Canvas, Lattice, Sites, neighbourhood
from gpustyle.texture.parzen import AutoModel, half_widths, neighbour_count, quantise
from gpustyle.texture.sample import Batch

SMALLEST_SIDE = 4
PROPOSERS = 8  # the nearest neighbours propose; all of them vote
JUMPS = 1


SCRATCH_BYTES = 2**27


def bytes_needed(sample_pixels: int, output_pixels: int, settings: TextureSettings) -> int:
    return 400 * sample_pixels + 7 * output_pixels


def grow(batch: Batch, canvas: Canvas, settings: TextureSettings, progress: Progress) -> Tensor:  # -> [B, H, W]
    colours = quantise(batch.pixels, settings.grey_levels)
    sizes = _level_sizes(batch.usable, settings.tree_max)
    widths = half_widths(colours, batch.usable, [neighbour_count(size, settings.window) for size in sizes])
    top = len(sizes) - 1
    lattice = Lattice(canvas, top, neighbourhood(settings.order, settings.square), len(batch.seeds), colours.device)
    for level in range(top, -1, -1):
        step = 1 << level
        if level < top:
            lattice = lattice.finer(inherit=False)
        free = torch.ones(canvas.shape(level), dtype=torch.bool, device=colours.device)
        if canvas.hole is not None:
            free &= canvas.hole[::step, ::step]
            lattice.pin(free)
        if level < top:
            free[::2, ::2] = False
        usable, offsets = batch.usable[::step, ::step], lattice.offsets[1:]
        model = AutoModel(
            colours[:, ::step, ::step], usable, level, offsets, lattice.radius, widths[level], settings.box_members
        )
        elements = settings.candidates * settings.box_members * len(offsets) // 2
        for sweep in range(settings.iterations):
            choose = functools.partial(_choose, model, lattice, settings.candidates, batch.streams(level, sweep))
            lattice.sweep(free, choose, lattice.radius + 1, elements, seams_only=sweep > 0)
            progress("solving", (1 + 3 * (sweep + 1) / settings.iterations) / 4 ** (level + 1))
    return lattice.sources


def _level_sizes(usable: Tensor, most: int) -> list[int]:
    """The usable pixels of each level, finest first. Levels that are too small to be a sample are dropped."""
    sizes = [int(usable.sum())]
    for level in range(1, most):
        reduced = usable[:: 1 << level, :: 1 << level]
        if min(reduced.shape) < SMALLEST_SIDE or (size := int(reduced.sum())) < SMALLEST_SIDE:
            break
        sizes.append(size)
    return sizes


def _choose(model: AutoModel, lattice: Lattice, keep: int, seeds: Tensor, sites: Sites) -> Tensor:  # -> [S]
    texture, neighbours = sites.texture, sites.around[:, 1:]
    # Ashikhmin: each neighbour proposes the pixel that continues it. Across a torus, that may lie between the sites.
    between = ((1 << lattice.level) - 1) * (ROW + 1)
    proposals = (sites.around - lattice.moves) & ~between
    roll = random_bits(take(seeds, texture), sites.place.long())
    lanes = torch.arange(1, 2 * PROPOSERS + 3, dtype=torch.int32, device=roll.device)
    dice = ((roll >> 16).int()[:, None] * (lanes * 2477 % 32749) ^ (roll & 65535).int()[:, None]) >> 4 & 4095

    near = neighbours[:, :PROPOSERS]
    jumps = model.lookalikes(texture, near, dice[:, : near.shape[1]]) - lattice.moves[1 : PROPOSERS + 1]
    anywhere = take(model.positions, roll % model.pixels)
    pool = torch.cat([proposals[:, : PROPOSERS + 1], jumps if JUMPS else jumps * 0 - 2**30, anywhere[:, None]], 1)
    votes = (pool[:, : PROPOSERS + 1, None] == proposals[:, None]).sum(2, dtype=torch.int32)
    rank = dice[:, : pool.shape[1]] * 32 + lanes[: pool.shape[1]]  # no two alike, so that devices agree
    rank[:, : votes.shape[1]] += votes << 17
    rank[:, -1] = 0
    rank.masked_fill_(model.boxes.at(texture, pool) == 0, -1)

    candidates = []
    for _ in range(keep):
        best, lane = rank.max(1, keepdim=True)
        candidate = pool.gather(1, lane)
        rank.masked_fill_(pool == candidate, -1)
        candidates.append(torch.where(best > 0, candidate, candidates[0]) if candidates else candidate)
    shortlist = torch.cat(candidates, 1)
    return shortlist.gather(1, model.score(texture, shortlist, neighbours).argmax(1, keepdim=True))[:, 0]
