"""What the pyramid method compares: colours and other features, as bytes, and blurred to each scale.

A feature is L signed bytes in one integer, so that one gather fetches them all: 4 in an int32, or 8 in an int64. The
first is 0 in usable pixels. Red, green and blue follow, about their mean, and then four for whatever else is matched.
Distances are sums of small whole numbers, which float32 adds alike in any order.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.texture.positions import Raster

OUTSIDE = 48  # beyond the usable pixels: the mean colour, and a first byte so large that no match is found there
DEVIATION = 20  # of every image, once standardised
EXTREME = 80  # no byte is further from 0


def unpack(features: Tensor) -> Tensor:  # [...] -> float [..., L]
    return _bytes(features).float()


def lightness(features: Tensor) -> Tensor:  # [...] -> float [...]
    return _bytes(features)[..., 1:4].sum(-1, dtype=torch.int16) / 3


def extremity(features: Tensor) -> Tensor:  # [...] -> float [...]
    """How far from the mean the furthest of red, green and blue is."""
    return _bytes(features)[..., 1:4].abs().amax(-1).float()


def repack(lanes: Tensor) -> Tensor:  # float [..., L] -> usable features [...]
    whole = lanes.round().to(torch.int8, memory_format=torch.contiguous_format)
    whole[..., 0] = 0
    return _joined(whole)


def pack_features(colours: Tensor, others: Sequence[Tensor], usable: Tensor) -> Tensor:
    """[B, 3, H, W], images [B or 1, C, H, W] and bool [H, W] -> [B, H, W]. Unusable pixels leave no trace."""
    lanes = colours.new_zeros((len(colours), *usable.shape, 8 if others else 4), dtype=torch.int8)
    lanes[..., 1:4] = _standardised(colours, usable).movedim(1, -1)
    # Unrelated channels can share a byte: the squared difference of their sum is, on average, the sum of theirs.
    planes = (plane for image in others for plane in _standardised(image, usable).unbind(1))
    for index, plane in enumerate(planes):
        lane = lanes[..., 4 + index % 4]
        lane.copy_((lane.short() + plane).clamp_(-EXTREME, EXTREME))
    return _joined(lanes).masked_fill_(~usable, OUTSIDE)


def gaussian_pyramid(features: Tensor, levels: int, reach: int) -> list[Raster]:  # [B, H, W]
    """Finest first."""
    pyramid = [features]
    for _ in range(levels - 1):
        pyramid.append(_halve(pyramid[-1]))
    return [Raster(each, level, OUTSIDE, reach) for level, each in enumerate(pyramid)]


def box_blur(features: Tensor, radius: int) -> Tensor:  # [B, H, W] -> [B, H, W]
    """The mean of the usable pixels in a square around each."""
    (count, height, width), side = features.shape, 2 * radius + 1
    padded, strips = F.pad(features, (radius + 1, radius) * 2, value=OUTSIDE), []
    for bands in chunks(-(-height // side), count * width * side, features.device):  # no lower than their overlap
        sums = _bytes(padded[:, bands.start * side : (bands.stop + 1) * side]).cumsum(1, dtype=torch.int32)
        sums = (sums[:, side:] - sums[:, :-side]).cumsum_(2)
        strips.append(_mean(sums[:, :, side:] - sums[:, :, :-side], side**2, 1))
    return torch.cat(strips, 1).masked_fill_(features == OUTSIDE, OUTSIDE)


def _bytes(features: Tensor) -> Tensor:  # [...] -> int8 [..., L]
    return features[..., None].view(torch.int8)


def _joined(lanes: Tensor) -> Tensor:  # int8 [..., L] -> [...]
    return lanes.view(torch.int32 if lanes.shape[-1] == 4 else torch.int64)[..., 0]


def _mean(sums: Tensor, weight: int, least: int) -> Tensor:  # [..., L] -> [...]
    """From sums of features with this much weight in all. Where the usable ones have under `least`, it is outside."""
    usable = weight - sums[..., :1] // OUTSIDE
    return repack(sums / usable.clamp_min(1)).masked_fill_(usable[..., 0] < least, OUTSIDE)


def _standardised(pixels: Tensor, usable: Tensor) -> Tensor:  # [B, C, H, W], [H, W] -> int8 [B, C, H, W]
    """Give every image the same mean and contrast, so that faint ones lose nothing to the bytes.

    The contrast is that of all its channels together, so a grey map counts as much as the colours.
    """
    count, channels, height, width = pixels.shape
    strips = chunks(height, count * width * channels, pixels.device)
    total = squares = pixels.new_zeros((count, channels, 1, 1), dtype=torch.int64)
    for rows in strips:
        steps = (pixels[:, :, rows] * 4095).long() * usable[rows]  # whole numbers sum alike in any order
        total, squares = total + steps.sum((2, 3), keepdim=True), squares + steps.square_().sum((2, 3), keepdim=True)
    counted = usable.count_nonzero()
    mean = total // counted
    variance = (squares - mean * (2 * total - mean * counted)).sum(1, keepdim=True) / (3 * counted)
    gain = DEVIATION / variance.clamp_min(16**2).sqrt()  # a flat image's last bit is no pattern
    scaled = (((pixels[:, :, rows] * 4095 - mean) * gain).round_().clamp_(-EXTREME, EXTREME) for rows in strips)
    return torch.cat([strip.to(torch.int8) for strip in scaled], 2)


def _halve(features: Tensor) -> Tensor:  # [B, h, w] -> [B, ceil(h / 2), ceil(w / 2)]
    """Blur the usable pixels with the binomial kernel 1 3 3 1, and keep every second row and column."""
    count, height, width = features.shape
    padded = F.pad(features, (1, 1 + width % 2, 1, 1 + height % 2), value=OUTSIDE)
    strips = []
    for rows in chunks((height + 1) // 2, count * width * 8, features.device):
        sums = _bytes(padded[:, 2 * rows.start : 2 * rows.stop + 2]).short()
        strips.append(_mean(binomial_sums(binomial_sums(sums, 1), 2), 64, 16))
    return torch.cat(strips, 1)


def binomial_sums(padded: Tensor, dim: int) -> Tensor:  # 2 n + 2 lines along `dim` -> n
    """1 3 3 1 about each pair of lines."""
    before, first, second, after = padded.unfold(dim, 4, 2).unbind(-1)
    return (first + second).mul_(3).add_(before).add_(after)
