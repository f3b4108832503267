"""The method: adaptive blocks, candidates, costs, belief propagation and the merge, from coarse to fine."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from gpustyle.ops.belief import Network, propagate_beliefs
from gpustyle.ops.sampling import Pyramid
from gpustyle.painterly.history import History
from gpustyle.painterly.method import method_for
from gpustyle.painterly.render.canvas import Canvas
from gpustyle.painterly.solve.candidates import Continuations, Searches, nearest_patches, placements_of
from gpustyle.painterly.solve.costs import Costs
from gpustyle.painterly.solve.fitting import fit_strokes
from gpustyle.painterly.solve.lattice import Blocks
from gpustyle.painterly.solve.layers import Layers
from gpustyle.painterly.solve.queries import make_queries
from gpustyle.painterly.solve.subdivision import Subdivision
from gpustyle.painterly.source.prepare import Source
from gpustyle.painterly.strokes import Strokes
from gpustyle.painterly.target.orientation import Orientation
from gpustyle.painterly.target.prepare import Target
from gpustyle.progress import Stopwatch
from gpustyle.settings.painterly import PainterlySettings

ExtraCost = Callable[[Blocks, Tensor], Tensor]  # with candidates [3, 2, K, N] -> [K, N]


class Observer:
    """Sees a solve as it goes. This one looks away."""

    def beliefs(self, blocks: Blocks, candidates: Tensor, network: Network) -> Callable[[Tensor], None] | None:
        """May return a function, which is then given the labels of each iteration."""
        return None

    def level(self, blocks: Blocks, canvas: Canvas) -> None: ...


@dataclass(frozen=True, eq=False)
class Solution:
    strokes: tuple[Strokes, ...]
    canvas: Canvas  # with all of them on it
    searches: Searches


def solve(
    source: Source,
    target: Target,
    settings: PainterlySettings,
    timed: Stopwatch,
    observer: Observer,
    searches: Searches | None = None,
    extra_cost: ExtraCost | None = None,
    history: History | None = None,
) -> Solution:
    method, searches, strokes = method_for(settings), dict(searches or {}), []
    canvas, bareness = Canvas.bare(target, method.levels), source.atlas.manner.swatches.bareness
    with timed("blocks"):
        rule = Layers(target, settings, bareness) if settings.layers else Subdivision(target, settings)
        orientation = (
            None
            if source.direction is None
            else Orientation(target.overview, source.direction, settings.seed, settings.look)
        )

    for number, bank in source.banks.items():
        level = method.levels[number]
        matching = method.matching(level, settings, bareness)
        with timed("blocks"):
            blocks = rule.blocks(level, canvas)
        if len(blocks):
            with timed("search"):
                queries = make_queries(blocks, target, canvas, orientation, matching, bank.variation, settings.seed)
                found = nearest_patches(queries, bank, searches, settings).T.contiguous()
                candidates = placements_of(found, queries.axes, bank)
                carry_on = Continuations(blocks, canvas, bank)
                carried = history.carried(number, blocks.centres) if history else None
            with timed("costs"):
                costs = Costs(queries, canvas, source, matching, settings)
            for rounds_left in reversed(range(level.rounds)):
                with timed("costs"):
                    if history and carried is not None:
                        candidates, network = costs.with_carried(candidates, carried, history.leave_cost)
                    else:
                        network = costs.network(candidates, found if level.rounds == 1 else None)
                    if extra_cost:
                        network.unary.add_(extra_cost(blocks, candidates))
                with timed("propagation"):
                    watch = observer.beliefs(blocks, candidates, network)
                    labels = propagate_beliefs(network, settings.iterations, settings.damping, watch)
                    chosen = candidates.gather(2, labels.expand(3, 2, 1, -1))[:, :, 0]
                if rounds_left:
                    with timed("search"):
                        candidates = carry_on(chosen)
            with timed("merge"):
                skin = (
                    Pyramid(target.people.likeness, target.paint.extent).at(blocks.centres)[0]
                    if target.people
                    else None
                )
                strokes.append(
                    fit_strokes(queries, chosen, network.costs(labels), source.atlas, matching, skin, settings.look)
                )
                del candidates, network, costs  # the merge needs their memory
                canvas = canvas.with_strokes(strokes[-1], source.atlas, settings)
        if history:
            history.keep(number, canvas.owner, canvas.transforms)
        observer.level(blocks, canvas)
    return Solution(tuple(strokes), canvas, searches)
