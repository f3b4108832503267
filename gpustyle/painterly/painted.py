"""Drawing any window of the output."""

import copy
from collections.abc import Iterable

import torch
from torch import Tensor

from gpustyle.ops.colour import to_rgb
from gpustyle.ops.window import Window
from gpustyle.painterly.footprint import solving_bytes
from gpustyle.painterly.plan import Overlay, Plan
from gpustyle.painterly.solve.loop import Observer
from gpustyle.painterly.solver import Solver
from gpustyle.painterly.stages import Stages
from gpustyle.progress import Stopwatch


class Painted:
    """The `Rendering` of a photo. Most are solved at once; a tiled one is solved as each tile is drawn."""

    channels = 3

    def __init__(self, solver: Solver, observer: Observer, stages: Stages, overlays: Iterable[Overlay] = ()) -> None:
        tiling = solver.tiling
        self.solver, self.device, self.tile = solver, solver.device, tiling.tile
        self.height, self.width = tiling.output
        self.plan: Plan | None = None
        self._energies: dict[Window, float] = {}
        self._cores, self.bytes_per_pixel = torch.get_num_threads(), 300.0
        if self.tile:
            self.bytes_per_pixel = solving_bytes(tiling, solver.settings) / self.tile**2
        else:
            self.plan = plan = solver.plan(tiling.whole, observer, stages).with_overlays(overlays)
            with solver.timed("surface"):
                self._view = plan.view(plan.size, stages)

    @property
    def energy(self) -> float | None:
        """Of a tiled picture, it is known once this process has drawn every tile."""
        if self.plan:
            return self.plan.energy
        tiles = self.solver.tiling.tiles
        return sum(self._energies[tile] for tile in tiles) if len(self._energies) == len(tiles) else None

    def render(self, window: Window) -> Tensor:  # -> [3, h, w]
        if self.plan:
            return self._view.render(window)
        solver = copy.copy(self.solver)
        solver.timed = Stopwatch()  # other threads may be solving other tiles
        plan = solver.plan(window, Observer())
        self.solver.timed.add(solver.timed, torch.get_num_threads() / self._cores)
        self._energies[window] = plan.energy
        return to_rgb(window.relative_to(plan.target.window).crop(plan.glazed))
