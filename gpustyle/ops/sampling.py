"""Reading an image at arbitrary points, and at several scales.

A point is (x, y) in pixels, and pixel i spans i to i + 1. A placement [3, 2] lays a patch on an image: its rows are
the patch's x axis, y axis and centre, so that the patch's point (u, v) lies at [u, v, 1] @ placement.
"""

import functools
import math

import torch
import torch.nn.functional as F
from torch import Tensor

_MOST_REDUCTION = 16  # in one step: CUDA's kernel refuses a filter that overflows its shared memory
_MANY_CHANNELS = 16


def resize(image: Tensor, size: tuple[int, ...], mode: str = "bilinear") -> Tensor:  # [C, H, W] -> [C, *size]
    if image.shape[1:] == size:
        return image
    step = [max(new, -(-old // _MOST_REDUCTION)) for new, old in zip(size, image.shape[1:], strict=True)]
    shrinks = size[0] < image.shape[1] or size[1] < image.shape[2]
    # Both bilinear kernels enlarge alike, but on CUDA the plain one takes all channels in a single thread.
    is_deep = image.is_cuda and mode == "bilinear" and len(image) > _MANY_CHANNELS
    # With three channels, a CPU picks its kernel by the number of threads, and the two round differently.
    axis = int(image.is_cpu)
    resized = F.interpolate(image.unsqueeze(axis), step, mode=mode, antialias=shrinks or is_deep)
    return resize(resized.squeeze(axis), size, mode)


def halve(image: Tensor) -> Tensor:  # [C, H, W] -> [C, ceil(H / 2), ceil(W / 2)]
    return resize(image, (-(-image.shape[1] // 2), -(-image.shape[2] // 2)))


def blur(image: Tensor, passes: int = 1) -> Tensor:  # [C, H, W]
    """Binomial blur. Each pass adds a variance of half a pixel squared."""
    for _ in range(passes):
        padded = F.pad(image, (1, 1, 1, 1), mode="replicate")
        if image.is_cuda:  # half the launches, but slow on a CPU
            image = F.avg_pool2d(F.avg_pool2d(padded, 2, stride=1), 2, stride=1)
        else:
            rows = (padded[:, :-2] + padded[:, 2:]).add_(padded[:, 1:-1], alpha=2)
            image = (rows[..., :-2] + rows[..., 2:]).add_(rows[..., 1:-1], alpha=2).mul_(1 / 16)
    return image


def sample(image: Tensor, grid: Tensor) -> Tensor:  # [C, H, W], [N, P, 2] in -1..1 -> [N, C, P]
    """Bilinear. Beyond its borders the image is mirrored."""
    if image.device.type == "cpu":  # threads share the work by batch entry only
        return F.grid_sample(image.expand(len(grid), -1, -1, -1), grid[:, None], "bilinear", "reflection", False)[
            :, :, 0
        ]
    return F.grid_sample(image[None], grid[None], "bilinear", "reflection", False)[0].transpose(0, 1)


def upright(centres: Tensor) -> Tensor:  # [..., 2] -> placements [..., 3, 2]
    axes = torch.eye(2, device=centres.device).expand(*centres.shape[:-1], 2, 2)
    return torch.cat([axes, centres[..., None, :]], -2)


def moved(placements: Tensor, offsets: Tensor) -> Tensor:  # [..., 3, 2], [..., 2]
    """The same patches carried on, so that each is now centred on its own point `offsets`."""
    x_axis, y_axis, centre = placements.unbind(-2)
    return torch.stack(
        [x_axis, y_axis, centre.addcmul(x_axis, offsets[..., :1]).addcmul_(y_axis, offsets[..., 1:])], -2
    )


@functools.lru_cache(64)
def grid_scale(extent: tuple[int, int], device: torch.device) -> Tensor:  # [2]
    """Takes points to units in which an image of `extent` (height, width) spans 2."""
    return (2 / torch.tensor(extent[::-1])).to(device)


@functools.lru_cache(256)
def _patch_points(size: int, points: int, extent: tuple[int, int], device: torch.device) -> Tensor:
    """[6, 2 * points²]: takes a flat placement to its points, in units where `extent` (height, width) spans 2."""
    along = (torch.arange(points) + 0.5) * (size / points) - size / 2
    v, u = torch.meshgrid(along, along, indexing="ij")
    terms = torch.stack([u, v, torch.ones_like(u)]).flatten(1)
    return torch.kron(terms, torch.diag(grid_scale(extent, terms.device))).to(device)


class Pyramid:
    """An image and its halvings, made as they are needed."""

    def __init__(self, image: Tensor, extent: tuple[int, ...] | None = None) -> None:  # [C, H, W]
        """`extent` is the height and width that the image spans, if it is a reduced copy."""
        self.image = image
        height, width = extent or image.shape[1:]
        self.extent = height, width
        self._octaves = [image]

    def octave(self, number: int) -> Tensor:
        while len(self._octaves) <= number:
            self._octaves.append(halve(self._octaves[-1]))
        return self._octaves[number]

    def octave_for(self, spacing: float) -> Tensor:
        """The octave whose pixels are about `spacing` wide."""
        density = math.sqrt(self.image[0].numel() / math.prod(self.extent))
        return self.octave(max(round(math.log2(spacing * density)), 0))

    def band(self, number: int, octaves: int = 1) -> Tensor:
        """What an octave has that a coarser one lacks."""
        fine = self.octave(number)
        return fine - resize(self.octave(number + octaves), fine.shape[1:])

    def at(self, points: Tensor, width: int = 1) -> Tensor:  # [N, 2] -> [N, C]
        """The mean over about `width` pixels around each point."""
        grid = (points * grid_scale(self.extent, points.device)).sub_(1)
        return sample(self.octave_for(width), grid[None])[0].T

    def patches(self, placements: Tensor, size: int, points: int) -> Tensor:  # [..., 3, 2] -> [..., C, points²]
        """Squares of side `size`, each read at `points` by `points`."""
        grid = (placements.reshape(-1, 6) @ _patch_points(size, points, self.extent, placements.device)).sub_(1)
        return sample(self.octave_for(size / points), grid.view(-1, points**2, 2)).unflatten(0, placements.shape[:-2])
