"""Moving each seam between patches to where its two sides agree."""

import torch
from torch import Tensor

from gpustyle.texture.gaussian import OUTSIDE, unpack
from gpustyle.texture.grid import Grid, Sites, neighbourhood, with_centre
from gpustyle.texture.positions import Raster

RADIUS = 2
DISC = neighbourhood(RADIUS**2 + 1, square=False)


def move_seams(grid: Grid, features: Raster, fits: Raster) -> None:
    """Each site on a seam joins the other side, if that side's surroundings are more like what is around it."""
    offsets = with_centre(DISC, grid.device)

    def choose(sites: Sites) -> Tensor:
        proposals = sites.proposals
        own, beside = proposals[:, :1], proposals[:, 1:5]
        rival = torch.where(beside != own, beside, -1).amax(1, keepdim=True)
        candidates = torch.cat([own, torch.where(fits.at(sites.texture, rival), rival, own)], 1)  # [S, 2]
        shown = features.at(sites.texture, sites.around[:, 1:])[:, None]  # [S, 1, D]
        windows = features.around(features.index(sites.texture, candidates), offsets[1:])
        foreign = (candidates[..., None] != proposals[:, None, 1:]) & (shown != OUTSIDE)  # [S, 2, D]
        errors = unpack(torch.where(foreign, windows, shown)).sub_(unpack(shown)).square_().sum((2, 3))
        # A plain sum would favour the shortest seam so much that it could never leave a straight line.
        errors /= (foreign.sum(2) + 1).sqrt()
        return torch.where(errors[:, 1] < errors[:, 0], candidates[:, 1], candidates[:, 0])

    grid.sweep(choose, offsets, period=2, elements_each=4 * len(offsets), seams_within=1)
