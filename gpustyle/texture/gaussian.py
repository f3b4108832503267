"""The Gaussian pyramid that the pyramid method compares colours on.

A colour is four signed bytes in one int32: red, green and blue about the mean, and one that is 0 in usable pixels. One
gather fetches all four, and distances are sums of small whole numbers, which float32 adds alike in any order.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.texture.positions import Raster

FOREIGN = 48  # the fourth byte beyond the sample: about a standard deviation, so that no match is found there
OUTSIDE = FOREIGN << 24  # and there, the colour is the mean
DEVIATION = 28  # of every sample, once standardised


def unpack(colours: Tensor) -> Tensor:  # int32 [...] -> float [..., 4]
    return colours[..., None].view(torch.int8).float()


def unpack_planes(colours: Tensor) -> Tensor:  # int32 [..., P] -> float [..., 3, P]
    """Slower than `unpack`, but then sums over either the channels or the points are fast."""
    return colours[..., None].view(torch.int8).mT[..., :3, :].to(torch.float32, memory_format=torch.contiguous_format)


def squared_lengths(colours: Tensor) -> Tensor:  # [..., 4] -> [...], overwriting its input
    red, green, blue, _ = colours.square_().unbind(-1)
    return (red + green).add_(blue)


def gaussian_pyramid(pixels: Tensor, usable: Tensor, levels: int, reach: int) -> list[Raster]:  # [B, 3, H, W], [H, W]
    """Finest first. Unusable pixels leave no trace in it."""
    pyramid = [_standardise(pixels, usable)]
    for _ in range(levels - 1):
        pyramid.append(_halve(pyramid[-1]))
    return [Raster(colours, level, OUTSIDE, reach) for level, colours in enumerate(pyramid)]


def _pack(colours: Tensor, usable: Tensor) -> Tensor:  # [B, 3, h, w] signed, bool [..., h, w] -> int32 [B, h, w]
    red, green, blue = (colours.round().clamp_(-127, 127).int() & 255).unbind(1)
    return torch.where(usable, red.add(green, alpha=2**8).add_(blue, alpha=2**16), OUTSIDE)


def _standardise(pixels: Tensor, usable: Tensor) -> Tensor:  # [B, 3, H, W], [H, W] -> int32 [B, H, W]
    """Give every sample the same mean and contrast, so that faint ones lose nothing to the bytes."""
    count, _, height, width = pixels.shape
    strips = chunks(height, count * width * 3, pixels.device)
    total = squares = pixels.new_zeros((count, 3, 1, 1), dtype=torch.int64)
    for rows in strips:
        steps = (pixels[:, :, rows] * 4095).long() * usable[rows]  # whole numbers sum alike in any order
        total, squares = total + steps.sum((2, 3), keepdim=True), squares + steps.square_().sum((2, 3), keepdim=True)
    counted = usable.count_nonzero()
    mean = total // counted
    variance = (squares - mean * (2 * total - mean * counted)).sum(1, keepdim=True) / (3 * counted)
    gain = DEVIATION / variance.clamp_min(1).sqrt()
    return torch.cat([_pack((pixels[:, :, rows] * 4095 - mean) * gain, usable[rows]) for rows in strips], 1)


def _halve(colours: Tensor) -> Tensor:  # int32 [B, h, w] -> [B, ceil(h / 2), ceil(w / 2)]
    """Blur the usable pixels with the binomial kernel 1 3 3 1, and keep every second row and column."""
    count, height, width = colours.shape
    padded = F.pad(colours, (1, 1 + width % 2, 1, 1 + height % 2), value=OUTSIDE)
    strips = []
    for rows in chunks((height + 1) // 2, count * width * 8, colours.device):
        strip = padded[:, 2 * rows.start : 2 * rows.stop + 2]
        usable = (strip != OUTSIDE).short()
        sums = torch.stack([*((strip << shift >> 24).short() for shift in (24, 16, 8)), usable], 1)
        sums = (sums[:, :, :-3:2] + sums[:, :, 3::2]).add_(sums[:, :, 1:-2:2] + sums[:, :, 2:-1:2], alpha=3)
        sums = (sums[..., :-3:2] + sums[..., 3::2]).add_(sums[..., 1:-2:2] + sums[..., 2:-1:2], alpha=3)
        strips.append(_pack(sums[:, :3] / sums[:, 3:].clamp_min(1), sums[:, 3] >= 16))
    return torch.cat(strips, 1)
