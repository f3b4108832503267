"""Drawing any window of the output."""

import torch
from torch import Tensor

from gpustyle.ops.colour import to_rgb
from gpustyle.ops.window import Window
from gpustyle.painterly.enlarge import Enlargement
from gpustyle.painterly.job import Job
from gpustyle.painterly.solve import Observer


class Painted:
    """The `Rendering` of a job. Most pictures are solved at once; a tiled one is solved as each tile is drawn."""

    bytes_per_pixel = 160

    def __init__(self, job: Job, observer: Observer) -> None:
        self.job, self.device, self.tile = job, job.device, job.layout.tile
        self.height, self.width = job.layout.output
        self.channels = 3 + job.photo.has_alpha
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

    def render(self, window: Window) -> Tensor:  # -> [3 or 4, h, w]
        job, size = self.job, (self.height, self.width)
        if self._enlargement:
            paint = self._enlargement(window)
        else:
            plan = job.plan(window, Observer())
            self._energies[window] = plan.energy
            paint = to_rgb(window.relative_to(plan.window).crop(plan.image))
        paint = paint.clamp_(0, 1)
        if mask := job.masks.get("mask"):
            photo = job.photo.read(self.device, size, window)[:3]
            paint = torch.lerp(photo, paint, mask.read_mask(self.device, size, window))
        if job.photo.has_alpha:
            paint = torch.cat([paint, job.photo.read_alpha(self.device, size, window)[None]])
        return paint
