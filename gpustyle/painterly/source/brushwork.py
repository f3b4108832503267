"""What a painting is like: where it is plain brushwork, and where it shows things."""

from typing import NamedTuple

import torch
from torch import Tensor

from gpustyle.ops.orientation import doubled_gradient, gradient
from gpustyle.ops.sampling import Pyramid, blur, halve, resize
from gpustyle.settings.look import PaintingLook


class Direction(NamedTuple):
    """Of a painting's usual stroke."""

    doubled: Tensor  # [2, 1, 1]: its doubled gradient, of length 1
    order: float  # 1 if every stroke runs that way, and 0 if any way is as common


class Brushwork:
    """Its maps have half the overview's size, at which a stroke is about a pixel wide."""

    def __init__(self, painting: Pyramid, overview: Pyramid, usable: Tensor, look: PaintingLook) -> None:
        """`painting` and `overview` are YCbCr, and `usable` is bool [H, W]."""
        self._painting, self._overview, self._look = painting, overview, look
        self._size = overview.octave(1).shape[1:]
        self._usable = resize(usable[None].float(), self._size) > 0.5
        self.flow = Pyramid(doubled_gradient(overview.image[:1]), painting.extent)
        broad = self.flow.octave(4)
        lean = broad.mean((1, 2), keepdim=True)
        self.direction = Direction(lean / (lean.norm() + 1e-9), float(lean.norm() / (broad.norm(dim=0).mean() + 1e-9)))
        contrast = self._contrast()
        self.flaws = Pyramid(torch.cat([self._motifs(), self._dullness(contrast)]), painting.extent)

    def _contrast(self) -> Tensor:  # [1, h, w]
        bands = self._overview.band(0, 2).abs_()
        strokes = halve(bands[:1].add_(bands[1:].sum(0), alpha=0.7))
        # The cap keeps the outline of a thing from passing for brushwork.
        return blur(strokes.clamp_(max=2 * self._quantile(strokes, 0.5)), 8)

    def _dullness(self, contrast: Tensor) -> Tensor:  # [1, h, w]
        """Too few strokes, or speckle in their place. A painting that is smooth all over is not dull."""
        enough = self._quantile(contrast, self._look.dull_quantile).clamp(
            max=self._look.smooth_ratio * self._quantile(contrast, 0.2)
        )
        grain = blur(resize(Pyramid(self._painting.image[:1]).band(0).abs_(), self._size), 4)
        return (enough - contrast).clamp_(min=0).square_() + 1.5 * self._excess(
            grain, self._look.speckle_quantile
        ).square_()

    def _motifs(self) -> Tensor:  # [1, h, w]
        luma, chroma = self._overview.octave(1).tensor_split([1])
        seen = torch.log(luma.clamp(min=0) + 0.1) / 2  # a spire stands out in the dark too
        shapes = Pyramid(torch.cat([seen, 1.87 * chroma])).band(1, 2).square_().sum(0, keepdim=True)
        boldness = resize(blur(shapes, 2), self._size)
        return (
            2 * _spots(torch.cat([seen, 1.5 * chroma]), self._look.spot_ratio)
            + self._excess(boldness, self._look.bold_quantile) / 2
        )

    def _excess(self, image: Tensor, share: float) -> Tensor:
        return (image - self._quantile(image, share)).clamp_(min=0)

    def _quantile(self, image: Tensor, share: float) -> Tensor:  # [1, h, w] -> []
        values = image[:, ::3, ::3][self._usable[:, ::3, ::3]].sort().values
        return values[int(share * (len(values) - 1))] if len(values) else image.amax()


def _spots(image: Tensor, ratio: float) -> Tensor:  # [C, H, W] -> [1, H, W]
    """Where there are more edges than in the surroundings. Edges every way, as in an eye or a window, count twice."""
    dx, dy = gradient(blur(image))
    total, *doubled = blur(torch.stack([dx * dx + dy * dy, dx * dx - dy * dy, 2 * dx * dy]).sum(1), 8)
    energy = torch.stack([(total - torch.hypot(*doubled)).clamp_(min=0), 0.6 * total])
    around = resize(blur(Pyramid(energy.sqrt()).octave(3), 2), total.shape).square_()
    return (energy - ratio * around).clamp_(min=0).sum(0, keepdim=True)
