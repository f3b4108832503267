"""How strongly each pixel of a mask selects. Pixels are [h, w, C] with alpha last, and strengths are [h, w, 1]."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

Rule = Callable[[Tensor], Tensor]

NOISE = 1 / 6  # how far lossy compression moves black and white near an edge


def brightness(pixels: Tensor) -> Tensor:
    """The largest channel, so that a mask drawn in pure red selects as fully as one in white."""
    return pixels[..., : 1 if pixels.shape[-1] < 3 else 3].amax(dim=-1, keepdim=True)


def alpha(pixels: Tensor) -> Tensor:
    return pixels[..., -1:]


def brightness_over_black(pixels: Tensor) -> Tensor:
    return brightness(pixels) * alpha(pixels)


def transparency(pixels: Tensor) -> Tensor:
    return 1 - alpha(pixels)


def rule_for(blocks: Iterable[Tensor]) -> Rule:
    """What a mask with alpha means, judged by its visible parts."""
    found = torch.zeros(4, dtype=torch.bool)
    for pixels in blocks:
        colour, visible = pixels[..., :-1], pixels[..., -1] > NOISE
        lightest, darkest = colour.amax(dim=-1), colour.amin(dim=-1)
        tests = [~visible, visible, visible & (lightest - darkest > NOISE), visible & (lightest > NOISE)]
        found |= torch.stack(tests).flatten(1).any(dim=1).cpu()
    has_holes, has_paint, coloured, light = found.tolist()
    if has_holes and has_paint and not light:
        return transparency  # black strokes on a clear layer, or a hole erased in black
    if has_holes and coloured:
        return alpha  # coloured strokes on a clear layer, or a photo with parts erased
    return brightness_over_black


def strength(pixels: Tensor, rule: Rule, lossy: bool) -> Tensor:
    value = rule(pixels)
    if not lossy:
        return value
    # Noise goes to 0 or 1, middle greys stay, and a ramp joins the two so that gradients keep no step.
    return value.minimum(3 * (value - NOISE)).maximum(1 - 3 * (1 - NOISE - value)).clamp_(0, 1)
