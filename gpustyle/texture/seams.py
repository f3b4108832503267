"""Hiding the seams between patches: moving each to where its two sides agree, and feathering what is left."""

import torch
from torch import Tensor

from gpustyle.texture.gaussian import OUTSIDE, squared_lengths, unpack
from gpustyle.texture.grid import Grid, Sites, neighbourhood, with_centre
from gpustyle.texture.positions import Raster, position, take

RADIUS = 2
DISC = neighbourhood(RADIUS**2 + 1, square=False)
PLAIN = 7  # a blend that differs from a pixel by less than this hardly moves it
CONTRAST = 0.3  # an even blend of two sides is flatter than either, and gets this much back


def move_seams(grid: Grid, colours: Raster, fits: Raster) -> None:
    """Each site on a seam joins the other side, if that side's surroundings are more like what is around it."""
    offsets = with_centre(DISC, grid.device)

    def choose(sites: Sites) -> Tensor:
        proposals = sites.proposals
        own, beside = proposals[:, :1], proposals[:, 1:5]
        rival = torch.where(beside != own, beside, -1).amax(1, keepdim=True)
        candidates = torch.cat([own, torch.where(fits.at(sites.texture, rival), rival, own)], 1)  # [S, 2]
        shown = colours.at(sites.texture, sites.around[:, 1:])[:, None]  # [S, 1, D]
        windows = colours.around(colours.index(sites.texture, candidates), offsets[1:])
        foreign = (candidates[..., None] != proposals[:, None, 1:]) & (shown != OUTSIDE)  # [S, 2, D]
        errors = unpack(torch.where(foreign, windows, shown)).sub_(unpack(shown)).square_().sum((2, 3))
        # A plain sum would favour the shortest seam so much that it could never leave a straight line.
        errors /= (foreign.sum(2) + 1).sqrt()
        return torch.where(errors[:, 1] < errors[:, 0], candidates[:, 1], candidates[:, 0])

    grid.sweep(choose, offsets, period=2, elements_each=4 * len(offsets), seams_within=1)


def feather_seams(grid: Grid, colours: Raster, tones: Raster, reach: int) -> None:
    """Within `reach` of a seam, nudge each pixel's source to the nearby colour that is most like a blend of the sides.

    The seam fades, yet every pixel is still a copy, and from nearly the right place for a normal or height map too.
    """
    ring = neighbourhood(1, square=True)
    offsets = with_centre([(dy * n, dx * n) for n in ((reach + 1) // 2, reach) for dy, dx in ring], grid.device)
    nudges = with_centre(DISC, grid.device)
    moves, ranks = position(*nudges.T), torch.arange(len(nudges), dtype=torch.int32, device=grid.device)

    def choose(sites: Sites) -> Tensor:
        proposals, texture = sites.proposals, sites.texture
        source = proposals[:, 0]
        packed = colours.at(texture, proposals)
        packed = torch.where(packed == OUTSIDE, packed[:, :1], packed)  # a side that runs off the sample has no say
        sides = unpack(packed)  # [S, 1 + D, 4]
        own, blend = sides[:, 0], sides.sum(1) / len(offsets)
        share = (packed != packed[:, :1]).sum(1, keepdim=True) / len(offsets)
        pivot = unpack(tones.at(texture, source)) / 2  # midway between the local tone and the sample's mean, which is 0
        pull = blend - own + 4 * CONTRAST * share * (1 - share) * (blend - pivot)
        pull *= (3 * (1 - share)).clamp_max(1)  # amid many small blocks, a blend would be a blur
        wanted = own + pull * (squared_lengths(pull.clone())[:, None] / (3 * PLAIN**2)).clamp_max(1)
        options = colours.around(colours.index(texture, source), nudges)
        errors = squared_lengths(unpack(options).sub_(wanted.round_()[:, None])).int()
        # The rank rides in the low bits, so a tie goes to the shortest nudge.
        best = ranks.add(errors.masked_fill_(options == OUTSIDE, 2**24), alpha=32).amin(1) & 31
        return source + take(moves, best)

    grid.sweep(choose, offsets, period=1, elements_each=4 * len(offsets), seams_within=reach)
