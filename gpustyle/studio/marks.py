"""What the user has brushed, and the masks that it comes to."""

import functools
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from gpustyle.images.picture import Size
from gpustyle.studio.library import Entry, fitted

MASK_SIDE = 1024
FEATHER = 2.0  # pixels of the mask

Length = Annotated[float, Meta(ge=-4, le=4)]  # in long sides of the picture; a drag may leave it


class Mark(Struct, frozen=True):
    """One drag of a brush. The eraser takes away whatever was brushed before it."""

    on: str  # the id of a photo or a painting
    brush: Literal["unpainted", "finer", "redo", "other", "never", "eraser"]
    radius: Annotated[float, Meta(gt=0, le=1)]
    points: Annotated[tuple[tuple[Length, Length], ...], Meta(min_length=1)]
    painting: str = ""  # what the brush "other" paints with


def masks_of(marks: Sequence[Mark], photo: Entry, painting: Entry) -> dict[str, Any]:
    """The settings that the marks on these two pictures stand for."""
    on_photo, on_painting = ([mark for mark in marks if mark.on == each.id] for each in (photo, painting))
    masks = {
        "mask": _mask(on_photo, "unpainted", photo.size, inverted=True),
        "detail_mask": _mask(on_photo, "finer", photo.size),
        "painting_mask": _mask(on_painting, "never", painting.size, inverted=True),
    }
    return {name: mask for name, mask in masks.items() if mask}


def _mask(marks: Sequence[Mark], brush: str, size: Size, inverted: bool = False) -> Image.Image | None:
    layer = tuple((mark, mark.brush == brush) for mark in marks if mark.brush in (brush, "eraser"))
    return _drawn(layer, size, inverted)


@functools.lru_cache(64)
def _drawn(layer: tuple[tuple[Mark, bool], ...], size: Size, inverted: bool) -> Image.Image | None:
    """White where the last mark over a pixel adds to the layer. None if that is next to nowhere."""
    if not any(adds for _, adds in layer):
        return None
    mask = Image.new("L", fitted(size, MASK_SIDE)[::-1])
    pen = ImageDraw.Draw(mask)
    for mark, adds in layer:
        points, radius = [(x * MASK_SIDE, y * MASK_SIDE) for x, y in mark.points], mark.radius * MASK_SIDE
        pen.line(points, 255 * adds, round(2 * radius))
        for point in points:
            pen.circle(point, radius, 255 * adds)
    mask = mask.filter(ImageFilter.GaussianBlur(FEATHER))
    if not any(mask.histogram()[128:]):
        return None
    return ImageOps.invert(mask) if inverted else mask
