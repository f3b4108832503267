"""Finds faces with YuNet, a detector of 50,000 weights by Wu, Peng and Yu. Shapes are fixed and nothing waits."""

import functools
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.exact import snapped

MOST_FACES = 64
CANDIDATES = 4  # for each face
LEAST_CONFIDENCE = 0.75  # clear faces score about 0.9, and dandelions up to 0.7
MOST_OVERLAP = 0.5  # of the smaller box
SIDE = 680  # of a square as large as the near view may be
LONGEST = 3.4  # times that side
FAR_SIDE = 160  # the network knows faces up to about 300 pixels, so close-ups are found in a second, far view
STRIDES = 8, 16, 32
WEIGHTS = Path(__file__).parent / "yunet/weights.npz"


class Sheet(NamedTuple):
    """Both views lie on one sheet, so that the network runs once. `A` is the cells of its three outputs."""

    size: tuple[int, int]
    near: tuple[slice, slice]
    far: tuple[slice, slice]
    cells: Tensor  # [4, A]: each cell's x and y, and its width and height, in the photo's pixels


def find_faces(rgb: Tensor, side: int = SIDE, most: int = MOST_FACES) -> Tensor:  # [3, H, W] -> [5, most]
    """Centre x, centre y, width, height and confidence, surest first. Unused columns are 0, 0, 1, 1, 0."""
    sheet = _sheet(rgb.shape[1], rgb.shape[2], side, rgb.device)
    pixels = rgb.new_zeros(1, *sheet.size, 3).permute(0, 3, 1, 2)  # channels last is the fastest on a CPU
    view = rgb[None]
    for rows, columns in sheet.near, sheet.far:
        size = rows.stop - rows.start, columns.stop - columns.start
        if size != view.shape[2:]:
            view = F.interpolate(view, size, mode="bilinear", antialias=True)
        pixels[..., rows, columns] = view

    outputs = _network(pixels)
    confidence = torch.cat([_peaks(output[4:]).flatten() for output in outputs])
    confidence, order = _best(confidence, CANDIDATES * most)
    codes, cells = torch.cat([output[:4].flatten(1) for output in outputs], 1)[:, order], sheet.cells[:, order]
    centre, extent = torch.addcmul(cells[:2], codes[:2], cells[2:]), codes[2:].exp() * cells[2:]

    confidence, order = _best(confidence.masked_fill(_is_repeat(centre, extent), 0), most)
    faces = torch.cat([snapped(torch.cat([centre, extent])[:, order], 1), snapped(confidence[None], 7)])
    return torch.where(confidence >= LEAST_CONFIDENCE, faces, _unused(rgb.device))


def _network(pixels: Tensor) -> list[Tensor]:  # [1, 3, H, W] -> [6, H / stride, W / stride] for each stride
    """A cell gives its box's offset and log size, both in cells, and two logits."""
    weights = _weights(pixels.device)

    def unit(name: str, features: Tensor) -> Tensor:
        mixed = _convolved(features, weights[f"{name}.mix"], weights[f"{name}.mix_bias"])
        return _convolved(mixed, weights[f"{name}.spread"], weights[f"{name}.spread_bias"])

    features = unit("stage0", _convolved(pixels, weights["stem"], weights["stem_bias"], stride=2).relu_()).relu_()
    stages = []
    for stage in range(1, 6):
        if stage != 2:
            features = F.max_pool2d(features, 2)
        features = unit(f"stage{stage}b", unit(f"stage{stage}a", features).relu_()).relu_()
        stages.append(features)

    outputs: list[Tensor] = []
    for level in 2, 1, 0:
        if level < 2:
            features = F.interpolate(features, scale_factor=2).add_(stages[level + 2])
        features = unit(f"neck{level}", features).relu_()
        outputs.insert(0, unit(f"head{level}", features)[0])
    return outputs


def _convolved(features: Tensor, kernel: Tensor, bias: Tensor, stride: int = 1) -> Tensor:
    padding, groups = kernel.shape[-1] // 2, features.shape[1] // kernel.shape[1]
    if features.is_cpu and torch.backends.mkldnn.is_available():
        # conv2d hands some of these to BLAS, which orders its sums by the number of threads.
        return torch.mkldnn_convolution(features, kernel, bias, [padding] * 2, [stride] * 2, [1, 1], groups)
    return F.conv2d(features, kernel, bias, stride, padding, groups=groups)


def _peaks(logits: Tensor) -> Tensor:  # [2, h, w] -> [1, h, w]
    """Confidence where no neighbour has more, and 0 elsewhere."""
    confidence = logits.sigmoid().prod(0, keepdim=True).sqrt_()
    return confidence * (confidence == F.max_pool2d(confidence, 3, 1, 1))


def _best(confidence: Tensor, count: int) -> tuple[Tensor, Tensor]:
    confidence, order = confidence.sort(descending=True, stable=True)
    return confidence[:count], order[:count]


def _is_repeat(centre: Tensor, extent: Tensor) -> Tensor:  # [2, N], [2, N] -> [N]
    """Whether an earlier box overlaps this one."""
    low, high = centre.sub(extent, alpha=0.5), centre.add(extent, alpha=0.5)
    shared = high[:, None].minimum(high[..., None]).sub_(low[:, None].maximum(low[..., None])).relu_().prod(0)
    limit = extent.prod(0) * MOST_OVERLAP
    return (shared > limit.minimum(limit[:, None])).triu(1).any(0)


@functools.lru_cache(16)
def _sheet(height: int, width: int, side: int, device: torch.device) -> Sheet:
    photo = np.array([height, width])
    scale = min(side / math.sqrt(height * width), LONGEST * side / max(height, width), 1)
    far_scale = min(FAR_SIDE / min(height, width), scale / 2)
    near, far = (np.maximum(photo * each, 1).round().astype(int) for each in (scale, far_scale))
    axis = int(width >= height)  # the far view follows the near one along this
    start = np.zeros(2, int)
    start[axis] = _whole_cells(near[axis] + STRIDES[0])
    # The least size has enough cells for the candidates.
    size = _whole_cells(np.maximum(np.maximum(near, start + far), 128))

    cells = []
    for stride in STRIDES:
        corner = np.indices(size // stride).reshape(2, -1).T * stride  # [cells, 2], y then x
        is_far = corner[:, [axis]] >= start[axis]
        pixel = photo / np.where(is_far, far, near)
        cells.append(np.concatenate([((corner - is_far * start) * pixel).T[::-1], stride * pixel.T[::-1]]))
    (top, left), (bottom, right) = start.tolist(), (start + far).tolist()
    return Sheet(
        (int(size[0]), int(size[1])),
        (slice(0, int(near[0])), slice(0, int(near[1]))),
        (slice(top, bottom), slice(left, right)),
        _sent(np.concatenate(cells, 1), device),
    )


def _whole_cells(length: np.ndarray) -> np.ndarray:
    return -(-length // STRIDES[-1]) * STRIDES[-1]


@functools.cache
def _weights(device: torch.device) -> dict[str, Tensor]:
    with np.load(WEIGHTS, allow_pickle=False) as arrays:
        return {name: _sent(array, device) for name, array in arrays.items()}


@functools.cache
def _unused(device: torch.device) -> Tensor:  # [5, 1]
    return _sent(np.array([[0], [0], [1], [1], [0]]), device)


def _sent(array: np.ndarray, device: torch.device) -> Tensor:
    # Only CUDA is sure to have read an array by the time that an unawaited copy returns.
    return torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(device, non_blocking=device.type == "cuda")
