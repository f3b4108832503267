"""Four scores that need no download. docs/experiments.md says what each can be fooled by.

Images here are views: [3, H, W], at most VIEW pixels a side, so a score costs the same for a picture of any size.
"""

import functools
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.colour import luma_of
from gpustyle.ops.noise import random_bits, stream

VIEW = 512
SMALLEST_SIDE = 32  # anything narrower gets no scores

_FAINT = 0.01  # a step in brightness that is barely seen
_SAMPLES = 1024
_STYLE_SCALES, _STYLE_PATCH = 2, 7
_STRIP = 16
_WORST_PATCHES = 16
_SPOTS, _SPOT_RADIUS, _TWIN_CORRELATION = 384, 5, 0.9


def content(output: Tensor, photo: Tensor) -> float:  # both [3, H, W]
    """Up to 1: how well the slopes of brightness agree in direction, at a quarter of the view's size."""

    def slopes(image: Tensor) -> Tensor:
        grey = _brightness(image)[None]
        grey = F.avg_pool2d(grey, max(min(max(grey.shape) // 128, min(grey.shape[1:]) // 8), 1))[0]
        slope = torch.stack([grey.diff(dim=0)[:, 1:], grey.diff(dim=1)[1:]])  # [2, h, w]
        # Soft forms should count nearly as much as hard edges.
        return (slope / (slope.square().sum(0) + (3 * _FAINT) ** 2).sqrt()).flatten()

    return F.cosine_similarity(slopes(output), slopes(photo), dim=0).item()


def style_profile(images: Sequence[Tensor]) -> Tensor:  # each [3, H, W] -> [3 * scales, samples]
    """The quantiles, over small patches at each scale, of their contrast, fineness and evenness."""
    profiles = []
    for index, image in enumerate(images):
        grey, traits = _brightness(image)[None], []
        for _ in range(_STYLE_SCALES):
            count = len(range(index, _SAMPLES, len(images)))
            patches = _scattered_patches(grey, _STYLE_PATCH, count).view(count, _STYLE_PATCH, _STYLE_PATCH)
            falling, rising = patches[:, 1:, 1:] - patches[:, :-1, :-1], patches[:, 1:, :-1] - patches[:, :-1, 1:]
            steps = (falling.square() + rising.square()).flatten(1)
            deviations = (patches - patches.mean((1, 2), keepdim=True)).square_().flatten(1)  # faster than `var`
            contrast, variance = (each.mean(1) + _FAINT**2 / 10 for each in (steps, deviations))
            # Brushwork has steps all over a patch, where a photo has one edge or none.
            traits += [contrast.log(), (contrast / variance).log(), steps.sqrt().mean(1) / contrast.sqrt()]
            grey = F.avg_pool2d(grey, 2)
        profiles.append(torch.stack(traits))
    return torch.cat(profiles, dim=1).sort(dim=1).values


def style(output: Tensor, painting: Tensor) -> float:  # two style profiles
    """0 to 1: 1 less the Wasserstein distance between the profiles, as a share of their spread."""
    centre = painting.mean(1, keepdim=True)
    distance = (output - painting).abs().mean(1)
    spread = ((output - centre).abs() + (painting - centre).abs()).mean(1)
    return 1 - (distance / spread.clamp_min(1e-4)).mean().item()


def grid_seams(output: Tensor) -> float:  # [3, H, W], not reduced
    """0 to 1: how far abrupt steps fall on the same columns in every strip of rows, and on the same rows likewise."""

    def alignment(grey: Tensor) -> Tensor:
        steps = grey.diff(dim=1).div_(3 * _FAINT).square_().add_(1).log_()  # faint ones, as of JPEG, barely count
        strips = steps.unfold(0, _STRIP, _STRIP).mean(2)  # [strips, columns]
        strips = strips - F.avg_pool1d(strips, 7, stride=1, padding=3, count_include_pad=False)
        limit = 4 * strips.abs().mean()  # one horizon or picture frame is not a grid
        strips = strips.clamp(-limit, limit)
        own = strips.square().sum()
        # The mean correlation between two strips, from the energy of their sum.
        return (strips.sum(0).square().sum() - own) / ((len(strips) - 1) * own).clamp_min(1e-6)

    grey = _brightness(output)
    return ((alignment(grey) + alignment(grey.T)) / 2).clamp_min(0).item()


def patch_seams(output: Tensor, sample: Tensor) -> float:  # [3, H, W] and [3, h, w], not reduced
    """From 0: how far the output's worst patches are from the sample's nearest, as a share of its contrast."""
    queries = _scattered_patches(_brightness(output)[None], 5, _SAMPLES // 2)
    known = _brightness(sample).unfold(0, 5, 1).unfold(1, 5, 1).reshape(-1, 25)
    mean = known.mean()
    squares = [torch.cdist(queries - mean, part - mean).amin(1).square() for part in known.split(4096)]
    # Over all patches, a few hard cuts would score better than seams that are faded out of sight.
    worst = torch.stack(squares).amin(0).topk(_WORST_PATCHES).values
    return ((worst.mean() / 25).sqrt() / known.std().clamp_min(_FAINT)).item()


def repetition(output: Tensor) -> float:  # [3, H, W]
    """0 to 1: the share of the most distinct spots that have a twin, plain or mirrored, among the others."""
    grey, side = _brightness(output), 2 * _SPOT_RADIUS + 1
    # Blobs, not edges, since an edge is its own twin all along. A copy has its peak in the same place.
    soft = (grey[:-2] + grey[2:]).add_(grey[1:-1], alpha=2)
    soft = (soft[:, :-2] + soft[:, 2:]).add_(soft[:, 1:-1], alpha=2).div_(16)
    down, across = soft.diff(n=2, dim=0)[:, 1:-1], soft.diff(n=2, dim=1)[1:-1]
    twist = (soft[2:, 2:] + soft[:-2, :-2]).sub_(soft[2:, :-2]).sub_(soft[:-2, 2:])
    trim = _SPOT_RADIUS - 2
    blob = (down * across).addcmul_(twist, twist, value=-1 / 16)[
        trim:-trim, trim:-trim
    ]  # indexed by the corner of the spot
    peak, corner = (each.flatten() for each in F.max_pool2d(blob[None], 8, return_indices=True))
    peak, best = peak.topk(min(_SPOTS, len(peak)))
    rows, columns = corner[best] // blob.shape[1], corner[best] % blob.shape[1]

    spots = grey.unfold(0, side, 1).unfold(1, side, 1)[rows, columns]  # [spots, side, side]
    spots = F.normalize((spots.diff(dim=1).diff(dim=2)).flatten(1), dim=1).view(-1, side - 1, side - 1)
    mirrored = torch.stack([spots, -spots.flip(1), -spots.flip(2)]).flatten(2)  # a flip negates a slope
    likeness = (mirrored @ spots.flatten(1).T).amax(0)
    dy, dx = ((place - place[:, None]).abs_() for place in (rows.short(), columns.short()))
    apart = dy.maximum(dx) > side
    distinct = peak > (_FAINT / 4) ** 2
    twinned = ((likeness > _TWIN_CORRELATION) & apart).any(1) & distinct
    return (twinned.sum() / distinct.sum().clamp_min(1)).item()


def recolour(images: Sequence[Tensor], paintings: Sequence[Tensor]) -> list[Tensor]:  # all [3, H, W]
    """The baseline: `images` under the affine map that gives the first the paintings' colour mean and covariance."""

    def moments(views: Sequence[Tensor], power: float) -> tuple[Tensor, Tensor]:
        colours = torch.cat([_scattered_patches(view, 1, _SAMPLES) for view in views]).cpu()  # MPS has no eigh
        variances, axes = torch.linalg.eigh(colours.T.cov() + _FAINT**2 * torch.eye(3))
        return colours.mean(0), axes * variances**power @ axes.T

    (old_mean, whiten), (new_mean, colour) = moments(images[:1], -0.5), moments(paintings, 0.5)
    matrix = colour @ whiten
    matrix, shift = matrix.to(images[0].device), (new_mean - matrix @ old_mean).to(images[0].device)
    return [torch.addmm(shift[:, None], matrix, image.flatten(1)).clamp_(0, 1).view(image.shape) for image in images]


def _brightness(image: Tensor) -> Tensor:  # [3, H, W] -> [H, W]
    return luma_of(image.flatten(1).T).view(image.shape[1:])


def _scattered_patches(image: Tensor, side: int, count: int) -> Tensor:  # [C, H, W] -> [count, C * side * side]
    patches = image.unfold(1, side, 1).unfold(2, side, 1)
    rows, columns = _positions(count, image.device)
    return patches[:, rows % patches.shape[1], columns % patches.shape[2]].transpose(0, 1).flatten(1)


@functools.cache
def _positions(count: int, device: torch.device) -> Tensor:  # -> [2, count]
    return random_bits(stream(0, 1), torch.arange(2 * count, device=device)).view(2, count)
