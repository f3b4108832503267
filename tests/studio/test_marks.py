"""Marks become the masks that plain geometry gives."""

from pathlib import Path

import numpy as np
import pytest

from gpustyle import GpustyleError
from gpustyle.studio.library import Entry
from gpustyle.studio.marks import MASK_SIDE, VERSIONS, Mark, masks_of

PHOTO = Entry("photo", "photo", "a.jpg", (300, 400), Path(), Path())
PAINTING = Entry("painting", "painting", "b.jpg", (500, 250), Path(), Path())


def depth_in(mark, shape):
    """How far inside the mark each pixel is, in pixels."""
    pixels = np.stack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0])), -1)
    start, end = np.array(mark.points) * MASK_SIDE
    along = np.clip((pixels - start) @ (end - start) / np.sum((end - start) ** 2), 0, 1)
    return mark.radius * MASK_SIDE - np.linalg.norm(pixels - start - along[..., None] * (end - start), axis=-1)


@pytest.mark.parametrize(
    ("brush", "on", "setting", "inside"),
    [("unpainted", PHOTO, "mask", 0), ("finer", PHOTO, "detail_mask", 255), ("never", PAINTING, "painting_mask", 0)],
)
def test_a_mask_is_what_was_brushed_and_not_erased_since(brush, on, setting, inside):
    random = np.random.default_rng(0)
    marks = [
        Mark(on.id, kind, random.uniform(0.03, 0.1), tuple(map(tuple, random.uniform(-0.1, 0.8, (2, 2)))))
        for kind in (brush, brush, "eraser", brush, "eraser", brush)
    ]
    elsewhere = [Mark("another", kind, 1, ((0.5, 0.5),)) for kind in (brush, "eraser")]
    ((name, mask),) = masks_of([*marks, *elsewhere], PHOTO, PAINTING).items()
    assert name == setting and mask.height / mask.width == on.size[0] / on.size[1]

    pixels = np.asarray(mask)
    expected, is_clear = np.full(pixels.shape, 255 - inside), np.ones(pixels.shape, bool)
    for mark in marks:
        depth = depth_in(mark, pixels.shape)
        expected[depth > 0] = inside if mark.brush == brush else 255 - inside
        is_clear &= np.abs(depth) > 10  # of the soft edge
    assert (pixels == expected)[is_clear].all() and 0.05 < (expected == inside).mean() < 0.95


def test_marks_that_are_erased_or_off_the_picture_give_no_mask():
    marks = [
        Mark("photo", "unpainted", 0.05, ((0.5, 0.5),)),
        Mark("photo", "eraser", 0.05, ((0.5, 0.5),)),
        Mark("photo", "finer", 0.05, ((0.5, 0.9),)),
    ]
    assert masks_of(marks[:1], PHOTO, PAINTING) and masks_of(marks, PHOTO, PAINTING) == {}


def test_a_photo_that_is_all_unpainted_is_refused_until_some_is_erased():
    everything = Mark("photo", "unpainted", 1, ((0.5, 0.4),))
    with pytest.raises(GpustyleError, match="use the eraser"):
        masks_of([everything], PHOTO, PAINTING)
    assert white_at(masks_of([everything, dab("eraser", 0.5)], PHOTO, PAINTING)["mask"], 0.2, 0.5) == [False, True]


def dab(brush, x, **more):
    return Mark("photo", brush, 0.05, ((x, 0.3),), **more)


def white_at(mask, *places):
    return [mask.getpixel((round(x * MASK_SIDE), round(0.3 * MASK_SIDE))) == 255 for x in places]


def test_redone_spots_share_masks_and_their_number_is_bounded():
    marks = [dab("redo", x) for x in (0.2, 0.5, 0.8, 0.5, 0.8)] + [dab("eraser", 0.8)]
    masks = masks_of(marks, PHOTO, PAINTING)["redo"]
    assert [white_at(mask, 0.2, 0.5, 0.8) for mask in masks] == [[True, True, False], [False, True, False]]
    counts = [len(masks_of([dab("redo", 0.5)] * times, PHOTO, PAINTING)["redo"]) for times in range(1, VERSIONS + 3)]
    assert counts == [*range(1, VERSIONS + 1), 1, 2]


def test_each_place_goes_to_the_painting_that_was_brushed_there_last():
    brushed = [("a", 0.2), ("b", 0.5), ("a", 0.5), ("b", 0.8), ("c", 0.35), (PAINTING.id, 0.35)]
    regions = masks_of([dab("other", x, painting=key) for key, x in brushed], PHOTO, PAINTING)["region"]
    found = {key: white_at(mask, 0.2, 0.5, 0.8) for mask, key in regions}
    assert found == {"a": [True, True, False], "b": [False, False, True]}
