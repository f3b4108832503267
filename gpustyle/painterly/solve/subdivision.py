"""The adaptive blocks of the paper: edges, the distance to them, and subdivision."""

import math

import torch

from gpustyle.ops.edges import distance_to, find_edges
from gpustyle.ops.sampling import Pyramid
from gpustyle.painterly.levels import Level
from gpustyle.painterly.render.canvas import Canvas
from gpustyle.painterly.solve.lattice import Blocks, Lattice
from gpustyle.painterly.target.prepare import Target
from gpustyle.settings.painterly import PainterlySettings


class Edges:
    """The photo's edges, and each pixel's distance to the nearest."""

    def __init__(self, target: Target, settings: PainterlySettings) -> None:
        self.map = find_edges(target.paint.image[0], settings.edge_sigma, settings.edge_low, settings.edge_high)
        # A block's pixels are on average under 0.77 sides from any one of them, so one beyond this rules out a split.
        threshold = settings.stride * settings.split_distance * 4 ** (settings.most_detail - 0.5)
        self.limit = math.ceil(threshold + 0.77 * settings.block_size * (1 + 2 * settings.spread))
        self.distance = Pyramid(distance_to(self.map, self.limit)[None])


class Subdivision:
    """The paper's rule: a block near edges gives way to four smaller ones."""

    def __init__(self, target: Target, settings: PainterlySettings) -> None:
        self._detail, self._settings = target.detail, settings
        self._edges, self._lattice = Edges(target, settings), Lattice.over(target, settings)
        self._split: Blocks | None = None

    def blocks(self, level: Level, canvas: Canvas) -> Blocks:
        blocks = self._lattice.all_blocks(level) if self._split is None else self._lattice.children(level, self._split)
        splits = torch.zeros_like(blocks.is_used)
        if level.number < self._settings.levels - 1 and len(blocks):
            distance = blocks.read(self._edges.distance)[0].mean(0)
            eagerness = self._detail.at(blocks.centres)[0].sub_(0.5).mul_(math.log(4)).exp_()
            splits = distance < self._settings.split_distance * level.stride * eagerness
        kinds = torch.stack([~splits, splits]) & blocks.is_used
        counts = kinds.sum(1).tolist()  # the host waits once, for both
        leaves, parents = (
            kinds.flatten()
            .byte()
            .argsort(descending=True, stable=True)[: sum(counts)]
            .remainder(len(blocks) or 1)
            .split(counts)
        )
        self._split = blocks.take(parents)
        return blocks.take(leaves)
