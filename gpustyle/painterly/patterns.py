"""The two ways to compare a block with a patch, and to adjust the patch before it is pasted.

Blocks and patches are [..., C, P]: C channels at P points, luma first.
"""

import functools
import math

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.painterly.lattice import Level
from gpustyle.settings.painterly import PainterlySettings
from gpustyle.painterly.tune import X

CHROMA_COMPONENTS = 3


class PatternMatch:
    """The paper's: a block is an intensity, its length, times a pattern of unit length."""

    def __init__(self, level: Level, components: int, device: torch.device) -> None:
        self._basis = _cosine_basis(level.points, device)[:, :components]

    def describe(self, blocks: Tensor) -> tuple[Tensor, Tensor]:  # -> [N, D], [N]
        """The pattern's first cosine components, and the squared length of the rest."""
        patterns = F.normalize(blocks[:, 0] + 1e-6, dim=1)  # so that black is flat
        # Patterns crowd around the flat one, so they are measured from there to keep their digits.
        patterns -= 1 / math.sqrt(patterns.shape[1])
        components = patterns @ self._basis
        return components, (patterns.square().sum(1) - components.square().sum(1)).clamp_(min=0)

    def adjust(self, patches: Tensor, blocks: Tensor) -> tuple[Tensor, Tensor]:  # -> gain, offset [..., C, 1]
        gain = blocks.norm(dim=-1, keepdim=True) / patches.norm(dim=-1, keepdim=True).clamp_(min=1e-6)
        return gain, torch.zeros_like(gain)


class ToneMatch:
    """A painter's: the mean colour and the broad shapes must suit, and the fine texture is the painting's own."""

    def __init__(self, level: Level, components: int, device: torch.device) -> None:
        basis = _cosine_basis(level.points, device) / level.points
        luma, chroma = basis[:, :components].clone(), basis[:, :CHROMA_COMPONENTS] * X.chroma_w
        luma[:, 0] *= X.mean_w
        chroma[:, 0] *= X.mean_w
        self._basis = torch.block_diag(luma, chroma, chroma)
        self._level = level

    def describe(self, blocks: Tensor) -> tuple[Tensor, Tensor]:  # -> [N, D], [N]
        components = blocks.flatten(1) @ self._basis
        return components, components.new_zeros(len(blocks))

    def adjust(self, patches: Tensor, blocks: Tensor) -> tuple[Tensor, Tensor]:  # -> gain, offset [..., C, 1]
        mean, wanted = patches.mean(-1, keepdim=True), blocks.mean(-1, keepdim=True)
        shape, wanted_shape = (patches - mean)[..., :1, :], (blocks - wanted)[..., :1, :]
        gain = (shape * wanted_shape).sum(-1, keepdim=True) / (shape.square().sum(-1, keepdim=True) + 1e-4)
        gain = F.pad(gain.clamp_(1, X.gain[self._level.number]), (0, 0, 0, 2), value=1)
        return gain, torch.lerp(mean, wanted, X.mean_fix[self._level.number]) - gain * mean


Match = PatternMatch | ToneMatch


def match_for(level: Level, settings: PainterlySettings, device: torch.device) -> Match:
    components = level.points**2 if settings.search == "exact" else settings.dimensions
    return (ToneMatch if settings.match == "tone" else PatternMatch)(level, components, device)


@functools.cache
def _cosine_basis(points: int, device: torch.device) -> Tensor:  # [points², points²]
    """Orthonormal columns, slowest first. For pictures these are close to the principal components."""
    frequency = torch.arange(points, dtype=torch.float64)
    waves = F.normalize(torch.cos((frequency[:, None] + 0.5) * frequency * math.pi / points), dim=0)
    order = (frequency[:, None] ** 2 + frequency**2).flatten().argsort(stable=True)
    return torch.kron(waves, waves)[:, order].float().to(device)
