"""Moving the photo's colours to ones that the painting has."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.colour import to_ycc
from gpustyle.ops.sampling import Pyramid, blur, resize, sample

SWATCHES = 512
TONES, HUES, CHROMA_RANGE = 17, 13, 0.4  # the look-up table is TONES x HUES x HUES
TONE_MATCH = 0.3  # how far the photo's tones go from a plain stretch to the painting's histogram
TONE_MATCH_ON_PAPER = 0.8  # a drawing is mostly bare paper, and its copy must be too
CAST = 0.5  # the share of the painting's overall tint that the photo takes before its colours are paired
SOFTNESS = 0.002  # the squared distance over which neighbouring swatches are mixed
BALANCE = 0.8  # 0 gives each colour its nearest swatches; 1 uses all swatches equally
LUMA_PULL = 0.3  # how far luma goes on from the tone curve to that of the swatches
MOST_EXPOSURE = 2  # the most by which brightening may raise local contrast
LOCAL_CONTRAST = 0.7  # the share of local contrast lost in the map that is put back


def swatches(image: Tensor, usable: Tensor, count: int) -> Tensor:  # RGB [3, H, W], bool [H, W] -> YCbCr [count, 3]
    """Colours spread evenly over the usable pixels, each the mean of four by four."""
    running = (F.avg_pool2d(usable[None].float(), 4, ceil_mode=True) > 0.99).flatten().cumsum(0)
    share = (torch.arange(count, device=image.device) * 0.6180339887).frac()  # the golden ratio never lines up
    chosen = torch.searchsorted(running, (share * running[-1]).long(), right=True).clamp_(max=len(running) - 1)
    return to_ycc(F.avg_pool2d(image, 4, ceil_mode=True).flatten(1)[:, chosen]).T


def bareness(colours: Tensor) -> Tensor:  # [M, 3] -> []
    """1 if most of a picture is about as light as its lightest part, as bare paper is; 0 for a covered canvas."""
    dark, middle, light = _tones(colours)
    has_marks = ((light - dark) / 0.1).clamp(0, 1)
    return has_marks * ((0.35 - (light - middle) / (light - dark + 0.01)) / 0.2).clamp(0, 1)


class Palette:
    """A smooth map of colours. It is optimal transport, relaxed so that a sky need not turn green to fill a quota."""

    def __init__(self, photo: Tensor, painting: Tensor) -> None:  # swatches, [N, 3] and [M, 3]
        tones = torch.linspace(0, 1, TONES, device=photo.device)
        hues = torch.linspace(-CHROMA_RANGE, CHROMA_RANGE, HUES, device=photo.device)
        curve, slope = _tone_curve(photo, painting, tones)
        self._slope = slope.clamp(min=0.9)
        saturation = ((painting[:, 1:].std(0).norm() + 0.01) / (photo[:, 1:].std(0).norm() + 0.01)).clamp(0.3, 1.5)
        cast = CAST * (painting[:, 1:].mean(0) - saturation * photo[:, 1:].mean(0))

        def roughly(colours: Tensor) -> Tensor:
            below, share = _between(colours[:, 0])
            luma = torch.lerp(curve[below.long()], curve[below.long() + 1], share)
            return torch.cat([luma[:, None], colours[:, 1:] * saturation + cast], 1)

        # Sinkhorn's iterations find how much to favour each swatch.
        affinity, favour = _affinity(roughly(photo), painting), torch.ones_like(painting[:, 0])
        for _ in range(8):
            use = _shares(affinity, favour).mean(0) * len(painting)
            favour = (favour / (use + 1e-3)) ** BALANCE

        nodes = roughly(torch.cartesian_prod(tones, hues, hues))
        shares = _shares(_affinity(nodes, painting), favour)
        mixed = shares @ torch.cat([painting, painting[:, 1:].norm(dim=1, keepdim=True)], 1)
        luma, chroma, vividness = mixed.split([1, 2, 1], 1)
        # Mixing greys colours, so each gets back the vividness of what went into it.
        chroma = chroma * (vividness / (chroma.norm(dim=1, keepdim=True) + 0.003)).clamp(max=1.5)
        table = torch.cat([torch.lerp(nodes[:, :1], luma, LUMA_PULL), chroma], 1).T.reshape(3 * TONES, HUES, HUES)
        self._table = torch.lerp(table, blur(table), 0.6).view(3, TONES * HUES, HUES)

    def __call__(self, photo: Pyramid, skipped: int) -> Tensor:  # YCbCr -> [3, H, W]
        base = photo.octave(1)
        mapped = self._look_up(base)
        # The map can flatten contrast. What it brightens should gain contrast instead, as with a longer exposure.
        lumas = Pyramid(torch.cat([base[:1], mapped[:1]]))
        broad = resize(blur(lumas.octave(3 - skipped), 2), base.shape[1:])
        (before, after), gain = lumas.image - broad, ((broad[1] + 0.1) / (broad[0] + 0.1)).clamp_(max=MOST_EXPOSURE)
        mapped[0] += LOCAL_CONTRAST * (before * gain.clamp_(min=self._slope) - after) - base[0]
        mapped = resize(mapped, photo.extent)
        mapped[:1] += photo.image[:1]
        return mapped

    def _look_up(self, colours: Tensor) -> Tensor:  # [3, H, W]
        """Trilinear, as two bilinear reads of the table's slices, which lie one below another."""
        below, share = _between(colours[0])
        row, column = ((colours[1:] / CHROMA_RANGE).clamp_(-1, 1) + 1) * ((HUES - 1) / 2) + 0.5
        darker, lighter = (
            sample(self._table, torch.stack([column / HUES, (row / HUES + tone) / TONES], -1) * 2 - 1)
            for tone in (below, below + 1)
        )
        return torch.lerp(darker, lighter, share[:, None]).transpose(0, 1).contiguous()


def _shares(affinity: Tensor, favour: Tensor) -> Tensor:  # [N, M], [M] -> [N, M], whose rows sum to 1
    weights = affinity * favour
    return weights.div_(weights.sum(1, keepdim=True))


def _between(luma: Tensor) -> tuple[Tensor, Tensor]:
    """The table's tone below each luma, and the share of the way to the next."""
    place = luma.clamp(0, 1) * (TONES - 1)
    below = place.floor().clamp_(max=TONES - 2)
    return below, place - below


def _tones(colours: Tensor) -> Tensor:  # [M, 3] -> the dark, middle and light luma
    luma, rare = colours[:, 0].sort().values, len(colours) // 100
    return torch.stack([luma[rare], luma[len(luma) // 2], luma[-1 - rare]])


def _tone_curve(photo: Tensor, painting: Tensor, tones: Tensor) -> tuple[Tensor, Tensor]:  # -> [TONES], its slope []
    (dark, _, light), (new_dark, _, new_light) = _tones(photo), _tones(painting)
    slope = ((new_light - new_dark + 0.02) / (light - dark + 0.02)).clamp(0.3, 1.4)
    stretched = (tones - (dark + light) / 2) * slope + (new_dark + new_light) / 2
    rank = torch.sigmoid((tones[:, None] - photo[:, 0]) / 0.05).mean(1)
    matched = painting[:, 0].sort().values[(rank * (len(painting) - 1)).long()]
    return torch.lerp(stretched, matched, TONE_MATCH + (TONE_MATCH_ON_PAPER - TONE_MATCH) * bareness(painting)), slope


def _affinity(colours: Tensor, painting: Tensor) -> Tensor:  # [N, 3], [M, 3] -> [N, M], whose rows sum to 1
    """A Gaussian of the distance, in which luma counts more. The colour's own length drops out of the soft-max."""
    weighted = torch.cat([2.25 * painting[:, :1], painting[:, 1:]], 1)
    closeness = torch.addmm((weighted * painting).sum(1), colours, weighted.T, beta=-1 / SOFTNESS, alpha=2 / SOFTNESS)
    return closeness.clamp_(min=closeness.amax(1, keepdim=True) - 30).softmax(1)  # denormal numbers are slow
