"""What a solve returns: where each part of a texture comes from, and how its patches are to be joined."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.images.source_map import Blend, StoredMap
from gpustyle.ops.chunks import chunks
from gpustyle.texture.grid import Domain
from gpustyle.texture.positions import ROW, from_halves, halves, position


@dataclass(frozen=True)
class Layout:
    """Sites 2^level pixels apart. The block of pixels that each stands for continues its source."""

    domain: Domain
    sources: Tensor  # positions [h, w]
    level: int = 0
    feather: int = 0  # pixels over which a seam fades. With 0, the level is 0 too, and every pixel is a plain copy
    slope: int = 0  # a step in tone is spread over about 2^slope sites
    usable: Tensor | None = None  # bool, of the sample's size: the pixels that a feathered seam may draw on
    context: Tensor | None = None  # likewise: those that a fill must meet

    @classmethod
    def load(cls, stored: StoredMap, device: torch.device) -> "Layout":
        (rows, columns, _), blend = stored.source_map, stored.blend
        if blend is None:
            return cls(Domain(*rows.shape), from_halves(rows, columns).to(device))
        masks = blend.usable, blend.hole, blend.context
        usable, hole, context = (None if mask is None else torch.from_numpy(mask).to(device) for mask in masks)
        sources = from_halves(blend.site_rows, blend.site_columns).to(device)
        return cls(Domain(rows.shape[0], rows.shape[1], blend.cyclic, hole), sources, *blend[:3], usable, context)

    def blend(self) -> Blend | None:
        """What a file must hold besides each pixel's source."""
        if not self.feather or self.usable is None:
            return None
        hole, context = (None if mask is None else mask.cpu().numpy() for mask in (self.domain.hole, self.context))
        sites, usable = halves(self.sources), self.usable.cpu().numpy()
        return Blend(self.level, self.feather, self.slope, self.domain.cyclic, *sites, usable, hole, context)

    def pixel_sources(self) -> Tensor:  # -> positions [H, W]
        """For each pixel, the source that counts most."""
        if not self.feather:
            return self.sources
        domain, device, inside = self.domain, self.sources.device, (1 << self.level) - 1
        y, x = (torch.arange(n, dtype=torch.int32, device=device) for n in (domain.height, domain.width))
        sources = self.sources.new_empty((domain.height, domain.width))
        for rows in chunks(domain.height, domain.width, device):
            blocks = self.sources.index_select(0, y[rows] >> self.level).index_select(1, x >> self.level)
            sources[rows] = blocks + (y[rows, None] & inside) * ROW + (x & inside)
            if domain.hole is not None:
                sources[rows] = torch.where(domain.hole[rows], sources[rows], position(y[rows, None], x))
        return sources


class Drawing:
    """What the `Rendering`s of a layout share."""

    tile = None

    def __init__(self, image: Tensor, layout: Layout) -> None:  # [C, h, w]
        self.image, self.layout = image, layout
        self.channels, self.device = len(image), image.device
        self.height, self.width = layout.domain.height, layout.domain.width
        self.bytes_per_pixel = 4 * self.channels + (64 if layout.feather else 16)
