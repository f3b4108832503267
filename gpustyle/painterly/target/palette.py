"""Moving the photo's colours to the painting's."""

import torch
from torch import Tensor

from gpustyle.ops.exact import product
from gpustyle.ops.sampling import constant, sample
from gpustyle.ops.transport import transported
from gpustyle.painterly.statistics import Swatches
from gpustyle.settings.look import TargetLook

TONES, HUES, HEIGHTS = 11, 9, 3  # the look-up table's sides
HUE_RANGE = 3  # of the table, in spreads of the photo's chroma
TRANSPORT_STEPS = 5


class Palette:
    """A smooth function of colour and of height in the frame, so that like places move together and none has a halo.

    It follows an optimal transport between the two pictures' swatches, relaxed so that no quota turns a sky green.
    """

    def __init__(self, photo: Swatches, painting: Swatches, look: TargetLook) -> None:
        device, count = photo.places.device, len(photo.places)
        dark, _, light = photo.tones
        # The table spans the photo's own colours, however few they are.
        self._centre = torch.cat([torch.lerp(dark, light, 0.5)[None], photo.mean[1:3]])
        self._reach = torch.stack([(light - dark).mul_(0.6).add_(0.05), *[HUE_RANGE * photo.chroma_spread] * 2])
        tones, hues = (torch.linspace(-1, 1, side, device=device) for side in (TONES, HUES))
        nodes = self._centre.addcmul(torch.cartesian_prod(tones, hues, hues), self._reach)
        rough = _roughly(torch.cat([photo.colours, nodes]), photo, painting, look)
        own, nodes = rough[:count], rough[count:]

        # Swatches move by colour, height and clutter, though only their colours are kept.
        weights = constant((1, 1, 1, look.height_match, look.clutter_match), 1, device)
        asked, offered = (
            torch.cat([colours, side.places[:, 3:4], side.standard_clutter], 1).mul_(weights)
            for colours, side in ((own, photo), (painting.colours, painting))
        )
        moves = transported(asked, offered[:count], TRANSPORT_STEPS)[:, :3].sub_(own).mul_(look.balance)

        # Each node of the table moves as the swatches near it do.
        levels = torch.linspace(0, 1, HEIGHTS, device=device)
        by_height = (photo.places[:, 3:4] - levels).square_().mul_(-1 / look.region_height**2).exp_().add_(1e-3)
        moved = own + moves
        terms = torch.cat([moves, moved[:, 1:].norm(dim=1, keepdim=True), torch.ones_like(moves[:, :1])], 1)
        sums = product(_closeness(nodes, own, look.region_colour), (terms[:, None] * by_height[..., None]).flatten(1))
        means = sums.view(-1, HEIGHTS, 5)[..., :4] / sums.view(-1, HEIGHTS, 5)[..., 4:]
        table = nodes[:, None] + means[..., :3]
        # Mixing greys colours, so each gets back the vividness of what went into it, and is drawn to the painting's.
        table[..., 1:] *= (means[..., 3:] / table[..., 1:].norm(dim=2, keepdim=True).add_(0.003)).clamp_(
            1, look.revival
        )
        nearby = _closeness(table.flatten(0, 1), painting.colours, look.mixing)
        table.lerp_(product(nearby, painting.colours).view_as(table), look.purity)
        table[..., 0].lerp_(nodes[:, :1], 1 - look.luma_pull)
        self._table = table.permute(1, 2, 0).reshape(3 * HEIGHTS, TONES * HUES, HUES)

    def __call__(self, colours: Tensor, heights: Tensor) -> Tensor:  # YCbCr [3, H, W], [H] in 0..1 -> [3, H, W]
        """Trilinear, as two bilinear reads of the table's slices, which lie one below another."""
        device = colours.device
        tone, row, column = (colours - self._centre[:, None, None]).div_(self._reach[:, None, None]).clamp_(-1, 1)
        tone.add_(1).mul_((TONES - 1) / 2)
        below = tone.floor().clamp_(max=TONES - 2)
        row.mul_((HUES - 1) / HUES).add_(below, alpha=2).add_(1 - TONES).div_(TONES)
        grid = torch.stack([column.mul_((HUES - 1) / HUES), row])
        darker, lighter = sample(self._table, grid), sample(self._table, grid + constant((0, 2 / TONES), 3, device))
        shares = (
            (heights * (HEIGHTS - 1) - constant(tuple(range(HEIGHTS)), 2, device)).abs_().neg_().add_(1).clamp_(min=0)
        )
        mapped = darker.lerp_(lighter, tone.sub_(below)).unflatten(0, (HEIGHTS, 3)).mul_(shares[:, None, :, None])
        return mapped.sum(0).contiguous()


def _roughly(colours: Tensor, photo: Swatches, painting: Swatches, look: TargetLook) -> Tensor:  # [N, 3]
    """A tone curve and a tint."""
    (dark, _, light), (new_dark, _, new_light), luma = photo.tones, painting.tones, colours[:, :1]
    slope = ((new_light - new_dark + 0.02) / (light - dark + 0.02)).clamp_(0.55, look.most_stretch)
    stretched = torch.lerp(new_dark, new_light, 0.5).addcmul(luma - torch.lerp(dark, light, 0.5), slope)
    rank = (luma - photo.lumas[4::8]).mul_(slope / 0.08).tanh_().mean(1, keepdim=True)
    matched = painting.lumas[rank.add_(1).mul_((len(painting.lumas) - 1) / 2).long()]
    share = look.tone_match + (look.tone_match_on_paper - look.tone_match) * painting.bareness
    saturation = (painting.chroma_spread / photo.chroma_spread).clamp_(0.3, look.most_stretch)
    cast = painting.mean[1:3].addcmul(saturation, photo.mean[1:3], value=-1).mul_(look.cast)
    return torch.cat([stretched.lerp_(matched, share), cast.addcmul(colours[:, 1:], saturation)], 1)


def _closeness(points: Tensor, others: Tensor, radius: float) -> Tensor:  # [N, D], [M, D] -> [N, M]
    """A Gaussian of the distance, in rows that sum to 1. A point's own length drops out of the soft-max."""
    scaled = others.T / radius**2
    closeness = product(points, 2 * scaled).sub_(scaled.mul_(others.T).sum(0))
    return closeness.clamp_(min=closeness.amax(1, keepdim=True) - 30).softmax(1)  # denormal numbers are slow
