"""What the user has brushed, and the masks that it comes to."""

import functools
import itertools
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from gpustyle import GpustyleError
from gpustyle.studio.library import Entry, Size, fitted

MASK_SIDE = 1024
FEATHER = 2.0  # pixels of the mask
VERSIONS = 6  # a spot that is redone more often than this begins again

Length = Annotated[float, Meta(ge=-4, le=4)]  # in long sides of the picture; a drag may leave it


class Mark(Struct, frozen=True):
    """One drag of a brush. The eraser takes away whatever was brushed before it."""

    on: str  # the id of a photo or a painting
    brush: Literal["unpainted", "finer", "redo", "other", "never", "eraser"]
    radius: Annotated[float, Meta(gt=0, le=1)]
    points: Annotated[tuple[tuple[Length, Length], ...], Meta(min_length=1)]
    painting: str = ""  # what the brush "other" paints with


def masks_of(marks: Sequence[Mark], photo: Entry, painting: Entry) -> dict[str, Any]:
    """The settings that the marks on these two pictures stand for. A region's painting is given by its id."""
    on_photo, on_painting = ([mark for mark in marks if mark.on == each.id] for each in (photo, painting))
    others = dict.fromkeys(mark.painting for mark in on_photo if mark.brush == "other" and mark.painting != painting.id)
    regions = [(_mask(_layer(on_photo, "other"), photo.size, other), other) for other in others]
    painted = _inverted(_mask(_layer(on_photo, "unpainted"), photo.size))
    if painted and not painted.getbbox():
        raise GpustyleError("all of the photo is left unpainted; use the eraser where you want paint")
    masks = {
        "mask": painted,
        "detail_mask": _mask(_layer(on_photo, "finer"), photo.size),
        "painting_mask": _inverted(_mask(_layer(on_painting, "never"), painting.size)),
        "region": [region for region in regions if region[0]],
        "redo": _redo_masks(_layer(on_photo, "redo"), photo.size),
    }
    return {name: mask for name, mask in masks.items() if mask}


def _layer(marks: Sequence[Mark], brush: str) -> tuple[Mark, ...]:
    """The marks that bear on one brush's masks."""
    own = (mark for mark in marks if mark.brush in (brush, "eraser"))
    return tuple(itertools.dropwhile(lambda mark: mark.brush == "eraser", own))


@functools.lru_cache(32)
def _mask(layer: tuple[Mark, ...], size: Size, painting: str = "") -> Image.Image | None:
    """White where the last mark over a pixel is the brush's, with this painting."""
    if not layer:
        return None
    mask = _blank(size)
    for mark in layer:
        _draw(mask, mark, 255 * (mark.brush != "eraser" and mark.painting == painting))
    return _softened(mask)


@functools.lru_cache(4)
def _redo_masks(layer: tuple[Mark, ...], size: Size) -> tuple[Image.Image, ...]:
    """Each mask costs a solve. So the first has all spots, the second those that were brushed twice, and so on."""
    version = _blank(size)
    for mark in layer:
        spot = _blank(size)
        _draw(spot, mark, 255)
        version.paste(0 if mark.brush == "eraser" else version.point(lambda n: n % VERSIONS + 1), spot)
    versions = np.asarray(version)
    masks = (_softened(Image.fromarray(versions > number).convert("L")) for number in range(versions.max()))
    return tuple(filter(None, masks))


def _blank(size: Size) -> Image.Image:
    return Image.new("L", fitted(size, MASK_SIDE)[::-1])


def _draw(mask: Image.Image, mark: Mark, value: int) -> None:
    points, radius = [(x * MASK_SIDE, y * MASK_SIDE) for x, y in mark.points], mark.radius * MASK_SIDE
    pen = ImageDraw.Draw(mask)
    pen.line(points, value, round(2 * radius))
    for point in points:
        pen.circle(point, radius, value)


def _softened(mask: Image.Image) -> Image.Image | None:
    """None if next to nothing is white."""
    soft = mask.filter(ImageFilter.GaussianBlur(FEATHER))
    return soft if any(soft.histogram()[128:]) else None


def _inverted(mask: Image.Image | None) -> Image.Image | None:
    return mask and ImageOps.invert(mask)
