"""Paget's method: at each level, every new site takes the likeliest of the sources that its neighbours propose."""

import functools

import torch
from torch import Tensor

from gpustyle.ops.noise import random_bits
from gpustyle.progress import Progress
from gpustyle.settings.texture import TextureSettings
from gpustyle.texture.batch import Batch, Masks
from gpustyle.texture.grid import Domain, Grid, Sites, neighbourhood, sweep_bytes, with_centre
from gpustyle.texture.layout import Layout
from gpustyle.texture.parzen import (
    MOST_COUNTED,
    NO_COLOUR,
    AutoModel,
    distance,
    half_widths,
    model_elements,
    neighbour_count,
    pack_colours,
)
from gpustyle.texture.positions import Raster, take
from gpustyle.texture.sheet import Sheet

SMALLEST_SIDE = 4
PROPOSERS = 8  # the nearest neighbours propose; all of them vote
FRESH_TRIES = 8


def bytes_held(sample: Sheet, masks: Masks | None, output_pixels: int, settings: TextureSettings) -> int:
    """For one texture, apart from its steps' scratch."""
    sample_pixels = sample.height * sample.width
    windows = 4 * len(neighbourhood(settings.order, settings.square)) * min(sample_pixels, MOST_COUNTED)
    boxes = 12 * settings.box_members * min(sample_pixels, 2**21)
    layout = (10 if settings.cyclic else 6) * output_pixels + sweep_bytes(output_pixels)
    return 64 * sample_pixels + windows + boxes + layout


def largest_step(sample_pixels: int, output_pixels: int, settings: TextureSettings) -> int:
    """The most elements that one step works through for one texture: for the model, or for a sweep."""
    return max(model_elements(settings.box_members) * sample_pixels, _site_elements(settings) * output_pixels)


def _site_elements(settings: TextureSettings) -> int:
    return settings.candidates * settings.box_members * len(neighbourhood(settings.order, settings.square)) // 2 + 64


def grow(batch: Batch, domain: Domain, settings: TextureSettings, progress: Progress) -> list[Layout]:
    device, colours = batch.usable.device, pack_colours(batch.pixels, settings.grey_levels)
    sizes = level_sizes(batch.usable, settings.tree_max)
    widths = half_widths(colours, batch.usable, [neighbour_count(size, settings.window) for size in sizes])
    neighbours = neighbourhood(settings.order, settings.square)
    offsets, radius = with_centre(neighbours, device), max(neighbours)[0]
    top, allowed = len(sizes) - 1, Raster(batch.usable[None], 0, False)
    grid = Grid(domain, top, radius, len(batch.seeds), device)
    for level in range(top, -1, -1):
        step = 1 << level
        if level < top:
            grid = grid.finer(inherit=False)
        free = torch.ones(domain.shape(level), dtype=torch.bool, device=device)
        if domain.hole is not None:
            free &= domain.hole[::step, ::step]
            grid.pin(free)
        if level < top:
            free[::2, ::2] = False  # what a coarser level chose stays
        grid.free = free
        sample, usable = colours[:, ::step, ::step], batch.usable[::step, ::step]
        model = AutoModel(sample, usable, level, offsets[1:], radius, widths[level], settings.box_members)
        for sweep in range(settings.iterations):
            seeds = batch.streams(level, sweep)
            choose = functools.partial(_choose, model, allowed, settings.candidates, seeds, level == top)
            grid.sweep(choose, offsets, radius + 1, _site_elements(settings), seams_within=radius if sweep else None)
            progress("solving", (1 + 3 * (sweep + 1) / settings.iterations) / 4 ** (level + 1))
    sources = grid.sources
    if domain.cyclic and domain.hole is None:
        # Cuts gather on the lines of the coarsest grid. A torus has no origin, so keep the border off those lines.
        sources = sources.roll(((1 << top) // 3,) * 2, (1, 2))
    return [Layout(domain, own.clone() if len(sources) > 1 else own) for own in sources]


def level_sizes(usable: Tensor, most: int) -> list[int]:  # bool [H, W]
    """The usable pixels of each level, finest first. Levels that are too small to be a sample are dropped."""
    sizes = [int(usable.count_nonzero())]
    for level in range(1, most):
        reduced = usable[:: 1 << level, :: 1 << level]
        if min(reduced.shape) < SMALLEST_SIDE or (size := int(reduced.count_nonzero())) < SMALLEST_SIDE:
            break
        sizes.append(size)
    return sizes


def _choose(
    model: AutoModel,
    usable: Raster,  # at full resolution: across the join of a torus, a proposal may fall between a level's pixels
    keep: int,
    seeds: Tensor,  # [B]
    first: bool,  # whether this is the coarsest level
    sites: Sites,
) -> Tensor:  # -> [S]
    """Iterated conditional modes: of the `keep` usable positions proposed most often, the one that scores best."""
    texture, near = sites.texture, sites.around[:, : PROPOSERS + 1]
    proposals = sites.proposals
    pool = proposals[:, : PROPOSERS + 1]
    roll = random_bits(take(seeds, texture), sites.place.long())
    turn = (torch.arange(pool.shape[1], device=roll.device) + roll[:, None]) % pool.shape[1]  # settles ties
    rank = (pool[:, :, None] == proposals[:, None]).sum(2) * pool.shape[1] + turn
    rank.masked_fill_(~(usable.at(texture, pool) & (model.boxes.at(texture, pool) > 0)), -1)

    if first:
        fallback = _fresh_start(model, sites, roll)
    else:  # repeating a neighbour leaves no speck
        beside = torch.where(usable.at(texture, near), near, -1).amax(1, keepdim=True)
        fallback = torch.where(beside >= 0, beside, take(model.positions, roll % model.pixels)[:, None])
    kept: list[Tensor] = []
    for _ in range(keep):
        best, lane = rank.max(1, keepdim=True)
        kept.append(torch.where(best >= 0, pool.gather(1, lane), kept[0] if kept else fallback))
        rank.masked_fill_(pool == kept[-1], -1)
    candidates = torch.cat(kept, 1)
    return candidates.gather(1, model.score(texture, candidates, sites.around[:, 1:]).argmax(1, keepdim=True))[:, 0]


def _fresh_start(model: AutoModel, sites: Sites, roll: Tensor) -> Tensor:  # random bits [S] -> [S, 1]
    """Of a few random pixels, the one nearest in colour to the known neighbours."""
    tries = torch.arange(FRESH_TRIES, device=roll.device)
    drawn = take(model.positions, random_bits(roll[:, None], tries) % model.pixels)
    near = model.colours.at(sites.texture, sites.around[:, 1 : PROPOSERS + 1])[:, None]
    apart = distance(model.colours.at(sites.texture, drawn)[..., None], near) * (near != NO_COLOUR)
    return drawn.gather(1, apart.sum(2).argmin(1, keepdim=True))
