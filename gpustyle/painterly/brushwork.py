"""What a painting is like: where it is plain brushwork, and where it shows things."""

import torch
from torch import Tensor

from gpustyle.ops.orientation import doubled_gradient, gradient
from gpustyle.ops.sampling import Pyramid, blur, halve, resize

DULL_QUANTILE = 0.65  # brushwork fainter than this share of the painting is dull,
SMOOTH_RATIO = 1.5  # unless it is this many times as lively as the smoothest fifth: washes are a manner too
SPECKLE_QUANTILE = 0.75  # grain stronger than this share of the painting is speckle
SPOT_RATIO = 2.5  # a spot is a motif if it has this much more edge energy than its surroundings
BOLD_QUANTILE = 0.75  # shapes bolder than this share of the painting are motifs too


class Brushwork:
    """Its maps have a quarter of the painting's size, at which a stroke is about a pixel wide."""

    def __init__(self, painting: Pyramid, usable: Tensor, skipped: int) -> None:  # YCbCr, bool [H, W]
        self._painting, self._octave = painting, 2 - skipped
        self._size = painting.octave(self._octave).shape[1:]
        self._usable = resize(usable[None].float(), self._size) > 0.5
        self.flow = Pyramid(doubled_gradient(painting.octave(self._octave - 1)[:1]), painting.extent)
        liveliness = self._liveliness()
        self.liveliness = self._quantile(liveliness, 0.5)  # [], the usual contrast of a stroke
        self.flaws = Pyramid(torch.cat([self._motifs(), self._dullness(liveliness)]), painting.extent)

    def _liveliness(self) -> Tensor:  # [1, h, w]
        bands = self._painting.band(self._octave - 1, 2).abs_()
        strokes = halve(bands[:1].add_(bands[1:].sum(0), alpha=0.7))
        # The cap keeps the outline of a thing from passing for brushwork.
        return blur(strokes.clamp_(max=2 * self._quantile(strokes, 0.5)), 8)

    def _dullness(self, liveliness: Tensor) -> Tensor:  # [1, h, w]
        """Too few strokes, or speckle in their place."""
        enough = self._quantile(liveliness, DULL_QUANTILE).clamp(max=SMOOTH_RATIO * self._quantile(liveliness, 0.2))
        grain = blur(resize(Pyramid(self._painting.image[:1]).band(0).abs_(), self._size), 4)
        return (enough - liveliness).clamp_(min=0).square_() + 1.5 * self._excess(grain, SPECKLE_QUANTILE).square_()

    def _motifs(self) -> Tensor:  # [1, h, w]
        luma, chroma = self._painting.octave(self._octave).tensor_split([1])
        seen = torch.log(luma.clamp(min=0) + 0.1) / 2  # a spire stands out in the dark too
        shapes = Pyramid(torch.cat([seen, 1.87 * chroma])).band(1, 2).square_().sum(0, keepdim=True)
        boldness = resize(blur(shapes, 2), self._size)
        return 2 * _spots(torch.cat([seen, 1.5 * chroma])) + self._excess(boldness, BOLD_QUANTILE) / 2

    def _excess(self, image: Tensor, share: float) -> Tensor:
        return (image - self._quantile(image, share)).clamp_(min=0)

    def _quantile(self, image: Tensor, share: float) -> Tensor:  # [1, h, w] -> []
        values = image[:, ::3, ::3][self._usable[:, ::3, ::3]].sort().values
        return values[int(share * len(values))] if len(values) else image.amax()


def _spots(image: Tensor) -> Tensor:  # [C, H, W] -> [1, H, W]
    """Where there are more edges than in the surroundings. Edges every way, as in an eye or a window, count twice."""
    dx, dy = gradient(blur(image))
    total, *doubled = blur(torch.stack([dx * dx + dy * dy, dx * dx - dy * dy, 2 * dx * dy]).sum(1), 8)
    energy = torch.stack([(total - torch.hypot(*doubled)).clamp_(min=0), 0.6 * total])
    around = resize(blur(Pyramid(energy.sqrt()).octave(3), 2), total.shape).square_()
    return (energy - SPOT_RATIO * around).clamp_(min=0).sum(0, keepdim=True)
