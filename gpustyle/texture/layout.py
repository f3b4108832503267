"""The top of the pyramid: cut the output into cells, and find for each a patch that agrees with its neighbours.

Cells are settled one diagonal at a time, so that courses and weaves keep their phase across the whole output.
"""

import math
from dataclasses import dataclass
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.ops.noise import stream, uniform
from gpustyle.texture.atlas import ROW, UNKNOWN, Atlas, position, take
from gpustyle.texture.gaussian import MEAN, OUTSIDE, unpack
from gpustyle.texture.lattice import Canvas, Lattice, any_in_block
from gpustyle.texture.sample import Batch, blocks_within, spread_over

BANK = 4096
POINTS = 12
MARGIN = 2
BALANCE = 0.5
SPATIAL = 1.0
NOISE = 0.1
DECAY = 0.9
EPS = 10
NEAR = 0.5
REFINE = 1
LEVEL_BIAS = 0
REGIONS = 6
OUT = 48
TONE = 0


def lay_out(lattice: Lattice, batch: Batch, pyramid: list[Atlas], cell: tuple[int, int], keep: int) -> None:
    canvas, level, device = lattice.canvas, lattice.level, lattice.device
    count = len(batch.seeds)
    edges = []
    for sites, pixels, side in zip(canvas.shape(level), (canvas.height, canvas.width), cell):
        side >>= level
        n = -(-sites // side)
        if canvas.cyclic:
            edges.append(torch.tensor([min(i * sites // n << level, pixels) for i in range(n + 1)]))
        else:
            edges.append(torch.arange(n + 1) * (side << level))
    height, width = (int(-(-e.diff().max() >> level)) << level for e in edges)
    R, C = (len(e) - 1 for e in edges)
    fits = blocks_within(batch.usable, height, width)
    M = min(BANK, int(fits.sum()))
    bank = spread_over(fits, M, batch.streams(0))
    fits_atlas = Atlas(fits[None], 0, False)
    every = torch.arange(count, dtype=torch.int32, device=device)

    axes = []
    for side in (height, width):
        n = min(POINTS, side)
        i = torch.arange(-MARGIN, n + MARGIN)
        axes.append((((2 * i + 1) * side) // (2 * n), i < MARGIN, i >= n - MARGIN, (i >= 0) & (i < n)))
    (ys, top, bottom, iy), (xs, left, right, ix) = axes
    points = position(ys[:, None], xs).flatten()
    zones = torch.stack([top[:, None] & ix, left & iy[:, None], bottom[:, None] & ix, right & iy[:, None]]).flatten(1)
    inner = points[(iy[:, None] & ix).flatten()]
    if canvas.hole is not None:
        zones = torch.cat([zones, torch.ones_like(zones[:1])])
    elif not canvas.cyclic:
        zones = zones[:2]
    points, zones = points[zones.any(0)], zones[:, zones.any(0)]
    search_level = min(max(round(math.log2(max(min(height, width) / POINTS, 1)) + LEVEL_BIAS), 0), level)

    y = unpack(pyramid[search_level].at(every, bank[..., None] + points)) - torch.tensor([MEAN, MEAN, MEAN, 0])
    y[..., 3] *= OUT / 48
    y[..., 3] = y.square().sum(-1)
    entries = y.flatten(2).mT

    def usage(positions):
        r, g, b, _ = pyramid[0].at(every, positions)[..., None].view(torch.uint8).int().unbind(-1)
        rows, columns = (positions >> 16) * REGIONS // fits.shape[0], positions.short().int() * REGIONS // fits.shape[1]
        bins = torch.cat([(r + g + b) // 48, 16 + (r - g + 64 >> 3).clamp(0, 15), 32 + (b - g + 64 >> 3).clamp(0, 15), 48 + rows * REGIONS + columns], -1)
        u = torch.zeros((*bins.shape[:-1], 48 + REGIONS**2), dtype=torch.int32).scatter_add_(-1, bins.long(), torch.ones_like(bins)) / positions.shape[-1]
        u[..., 48:] *= SPATIAL
        return u
    U = usage(bank[..., None] + inner) - usage(spread_over(batch.usable, 8192, batch.streams(1))[:, None])
    U2 = U.square().sum(-1)[:, None]
    debts = torch.zeros(count, R + C, U.shape[-1])

    rows, columns = (t.flatten() for t in torch.meshgrid(torch.arange(R), torch.arange(C), indexing="ij"))
    order = (rows + columns).argsort(stable=True)
    rows, columns = rows[order], columns[order]
    hs, ws = (e.diff() for e in edges)
    nr = torch.stack([rows - 1, rows, rows + 1, rows], 1)
    nc = torch.stack([columns, columns - 1, columns, columns + 1], 1)
    nb = nr % R * C + nc % C
    if not canvas.cyclic:
        nb = torch.where((nr < 0) | (nr >= R) | (nc < 0) | (nc >= C), R * C, nb)
    delta = torch.stack([hs[rows - 1] * ROW, ws[columns - 1], -hs[rows] * ROW, -ws[columns]], 1).int()
    corners = torch.full((count, R * C + 1), UNKNOWN, dtype=torch.int32)
    seeds = batch.streams(2)
    shifts = position(*torch.tensor([(0,0),(0,1),(1,0),(0,-1),(-1,0),(1,1),(-1,-1),(1,-1),(-1,1)]).T)
    start = 0
    by, bx = (bank >> 16).float()[:, None] / height, bank.short().float()[:, None] / width
    for size in torch.bincount(rows + columns).tolist():
        part = slice(start, start + size)
        start += size
        proposed = (corners[:, nb[part]] + delta[part])[..., :len(zones)]  # [B, S, Z]
        def query(l):
            colours = pyramid[l].at(every, proposed[..., None] + points)
            w = ((colours != OUTSIDE) & zones).float()
            q = (unpack(colours) - torch.tensor([MEAN, MEAN, MEAN, 0])) * w[..., None]
            const = q.square().sum((2, 3, 4))
            q = q.sum(2) * -2
            q[..., 3] = w.sum(2)
            return q, const + EPS * w.sum((2, 3)) + 1
        q, const = query(search_level)
        match = q.flatten(2) @ entries + const[..., None]
        r, c = rows[part], columns[part]
        debt = debts[:, r] + debts[:, R + c]
        bias = (2 * debt @ U.mT + U2) * BALANCE
        for z in range(2):
            p = proposed[..., z, None]
            bias += (torch.maximum((by - (p >> 16) / height).abs(), (bx - p.short() / width).abs()) < NEAR) * 100
        best = (match.log() + bias).topk(min(keep, M), largest=False).indices
        bias = bias.gather(2, best)
        bias = bias + NOISE * uniform(seeds[:, None, None], (r * C + c)[:, None] * 64 + torch.arange(best.shape[2]))
        cand = bank[:, None].expand(-1, size, -1).gather(2, best)
        for l in range(max(search_level - 1, 0), -1, -1):
            q, const = query(l)
            trial = cand[..., None] + (shifts << l)[:9 if REFINE else 1]
            y = unpack(pyramid[l].at(every, trial.flatten(2)[..., None] + points)) - torch.tensor([MEAN, MEAN, MEAN, 0])
            y[..., 3] *= OUT / 48
            cost = y.flatten(3) @ (q * torch.tensor([1, 1, 1, 0])).flatten(2)[..., None] + y.square().flatten(3) @ q[..., 3:].expand_as(q).flatten(2)[..., None]
            cost = (cost[..., 0] + const[..., None]).view(trial.shape).masked_fill(~fits_atlas.at(every, trial), math.inf)
            cost, pick = cost.min(-1)
            cand = trial.gather(3, pick[..., None])[..., 0]
        win = (cost.log() + bias).argmin(2, keepdim=True)
        corners[:, r * C + c] = cand.gather(2, win)[..., 0]
        debt = (debt + U.gather(1, best.gather(2, win).expand(-1, -1, U.shape[-1]))) * DECAY
        share = (0.5 + 0.5 * (r == R - 1) - 0.5 * (c == C - 1))[:, None]
        debts[:, r], debts[:, R + c] = debt * share, debt * (1 - share)
    ys, xs = (torch.arange(n) << level for n in canvas.shape(level))
    r, c = torch.bucketize(ys, edges[0], right=True) - 1, torch.bucketize(xs, edges[1], right=True) - 1
    lattice.sources.copy_(corners[:, :-1].view(count, R, C)[:, r][:, :, c] + position((ys - edges[0][r])[:, None], xs - edges[1][c]))
