"""One sample, or the several of a mix, as one image."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images.picture import Picture
from gpustyle.ops.window import Window


class Sheet:
    """Pictures one below another. Nothing is ever taken from the gaps between them."""

    def __init__(self, pictures: Sequence[Picture], parts: Sequence[Window] | None = None) -> None:
        self.pictures, self.parts = pictures, parts or _stacked(pictures)
        self.height, self.width = self.parts[-1].bottom, max(part.right for part in self.parts)
        self.name = pictures[0].name if len(pictures) == 1 else "the stack of the samples"
        self.is_grey = all(picture.is_grey for picture in pictures)

    def read(self, device: torch.device) -> Tensor:  # -> [C, H, W]
        images = [picture.read(device) for picture in self.pictures]
        channels = min(map(len, images))  # a sample's alpha is only a mask
        return self.assemble([image[:channels] for image in images])

    def assemble(self, images: Sequence[Tensor]) -> Tensor:  # [..., h, w] for each picture -> [..., H, W]
        if len(images) == 1:
            return images[0]
        whole = images[0].new_zeros((*images[0].shape[:-2], self.height, self.width))
        for part, image in zip(self.parts, images, strict=True):
            part.crop(whole).copy_(image)
        return whole


def aligned_sheets(maps: Sequence[Picture], parts: Sequence[Window], samples: Sequence[str]) -> list[Sheet]:
    """The maps of the samples at `parts`, which have these names. Each kind of map is given for each sample in turn."""
    if len(maps) % len(parts):
        raise GpustyleError(
            f"a mix of {len(parts)} samples takes {len(parts)} images for each kind of map, "
            f"in the order of the samples, but got {len(maps)} in all"
        )
    for picture, (part, sample) in zip(maps, itertools.cycle(zip(parts, samples, strict=True))):
        check_aligned(picture, (part.height, part.width), sample)
    sheets = [Sheet(maps[start : start + len(parts)], parts) for start in range(0, len(maps), len(parts))]
    for first, *others in (sheet.pictures for sheet in sheets):
        if odd := next((other for other in others if other.channels != first.channels), None):
            raise GpustyleError(
                f"{odd.name} has {odd.channels} channels, but is mixed with {first.name}, which has {first.channels}"
            )
    return sheets


def check_aligned(picture: Picture, size: tuple[int, int], sample: str) -> None:
    if (picture.height, picture.width) != size:
        raise GpustyleError(
            f"{picture.name} is {picture.width} x {picture.height}, but must be the size of {sample}: "
            f"{size[1]} x {size[0]}"
        )


def _stacked(pictures: Sequence[Picture]) -> list[Window]:
    gap = min(min(picture.height, picture.width) for picture in pictures) // 4 + 1  # wider than a site
    tops = itertools.accumulate((picture.height + gap for picture in pictures), initial=0)
    return [Window(top, 0, picture.height, picture.width) for top, picture in zip(tops, pictures, strict=False)]
