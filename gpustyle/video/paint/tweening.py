"""The frames of a leg, from the pictures at its two ends."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.colour import to_luma
from gpustyle.ops.noise import stream
from gpustyle.ops.sampling import blur, resize
from gpustyle.video.paint.carrying import all_carried, carried_where
from gpustyle.video.paint.coats import Notes
from gpustyle.video.paint.flow import overshoot, quarter
from gpustyle.video.paint.grain import revived
from gpustyle.video.paint.legs import Leg
from gpustyle.video.paint.wear import unlikeness, waves

STAGGER = 0.4  # the share of a leg by which one place may fade later than another, so that few are seen double
NOISE, FLICKER = 0.035, 0.008  # what the scene may differ by, unseen: in its shapes, and in its broad tone


class Anchor(NamedTuple):
    paint: Tensor  # [3, H, W]
    # Of the scene's size:
    depicted: Tensor  # the scene that the paint was made for
    arrived: Tensor  # 1 where the paint is not the previous anchor's, carried on
    led: Tensor  # 1 where it is the next anchor's, carried back
    # Of a quarter of that:
    grain: Tensor
    tint: Tensor  # RGB, to be added to the paint
    misfit: Tensor  # how poorly the paint suits the scene, as a wear
    response: Tensor  # a number: the change in the paint's tone for one in the scene's

    @classmethod
    def of(cls, paint: Tensor, notes: Notes, repainted: Tensor) -> "Anchor":
        size = notes.grain.shape[1:]
        lumas = torch.cat([resize(to_luma(each), size) for each in (paint, notes.depicted)])
        lumas -= lumas.mean(2, keepdim=True).mean(1, keepdim=True)
        together, own = (lumas * lumas[1]).mean(2).mean(1) + 1e-4
        return cls(
            paint=paint,
            depicted=notes.depicted,
            arrived=blur(repainted, 2).mul_(3).clamp_(max=1),
            led=torch.zeros_like(repainted),
            grain=notes.grain,
            tint=torch.zeros_like(notes.underpainting),
            misfit=quarter(notes.wear) + notes.misfit,
            response=(together / own).clamp_(0, 1.2),
        )

    def picture(self, scene: Tensor) -> Tensor:  # -> [3, H, W]
        return _finished(self.paint.clone(), self.grain, self.tint, scene - self.depicted, self.response)


def tweened(start: Anchor, end: Anchor, leg: Leg) -> Iterator[Tensor]:  # -> [3, H, W]
    """Paint that both ends have is read from one of them. New paint fades in, and at once where the old is lost."""
    delays = waves(end.misfit, 4, stream(leg.end.number, 0)).mul_(2).tanh_().add_(1).mul_(STAGGER / 2)
    delays = resize(delays, end.led.shape[1:])
    for number, (scene, back, forth) in enumerate(zip(leg.scenes, leg.to_start, leg.to_end(), strict=False), 1):
        time = number / len(leg.scenes)
        old_scene, led = all_carried([start.depicted, start.led], back)
        new_scene, arrived = all_carried([end.depicted, end.arrived], forth)
        worse = _fault(scene, old_scene, back).sub_(_fault(scene, new_scene, forth))
        progress = (time - delays).div_(1 - STAGGER).clamp_(0, 1)
        share = led.lerp(arrived, progress).add_(F.softshrink(worse, 0.5)).clamp_(0, 1)
        old, new = carried_where(start.paint, back, share < 1), carried_where(end.paint, forth, share > 0)
        (old_grain, old_tint), (new_grain, new_tint) = (
            all_carried([anchor.grain, anchor.tint], flow) for anchor, flow in ((start, back), (end, forth))
        )
        yield _finished(
            old.lerp_(new, resize(share, old.shape[1:])),
            old_grain.lerp(new_grain, quarter(share)),
            old_tint.lerp(new_tint, time),
            scene - old_scene.lerp(new_scene, share),
            start.response.lerp(end.response, time),
        )
    yield end.picture(leg.end.scene)


def _fault(scene: Tensor, depicted: Tensor, flow: Tensor) -> Tensor:
    return unlikeness(scene, depicted).add_(flow[2:], alpha=0.2).add_(overshoot(flow), alpha=0.5)


def _finished(paint: Tensor, grain: Tensor, tint: Tensor, change: Tensor, response: Tensor) -> Tensor:
    """A `change` of the scene that the flow does not explain, such as a blink or a new light, goes on as a wash.

    It is grey, since the scene's own colours would be strangers to the palette.
    """
    change, size = blur(to_luma(change)), change.shape[1:]
    broad = F.softshrink(blur(quarter(change), 4), FLICKER)
    shapes = F.softshrink(change.sub_(resize(broad, size)), NOISE)
    wash = resize(tint.addcmul(broad, response), size).addcmul_(shapes, response)
    return revived(paint, grain).add_(resize(wash, paint.shape[1:]))
