"""The strokes of the canvas, drawn from the scans at any scale."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gpustyle.images.picture import Size
from gpustyle.ops.sampling import Pyramid, blur, constant, grid_scale, sample
from gpustyle.ops.window import Window
from gpustyle.painterly.render.canvas import Canvas
from gpustyle.painterly.render.glaze import brushwork_kept
from gpustyle.painterly.render.joins import Joins
from gpustyle.painterly.render.surface import Surface
from gpustyle.painterly.source.atlas import Atlas
from gpustyle.settings.look import FinishLook

MOST_RIDGE_LEAD = 0.45  # more would carry a stroke out of the cells that know it


class Drawing:
    """Each pixel shows one stroke, or two at a join. All that is smooth, such as the glaze, is in `wash`."""

    def __init__(self, canvas: Canvas, glazed: Tensor, atlas: Atlas, look: FinishLook) -> None:
        self._joins, self._look, paint = Joins(canvas.owner, look.fray), look, canvas.paint
        self._scale = grid_scale(atlas.paint.extent, 3, atlas.device)
        # A stroke's brushwork may be softened, about the colour at its centre.
        x_axis, y_axis, origin = canvas.transforms
        (gains, offsets), (x, y) = canvas.corrections, canvas.centres
        kept = Pyramid(brushwork_kept(canvas.target, look), paint.extent).at(canvas.centres)
        softer = gains.clamp(max=look.most_gain).mul_(kept)
        offsets = offsets.addcmul(gains - softer, atlas.paint.at(origin.addcmul(x_axis, x).addcmul_(y_axis, y), 4))
        self._table = torch.cat([x_axis, origin, softer[:2], offsets])  # strokes only turn and scale

        # Washes run into each other, where thick paint and outlines keep their edge.
        contrast = blur(Pyramid(paint.image[:1]).band(0).abs_(), 2)
        self.firmness = contrast.div_(look.firm_contrast).add_(look.wash_firmness)  # [1, H, W]
        lead, grid, correction = self._strokes(paint.extent, Window(0, 0, *paint.extent))
        drawn = _mixed(
            sample(atlas.paint.image, grid).tensor_split([1]), correction, lead, self.firmness[0].clamp(max=1.5)
        )
        self.wash = blur(paint.image - drawn).add_(glazed).sub_(paint.image)  # [3, H, W]

    def paint(self, surface: Surface, size: Size, window: Window, firmness: Tensor) -> Tensor:  # -> YCbCr [3, h, w]
        lead, grid, correction = self._strokes(size, window)
        return _mixed(self._read(surface, grid, lead), correction, lead, firmness)

    def sources(self, surface: Surface, size: Size, window: Window) -> Tensor:  # -> [2, h, w], in the atlas
        lead, grid, _ = self._strokes(size, window)
        self._read(surface, grid, lead)
        return torch.where(lead > 0, grid[:, : len(lead)], grid[:, len(lead) :]).add_(1).div_(self._scale)

    def _strokes(self, size: Size, window: Window) -> tuple[Tensor, Tensor, Tensor]:
        """The first stroke's lead, [h, w]. Then both strokes' grids, [2, 2h, w], and corrections, [5, 2h, w]."""
        strokes, lead, x, y = self._joins.at(size, window)
        found = self._table.gather(1, strokes.view(1, -1).expand(len(self._table), -1)).view(-1, 2 * len(y), len(x))
        points, y = found[2:4].addcmul_(found[:2], x), y.repeat(2, 1)
        points[0].addcmul_(found[1], y, value=-1)
        points[1].addcmul_(found[0], y)
        return lead, torch.addcmul(constant((-1,), 1, x.device), points, self._scale, out=points), found[4:]

    def _read(self, surface: Surface, grid: Tensor, lead: Tensor) -> tuple[Tensor, Tensor]:  # -> luma, chroma
        """A ridge of paint adds to its stroke's `lead`, so that joins follow the paint's own edges."""
        luma, coarse = sample(surface.luma.image, grid), sample(surface.chroma.image, grid)
        first, second = coarse[0].sub_(luma[0]).chunk(2)
        most = MOST_RIDGE_LEAD / (self._look.ridge_lead + 1e-9)
        lead.add_(second.sub_(first).clamp_(-most, most), alpha=self._look.ridge_lead)
        return luma, coarse[1:]


def _mixed(patches: Sequence[Tensor], correction: Tensor, lead: Tensor, firmness: Tensor) -> Tensor:  # -> [3, h, w]
    (luma, chroma), paint = patches, correction[2:]
    paint[:1].addcmul_(luma, correction[0])
    paint[1:].addcmul_(chroma, correction[1])
    first, second = paint.chunk(2, 1)
    return torch.lerp(second, first, lead.mul_(firmness).add_(0.5).clamp_(0, 1))
