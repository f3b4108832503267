"""A painter keeps what it can between calls, and never gives a picture that a fresh one would not."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import gpustyle
from gpustyle.images import write_image
from gpustyle.settings.definition import settings_of
from gpustyle.settings.look import FinishLook, PaintingLook, StrokeLook, TargetLook
from gpustyle.settings.painterly import PainterlySettings

STAGES = ["prepare", "target", "search", "glaze"]


@pytest.mark.parametrize(
    ("change", "first"),
    [
        ({"stroke_size": 2}, "prepare"),
        ({"turn": False}, "prepare"),
        ({"look": {"frame": 0.1}}, "prepare"),
        ({"detail": 1}, "target"),
        ({"detail_mask": torch.eye(180, 240)}, "target"),
        ({"seed": 2}, "search"),
        ({"look": {"relief": 0.5}}, "search"),
        ({"palette": 0.3}, "glaze"),
        ({"size": 700}, None),
        ({"mask": torch.eye(180, 240)}, None),
    ],
)
def test_a_changed_setting_redoes_only_the_stages_that_it_touches(photo, painting, quick, change, first):
    painter = gpustyle.Painter(painting, **quick)
    before, result = painter(photo).image, painter(photo, **change)
    assert [stage for stage in STAGES if stage in result.timings] == (STAGES[STAGES.index(first) :] if first else [])
    assert torch.equal(result.image, gpustyle.stylize(photo, painting, **quick | change).image)
    assert torch.equal(painter(photo).image, before)


@pytest.mark.parametrize("group", [TargetLook, StrokeLook, FinishLook])
def test_no_stage_reads_a_constant_of_a_later_one(photo, painting, quick, group):
    def halved(declared):
        values = [max(type(value)(value / 2), declared.within[0]) for value in np.atleast_1d(declared.default).tolist()]
        return values if declared.kind is tuple else values[0]

    assert not set(group.names()) & set(PaintingLook.names())
    change = {name: halved(settings_of(PainterlySettings)[name]) for name in group.names()}
    painter = gpustyle.Painter(painting, **quick, size=500)
    before, after = painter(photo).image, painter(photo, **change).image
    assert torch.equal(after, gpustyle.stylize(photo, painting, **quick, size=500, **change).image)
    assert not torch.equal(before, after)


def test_the_papers_palette_changes_its_strokes(photo, painting, paper):
    painter = gpustyle.Painter(painting, **paper)
    painter(photo)
    assert torch.equal(painter(photo, palette=1).image, gpustyle.stylize(photo, painting, **paper, palette=1).image)


def test_a_photo_that_changed_is_painted_afresh(photo, painting, quick, tmp_path):
    painter, buffer, path = gpustyle.Painter(painting, **quick), photo.numpy().copy(), tmp_path / "photo.png"
    before = painter(buffer).image
    buffer[:] = buffer[:, ::-1]
    assert not torch.equal(painter(buffer).image, before)
    write_image(photo, path)
    before = painter(path).image
    assert "search" not in painter(path).timings
    write_image(photo.flip(1), path)
    assert not torch.equal(painter(path).image, before)


def test_threads_may_share_a_painter(photo, painting, quick):
    calls = [{"stroke_size": size, "size": side} for size in (1, 2) for side in (100, 300)]
    expected = [gpustyle.stylize(photo, painting, **quick, **call).image for call in calls]
    painter = gpustyle.Painter(painting, **quick)
    with ThreadPoolExecutor(4) as threads:
        images = list(threads.map(lambda call: painter(photo, **call).image, calls * 3))
    images += [painter(photo, **call).image for call in calls]
    assert all(map(torch.equal, images, expected * 4))


def test_a_painter_can_be_sent_to_another_process(photo, painting, quick):
    painter = gpustyle.Painter(painting, **quick)
    expected = painter(photo).image
    assert torch.equal(pickle.loads(pickle.dumps(painter))(photo).image, expected)


@pytest.mark.parametrize("batch", [list, tuple, torch.stack, lambda photos: torch.stack(photos).numpy()])
@pytest.mark.parametrize("count", [1, 2])
def test_a_batch_gives_what_separate_calls_give(photo, painting, quick, batch, count):
    painter, photos, done = gpustyle.Painter(painting, **quick), [photo, photo.flip(2)][:count], []
    results = painter(batch(photos), lambda job, share: done.append(share))
    assert len(results) == count and done == sorted(done) and done[-1] == 1
    assert all(torch.equal(result.image, painter(each).image) for result, each in zip(results, photos, strict=True))


def test_a_leading_axis_of_one_is_still_one_photo(photo, painting, quick):
    result = gpustyle.stylize(photo[None], painting, **quick)
    assert result.image.shape == photo.shape
    assert np.array_equal(np.asarray(result), np.asarray(result.to_pil()))
