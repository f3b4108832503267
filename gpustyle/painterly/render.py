"""Drawing any window of the output."""

from torch import Tensor

from gpustyle.ops.colour import to_rgb
from gpustyle.ops.window import Window
from gpustyle.painterly.enlarge import Enlargement
from gpustyle.painterly.job import Job
from gpustyle.painterly.solve import Observer


class Painted:
    """The `Rendering` of a job. Most pictures are solved at once; a tiled one is solved as each tile is drawn."""

    channels, bytes_per_pixel = 3, 160

    def __init__(self, job: Job, observer: Observer) -> None:
        self.job, self.device, self.tile = job, job.device, job.layout.tile
        self.height, self.width = job.layout.output
        self._energies: dict[Window, Tensor] = {}
        self._enlargement: Enlargement | None = None
        self.scan_enlargement = 1.0
        if not self.tile:
            plan = job.plan(job.layout.whole, observer)
            self._energies[plan.window] = plan.energy
            with job.timed("surface"):
                surface = job.library.surface(job.layout.zoom) if job.settings.match == "tone" else None
                self._enlargement = Enlargement(plan, job.layout.output, surface)
            self.scan_enlargement = surface.enlargement if surface else 1.0

    @property
    def energy(self) -> float | None:
        """Of a tiled picture, it is known once this process has drawn every tile."""
        tiles = self.job.layout.tiles
        return sum(float(self._energies[tile]) for tile in tiles) if len(self._energies) == len(tiles) else None

    def render(self, window: Window) -> Tensor:  # -> [3, h, w]
        if self._enlargement:
            paint = self._enlargement(window)
        else:
            plan = self.job.plan(window, Observer())
            self._energies[window] = plan.energy
            paint = to_rgb(window.relative_to(plan.window).crop(plan.image))
        return paint
