"""Which blocks each level paints."""

import math

import torch

from gpustyle.ops.edges import distance_to, find_edges
from gpustyle.ops.sampling import Pyramid, upright
from gpustyle.painterly.canvas import Canvas
from gpustyle.painterly.lattice import Blocks, Lattice, Level
from gpustyle.painterly.subject import Subject
from gpustyle.settings.painterly import PainterlySettings
from gpustyle.painterly.tune import X


class Edges:
    """The photo's edges, and each pixel's distance to the nearest."""

    def __init__(self, subject: Subject, settings: PainterlySettings) -> None:
        octave = 1 if settings.layers else 0  # layers only need to know roughly
        luma = subject.target.octave(octave)[0]
        self.map = find_edges(luma, settings.edge_sigma, settings.edge_low, settings.edge_high)
        # A block with a pixel beyond this limit is, on average, too far from any edge to split.
        limit = 2 * settings.stride * settings.split_distance + 1.1 * settings.block_size
        self.limit = 32 if settings.layers else math.ceil(limit)
        self.distance = Pyramid(distance_to(self.map, self.limit >> octave)[None] * 2**octave, subject.target.extent)


class Subdivision:
    """The paper's rule: a block near edges gives way to four smaller ones."""

    def __init__(self, subject: Subject, edges: Edges, settings: PainterlySettings) -> None:
        self._lattice = Lattice(subject.window, settings, subject.detail.device)
        self._detail, self._edges, self._settings = Pyramid(subject.detail[None]), edges, settings
        self._split: Blocks | None = None

    def blocks(self, level: Level, canvas: Canvas) -> Blocks:
        blocks = self._lattice.blocks(level, self._split)
        if level.number == self._settings.levels - 1 or not len(blocks):
            self._split = blocks
            return blocks
        where = upright(blocks.centres)
        distance = self._edges.distance.patches(where, level.size, level.points).mean((1, 2))
        eagerness = torch.exp2(2 * self._detail.at(blocks.centres)[:, 0] - 1)
        splits = distance < self._settings.split_distance * level.stride * eagerness
        self._split = blocks.where(splits)
        return blocks.where(~splits)


class Layers:
    """A painter's rule: cover everything, then go back with smaller brushes wherever the likeness is still poor."""

    def __init__(self, subject: Subject, edges: Edges, settings: PainterlySettings) -> None:
        self._lattice = Lattice(subject.window, settings, subject.detail.device)
        self._target, self._detail, self._edges = subject.target, Pyramid(subject.detail[None]), edges
        self._settings = settings
        self._first = True

    def blocks(self, level: Level, canvas: Canvas) -> Blocks:
        blocks = self._lattice.blocks(level)
        if self._first:
            self._first = False
            return blocks
        where = upright(blocks.centres)
        points = min(level.points, level.size // 2)
        wanted = self._target.patches(where, level.size, points)
        painted = Pyramid(canvas.image).patches(where, level.size, points)
        error = (wanted - painted).square().sum(1).mean(1).sqrt()
        shape = wanted - wanted.mean(-1, keepdim=True)
        contrast = shape.square().sum(1).mean(1).sqrt()
        need = torch.minimum(error, X.need * contrast + X.need0 * error)
        near = self._edges.distance.at(blocks.centres)[:, 0] < self._settings.split_distance * level.stride
        need = need * torch.where(near, X.near, 1)
        detail = self._detail.at(blocks.centres)[:, 0]
        return blocks.where(need > X.tol[level.number] * torch.exp2(1.5 - 3 * detail))
