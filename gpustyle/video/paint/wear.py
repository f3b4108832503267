"""Where carried paint no longer serves. Wear is [1, h, w], and at 1 a place is due to be painted again."""

import torch
from torch import Tensor

from gpustyle.ops.noise import smooth_noise
from gpustyle.ops.orientation import gradient
from gpustyle.ops.sampling import Pyramid, blur, constant, coordinates, resize
from gpustyle.video.paint.flow import overshoot

STRETCH, ZOOM, DOUBT, OVERSHOOT = 0.26, 0.4, 10.0, 2.5  # each is a wear of 1
SHAPES, SHARE_OF_CONTRAST, TONE = 0.018, 0.5, 0.1
MOST_NOISE = 0.015  # so much of a difference that is everywhere is the sensor's
RECOLOURING = 0.1, 0.04, 0.04
NEARLY = 0.7  # paint as worn as this goes with its due neighbours


def strain_of(flow: Tensor) -> Tensor:
    """How far a flow has pulled paint out of shape, or has lost it."""
    (xx, yx), (xy, yy) = gradient(Pyramid(flow[:2]).octave(2))
    xx, xy, yx, yy = xx / 8 + 1, xy / 8, yx / 8, yy / 8 + 1
    # Any linear map is a turn and a mirroring added up. Their sizes give its singular values.
    turn, mirroring = (a.square_().addcmul_(b, b).sqrt_() for a, b in ((xx + yy, yx - xy), (xx - yy, yx + xy)))
    zoom = torch.maximum(turn / 2, 2 / turn.clamp(min=0.1)).sub_(1)
    strain = torch.maximum(mirroring.div_(turn.add_(0.01)).div_(STRETCH), zoom.div_(ZOOM)).clamp_(max=3)
    lost = overshoot(flow).div_(OVERSHOOT).add_(flow[2:], alpha=1 / DOUBT).clamp_(max=5)
    return torch.maximum(resize(blur(strain[None]), flow.shape[1:]), lost)


def unlikeness(scene: Tensor, depicted: Tensor) -> Tensor:
    """How far the scene is from the one that the paint was made for. A slight slip in a busy place is forgiven."""
    both = Pyramid(torch.cat([scene - depicted, scene])).from_octave(1)
    shapes, contrast = blur(both.band(0, 2).abs_().unflatten(0, (2, 3)).amax(1), 3)
    shapes.sub_(shapes.median().mul_(0.7).clamp_(max=MOST_NOISE)).clamp_(min=0)
    tone = resize(both.octave(2)[:3].abs().amax(0, keepdim=True), shapes.shape)
    wear = torch.maximum(shapes / contrast.mul_(SHARE_OF_CONTRAST).add_(SHAPES), tone.div_(TONE))
    return resize(wear, scene.shape[1:])


def recolouring(now: Tensor, before: Tensor) -> Tensor:  # YCbCr [3, h, w] each
    """How far an underpainting's broad colours have changed."""
    return blur(now - before, 6).abs_().div_(constant(RECOLOURING, 3, now.device)).amax(0, keepdim=True)


def due(wear: Tensor, seed: int) -> Tensor:  # -> bool [1, h, w]
    """Places differ a little in how much they stand, or a zoom would renew the whole frame at once."""
    size = wear.shape[1:]
    small = Pyramid(wear).octave(1)
    small = small * waves(small, 16, seed).mul_(0.15).add_(1)
    near = blur((small > 1).float(), 12)
    return resize(((near > 0.12) | (near > 0.01) & (small > NEARLY)).float(), size) > 0.5


def waves(like: Tensor, length: float, seed: int) -> Tensor:  # [1, h, w] -> [1, h, w], in -1..1
    points = coordinates(like.shape[1], like.shape[2], like.device).flatten(1) / length
    return smooth_noise(seed, points)[0].view_as(like)
