"""The method: adaptive blocks, candidates, costs, belief propagation and the merge, from coarse to fine."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.ops.belief import Field, propagate_beliefs
from gpustyle.ops.sampling import Pyramid, upright
from gpustyle.painterly.candidates import Finder, Searches
from gpustyle.painterly.canvas import Canvas, Strokes
from gpustyle.painterly.costs import Costs
from gpustyle.painterly.lattice import Blocks
from gpustyle.painterly.library import Library
from gpustyle.painterly.quadtree import Edges, Layers, Subdivision
from gpustyle.painterly.subject import Subject
from gpustyle.progress import Stopwatch
from gpustyle.settings.painterly import PainterlySettings
from gpustyle.painterly.tune import X


class Observer:
    """Sees a solve as it goes. This one looks away."""

    def edges(self, edges: Edges) -> None: ...

    def beliefs(self, blocks: Blocks, network: Field) -> Callable[[Tensor], None] | None:
        """May return a function that is then given the labels of each iteration."""
        return None

    def level(self, blocks: Blocks, canvas: Canvas) -> None: ...


@dataclass(frozen=True)
class Solution:
    canvas: Canvas
    energy: Tensor  # [], summed over the levels
    searches: Searches


def solve(
    subject: Subject,
    library: Library,
    searches: Searches,
    settings: PainterlySettings,
    timed: Stopwatch,
    observer: Observer,
) -> Solution:
    atlas, target, canvas = library.atlas, subject.target, Canvas(subject.target.image)
    energy = canvas.image.new_zeros(())
    with timed("edges"):
        edges = Edges(subject, settings)
        observer.edges(edges)
    quadtree = (Layers if settings.layers else Subdivision)(subject, edges, settings)
    finder = Finder(subject, atlas, searches, settings)

    for shelf in library.shelves:
        level = shelf.level
        with timed("blocks"):
            blocks = quadtree.blocks(level, canvas)
        if len(blocks):
            with timed("search"):
                candidates = finder.nearest_patches(blocks, shelf)
            with timed("costs"):
                wanted = target.patches(upright(blocks.centres), level.size, level.points)
                costs = Costs(blocks, wanted, canvas, shelf, atlas.pyramid, settings)
            for rounds_left in reversed(range(settings.continuations + 1)):
                with timed("costs"):
                    network = costs.field(candidates)
                    if rounds_left < settings.continuations:
                        network.unary[1:] -= X.bonus
                with timed("propagation"):
                    watch = observer.beliefs(blocks, network)
                    labels = propagate_beliefs(network, settings.iterations, settings.damping, watch)
                    chosen = candidates[torch.arange(len(blocks), device=labels.device), labels]
                if rounds_left:
                    with timed("search"):
                        candidates = finder.continuations(blocks, shelf, chosen, canvas)
            with timed("merge"):
                energy += network.energy(labels)
                gains, offsets = shelf.match.adjust(atlas.pyramid.patches(chosen, level.size, level.points), wanted)
                canvas.merge(blocks, Strokes(chosen, gains, offsets), atlas.pyramid, target.image, settings.hardness)
        observer.level(blocks, canvas)
    return Solution(canvas, energy, finder.searches)
