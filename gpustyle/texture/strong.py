"""Paget's method: at each level, every new site takes the likeliest of the sources that its neighbours propose."""

import functools

import torch
from torch import Tensor

from gpustyle.ops.noise import random_bits
from gpustyle.progress import Progress
from gpustyle.settings.texture import TextureSettings
from gpustyle.texture.atlas import ROW, take
from gpustyle.texture.lattice import Canvas, Lattice, Sites, neighbourhood, with_centre
from gpustyle.texture.parzen import MOST_PIXELS, AutoModel, half_widths, neighbour_count, quantise
from gpustyle.texture.sample import Batch

SMALLEST_SIDE = 4
PROPOSERS = 8  # the nearest neighbours propose; all of them vote
JUMPS = 1
SCRATCH_BYTES = 2**27


def bytes_needed(sample_pixels: int, output_pixels: int, settings: TextureSettings) -> int:
    """For one texture, apart from the scratch of a sweep."""
    windows = 4 * len(neighbourhood(settings.order, settings.square)) * min(sample_pixels, MOST_PIXELS)
    boxes = 12 * settings.box_members * min(sample_pixels, 2**21)
    return 64 * sample_pixels + windows + boxes + 6 * output_pixels


def grow(batch: Batch, canvas: Canvas, settings: TextureSettings, progress: Progress) -> Tensor:  # -> [B, H, W]
    device, colours = batch.usable.device, quantise(batch.pixels, settings.grey_levels)
    sizes = level_sizes(batch.usable, settings.tree_max)
    widths = half_widths(colours, batch.usable, [neighbour_count(size, settings.window) for size in sizes])
    neighbours = neighbourhood(settings.order, settings.square)
    offsets, radius = with_centre(neighbours, device), max(neighbours)[0]
    elements = settings.candidates * settings.box_members * len(neighbours) // 2 + 64
    top = len(sizes) - 1
    lattice = Lattice(canvas, top, radius, len(batch.seeds), device)
    for level in range(top, -1, -1):
        step = 1 << level
        if level < top:
            lattice = lattice.finer(inherit=False)
        free = torch.ones(canvas.shape(level), dtype=torch.bool, device=device)
        if canvas.hole is not None:
            free &= canvas.hole[::step, ::step]
            lattice.pin(free)
        if level < top:
            free[::2, ::2] = False  # what a coarser level chose stays
        lattice.free = free
        sample, usable = colours[:, ::step, ::step], batch.usable[::step, ::step]
        model = AutoModel(sample, usable, level, offsets[1:], radius, widths[level], settings.box_members)
        for sweep in range(settings.iterations):
            choose = functools.partial(_choose, model, settings.candidates, batch.streams(level, sweep))
            lattice.sweep(choose, offsets, radius + 1, elements, seams_within=radius if sweep else None)
            progress("solving", (1 + 3 * (sweep + 1) / settings.iterations) / 4 ** (level + 1))
    return lattice.sources


def level_sizes(usable: Tensor, most: int) -> list[int]:  # bool [H, W]
    """The usable pixels of each level, finest first. Levels that are too small to be a sample are dropped."""
    sizes = [int(usable.count_nonzero())]
    for level in range(1, most):
        reduced = usable[:: 1 << level, :: 1 << level]
        if min(reduced.shape) < SMALLEST_SIDE or (size := int(reduced.count_nonzero())) < SMALLEST_SIDE:
            break
        sizes.append(size)
    return sizes


def _choose(model: AutoModel, keep: int, seeds: Tensor, sites: Sites) -> Tensor:  # seeds [B] -> [S]
    candidates = _shortlist(model, keep, seeds, sites)
    scores = model.score(sites.texture, candidates, sites.around[:, 1:])
    return candidates.gather(1, scores.argmax(1, keepdim=True))[:, 0]


def _shortlist(model: AutoModel, keep: int, seeds: Tensor, sites: Sites) -> Tensor:  # seeds [B] -> [S, keep]
    """The usable positions proposed most often. A site with none takes a random one."""
    # Across the join of a torus, a proposal may fall between the pixels of this level.
    proposals = sites.proposals & ~(((1 << model.colours.level) - 1) * (ROW + 1))
    roll = random_bits(take(seeds, sites.texture), sites.place.long())
    lanes = torch.arange(1, 2 * PROPOSERS + 3, dtype=torch.int32, device=roll.device)
    dice = ((roll >> 16).int()[:, None] * (lanes * 2477 % 32749) ^ (roll & 65535).int()[:, None]) >> 4 & 4095

    near = sites.around[:, 1 : PROPOSERS + 1]
    jumps = model.lookalikes(sites.texture, near, dice[:, : near.shape[1]]) - sites.moves[1 : PROPOSERS + 1]
    anywhere = take(model.positions, roll % model.pixels)
    pool = torch.cat([proposals[:, : PROPOSERS + 1], jumps if JUMPS else jumps * 0 - 2**30, anywhere[:, None]], 1)
    votes = (pool[:, : PROPOSERS + 1, None] == proposals[:, None]).sum(2, dtype=torch.int32)
    rank = dice[:, : pool.shape[1]] * 32 + lanes[: pool.shape[1]]  # chance settles ties, and no two are equal
    rank[:, : votes.shape[1]] += votes << 17
    rank[:, -1] = 0
    rank.masked_fill_(model.boxes.at(sites.texture, pool) == 0, -1)

    kept: list[Tensor] = []
    for _ in range(keep):
        best, lane = rank.max(1, keepdim=True)
        candidate = pool.gather(1, lane)
        rank.masked_fill_(pool == candidate, -1)
        kept.append(torch.where(best > 0, candidate, kept[0]) if kept else candidate)
    return torch.cat(kept, 1)
