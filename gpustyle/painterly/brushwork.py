"""What a painting is like: where it is plain brushwork, and where it shows things."""

import torch
from torch import Tensor

from gpustyle.ops.orientation import doubled_gradient, gradient
from gpustyle.ops.sampling import Pyramid, blur, halve, resize

SPOT_RATIO = 2.5  # a spot is a motif if it has this much more edge energy than its surroundings
SPECKLE, SPECKLE_QUANTILE = 1.5, 0.75  # grain stronger than this share of the painting is speckle, and as bad
BOLD_QUANTILE = 0.75  # shapes bolder than this share of the painting are motifs too
DULL_QUANTILE = 0.65  # brushwork fainter than this share of the painting is dull
SMOOTH_RATIO = 1.5  # unless it is this many times as lively as the smoothest fifth


class Brushwork:
    def __init__(self, painting: Pyramid, usable: Tensor, skipped: int) -> None:  # YCbCr, bool [H, W]
        octave = 2 - skipped  # a quarter of the size, where a stroke is about a pixel wide
        luma = painting.octave(octave)[:1]
        self._usable = resize(usable[None].float(), luma.shape[1:]) > 0.5
        self.flow = Pyramid(doubled_gradient(painting.octave(octave - 1)[:1]), painting.extent)

        bands = painting.band(octave - 1, 2).abs_()
        strokes = halve(bands[:1].add_(bands[1:].sum(0), alpha=0.7))
        # The cap keeps the outline of a thing from passing for brushwork.
        liveliness = blur(strokes.clamp_(max=2 * self._quantile(strokes, 0.5)), 8)
        self.liveliness = self._quantile(liveliness, 0.5)  # [], the usual contrast of a stroke
        # Where much of a painting is smooth, as with washes, smooth is its manner.
        lively = torch.minimum(
            self._quantile(liveliness, DULL_QUANTILE), SMOOTH_RATIO * self._quantile(liveliness, 0.2)
        )
        dullness = (lively - liveliness).clamp_(min=0).square_()

        fine = painting.band(octave - 2 + skipped)[:1].abs_()
        speckle = blur(resize(fine, luma.shape[1:]), 4)
        dullness += SPECKLE * (speckle - self._quantile(speckle, SPECKLE_QUANTILE)).clamp_(min=0).square_()

        seen = Pyramid(torch.log(luma.clamp(min=0) + 0.1) / 2)  # a spire stands out in the dark too
        shapes = seen.band(1, 2).square_().add_(painting.band(octave + 1, 2)[1:].square_().sum(0), alpha=3.5)
        boldness = resize(blur(shapes, 2), luma.shape[1:])
        motifs = (
            2 * _spots(torch.cat([seen.image, 1.5 * painting.octave(octave)[1:]]))
            + (boldness - self._quantile(boldness, BOLD_QUANTILE)).clamp_(min=0) / 2
        )
        self.flaws = Pyramid(torch.cat([motifs, dullness]), painting.extent)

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
