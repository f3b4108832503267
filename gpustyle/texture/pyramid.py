"""The pyramid method: lay out patches, then mend the seams between them from coarse to fine."""

import math

import torch
from torch import Tensor

from gpustyle.progress import Progress
from gpustyle.settings.texture import TextureSettings
from gpustyle.texture.atlas import Atlas, take
from gpustyle.texture.gaussian import OUTSIDE, gaussian_pyramid, unpack, MEAN
from gpustyle.texture.lattice import Canvas, Lattice, Sites, neighbourhood
from gpustyle.texture.layout import lay_out
from gpustyle.texture.sample import Batch, blocks_within, spread_over

RADIUS = 1
SWEEPS = 2
FINE_SWEEPS = 1
TOP = 8
PROPOSERS = 5
JUMP = 0
JUMP_MIN = 0
JBANK = 1024
CENTRE = 0
MODE = 0


SCRATCH_BYTES = 2**27


def bytes_needed(sample_pixels: int, output_pixels: int, settings: TextureSettings) -> int:
    return 36 * sample_pixels + 6 * output_pixels


def grow(batch: Batch, canvas: Canvas, settings: TextureSettings, progress: Progress) -> Tensor:
    device = batch.pixels.device
    side = max(round(min(batch.usable.shape) * settings.patch_size), 1)
    top = max(int(math.log2(side / TOP)), 0)
    pyramid = gaussian_pyramid(batch.pixels, batch.usable, top + 1, RADIUS)
    lattice = Lattice(canvas, top, neighbourhood(RADIUS, True), len(batch.seeds), device)
    lay_out(lattice, batch, pyramid, (side, side), settings.nearest)
    for level in range(top, -1, -1):
        if level < top:
            lattice = lattice.finer(inherit=True)
        colours = pyramid[level]
        fit = blocks_within(batch.usable, 1 << level, 1 << level)
        fits = Atlas(fit[None], 0, False)
        D = len(lattice.moves)
        w = torch.ones(D); w[0] = CENTRE
        jump = JUMP and level >= JUMP_MIN
        if jump:
            bank = spread_over(fit, JBANK, batch.streams(3, level))[0]
            y = unpack(colours.around(colours.index(torch.zeros(JBANK, dtype=torch.int32), bank), lattice.offsets))
            ent = torch.cat([y[..., :3] * -2, y.square().sum(-1, keepdim=True)], -1).flatten(1).T

        def choose(sites: Sites) -> Tensor:
            have = colours.at(sites.texture, sites.around)
            weight = (have != OUTSIDE) * w
            have = unpack(have)
            proposed = sites.around[:, :PROPOSERS] - lattice.moves[:PROPOSERS]
            if jump:
                q = have * weight[..., None]; q[..., 3] = weight
                proposed = torch.cat([proposed, bank[(q.flatten(1) @ ent).argmin(1)][:, None]], 1)
            windows = unpack(colours.around(colours.index(sites.texture, proposed), lattice.offsets))
            cost = ((windows - have[:, None]).square_().flatten(2) @ weight.repeat_interleave(4, 1)[..., None])[..., 0]
            if MODE:
                mine = unpack(colours.at(sites.texture, sites.around - lattice.moves))
                cost += ((windows[:, :, :1] - mine[:, None]).square_().flatten(2) @ weight.repeat_interleave(4, 1)[..., None])[..., 0]
            if jump:
                cost[:, -1] *= JUMP
            cost.masked_fill_(~fits.at(sites.texture, proposed), math.inf)
            return proposed.gather(1, cost.argmin(1, keepdim=True))[:, 0]

        for _ in range(SWEEPS if level else FINE_SWEEPS):
            lattice.sweep(None, choose, 2, PROPOSERS * D * 4, True)
    return lattice.sources
