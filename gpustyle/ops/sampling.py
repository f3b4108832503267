"""Reading an image at arbitrary points, and at several scales.

Points are [2, ...]: x and y in pixels, where pixel i spans i to i + 1. Placements, [3, 2, ...], lay patches on an
image: each has an x axis, a y axis and a centre, and its point (u, v) lies at centre + u * x_axis + v * y_axis.
The long axes come last, since a CPU is many times faster along them.
"""

import functools
import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_MOST_REDUCTION = 16  # in one step: CUDA's kernel refuses a filter that overflows its shared memory


def resize(image: Tensor, size: tuple[int, ...], mode: str = "bilinear") -> Tensor:  # [C, H, W] -> [C, *size]
    if image.shape[1:] == size:
        return image
    step = [max(new, -(-old // _MOST_REDUCTION)) for new, old in zip(size, image.shape[1:], strict=True)]
    shrinks = size[0] < image.shape[1] or size[1] < image.shape[2]
    # With three channels, a CPU picks its kernel by the number of threads, and the two round differently.
    axis = int(image.is_cpu)
    resized = F.interpolate(image.unsqueeze(axis), step, mode=mode, antialias=shrinks)
    return resize(resized.squeeze(axis), size, mode)


def halve(image: Tensor) -> Tensor:  # [C, H, W] -> [C, ceil(H / 2), ceil(W / 2)]
    return resize(image, (-(-image.shape[1] // 2), -(-image.shape[2] // 2)))


def blur(image: Tensor, passes: int = 1) -> Tensor:  # [C, H, W]
    """Binomial blur, mirrored at the borders. Each pass adds a variance of half a pixel squared, but no launch."""
    for _ in range(2):
        rows, bags, weights = _binomial_taps(*image.shape[:2], passes, image.device)
        mixed = F.embedding_bag(rows, image.flatten(0, 1).contiguous(), bags, mode="sum", per_sample_weights=weights)
        image = mixed.view(image.shape).mT.contiguous()
    return image


@functools.lru_cache(256)
def _binomial_taps(channels: int, height: int, passes: int, device: torch.device) -> tuple[Tensor, ...]:
    rows = (np.arange(height)[:, None] + np.arange(-passes, passes + 1)) % (2 * height)
    rows = np.minimum(rows, 2 * height - 1 - rows) + height * np.arange(channels)[:, None, None]
    weights = np.array([math.comb(2 * passes, tap) / 4**passes for tap in range(2 * passes + 1)], np.float32)
    arrays = rows.ravel(), np.arange(0, rows.size, len(weights)), np.tile(weights, channels * height)
    return tuple(torch.from_numpy(array).to(device) for array in arrays)


def sample(image: Tensor, grid: Tensor) -> Tensor:  # [C, H, W], [2, A, B] in -1..1 -> [C, A, B]
    """Bilinear. Beyond its borders the image is mirrored."""
    return _sampled(image, grid.permute(1, 2, 0), "bilinear", "reflection")


def sample_bicubic(image: Tensor, grid: Tensor) -> Tensor:
    """Mirroring the grid once takes a third of the time of mirroring each of its taps."""
    mirrored = grid.clamp(-1, 1).mul_(2).sub_(grid)
    return _sampled(image, torch.stack(mirrored.unbind(), 2), "bicubic", "border")


def _sampled(image: Tensor, grid: Tensor, mode: str, padding: str) -> Tensor:  # grid [A, B, 2]
    if image.is_cpu:  # threads share the work by batch entry only
        found = F.grid_sample(image.expand(len(grid), -1, -1, -1), grid[:, None], mode, padding, False)
        return found[:, :, 0].transpose(0, 1)
    return F.grid_sample(image[None], grid[None], mode, padding, False)[0]


def displaced(image: Tensor, steps: Tensor) -> Tensor:  # [C, H, W], [2, H, W] -> [C, H, W]
    """Each pixel takes the value that lies its step away."""
    return sample(image, grid_of(steps, image.shape[1:]))


def grid_of(steps: Tensor, size: tuple[int, ...]) -> Tensor:  # [2, h, w], in its own pixels -> [2, *size], in -1..1
    grid = resize(steps * grid_scale((steps.shape[1], steps.shape[2]), 3, steps.device), size)
    grid[0] += _centres(size[1], steps.device)
    grid[1] += _centres(size[0], steps.device)[:, None]
    return grid


@functools.lru_cache(16)
def _centres(pixels: int, device: torch.device) -> Tensor:  # in -1..1
    return (torch.arange(pixels, device=device) + 0.5) * (2 / pixels) - 1


def look_up(image: Tensor, points: Tensor) -> Tensor:  # [H, W] of any type, [2, ...] -> [...]
    """The pixel that each point lies in, or the nearest."""
    (height, width), device = image.shape, points.device
    x, y = points.clamp(constant((0.0,), 1, device), constant((width - 1.0, height - 1.0), points.ndim, device)).long()
    return image[y, x]


def coordinates(height: int, width: int, device: torch.device) -> Tensor:  # -> int64 [2, height, width]
    return torch.stack(torch.meshgrid(*(torch.arange(side, device=device) for side in (width, height)), indexing="xy"))


@functools.lru_cache(512)
def constant(values: tuple[float, ...], axes: int, device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """A column of numbers with this many axes. It is kept, since a copy to a GPU makes the host wait."""
    return torch.tensor(values, dtype=dtype).view(-1, *[1] * (axes - 1)).to(device)


def upright(centres: Tensor) -> Tensor:  # [2, N] -> placements [3, 2, N]
    return torch.cat(
        [constant((1.0, 0.0, 0.0, 1.0), 2, centres.device).view(2, 2, 1).expand(-1, *centres.shape), centres[None]]
    )


def point_of(placements: Tensor, offsets: Tensor) -> Tensor:  # [3, 2, ...], [2, ...] -> [2, ...]
    """Where each patch's own point `offsets` lies."""
    x_axis, y_axis, centre = placements
    return centre.addcmul(x_axis, offsets[0]).addcmul_(y_axis, offsets[1])


def moved(placements: Tensor, offsets: Tensor) -> Tensor:  # [3, 2, ...], [2, ...]
    """The same patches carried on, so that each is now centred on its own point `offsets`."""
    return torch.cat([placements[:2], point_of(placements, offsets)[None]])


def grid_scale(extent: tuple[int, int], axes: int, device: torch.device) -> Tensor:  # [2, 1, ...]
    """Takes points to units in which an image of `extent` (height, width) spans 2."""
    return constant((2 / extent[1], 2 / extent[0]), axes, device)


class Pyramid:
    """An image and its halvings, made as they are needed. Threads may share one."""

    def __init__(self, image: Tensor, extent: tuple[int, ...] | None = None) -> None:  # [C, H, W]
        """`extent` is the height and width that the image spans, if it is a reduced copy."""
        self.image = image
        height, width = extent or image.shape[1:]
        self.extent = height, width
        self._octaves, self._first = {0: image}, 0

    def octave(self, number: int) -> Tensor:
        if self._first + number not in self._octaves:
            self._octaves[self._first + number] = halve(self.octave(number - 1))
        return self._octaves[self._first + number]

    def from_octave(self, number: int) -> "Pyramid":
        """The same picture without its finest octaves."""
        coarser = Pyramid(self.octave(number), self.extent)
        coarser._octaves, coarser._first = self._octaves, self._first + number
        return coarser

    def octave_for(self, spacing: float) -> Tensor:
        """The octave whose pixels are about `spacing` wide."""
        density = math.sqrt(self.image[0].numel() / math.prod(self.extent))
        return self.octave(max(round(math.log2(spacing * density)), 0))

    def band(self, number: int, octaves: int = 1) -> Tensor:
        """What an octave has that a coarser one lacks."""
        fine = self.octave(number)
        return fine - resize(self.octave(number + octaves), fine.shape[1:])

    def at(self, points: Tensor, width: float = 1) -> Tensor:  # [2, ...] -> [C, ...]
        """The mean over about `width` pixels around each point."""
        device = points.device
        grid = constant((-1.0,), 1, device).addcmul(points, grid_scale(self.extent, points.ndim, device))
        return sample(self.octave_for(width), grid.view(2, -1, grid.shape[-1])).reshape(-1, *points.shape[1:])

    def patches(self, placements: Tensor, size: float, points: int) -> Tensor:  # [3, 2, ...] -> [C, points², ...]
        """Squares of side `size`, each read at `points` by `points`."""
        grid = self._grid(placements.flatten(2)[:, :, None, None], size, points, 2).flatten(1, 2)
        return sample(self.octave_for(size / points), grid).unflatten(2, placements.shape[2:])

    def large_patches(self, placements: Tensor, size: int, points: int) -> Tensor:  # [3, 2, N] -> [C, N, points²]
        """The same with the points last, which is faster when they are many."""
        grid = self._grid(placements[..., None, None], size, points, 1).flatten(2)
        return sample(self.octave_for(size / points), grid)

    def _grid(self, placements: Tensor, size: float, points: int, axes: int) -> Tensor:
        """In -1..1. A patch's columns lie along the axis that is `axes` from the end, and its rows just before."""
        device = placements.device
        x_axis, y_axis, centre = constant((0, 0, -1), 5, device).addcmul(placements, grid_scale(self.extent, 4, device))
        along = constant(tuple((step + 0.5) * size / points - size / 2 for step in range(points)), axes, device)
        return centre.addcmul(x_axis, along).addcmul(y_axis, along[:, None])

    def squares(self, centres: Tensor, size: int) -> Tensor:  # [2, ...] -> [C, size², ...]
        """Upright patches of whole pixels, which lie inside the image. They are several times faster to read."""
        image = self.image.contiguous()
        channels, height, width = image.shape
        x, y = (centres - size / 2).long().flatten(1)
        starts = (height - size) * width + width - size + 1
        every = image.as_strided((channels, size, size, starts), (height * width, width, 1, 1))
        found = every.gather(3, x.add(y, alpha=width).expand(channels, size, size, -1))
        return found.view(channels, size * size, *centres.shape[1:])
