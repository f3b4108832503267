"""How strongly each pixel of a mask selects. Pixels are [h, w, C] with alpha last, and strengths are [h, w, 1]."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

Rule = Callable[[Tensor], Tensor]

NOISE = 0.125  # how far lossy compression moves black and white near an edge


def brightness(pixels: Tensor) -> Tensor:
    """The largest channel, so that a mask drawn in pure red selects as fully as one in white."""
    return pixels[..., : 1 if pixels.shape[-1] < 3 else 3].amax(dim=-1, keepdim=True)


def alpha(pixels: Tensor) -> Tensor:
    return pixels[..., -1:]


def brightness_over_black(pixels: Tensor) -> Tensor:
    return brightness(pixels) * alpha(pixels)


def rule_for(blocks: Iterable[Tensor]) -> Rule:
    """Transparent parts never select. In a layer with any, the rest does, unless it is itself drawn in greys."""
    found = torch.zeros(3, dtype=torch.bool)
    for pixels in blocks:
        colour, visible = pixels[..., :-1], pixels[..., -1] > 0.5
        lightest, darkest = colour.amax(dim=-1), colour.amin(dim=-1)
        tests = [~visible, visible & (lightest - darkest > NOISE), visible & (lightest > NOISE)]
        found |= torch.stack(tests).flatten(1).any(dim=1).cpu()
    transparent, coloured, light = found.tolist()
    return alpha if transparent and (coloured or not light) else brightness_over_black


def strength(pixels: Tensor, rule: Rule, lossy: bool) -> Tensor:
    value = rule(pixels)
    if not lossy:
        return value
    # Noise goes to 0 or 1, middle greys stay, and a ramp joins the two so that gradients keep no step.
    return value.minimum(2 * (value - NOISE)).maximum(1 - 2 * (1 - NOISE - value)).clamp_(0, 1)
