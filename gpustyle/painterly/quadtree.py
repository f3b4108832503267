"""The adaptive blocks of the paper: edges, the distance to them, and subdivision."""

import math

import torch

from gpustyle.ops.edges import distance_to, find_edges
from gpustyle.ops.sampling import Pyramid, upright
from gpustyle.painterly.canvas import Canvas
from gpustyle.painterly.lattice import Blocks, Lattice, Level
from gpustyle.painterly.subject import Subject
from gpustyle.settings.painterly import PainterlySettings


class Edges:
    """The photo's edges, and each pixel's distance to the nearest."""

    def __init__(self, subject: Subject, settings: PainterlySettings) -> None:
        octave = 1 if settings.layers else 0  # layers only need to know roughly
        self.map = find_edges(
            subject.target.octave(octave)[0],
            settings.edge_sigma,
            settings.edge_low,
            settings.edge_high,
            not settings.layers,
        )
        threshold = settings.stride * settings.split_distance
        # A block with any pixel beyond the second limit is, on average, too far from edges to split.
        self.limit = math.ceil(threshold + 2 if settings.layers else 2 * threshold + 1.1 * settings.block_size)
        self.distance = Pyramid(distance_to(self.map, self.limit >> octave)[None] * 2**octave, subject.target.extent)


class Subdivision:
    """The paper's rule: a block near edges gives way to four smaller ones."""

    def __init__(self, subject: Subject, edges: Edges, settings: PainterlySettings) -> None:
        self._subject, self._edges, self._settings = subject, edges, settings
        self._lattice = Lattice.over(subject.window, subject.tile, settings, edges.map.device)
        self._split: Blocks | None = None

    def blocks(self, level: Level, canvas: Canvas) -> Blocks:
        blocks = self._lattice.all_blocks(level) if self._split is None else self._lattice.children(level, self._split)
        self._split = blocks
        if level.number == self._settings.levels - 1 or not len(blocks):
            return blocks
        distance = self._edges.distance.patches(upright(blocks.centres), level.size, level.points).mean((1, 2))
        eagerness = torch.exp2(2 * self._subject.detail.at(blocks.centres)[:, 0] - 1)
        splits = distance < self._settings.split_distance * level.stride * eagerness
        self._split = blocks.where(splits)
        return blocks.where(~splits)
