"""Drawing any window of the output from its plan."""

import math

import torch
from torch import Tensor

from gpustyle.images.resample import _mix as mix, taps
from gpustyle.ops.colour import to_rgb
from gpustyle.ops.sampling import blur
from gpustyle.ops.window import Window
from gpustyle.painterly.job import Job, Plan
from gpustyle.painterly.solve import Observer
from gpustyle.painterly.tune import X


class Painted:
    """The `Rendering` of a job."""

    def __init__(self, job: Job, observer: Observer) -> None:
        self.job, self.device, self.tile = job, job.device, job.layout.tile
        self.height, self.width = job.layout.output
        self.channels = 3 + job.photo.has_alpha
        self.bytes_per_pixel = 160
        self._energies: dict[Window, Tensor] = {}
        self._plan = None if self.tile else job.plan(job.layout.whole, observer)
        zoom = math.sqrt(math.prod(job.layout.output) / math.prod(job.layout.working))
        self._surface = None
        if self._plan:
            self._planes = to_rgb(self._plan.image)
            if zoom > 1.1:
                with job.timed("surface"):
                    self._surface = job.library.surface(zoom)
                    luma = self._plan.image[:1]
                    relief = luma - blur(luma, X.st_blur)
                    amp = blur(relief.abs(), 2) + 0.004
                    self._planes = torch.cat([self._planes, relief / amp, amp])
                    self._strokes = torch.cat([self._plan.canvas.transforms.flatten(1), self._plan.canvas.gains[:, None]], 1).T.contiguous()

    @property
    def energy(self) -> float | None:
        """Of a tiled picture, it is known once this process has rendered every tile."""
        if self._plan:
            return float(self._plan.energy)
        assert self.tile
        tiles = self.job.layout.whole.split(self.tile, self.tile)
        return sum(float(self._energies[tile]) for tile in tiles) if len(self._energies) == len(tiles) else None

    def render(self, window: Window) -> Tensor:  # -> [3 or 4, h, w]
        job, size = self.job, (self.height, self.width)
        if self._plan and job.layout.working != size:
            paint = self._resized(self._plan, window)
        else:
            plan = self._plan or job.plan(job.layout.with_halo(window))
            self._energies[window] = plan.energy
            paint = to_rgb(window.relative_to(plan.window).crop(plan.image))
        paint = paint.clamp_(0, 1)
        if job.mask:
            photo = job.photo.read(self.device, size, window)[:3]
            paint = torch.lerp(photo, paint, job.mask.read_mask(self.device, size, window))
        if job.photo.has_alpha:
            paint = torch.cat([paint, job.photo.read_alpha(self.device, size, window)[None]])
        return paint

    def _resized(self, plan: Plan, window: Window) -> Tensor:
        height, width = self.job.layout.working
        rows = taps(height, self.height, window.top, window.height, self.device)
        columns = taps(width, self.width, window.left, window.width, self.device)
        source = Window(rows.start, columns.start, rows.length, columns.length)
        planes = mix(mix(source.crop(self._planes).permute(2, 1, 0), columns).permute(1, 2, 0), rows).transpose(0, 1)
        if not self._surface:
            return planes
        y = (torch.arange(window.top, window.bottom, device=self.device) + 0.5) * (height / self.height)
        x = (torch.arange(window.left, window.right, device=self.device) + 0.5) * (width / self.width)
        owner = plan.canvas.owner[source.top : source.bottom].index_select(1, x.long().clamp_(max=width - 1))
        strokes = self._strokes.index_select(1, owner.flatten()).unflatten(1, owner.shape)
        strokes[4:6] += strokes[0:2] * x
        strokes = strokes[2:].index_select(1, y.long().clamp_(max=height - 1) - source.top)
        u, v = strokes[0:2] * y[:, None] + strokes[2:4]
        band, grain = self._surface(u, v)
        relief, amp = planes[3], planes[4]
        fine = torch.zeros_like(relief) if band is None else band * strokes[4] * X.band
        rough = relief if grain is None else relief + X.grain_in * grain
        fine += amp * (X.st_a * torch.tanh(X.st_k * rough) - X.st_b * relief)
        if grain is not None:
            fine += grain * (X.grain_amp * amp + X.grain0)
        return planes[:3] + fine
