"""Marks become the masks that plain geometry gives."""

from pathlib import Path

import numpy as np
import pytest

from gpustyle.studio.library import Entry
from gpustyle.studio.marks import MASK_SIDE, Mark, masks_of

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
