"""Moving the photo's colours to ones that the painting has."""

import torch
from torch import Tensor

from gpustyle.ops.exact import product
from gpustyle.ops.sampling import Pyramid, blur, constant, resize, sample
from gpustyle.painterly.swatches import Swatches
from gpustyle.settings.look import TargetLook

TONES, HUES, CHROMA_RANGE = 17, 13, 0.4  # the look-up table is TONES x HUES x HUES
SINKHORN_STEPS = 6


class Palette:
    """A smooth map of colours. It is optimal transport, relaxed so that a sky need not turn green to fill a quota."""

    def __init__(self, photo: Swatches, painting: Swatches, look: TargetLook) -> None:
        tones = torch.linspace(0, 1, TONES, device=photo.colours.device)
        hues = torch.linspace(-CHROMA_RANGE, CHROMA_RANGE, HUES, device=tones.device)
        curve, slope = _tone_curve(photo, painting, tones, look)
        self._slope, self._look = slope.clamp(min=0.9), look
        saturation = (painting.chroma_spread / photo.chroma_spread).clamp_(0.3, 1.5)
        cast = painting.tint.addcmul(saturation, photo.tint, value=-1).mul_(look.cast)

        # The photo's swatches and the table's nodes, first roughly, by a tone curve and a tint.
        colours, count = torch.cat([photo.colours, torch.cartesian_prod(tones, hues, hues)]), len(photo.colours)
        below, share = _between(colours[:, :1])
        below = below.long()
        colours = torch.cat(
            [torch.lerp(curve[below], curve[1:][below], share), cast.addcmul(colours[:, 1:], saturation)], 1
        )
        affinity = _affinity(colours, painting.colours, look.softness)

        # Sinkhorn's iterations find how much to favour each of the painting's swatches.
        favour = torch.ones_like(affinity[0])
        for _ in range(SINKHORN_STEPS):
            shares = affinity[:count] * favour
            use = shares.div_(shares.sum(1, keepdim=True)).sum(0)
            favour.div_(use.add_(1e-3)).pow_(look.balance)

        terms = painting.colours, painting.colours[:, 1:].norm(dim=1, keepdim=True), torch.ones_like(favour)[:, None]
        mixed = product(affinity[count:], torch.cat(terms, 1).mul_(favour[:, None]))
        luma, chroma, vividness = (mixed[:, :4] / mixed[:, 4:]).split([1, 2, 1], 1)
        # Mixing greys colours, so each gets back the vividness of what went into it.
        chroma *= (vividness / chroma.norm(dim=1, keepdim=True).add_(0.003)).clamp_(max=1.5)
        table = torch.cat([torch.lerp(colours[count:, :1], luma, look.luma_pull), chroma], 1).T.reshape(-1, HUES, HUES)
        self._table = torch.lerp(table, blur(table), 0.6).view(3, TONES * HUES, HUES)

    def __call__(self, photo: Pyramid, overview: int) -> Tensor:  # YCbCr, and its overview's octave -> [3, H, W]
        base, look = photo.octave(1), self._look
        mapped = self._look_up(base)
        # The map can flatten contrast. What it brightens should gain contrast instead, as with a longer exposure.
        lumas = torch.cat([base[:1], mapped[:1]])
        broad = resize(blur(Pyramid(lumas).octave(2 + overview), 2), base.shape[1:])
        (before, after), (was, now) = lumas - broad, broad.add_(0.1)
        gain = (now / was).clamp_(max=look.most_exposure).clamp_(min=self._slope)
        mapped[0].add_(after.addcmul_(before, gain, value=-1), alpha=-look.local_contrast).sub_(base[0])
        mapped = resize(mapped, photo.extent)
        mapped[0].add_(photo.image[0])
        return mapped

    def _look_up(self, colours: Tensor) -> Tensor:  # [3, H, W]
        """Trilinear, as two bilinear reads of the table's slices, which lie one below another."""
        below, share = _between(colours[0])
        row, column = colours[1:].clamp(-CHROMA_RANGE, CHROMA_RANGE).mul_((HUES - 1) / HUES / CHROMA_RANGE)
        grid = torch.stack([column, row.add_(below, alpha=2).add_(1 - TONES).div_(TONES)])
        darker, lighter = (
            sample(self._table, grid),
            sample(self._table, grid + constant((0, 2 / TONES), 3, grid.device)),
        )
        return torch.lerp(darker, lighter, share, out=torch.empty_like(colours))


def _between(luma: Tensor) -> tuple[Tensor, Tensor]:
    """The table's tone below each luma, and the share of the way to the next."""
    place = luma.clamp(0, 1).mul_(TONES - 1)
    below = place.floor().clamp_(max=TONES - 2)
    return below, place.sub_(below)


def _tone_curve(photo: Swatches, painting: Swatches, tones: Tensor, look: TargetLook) -> tuple[Tensor, Tensor]:
    """The new luma of each tone, [TONES], and the slope of the plain stretch, []."""
    (dark, _, light), (new_dark, _, new_light) = photo.tones, painting.tones
    slope = ((new_light - new_dark + 0.02) / (light - dark + 0.02)).clamp_(0.3, 1.4)
    stretched = torch.lerp(new_dark, new_light, 0.5).addcmul(tones - torch.lerp(dark, light, 0.5), slope)
    rank = (tones[:, None] - photo.lumas).div_(0.05).sigmoid_().mean(1)
    matched = painting.lumas[rank.mul_(len(painting.lumas) - 1).long()]
    share = look.tone_match + (look.tone_match_on_paper - look.tone_match) * painting.bareness
    return torch.lerp(stretched, matched, share), slope


def _affinity(colours: Tensor, painting: Tensor, softness: float) -> Tensor:  # [N, 3], [M, 3] -> [N, M]
    """A Gaussian of the distance, in which luma counts more. The colour's own length drops out of the soft-max."""
    weighted = painting.T * constant((2.25 / softness, 1 / softness, 1 / softness), 2, painting.device)
    closeness = product(colours, 2 * weighted).sub_(weighted.mul_(painting.T).sum(0))
    return closeness.clamp_(min=closeness.amax(1, keepdim=True) - 30).softmax(1)  # denormal numbers are slow
