"""Moving the photo's colours to ones that the painting has."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.colour import to_ycc
from gpustyle.ops.sampling import Pyramid, blur, resize
from gpustyle.painterly.tune import X


def swatches(image: Tensor, usable: Tensor, count: int = 1024) -> Tensor:  # [3, H, W], bool [H, W] -> [count, 3]
    """Colours spread evenly over the usable pixels."""
    image = F.avg_pool2d(image, 4, ceil_mode=True)
    running = (F.avg_pool2d(usable[None].float(), 4, ceil_mode=True) > 0.99).flatten().cumsum(0)
    share = (torch.arange(count, device=image.device) * 0.6180339887).frac()
    chosen = torch.searchsorted(running, (share * running[-1]).long(), right=True).clamp_(max=len(running) - 1)
    return to_ycc(image.flatten(1)[:, chosen]).T


class Palette:
    """A smooth map of colours, fitted by optimal transport that need not use the painting's colours in proportion."""

    def __init__(self, photo: Tensor, painting: Tensor) -> None:  # [N, 3], [M, 3] in YCbCr
        mean, spread = photo.mean(0), photo.std(0)
        wanted_mean, wanted_spread = painting.mean(0), painting.std(0)
        # Tone first: the photo's darks and lights go part of the way to the painting's.
        tones, wanted = photo[:, 0].sort().values, painting[:, 0].sort().values
        side = 17
        axis = torch.linspace(0, 1, side, device=photo.device)
        low, high = tones[len(tones) // 100], tones[-len(tones) // 100]
        wanted_low, wanted_high = wanted[len(wanted) // 100], wanted[-len(wanted) // 100]
        slope = ((wanted_high - wanted_low + 0.02) / (high - low + 0.02)).clamp(0.3, 1.4)
        stretched = (axis - (low + high) / 2) * slope + (wanted_low + wanted_high) / 2
        rank = torch.sigmoid((axis[:, None] - tones) / 0.07).mean(1)
        matched = wanted[(rank * (len(wanted) - 1)).long()]
        curve = torch.lerp(stretched, matched, X.tone_match)
        saturation = ((wanted_spread[1:].norm() + 0.01) / (spread[1:].norm() + 0.01)).clamp(0.3, X.max_sat)

        def rough(colours: Tensor) -> Tensor:
            at = colours[:, 0].clamp(0, 1) * (side - 1)
            below = at.long().clamp(max=side - 2)
            luma = torch.lerp(curve[below], curve[below + 1], at - below)
            chroma = colours[:, 1:] * saturation + X.cast * (wanted_mean[1:] - mean[1:] * saturation)
            return torch.cat([luma[:, None], chroma], 1)

        weight = photo.new_tensor([X.luma_w, 1, 1])
        def kernel(colours: Tensor) -> Tensor:
            return -torch.cdist(rough(colours) * weight, painting * weight).square() / X.eps
        logits, pull = kernel(photo[::2]), torch.zeros_like(painting[:, 0])
        for _ in range(X.sink):
            use = (logits + pull).softmax(1).mean(0) * len(painting)
            pull = X.balance * (pull - (use + 1e-3).log())
        chroma = torch.linspace(-0.4, 0.4, 13, device=photo.device)
        nodes = torch.cartesian_prod(axis, chroma, chroma)
        table = (kernel(nodes) + pull).softmax(1) @ painting
        table[:, 0] = torch.lerp(rough(nodes)[:, 0], table[:, 0], X.luma_follow)
        table = table.T.reshape(1, 3, side, 13, 13)
        if X.lut_blur:
            smooth = F.avg_pool3d(F.pad(table, (1,) * 6, mode="replicate"), 3, 1)
            table = torch.lerp(table, smooth, X.lut_blur)
        self._table = table
        self._slope = slope

    def __call__(self, photo: Tensor) -> Tensor:  # [3, H, W]
        base = Pyramid(photo).octave(1)
        grid = torch.stack([base[2] / 0.4, base[1] / 0.4, base[0] * 2 - 1], -1).clamp_(-1, 1)
        mapped = F.grid_sample(self._table, grid[None, None], align_corners=True)[0, :, 0]
        # The map can flatten contrast, so the photo's local light and shade go back on top.
        lost = base[:1] * self._slope.clamp(min=X.keep_slope) - mapped[:1]
        mapped[:1] += X.keep * (lost - resize(blur(Pyramid(lost).octave(3), 2), lost.shape[1:]))
        mapped[:1] -= base[:1]
        mapped = resize(mapped, photo.shape[1:])
        mapped[:1] += photo[:1]
        return mapped
