"""What an output larger than the solve gains: crisp stroke edges, and the finer detail of the painting's scan."""

import math

import torch
from torch import Tensor

from gpustyle.ops.colour import to_luma
from gpustyle.ops.sampling import blur, resize, sample
from gpustyle.ops.window import Window
from gpustyle.painterly.atlas import Atlas
from gpustyle.painterly.tune import X

MOST_PIXELS = 24_000_000


class Surface:
    def __init__(self, atlas: Atlas, zoom: float) -> None:
        """`zoom` is the number of output pixels to one of the atlas."""
        height, width = self._extent = atlas.pyramid.extent
        scans = [math.sqrt(p.height * p.width / (at.height * at.width)) for p, at in zip(atlas.paintings, atlas.places)]
        density = max(min(max(scans), zoom, math.sqrt(MOST_PIXELS / (height * width))), 1)
        size = (round(height * density), round(width * density))
        self.band = None
        luma = atlas.pyramid.image[:1]
        if density > 1.2:
            self.band = luma.new_zeros(1, *size)
            for painting, at in zip(atlas.paintings, atlas.places, strict=True):
                top, bottom, right = (round(v * density) for v in (at.top, at.bottom, at.right))
                place = Window(top, 0, bottom - top, right)
                scan = to_luma(painting.read(luma.device, (place.height, place.width))[:3])
                place.crop(self.band).copy_(scan.sub_(resize(blur(at.crop(luma)), scan.shape[1:])))
        self.finer = min(zoom / density, X.most_finer)
        self.grain = None
        if self.finer > 1.3:
            source = luma if self.band is None else self.band
            if max(scans) < 1:
                source = resize(source, (round(height * max(scans)), round(width * max(scans))))
                self.finer /= max(scans)
            grain = source - blur(source)
            self.grain = grain / (resize(blur(resize(grain.abs(), (height // 8, width // 8))), grain.shape[1:]) + 0.002)

    def __call__(self, x: Tensor, y: Tensor) -> tuple[Tensor | None, Tensor | None]:  # [h, w] each, in the atlas
        height, width = self._extent
        band = grain = None
        if self.band is not None:
            band = sample(self.band, torch.stack([x * (2 / width) - 1, y * (2 / height) - 1], -1))[:, 0]
        if self.grain is not None:
            cell = X.cell
            def shrunk(v):
                return v + (self.finer - 1) * cell * ((v / cell).frac() - 0.5)
            grain = sample(self.grain, torch.stack([shrunk(x) * (2 / width) - 1, shrunk(y) * (2 / height) - 1], -1))[:, 0]
        return band, grain
