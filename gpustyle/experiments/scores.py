"""Four scores that need no download. docs/experiments.md says what each can be fooled by.

Images here are views: [3, H, W], of a bounded size, so a score costs the same for a picture of any size.
"""

import functools
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.colour import luma_of, to_ycc
from gpustyle.ops.noise import random_bits, stream

VIEW = 512
SAMPLE_VIEW = 1024  # a texture draws on all of its sample, so more of that is looked at
SMALLEST_SIDE = 32  # anything narrower gets no scores

_FAINT = 0.01  # a step in brightness that is barely seen
_SAMPLES = 1024
_STYLE_SCALES, _STYLE_PATCH = 3, 8
_STRIP = 16
_SEAM_PATCH, _WORST_PATCHES, _WRAP_PATCHES, _PATCHES_AT_ONCE = 5, 16, 64, 2048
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


def style_profile(images: Sequence[Tensor]) -> Tensor:  # each [3, H, W] -> [traits * scales, samples]
    """The quantiles, over small patches at each scale, of the traits of their marks."""
    profiles = []
    for index, image in enumerate(images):
        count, traits = len(range(index, _SAMPLES, len(images))), []
        for scale in range(_STYLE_SCALES):
            image = F.avg_pool2d(image, 2) if scale else image
            patches = _scattered_patches(image, _STYLE_PATCH, count).T.reshape(3, _STYLE_PATCH, _STYLE_PATCH, count)
            traits += _traits(to_ycc(patches.contiguous()))
        profiles.append(torch.stack(traits))
    return torch.cat(profiles, dim=1).sort(dim=1).values


def _traits(patches: Tensor) -> list[Tensor]:  # YCbCr [3, side, side, count] -> each [count]
    """None depends on a patch's mean colour or on which way it is turned, since the photo decides those."""

    def mean(values: Tensor) -> Tensor:
        return values.mean((0, 1))

    above, below = patches[:, :-2, 1:-1], patches[:, 2:, 1:-1]
    left, right = patches[:, 1:-1, :-2], patches[:, 1:-1, 2:]
    luma, blue, red = patches[:, 1:-1, 1:-1] - (above + below + left + right) / 4  # the finest detail
    dx, dy = right[0] - left[0], below[0] - above[0]
    floor = (_FAINT / 10) ** 2  # keeps the traits of a flat patch at rest
    slope, contrast = mean(dx * dx + dy * dy) + 10 * floor, mean(luma * luma) + floor
    colour = mean(blue * blue + red * red) + floor / 10
    both = (contrast * colour).sqrt()
    return [
        contrast.log(),
        (contrast / slope).log(),  # fine or broad
        mean(dx * dx - dy * dy).hypot(mean(2 * dx * dy)) / slope,  # lines or dabs
        mean(luma * luma * luma) / (contrast * contrast.sqrt()),  # light on dark, or dark on light
        mean(luma.abs()) / contrast.sqrt(),  # marks all over, or one edge
        # These tell painters apart best: how far hue breaks from mark to mark, ...
        (colour / contrast).log(),
        mean(blue * blue - red * red) / colour,  # between which hues, ...
        mean(blue * red) / colour,
        mean(luma * blue) / both,  # and which hue the lighter marks lean to.
        mean(luma * red) / both,
    ]


def style(output: Tensor, painting: Tensor) -> float:  # two style profiles
    """0 to 1: 1 less the Wasserstein distance between the profiles, as a share of their spread."""
    centre = painting.mean(1, keepdim=True)
    distance = (output - painting).abs().mean(1)
    spread = ((output - centre).abs() + (painting - centre).abs()).mean(1)
    counts = spread > 1e-3  # two grey pictures earn nothing for agreeing on hue
    return 1 - ((distance / spread.clamp_min(1e-3) * counts).sum() / counts.sum().clamp_min(1)).item()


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


def patch_seams(output: Tensor, samples: Sequence[Tensor], wrap: Tensor | None = None) -> float:  # not reduced
    """From 0: how far the output's worst patches are from the samples' nearest, as a share of their contrast.

    `wrap` is a view whose middle row and column are where the output's edges meet.
    """
    queries = [_scattered_patches(_brightness(output)[None], _SEAM_PATCH, _SAMPLES // 2)]
    if wrap is not None:
        grey, reach = _brightness(wrap)[None], _SEAM_PATCH - 1
        joins = (grey.narrow(axis, grey.shape[axis] // 2 - reach, 2 * reach) for axis in (1, 2))
        queries += [_scattered_patches(join, _SEAM_PATCH, _WRAP_PATCHES) for join in joins]
    greys = [_brightness(sample) for sample in samples]
    contrast, mean = torch.std_mean(torch.cat([grey.flatten() for grey in greys]))
    wanted = torch.cat(queries) - mean

    def nearest(rows: Tensor) -> Tensor:  # [rows, columns, side, side] -> [queries]: squared distances, less a constant
        known = rows.reshape(-1, _SEAM_PATCH**2)
        return torch.addmm(known.square().sum(1), wanted, known.T, alpha=-2).amin(1)

    patches = [(grey - mean).unfold(0, _SEAM_PATCH, 1).unfold(1, _SEAM_PATCH, 1) for grey in greys]
    parts = (rows for each in patches for rows in each.split(max(_PATCHES_AT_ONCE // each.shape[1], 1)))
    squares = functools.reduce(torch.minimum, map(nearest, parts)) + wanted.square().sum(1)
    # Over all patches, a few hard cuts would score better than seams that are faded out of sight.
    worst = squares.topk(_WORST_PATCHES).values.mean().clamp_min(0)
    return (worst.sqrt() / _SEAM_PATCH / contrast.clamp_min(_FAINT)).item()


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
