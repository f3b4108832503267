"""Laying paint over its photo: through the mask, and under the photo's transparency."""

from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import torch
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images.colour import from_srgb, suits_output
from gpustyle.images.picture import Picture
from gpustyle.ops.window import Window
from gpustyle.rendering import Rendering

_BLENDING_BYTES_PER_PIXEL = 80

Paint = TypeVar("Paint", bound=Rendering)


@dataclass
class Composite(Generic[Paint]):
    """The `Rendering` of a painted photo. `paint` renders sRGB with no alpha, at the size of the output."""

    paint: Paint
    photo: Picture
    mask: Picture | None
    profile: bytes | None = None  # of the rendered colours, if they are not sRGB

    def __post_init__(self) -> None:
        self.height, self.width, self.channels = self.paint.height, self.paint.width, 3 + self.photo.has_alpha
        self.device, self.tile = self.paint.device, self.paint.tile
        self.bytes_per_pixel = max(self.paint.bytes_per_pixel, _BLENDING_BYTES_PER_PIXEL)

    @property
    def energy(self) -> float | None:
        return getattr(self.paint, "energy", None)

    def for_file(self, bit_depth: int) -> "Composite[Paint]":
        """In the photo's own colour space, if a mask protects pixels that sRGB might not hold."""
        profile = self.photo.stored_profile
        if not (self.mask and profile and suits_output(profile, bit_depth, self.photo.bit_depth)):
            return self
        return replace(self, photo=self.photo.as_stored(), profile=profile)

    def render(self, window: Window) -> Tensor:  # -> [3 or 4, h, w]
        where = self.device, (self.height, self.width), window
        image = self.paint.render(window).clamp(0, 1)
        if self.profile:
            image = from_srgb(image, self.profile)
        if self.mask:
            image = torch.lerp(self.photo.read(*where)[:3], image, self.mask.read_mask(*where))
        if self.photo.has_alpha:
            image = torch.cat([image, self.photo.read_alpha(*where)[None]])
        return image


def check_selects(mask: Picture | None) -> None:
    if mask and mask.selects_nothing:
        raise GpustyleError(f"{mask.name} selects nothing, so nothing would be painted; white is where to paint")


def output_bit_depth(chosen: int | None, photo: Picture, mask: object) -> int:
    """What a mask protects keeps its depth. A float array has none of its own, and is usually an 8-bit picture."""
    return chosen or (photo.bit_depth if mask is not None and not photo.is_float else 8)
