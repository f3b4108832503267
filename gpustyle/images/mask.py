"""How strongly each pixel of a mask selects. Pixels are [h, w, C] with alpha last, and strengths are [h, w, 1]."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

Rule = Callable[[Tensor], Tensor]

NOISE = 1 / 6  # how far lossy compression moves black and white near an edge
LABELS = 5.5 / 255  # a mask that is nowhere brighter holds the numbers of classes, and would select next to nothing
_GRAINY_SHARE = 0.05  # of what is visible, beyond which it is a photo


def brightness(pixels: Tensor) -> Tensor:
    """The largest channel, so that a mask drawn in pure red selects as fully as one in white."""
    return pixels[..., : 1 if pixels.shape[-1] < 3 else 3].amax(dim=-1, keepdim=True)


def alpha(pixels: Tensor) -> Tensor:
    return pixels[..., -1:]


def brightness_over_black(pixels: Tensor) -> Tensor:
    return brightness(pixels) * alpha(pixels)


def transparency(pixels: Tensor) -> Tensor:
    return 1 - alpha(pixels)


def rule_for(blocks: Iterable[Tensor], long_side: int) -> Rule:
    """What a mask with alpha means, judged by its visible parts."""
    found = torch.zeros(4, dtype=torch.bool)
    triples, step = [], min(max(long_side // 200, 1), 64)
    for pixels in blocks:
        colour, visible = pixels[..., :-1], pixels[..., -1] > NOISE
        lightest, darkest = colour.amax(dim=-1), colour.amin(dim=-1)
        tests = [~visible, visible, visible & (lightest - darkest > NOISE), visible & (lightest > NOISE)]
        found |= torch.stack(tests).flatten(1).any(dim=1).cpu()
        triples.append(_visible_triples(pixels[::step, ::step]).cpu())
    has_holes, has_paint, coloured, light = found.tolist()
    if has_holes and (coloured or _has_grain(torch.cat(triples))):
        return alpha  # coloured strokes on a clear layer, or a photo with parts erased
    if has_holes and has_paint and not light:
        return transparency  # black strokes on a clear layer, or a hole erased in black
    return brightness_over_black


def peak(strengths: Iterable[Tensor]) -> float:
    """The largest strength, or the first that is clearly not black."""
    largest = 0.0
    for block in strengths:
        if (largest := max(largest, float(block.max()))) > NOISE:
            break
    return largest


def strength(pixels: Tensor, rule: Rule, lossy: bool) -> Tensor:
    value = rule(pixels)
    if not lossy:
        return value
    # Noise goes to 0 or 1, middle greys stay, and a ramp joins the two so that gradients keep no step.
    return value.minimum(3 * (value - NOISE)).maximum(1 - 3 * (1 - NOISE - value)).clamp_(0, 1)


def _visible_triples(pixels: Tensor) -> Tensor:  # -> [n, 3]: the brightness of three pixels side by side
    sides = (slice(0, -2), slice(1, -1), slice(2, None))
    triples = torch.stack([pixels[:, side] for side in sides], dim=-2)
    return brightness(triples)[(alpha(triples) > 0.5).all(dim=-2)[..., 0]][..., 0]


def _has_grain(triples: Tensor) -> bool:  # [n, 3]
    """Whether many greys are lighter or darker than both their neighbours, as in a photo.

    A drawn mask is flat, or a ramp with a level or so of dither, and its fine lines are black or white.
    """
    if not len(triples):
        return False
    left, middle, right = (255 * triples).unbind(1)
    turns = (left - middle) * (right - middle) > 2.5 * triples.max() ** 2
    return bool((turns & (middle > 4) & (middle < 251)).float().mean() > _GRAINY_SHARE)
