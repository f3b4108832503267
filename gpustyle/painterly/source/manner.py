"""What the paintings are like from across the room: their colours, their contrast, and what lies where."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.orientation import structure_of
from gpustyle.ops.sampling import Pyramid, blur, constant, resize
from gpustyle.ops.window import Window
from gpustyle.painterly.statistics import (
    OCTAVES,
    SWATCHES,
    Swatches,
    amplitude_of,
    clutter_of,
    contrast_of,
    guides_of,
    pick_swatches,
)
from gpustyle.settings.look import PaintingLook

USUAL_SHARE = 0.65  # of a painting, that shows its usual brushwork
PLAIN_SHARE = 0.3  # and its plainest
GUIDE_PIXEL = 8  # the width of one, in those of the atlas


class Manner:
    def __init__(
        self, atlas: Tensor, usable: Tensor, places: Sequence[Window], octave: int, look: PaintingLook
    ) -> None:
        """`atlas` is YCbCr [3, H, W], `usable` is bool [H, W], and `octave` is that of the overview."""
        guides = atlas.new_zeros(2, *(math.ceil(side / GUIDE_PIXEL) for side in usable.shape))
        swatches: list[Tensor] = []
        bands: list[list[Tensor]] = [[] for _ in range(OCTAVES + 1)]  # each painting's usable values, [4, n]
        for place in places:
            overview, allowed = Pyramid(place.crop(atlas)).from_octave(octave), place.crop(usable)
            clutter = clutter_of(overview)
            swatches.append(pick_swatches(overview, clutter, allowed, -(-SWATCHES // len(places))))
            heights = torch.linspace(0, 1, clutter.shape[1], device=atlas.device)
            own = guides_of(heights, _intrusions(overview, clutter, allowed), look)
            guides += laid_out(own, place, guides.shape[1:])
            for number, found in enumerate(bands):
                band = overview.band(number) if number < OCTAVES else overview.octave(number)
                found.append(_where_usable(torch.cat([band, contrast_of(band[:1])]), allowed))

        self.swatches, self.guides = Swatches(torch.cat(swatches)), Pyramid(guides, usable.shape)
        values = [torch.cat(found, 1) for found in bands]
        # For each octave, and then for all that is broader.
        self.amplitudes = [amplitude_of((band[:3] - band[:3].mean(1, keepdim=True))[:, None]) for band in values]
        contrasts = (band[3].cpu().numpy() for band in values[:OCTAVES])
        self.contrasts = [(float(found.mean()), float(found.std())) for found in contrasts]


def laid_out(guides: Tensor, place: Window, size: Sequence[int]) -> Tensor:  # [G, h, w] -> [G, *size]
    """One painting's guides, at its place among those of the whole atlas."""
    top, bottom, right = (math.ceil(edge / GUIDE_PIXEL) for edge in (place.top, place.bottom, place.right))
    return F.pad(
        resize(guides, (max(bottom - top, 1), right))[:, : bottom - top], (0, size[1] - right, top, size[0] - bottom)
    )


def _intrusions(overview: Pyramid, clutter: Tensor, usable: Tensor) -> Tensor:  # -> [1, h, w], as `clutter`
    """What would be out of place in a sky or on a cheek: more flecks, shapes or long lines than is usual."""

    def relative(found: Tensor, share: float = USUAL_SHARE) -> Tensor:
        return found / (_where_usable(found, usable).quantile(share) + 0.003)

    device, size = clutter.device, clutter.shape[1:]
    shapes = (overview.band(1, 3) * constant((1, 2.5, 2.5), 3, device)).square_().sum(0, keepdim=True)
    # Brushwork varies in tone, so it is mostly by its colour that a railing or a star stands out.
    energy, *doubled = blur(structure_of(blur(overview.octave(2)) * constant((0.3, 2, 2), 3, device)), 10)
    lines = torch.hypot(*doubled).square_().div_(energy + 1e-6)[None]
    shapes, lines = (relative(blur(resize(found, size), 3).sqrt_()) for found in (shapes, lines))
    flecks = relative(clutter / (overview.octave(3)[:1] + 0.3))
    marks = resize(blur(overview.band(0, 2)[:1].square_(), 8), size).sqrt_()
    marks = relative(marks, PLAIN_SHARE).sub_(2).clamp_(0, 2)  # outlines, in a painting of flat colours
    lines = F.max_pool2d(lines / blur(flecks, 2).mul_(1.15).clamp_(0.5, 1), 3, 1, 1)
    return flecks.sub_(0.95).clamp_(0, 2).add_(marks).add_(torch.maximum(shapes, lines).sub_(1.1).clamp_(0, 1))


def _where_usable(image: Tensor, usable: Tensor) -> Tensor:  # [C, h, w], bool [H, W] -> [C, n], never empty
    cover = F.interpolate(usable[None, None].float(), image.shape[1:])[0, 0]
    return image[:, cover == cover.amax()]
