"""Between two keyframes. Each place shows the paint of one, and changes over once, so nothing is seen double."""

from typing import Any

import torch
from torch import Tensor

from gpustyle.ops.noise import stream
from gpustyle.ops.sampling import blur, displaced, resize
from gpustyle.video.paint.coats import around
from gpustyle.video.paint.easel import Easel, cover_of
from gpustyle.video.paint.flow import quarter
from gpustyle.video.paint.legs import Leg
from gpustyle.video.paint.rewound import Rewound
from gpustyle.video.paint.tweening import Anchor
from gpustyle.video.paint.wear import waves

# How far from the middle of the way a place may change over: by chance, and for the paint that is nearer its keyframe.
CHANCE, MERIT = 0.4, 0.42
DECISIVE = 0.5  # the difference in misfit that has the full merit


class Handover:
    def __init__(self, easel: Easel, rewound: Rewound, keyframes: tuple[int, int], seed: int, handed: Tensor) -> None:
        """`handed`, [1, h, w] of a quarter of the scene's size, is 1 where the later keyframe shows already."""
        self._easel, self._rewound, self._keyframes, self._handed = easel, rewound, keyframes, handed
        # Spread evenly, so that few places are changing at any time.
        self._chance = waves(handed, 14, stream(seed, keyframes[0])).mul_(1.6).tanh_().mul_(CHANCE)

    @property
    def state(self) -> dict[str, Any]:
        return self._easel.state | {"handed": self._handed}

    def first_anchor(self) -> Anchor:
        return self._easel.first_anchor()

    def advance(self, leg: Leg) -> Anchor:
        (first, last), later = self._keyframes, self._rewound.advance(leg)
        if leg.end.number == last:
            return later
        time, size = (leg.end.number - first) / (last - first), later.led.shape[1:]
        before = displaced(self._handed, leg.to_start[-1][:2])
        earlier = self._easel.advance(leg, resize((blur(before, 4) < 0.99).float(), size))
        merit = blur(earlier.misfit - later.misfit, 4).div_(DECISIVE).clamp_(-1, 1)
        is_due = torch.lerp(self._chance, merit.sign() * MERIT, merit.abs()) > 0.5 - time
        self._handed = (blur(before.clamp(min=is_due.float()), 2) > 0.45).float()

        cover = cover_of(later.paint, resize(self._handed, size) > 0.5)
        share = resize(cover, size)
        # Broad colours change evenly all the way, or the two keyframes would make a patchwork.
        is_sound = (1.2 - torch.maximum(earlier.misfit, later.misfit)).mul_(2).clamp_(0, 1)
        apart = blur(resize(later.paint - earlier.paint, self._handed.shape[1:]).mul_(is_sound), 8)
        return Anchor(
            paint=earlier.paint.lerp_(later.paint, cover),
            depicted=earlier.depicted.lerp(later.depicted, share),
            arrived=earlier.arrived.clamp(min=around(share)),
            led=later.led * (1 - around(1 - share)),
            grain=earlier.grain.lerp(later.grain, quarter(share)),
            tint=apart.mul_(time - quarter(share)),
            misfit=earlier.misfit.lerp(later.misfit, quarter(share)),
            response=earlier.response.lerp(later.response, time),
        )
