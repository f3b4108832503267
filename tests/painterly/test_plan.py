"""The plan says what a solve decided, and the picture follows from it alone."""

import dataclasses
import math

import pytest
import torch

import gpustyle
from gpustyle import GpustyleError
from gpustyle.ops.colour import to_luma
from gpustyle.ops.sampling import blur, look_up
from gpustyle.painterly import tiling


def test_the_strokes_alone_draw_the_picture(photo, painting, look):
    result = gpustyle.stylize(photo, painting, **look)
    drawn_again = result.plan.with_strokes(result.plan.strokes)
    torch.testing.assert_close(drawn_again.render(), result.image, atol=1e-3, rtol=0)
    torch.testing.assert_close(drawn_again.render((20, 30, 50, 70)), result.image[:, 20:70, 30:100], atol=1e-3, rtol=0)
    assert result.energy == pytest.approx(sum(float(strokes.costs.sum()) for strokes in result.plan.strokes), rel=1e-4)


def test_a_plan_draws_any_size(photo, painting, quick):
    small, large = (gpustyle.stylize(photo, painting, **quick, size=size) for size in (120, 800))
    torch.testing.assert_close(small.plan.render(size=(600, 800)), large.image)
    with pytest.raises(GpustyleError, match="not inside a picture of 120 x 90"):
        small.plan.render((0, 0, 91, 10))


def test_a_changed_stroke_changes_the_picture_there_alone(photo, painting, paper):
    plan = gpustyle.stylize(photo, painting, **paper).plan
    *coarser, finest = plan.strokes
    gains = finest.gains.clone()
    gains[:, 7] = 0
    change = (plan.with_strokes([*coarser, dataclasses.replace(finest, gains=gains)]).render() - plan.render()).abs()
    y, x = (change.amax(0) > 1e-4).nonzero().T + 0.5
    assert len(x) == 25 and torch.equal(torch.stack([x.mean(), y.mean()]), finest.centres[:, 7])


def test_each_pixels_source_is_where_its_paint_came_from(look):
    generator = torch.Generator().manual_seed(0)
    paintings = [blur(torch.rand(1, *size, generator=generator), 3) * 3 - 1 for size in ((300, 420), (500, 260))]
    paintings = [painting.clamp(0, 1) for painting in paintings]
    result = gpustyle.stylize(torch.full((3, 170, 218), 0.5), paintings, **look)
    which, points = (found.cpu() for found in result.plan.sources())
    assert which.shape == (170, 218) and set(which.unique().tolist()) == {0, 1}
    copied = torch.where(which == 0, *(look_up(painting[0], points) for painting in paintings))
    assert torch.stack([copied.flatten(), to_luma(result.image.cpu()).flatten()]).corrcoef()[0, 1] > 0.75
    assert torch.equal(result.plan.sources((10, 20, 30, 40))[1].cpu(), points[:, 10:40, 20:60])


def test_a_strokes_turn_takes_the_paintings_lines_to_the_canvas(quick):
    y, x = torch.meshgrid(*[torch.arange(300.0)] * 2, indexing="ij")
    level_lines, rising_lines = (0.5 + 0.3 * torch.sin((y + slope * x) / 5)[None] for slope in (0, math.tan(0.5)))
    strokes = gpustyle.stylize(rising_lines, level_lines, **quick).plan.strokes[0]
    assert float((strokes.turns % math.pi).median()) == pytest.approx(0.5, abs=0.05)
    assert strokes.sources.min() >= 0 and strokes.sources.max() <= 300 and not strokes.paintings.any()


def test_a_tiled_picture_has_one_plan(photo, painting, paper, monkeypatch):
    whole = gpustyle.stylize(photo, painting, **paper, size=400).plan
    monkeypatch.setattr(tiling, "TILE", 144)
    result = gpustyle.stylize(photo, painting, **paper, size=400)
    for tiled, expected in zip(result.plan.strokes, whole.strokes, strict=True):
        assert sorted(tiled.centres.T.tolist()) == sorted(expected.centres.T.tolist())
    assert ((result.plan.render() - result.image).abs().amax(0) > 1 / 255).float().mean() < 0.02


def test_an_extra_cost_steers_the_choice_and_counts_in_the_energy(photo, painting, look):
    def share_from_the_left(result):
        return float((result.plan.sources()[1][0] < 150).float().mean())

    painter = gpustyle.Painter(painting, **look)
    plain = painter(photo)
    steered = painter(photo, cost=lambda candidates: torch.where(candidates.sources[0] < 150, torch.inf, 0))
    assert share_from_the_left(steered) < share_from_the_left(plain) / 3
    dearer = painter(photo, cost=lambda candidates: torch.ones_like(candidates.turns) / 1024)
    assert dearer.energy == pytest.approx(plain.energy + sum(map(len, plain.plan.strokes)) / 1024, rel=0.01)
    assert torch.equal(painter(photo).image, plain.image)


def test_a_cost_of_the_wrong_shape_is_refused(photo, painting, quick):
    with pytest.raises(GpustyleError, match=r"cost must return a tensor of shape \[K, N\]"):
        gpustyle.stylize(photo, painting, **quick, cost=lambda candidates: candidates.centres)
