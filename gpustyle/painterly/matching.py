"""The two ways to compare a block with a patch, and to correct the patch before it is pasted.

Blocks and patches are [C, P, ...]: C channels at P points, luma first.
"""

import functools
from typing import NamedTuple

import torch
from torch import Tensor

from gpustyle.ops.cosines import cosine_basis, weighted_basis
from gpustyle.ops.exact import product
from gpustyle.ops.sampling import constant
from gpustyle.painterly.levels import Level
from gpustyle.settings.painterly import PainterlySettings

BROAD_COMPONENTS = 3  # of chroma and guides: a mean and two slopes


class Correction(NamedTuple):
    gain: Tensor  # [C, 1, ...]
    offset: Tensor | None  # [C, 1, ...]
    cost: Tensor | None  # [...], as a squared difference over all points


class PatternMatching:
    """The paper's: a block is an intensity, its length, times a pattern of unit length."""

    weights = (1.0,)  # of each channel in a cost

    def __init__(self, level: Level, settings: PainterlySettings, bareness: float) -> None:
        self._points, self.components = level.points, components_of(level, settings)
        self.repeat_radius = 0.5

    def describe(self, blocks: Tensor) -> tuple[Tensor, Tensor | None]:  # [1, P, N] -> [N, D], [N]
        """The pattern's first cosine components, and the squared length of the rest."""
        luma = blocks[0] + 1e-6  # so that black is flat
        lengths = luma.square().sum(0).sqrt_()[:, None]
        # Patterns crowd around the flat one, so they are measured from there.
        if self.components == self._points**2:
            return (luma.T / lengths).sub_(1 / self._points).contiguous(), None
        components = product(luma.T, cosine_basis(self._points, self.components, luma.device)).div_(lengths)
        rest = (1 - components.square().sum(1)).clamp_(min=0)
        components[:, 0] -= 1
        return components, rest

    def correct(self, patches: Tensor, blocks: Tensor) -> Correction:
        wanted, own = blocks.square().sum(1, keepdim=True), patches.square().sum(1, keepdim=True)
        return Correction((wanted / own.clamp_(min=1e-12)).sqrt_(), None, None)


class ToneMatching:
    """A painter's: the mean colour and the broad shapes must suit, and the fine texture is the painting's own."""

    def __init__(self, level: Level, settings: PainterlySettings, bareness: float) -> None:
        self._level, self._look, self.components = level, settings.look, components_of(level, settings)
        look = settings.look
        self.weights = 1.0, look.chroma_weight, look.chroma_weight
        self._mean_weights = level.brush.tone_weight + look.paper_weight * bareness**3, look.hue_weight, look.hue_weight
        self.repeat_radius = level.stride / 2  # patches from nearly the same place look the same

    def describe(self, blocks: Tensor) -> tuple[Tensor, Tensor | None]:  # [3, P, N] -> [N, D]
        """Cosine components, scaled so that a squared distance is a mean squared error. The rest is ignored."""
        counts = self.components, BROAD_COMPONENTS, BROAD_COMPONENTS
        basis = weighted_basis(self._level.points, counts, self._mean_weights, self.weights, blocks.device)
        components = product(blocks.flatten(0, 1).T, basis)
        components[:, 0].sub_(self._mean_weights[0] / 2)  # measured from grey, to keep them short
        return components, None

    def correct(self, patches: Tensor, blocks: Tensor) -> Correction:
        look, level = self._look, self._level
        column = functools.partial(constant, axes=patches.ndim - 1, device=patches.device)
        mean, wanted = patches.mean(1), blocks.mean(1)
        change = wanted - mean
        # Paint that is made darker loses contrast, and dabs that are moved far would take strange hues.
        luma = column((1,)).addcdiv(change[:1], mean[:1] + 0.1, value=look.shade).clamp_(0.3, 1)
        stray = change * column(tuple(1 - share for share in look.correction))
        stray.clamp_(column(tuple(-most for most in look.most_stray)), column(look.most_stray))
        shift = change.square_()
        strangeness = column((1 / look.vividness,)).add(
            shift[1] + shift[2], alpha=1 / look.vividness / look.hue_shift**2
        )
        chroma = luma / strangeness
        if level.brush.contrast > 1:
            shape = patches[0] - mean[0]
            luma *= ((shape * blocks[0]).sum(0) / shape.square_().sum(0).add_(1e-4)).clamp_(1, level.brush.contrast)
        gain = torch.cat([luma, chroma, chroma])
        # Short of the photo's mean, neighbouring strokes differ a little, as mixed paint does.
        offset = wanted.sub(stray).addcmul_(gain, mean, value=-1)
        prices = column(tuple(look.correction_cost * (level.points * weight) ** 2 for weight in self._mean_weights))
        return Correction(gain[:, None], offset[:, None], shift.mul_(prices).sum(0))


Matching = PatternMatching | ToneMatching


def rims_of(patches: Tensor, level: Level, out: Tensor) -> Tensor:  # [C, P, ...] -> [4, C, shared, points, ...]
    """The points that patches share with their neighbours: to the right, below, to the left and above."""
    square, shared = patches.unflatten(1, (level.points, level.points)), level.shared_points
    for axis, lines in enumerate([square.transpose(1, 2), square]):
        out[axis], out[axis + 2] = lines[:, level.points - shared :], lines[:, :shared]
    return out


def describe_guides(blocks: Tensor, points: int) -> Tensor:  # [G, P, N] -> [N, D]
    ones = (1.0,) * len(blocks)
    basis = weighted_basis(points, (BROAD_COMPONENTS,) * len(blocks), ones, ones, blocks.device)
    return product(blocks.flatten(0, 1).T, basis)


def components_of(level: Level, settings: PainterlySettings) -> int:
    """How many of a block's luma are searched."""
    return level.points**2 if settings.search == "exact" else min(settings.dimensions, level.points**2)
