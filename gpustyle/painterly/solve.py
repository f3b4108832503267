"""The method: adaptive blocks, candidates, costs, belief propagation and the merge, from coarse to fine."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.ops.belief import Field, propagate_beliefs
from gpustyle.painterly.aim import Sight
from gpustyle.painterly.candidates import Finder, Searches
from gpustyle.painterly.canvas import Canvas
from gpustyle.painterly.costs import Costs
from gpustyle.painterly.lattice import Blocks
from gpustyle.painterly.layers import Layers
from gpustyle.painterly.library import Library
from gpustyle.painterly.quadtree import Edges, Subdivision
from gpustyle.painterly.strokes import Strokes
from gpustyle.painterly.subject import Subject
from gpustyle.progress import Stopwatch
from gpustyle.settings.painterly import PainterlySettings


class Observer:
    """Sees a solve as it goes. This one looks away."""

    def edges(self, edges: Edges) -> None: ...

    def beliefs(self, blocks: Blocks, network: Field) -> Callable[[Tensor], None] | None:
        """May return a function, which is then given the labels of each iteration."""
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
    painting, canvas = library.atlas.pyramid, Canvas(subject.target)
    sight, finder = Sight(subject, settings), Finder(library.atlas, searches, settings)
    energy = painting.image.new_zeros(())
    with timed("edges"):
        edges = Edges(subject, settings)
        observer.edges(edges)
    quadtree = (Layers if settings.layers else Subdivision)(subject, edges, settings)

    for shelf in library.shelves:
        with timed("blocks"):
            blocks = quadtree.blocks(shelf.level, canvas)
        if len(blocks):
            with timed("search"):
                aim = sight.aim(blocks, shelf, canvas)
                candidates = finder.nearest_patches(blocks, aim, shelf)
            with timed("costs"):
                costs = Costs(blocks, aim, canvas, shelf, library, settings)
            for rounds_left in reversed(range(shelf.level.rounds(settings))):
                with timed("costs"):
                    network = costs.network(candidates)
                with timed("propagation"):
                    watch = observer.beliefs(blocks, network)
                    labels = propagate_beliefs(network, settings.iterations, settings.damping, watch)
                    chosen = candidates[torch.arange(len(blocks), device=labels.device), labels]
                if rounds_left:
                    with timed("search"):
                        candidates = finder.continuations(blocks, chosen, canvas, shelf)
            with timed("merge"):
                energy += network.energy(labels)
                strokes = Strokes.fit(blocks, chosen, costs.wanted, shelf, painting)
                claims = (
                    strokes.claims(aim.axes, painting, subject.target, settings.seed) if settings.hardness else None
                )
                canvas.merge(strokes, claims, painting, settings.hardness)
        observer.level(blocks, canvas)
    return Solution(canvas, energy, finder.searches)
