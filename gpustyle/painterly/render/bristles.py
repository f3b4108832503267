"""Made-up detail for paint that is shown larger than it was scanned: firmer edges, and the marks of bristles."""

import functools
import math

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.images.picture import Size
from gpustyle.ops.noise import stream, uniform
from gpustyle.ops.orientation import axes_across, doubled_gradient, gradient
from gpustyle.ops.resample import resized
from gpustyle.ops.sampling import blur, displaced, resize
from gpustyle.ops.window import Window
from gpustyle.settings.look import SurfaceLook

MOST_STEP = 2.3  # each step makes up about one octave
TURNS, PERIOD = 24, 192  # of the marks
WIDTH, LENGTH = 0.8, 7.0  # of one mark, as standard deviations in pixels
REACH = 8  # pixels around a place, on which its grain depends


class Grain:
    """Which way the bristles ran at each pixel of a luma, [1, H, W], and how deeply. A wash shows none."""

    def __init__(self, luma: Tensor, look: SurfaceLook) -> None:
        doubled = doubled_gradient(luma)
        flow, depth = blur(torch.cat([doubled, torch.hypot(*doubled)[None]]), REACH - 1).split(2)
        cos, sin = axes_across(flow.flatten(1))[0].view_as(flow)
        self._turns = (sin / (sin.abs() + cos)).add_(1).mul_(TURNS / 2).int().clamp_(max=TURNS - 1).mul_(PERIOD**2)
        self._depths = depth[0].div_(look.thick_paint).tanh_().mul_(look.bristles)

    def marks(self, rows: Tensor, columns: Tensor, window: Window) -> Tensor:  # [h], [w] -> [h, w]
        """For a window of the enlargement, whose pixels lie in these `rows` and `columns` of the luma."""
        turns, depths = (plane.index_select(1, columns).index_select(0, rows) for plane in (self._turns, self._depths))
        y, x = (
            torch.arange(*ends, dtype=torch.int32, device=rows.device) % PERIOD
            for ends in ((window.top, window.bottom), (window.left, window.right))
        )
        index = turns.add_(x).add_(y[:, None], alpha=PERIOD)
        return depths.mul_(_marks(rows.device).index_select(0, index.view(-1)).view_as(depths))


def brushed_up(scan: Tensor, size: Size, chroma_size: Size, look: SurfaceLook) -> tuple[Tensor, Tensor]:
    """YCbCr [3, H, W] -> luma [1, *size] and chroma [2, *chroma_size]."""
    grain, (height, width) = Grain(scan[:1], look), scan.shape[1:]
    steps = math.ceil(math.log(size[0] / height, MOST_STEP)) or 1
    luma, chroma = scan[:1], scan[1:]
    for step in range(1, steps + 1):
        whole = Window(
            0, 0, *(round(old * (new / old) ** (step / steps)) for old, new in zip((height, width), size, strict=True))
        )
        if step == 1:
            luma, chroma = _firmed(scan, (whole.height, whole.width), look).tensor_split([1])
        else:
            luma = resized(luma, (whole.height, whole.width))
        rows, columns = (
            torch.arange(new, device=scan.device) * old // new
            for old, new in ((height, whole.height), (width, whole.width))
        )
        luma += grain.marks(rows, columns, whole)
    return luma, resize(chroma, chroma_size)


def _firmed(scan: Tensor, size: Size, look: SurfaceLook) -> Tensor:  # [3, H, W] -> [3, *size]
    """Enlarged, while each side of an edge creeps up to it. That firms it with no halo."""
    strength = blur(torch.hypot(*gradient(scan)).sum(0, keepdim=True), 2).add_(0.01).log_()
    creep = torch.cat(gradient(strength)).clamp_(-1, 1).mul_(-look.creep * size[0] / scan.shape[1])
    return displaced(resized(scan, size), resize(creep, size))


@functools.cache
def _marks(device: torch.device) -> Tensor:  # [TURNS * PERIOD²]
    """One noise, combed each way, so that the marks go on where the direction changes."""
    noise = torch.fft.rfft2(uniform(stream(0, 3), torch.arange(PERIOD**2)).view(PERIOD, -1).double() - 0.5)
    sin = (torch.arange(TURNS)[:, None, None] + 0.5) * 2 / TURNS - 1
    cos, sin = F.normalize(torch.stack([1 - sin.abs(), sin]), dim=0)
    y, x = 2 * math.pi * torch.fft.fftfreq(PERIOD)[:, None], 2 * math.pi * torch.fft.rfftfreq(PERIOD)
    across, along = (cos * x + sin * y) * WIDTH, (cos * y - sin * x) * LENGTH
    marks = torch.fft.irfft2(noise * across.abs().sqrt() * torch.exp(-(across**2 + along**2) / 2))
    return (marks / marks.std()).float().flatten().to(device)
