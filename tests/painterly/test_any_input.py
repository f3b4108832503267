"""Properties that hold for every size, picture and setting."""

import pickle
import random

import pytest
import torch

import gpustyle
from gpustyle import GpustyleError
from gpustyle.ops.sampling import resize
from gpustyle.ops.window import Window
from gpustyle.painterly import tiling
from gpustyle.settings.definition import settings_of
from gpustyle.settings.painterly import PainterlySettings


def is_a_picture(image, size):
    return image.shape == (3, *size) and bool(((image >= 0) & (image <= 1)).all())


@pytest.mark.parametrize("size", [(1, 1), (1, 7), (5, 3000), (61, 83), (211, 13)])
def test_the_output_has_the_photos_size(photo, painting, look, size):
    assert is_a_picture(gpustyle.stylize(resize(photo, size), painting, **look).image, size)


@pytest.mark.parametrize("size", [(1, 1), (7, 9), (5, 3000)])
def test_a_painting_may_be_smaller_than_a_block(photo, painting, look, size):
    result = gpustyle.stylize(photo, resize(painting, size), **look, palette=0).image.cpu()
    assert (resize(result, (9, 12)) - resize(photo, (9, 12))).abs().mean() < 0.05


@pytest.mark.parametrize("level", [0.0, 0.5, 1.0])
def test_flat_pictures_work_in_either_role(photo, painting, look, level):
    flat = torch.full((3, 67, 71), level)
    assert abs(gpustyle.stylize(flat, painting, **look, palette=0).image.mean() - level) < 0.08
    assert abs(gpustyle.stylize(photo, flat, **look, palette=0).image.mean() - photo.mean()) < 0.05
    assert (gpustyle.stylize(flat, flat, **look).image - level).abs().max() < 0.02


@pytest.mark.parametrize("seed", range(24))
def test_any_settings_in_range_give_a_picture(photo, painting, look, seed):
    choose, values = random.Random(seed), dict(look)
    large = {"size": 300, "resolution": 256, "patches": 4000, "iterations": 5, "continuations": 2, "stroke_size": 2}
    open_to_change = [
        s for s in settings_of(PainterlySettings).values() if s.decides_picture and not s.is_image and not s.is_grouped
    ]
    for declared in choose.sample([s for s in open_to_change if s.name != "preset"], 8):
        low, high = declared.within or (False, True)
        values[declared.name] = choose.choice(declared.choices or (low, large.get(declared.name, high)))
    values |= {"levels": choose.randint(1, 3), "overlap": choose.randint(0, 3), "edge_high": 4}
    values["block_size"] = values["overlap"] + 4 * choose.randint(3, 7)
    result = gpustyle.stylize(photo[:, :59, :83], painting, **values)
    assert is_a_picture(result.image, (result.height, result.width))


def test_the_same_seed_gives_the_same_bytes(photo, painting, look):
    first, second = (gpustyle.stylize(photo, painting, **look, seed=3).image for _ in range(2))
    assert torch.equal(first, second)


@pytest.mark.parametrize("seed", range(12))
def test_any_constants_in_range_give_a_picture(photo, painting, quick, seed):
    choose, values = random.Random(seed), dict(quick)
    for declared in choose.sample([s for s in settings_of(PainterlySettings).values() if s.is_grouped], 12):
        end = choose.choice(declared.within)
        values[declared.name] = [end] * len(declared.default) if declared.kind is tuple else end
    assert is_a_picture(gpustyle.stylize(photo[:, :59, :83], painting, **values).image, (59, 83))


def test_another_seed_gives_other_strokes(photo, painting, quick):
    painter = gpustyle.Painter(painting, **quick)
    assert (painter(photo, seed=1).image - painter(photo, seed=2).image).abs().mean() > 0.02


@pytest.mark.parametrize("size", [100, 240, 900])
def test_any_window_equals_that_part_of_the_whole(photo, painting, quick, size):
    result = gpustyle.stylize(photo, painting, **quick, size=size, mask=photo[:1])
    elsewhere = pickle.loads(pickle.dumps(result.rendering))
    for window in Window(0, 0, result.height, result.width).split(size // 3 + 1, size // 2 - 3):
        assert (elsewhere.render(window) - window.crop(result.image)).abs().max() < 0.1 / 255


def test_tiles_do_not_show(photo, painting, paper, monkeypatch):
    settings = paper | {"search": "exact", "patches": 600, "size": 400, "palette": 0}
    whole = gpustyle.stylize(photo, painting, **settings)
    monkeypatch.setattr(tiling, "TILE", 144)
    tiled = gpustyle.stylize(photo, painting, **settings)
    assert tiled.rendering.tile == 144 and tiled.energy is None
    step, usual = (result.image.diff(dim=2)[:, :, 143::144].abs().mean() for result in (tiled, whole))
    assert step < 1.15 * usual
    assert (tiled.image - whole.image).abs().mean() < 0.003
    assert tiled.energy >= 0.9 * whole.energy


def test_tiles_do_not_show_where_the_photo_is_exactly_flat(painting, paper, monkeypatch):
    flat, settings = torch.full((3, 50, 900), 0.9), paper | {"search": "exact"}
    whole = gpustyle.stylize(flat, painting, **settings).image
    monkeypatch.setattr(tiling, "TILE", 144)
    assert (gpustyle.stylize(flat, painting, **settings).image - whole).abs().max() < 1 / 255


def test_any_two_budgets_save_the_same_picture(photo, painting, look, tmp_path, monkeypatch):
    monkeypatch.setattr(tiling, "TILE", 144)
    result = gpustyle.stylize(photo, painting, **look, size=420)
    roomy = result.to_pil().tobytes()
    monkeypatch.setattr(gpustyle.memory.Budget, "spare_device_bytes", 2**20)
    tight = gpustyle.stylize(photo, painting, **look, size=420).to_pil().tobytes()
    assert max(abs(a - b) for a, b in zip(roomy, tight, strict=True)) <= 1


def test_a_budget_that_cannot_work_is_refused_before_the_work(photo, painting, look):
    steps = []
    with pytest.raises(GpustyleError, match=r"it needs --memory \d+MB"):
        gpustyle.stylize(photo, painting, lambda *step: steps.append(step), **look, memory="5MB")
    assert not steps


def test_the_library_reports_progress_and_prints_nothing(photo, painting, look, tmp_path, capfd, recwarn):
    steps = []
    result = gpustyle.stylize(photo, painting, progress=lambda *step: steps.append(step), **look)
    result.save(tmp_path / "out.png", lambda *step: steps.append(step))
    for job in ("solving", "rendering"):
        done = [share for name, share in steps if name == job]
        assert done == sorted(done) and (done[0], done[-1]) == (0, 1)
    assert capfd.readouterr() == ("", "") and not recwarn


def test_the_inputs_are_left_as_they_were(photo, painting, look, device):
    given = [photo.to(device).clone(), painting.to(device).clone()]
    assert gpustyle.stylize(*given, **look).image.device.type == device.type
    assert torch.equal(given[0].cpu(), photo) and torch.equal(given[1].cpu(), painting)


def test_the_largest_blocks_fit_in_memory_and_a_torch_device_is_a_device(photo, painting, paper, device):
    result = gpustyle.stylize(photo, painting, **paper | {"device": device, "block_size": 256, "levels": 1})
    assert result.settings.device == str(device)
    assert float(result.image.mean()) == pytest.approx(float(photo.mean()), abs=0.1)
