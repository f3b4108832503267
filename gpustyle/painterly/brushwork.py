"""What a painting is like: where it is plain brushwork, and where it shows things."""

import torch
from torch import Tensor

from gpustyle.ops.orientation import doubled_gradient, gradient
from gpustyle.ops.sampling import Pyramid, blur, halve, resize

SPOT_RATIO = 2.5  # a spot is a motif if it has this much more corner energy than its surroundings
BOLD_QUANTILE, BOLD_WEIGHT = 0.6, 0.7  # shapes bolder than most of the painting's are motifs too
DULL_QUANTILE = 0.6


class Brushwork:
    def __init__(self, painting: Pyramid, usable: Tensor, skipped: int) -> None:  # YCbCr, bool [H, W]
        octave = 2 - skipped  # a quarter of the size, where a stroke is about a pixel wide
        luma = Pyramid(painting.octave(octave - 1)[:1])
        self._usable = resize(usable[None].float(), luma.octave(1).shape[1:]) > 0.5
        strokes = halve(luma.band(0, 2).abs_())
        # The cap keeps the outline of a thing from passing for brushwork.
        liveliness = blur(strokes.clamp_(max=2 * self._quantile(strokes, 0.5)), 8)
        self.liveliness = self._quantile(liveliness, 0.5)  # [], the usual contrast of a stroke
        dullness = (self._quantile(liveliness, DULL_QUANTILE) - liveliness).clamp_(min=0).square_()

        boldness = resize(blur(painting.band(octave + 1, 2).square_().sum(0, keepdim=True), 2), dullness.shape[1:])
        motifs = _spots(luma.octave(1)) + BOLD_WEIGHT * (boldness - self._quantile(boldness, BOLD_QUANTILE)).clamp_(
            min=0
        )
        self.flaws = Pyramid(torch.cat([motifs, dullness]), painting.extent)
        self.flow = Pyramid(doubled_gradient(luma.image), painting.extent)

    def _quantile(self, image: Tensor, share: float) -> Tensor:
        values = image[:, ::3, ::3][self._usable[:, ::3, ::3]].sort().values
        return values[int(share * len(values))] if len(values) else image.amax()


def _spots(luma: Tensor) -> Tensor:  # [1, H, W]
    """Strokes run one way. An eye or a window has edges every way, and more of them than its surroundings."""
    dx, dy = gradient(blur(luma, 2))
    total, *doubled = blur(torch.stack([dx * dx + dy * dy, dx * dx - dy * dy, 2 * dx * dy]), 8)
    corners = (total - torch.hypot(*doubled)).clamp_(min=0)[None]
    around = resize(blur(Pyramid(corners.sqrt()).octave(3), 2), corners.shape[1:]).square_()
    return (corners - SPOT_RATIO * around).clamp_(min=0)
