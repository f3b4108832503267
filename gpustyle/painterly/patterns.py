"""The two ways to compare a block with a patch, and to adjust the patch before it is pasted.

Blocks and patches are [..., C, P]: C channels at P points, luma first.
"""

import functools
import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.painterly.lattice import Level

CHROMA_COMPONENTS = 3
HUE_WEIGHT = 0.8  # of the mean chroma in a match
BROKEN_COLOUR = 0.35  # of all other chroma: dabs of different hues side by side are what a painter wants
VIVIDNESS = 1.15  # the gain of those differences, which mixing and enlarging dull
HUE_SHIFT = 0.075  # a patch moved this far in chroma loses half of them, or its dabs would take strange hues
STRAIN = 0.7  # in a fit, the cost of the change of mean colour that a patch needs
CORRECTION = (0.88, 0.65, 0.65)  # of the mean; short of 1, neighbouring strokes differ a little, as mixed paint does
SHADE = 0.35  # paint that is made darker loses contrast too, by this power of the ratio


class Adjustment(NamedTuple):
    gain: Tensor  # [..., C, 1]
    offset: Tensor  # [..., C, 1]
    strain: Tensor  # [...], the cost of the adjustment itself, as a squared difference over all points


class PatternMatch:
    """The paper's: a block is an intensity, its length, times a pattern of unit length."""

    def __init__(self, level: Level, components: int, device: torch.device) -> None:
        self._basis = _cosine_basis(level.points, components, device) if components < level.points**2 else None
        self.weights = torch.ones(1, 1, device=device)

    def describe(self, blocks: Tensor) -> tuple[Tensor, Tensor]:  # -> [N, D], [N]
        """The pattern's first cosine components, and the squared length of the rest."""
        patterns = F.normalize(blocks[:, 0] + 1e-6, dim=1)  # so that black is flat
        # Patterns crowd around the flat one, so they are measured from there to keep their digits.
        patterns -= 1 / math.sqrt(patterns.shape[1])
        components = patterns if self._basis is None else patterns @ self._basis
        return components, (patterns.square().sum(1) - components.square().sum(1)).clamp_(min=0)

    def adjust(self, patches: Tensor, blocks: Tensor) -> Adjustment:
        wanted, own = blocks.square().sum(-1, keepdim=True), patches.square().sum(-1, keepdim=True)
        gain = (wanted / own.clamp_(min=1e-12)).sqrt_()
        nothing = torch.zeros_like(gain)
        return Adjustment(gain, nothing, nothing[..., 0, 0])


class ToneMatch:
    """A painter's: the mean colour and the broad shapes must suit, and the fine texture is the painting's own."""

    def __init__(self, level: Level, components: int, bareness: Tensor) -> None:
        self._contrast = level.brush.contrast
        self.weights = bareness.new_tensor([1, BROKEN_COLOUR, BROKEN_COLOUR])[:, None]  # of each channel in a cost
        self._correction = bareness.new_tensor(CORRECTION)[:, None]
        # Darkened paper is a smudge, so a drawing's patches must have the right tone already.
        self._mean_weights = F.pad((level.brush.tone_weight + 1.5 * bareness**3)[None], (0, 2), value=HUE_WEIGHT)
        self._strain_weights = STRAIN * level.points**2 * self._mean_weights.square()
        basis = _cosine_basis(level.points, max(components, CHROMA_COMPONENTS), bareness.device) / level.points
        counts = (components, CHROMA_COMPONENTS, CHROMA_COMPONENTS)
        channels = zip(counts, self._mean_weights, self.weights, strict=True)
        self._basis = torch.block_diag(
            *(torch.cat([basis[:, :1] * mean, basis[:, 1:count] * rest], 1) for count, mean, rest in channels)
        )

    def describe(self, blocks: Tensor) -> tuple[Tensor, Tensor]:  # -> [N, D], [N]
        """Cosine components, scaled so that a squared distance is a mean squared error. The rest is ignored."""
        return blocks.flatten(1) @ self._basis, blocks.new_zeros(len(blocks))

    def adjust(self, patches: Tensor, blocks: Tensor) -> Adjustment:
        mean, wanted = patches.mean(-1, keepdim=True), blocks.mean(-1, keepdim=True)
        shape = patches[..., :1, :] - mean[..., :1, :]
        contrast = (shape * blocks[..., :1, :]).sum(-1, keepdim=True) / shape.square_().sum(-1, keepdim=True).add_(1e-4)
        shade = ((wanted[..., :1, :] + 0.1) / (mean[..., :1, :] + 0.1)).clamp_(0.05, 1).pow_(SHADE)
        shift = (mean - wanted).square_()
        vividness = shade * (VIVIDNESS * HUE_SHIFT**2) / shift[..., 1:, :].sum(-2, keepdim=True).add_(HUE_SHIFT**2)
        gain = torch.cat([contrast.clamp_(1, self._contrast) * shade, vividness, vividness], -2)
        strain = shift[..., 0] @ self._strain_weights
        return Adjustment(gain, torch.lerp(mean, wanted, self._correction).addcmul_(gain, mean, value=-1), strain)


Match = PatternMatch | ToneMatch


@functools.cache
def _cosine_basis(points: int, count: int, device: torch.device) -> Tensor:  # [points², at most count]
    """Orthonormal columns, slowest first. For pictures these are close to the principal components."""
    frequency = torch.arange(points, dtype=torch.float64)
    waves = F.normalize(torch.cos((frequency[:, None] + 0.5) * frequency * math.pi / points), dim=0)
    order = (frequency[:, None] ** 2 + frequency**2).flatten().argsort(stable=True)[:count]
    return (waves[:, None, order // points] * waves[:, order % points]).flatten(0, 1).float().to(device)
