"""Strokes at the output's own scale, and the touches that a large photo gains."""

from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import gpustyle
from gpustyle.images.picture import open_picture
from gpustyle.ops.colour import to_ycc
from gpustyle.ops.sampling import Pyramid, blur, resize
from gpustyle.ops.window import Window
from gpustyle.painterly.render.bristles import Grain
from gpustyle.painterly.render.joins import Joins
from gpustyle.settings.look import Look


def noise(channels, side, passes):
    field = blur(torch.randn(channels, side, side, generator=torch.Generator().manual_seed(passes)), passes)
    return field / field.std()


def correlation(*pair):
    return float(torch.stack([each.flatten().cpu() for each in pair]).corrcoef()[0, 1])


def fineness(image):
    """The finest detail's share of the contrast."""
    return float((image - blur(image)).std() / (image - blur(image, 16)).std())


@pytest.fixture(scope="module")
def scan():
    return (0.5 + 0.06 * noise(1, 1200, 1) + 0.05 * noise(3, 1200, 4) + 0.08 * noise(1, 1200, 40)).clamp(0, 1)


def test_a_print_has_the_scans_own_fine_detail_in_colour(scan, quick):
    result = gpustyle.stylize(torch.full((3, 800, 800), 0.5), scan, **quick)
    copied = Pyramid(scan).at(result.plan.sources()[1].cpu())
    painted, copied = (to_ycc(each - blur(each, 6)) for each in (result.image.cpu(), copied))
    assert correlation(painted[0], copied[0]) > 0.85 and correlation(painted[1:], copied[1:]) > 0.75


def test_nothing_is_made_up_where_the_scan_has_the_pixels(photo, scan, quick):
    usual, plain = (
        gpustyle.stylize(photo, scan, **quick, size=900, look=look).image for look in ({}, {"bristles": 0, "creep": 0})
    )
    assert torch.equal(usual, plain)


@pytest.mark.parametrize("size", [1600, 12_000])
def test_a_scan_that_is_too_small_gets_a_grain(photo, painting, quick, size):
    usual, plain = (
        gpustyle.stylize(photo, painting, **quick, size=size, look=look).plan.render((size // 2, size // 2, 300, 300))
        for look in ({}, {"bristles": 0})
    )
    assert fineness(usual) > 1.3 * fineness(plain)


@pytest.mark.parametrize("turned", [False, True])
def test_bristles_run_along_the_strokes_and_leave_a_wash_alone(device, turned):
    luma = torch.full((1, 60, 120), 0.5)
    luma[..., :60] += 0.1 * torch.sin(torch.arange(60.0))[:, None]
    luma = (luma.mT if turned else luma).to(device)
    rows, columns = (torch.arange(2 * side, device=device) // 2 for side in luma.shape[1:])
    marks = Grain(luma, Look()).marks(rows, columns, Window(0, 0, len(rows), len(columns)))
    strokes, wash = (marks.T if turned else marks).tensor_split([100, 150], 1)[::2]
    assert strokes.diff(dim=0).std() > 4 * strokes.diff(dim=1).std() and wash.abs().max() < 1e-6


@pytest.mark.parametrize("slope", [1.0, 0.5])
def test_a_slanting_join_has_no_steps(device, slope):
    y, x = torch.meshgrid(*[torch.arange(40, device=device)] * 2, indexing="ij")
    strokes, lead, *_ = Joins(1 + (y > slope * x).int(), fray=0).at((640, 640), Window(0, 160, 640, 320))
    outline = (torch.where(lead > 0, *strokes) == 1).sum(0) / 16 - slope * torch.arange(320, device=device) / 16
    assert outline.std() < 0.1  # in pixels of the canvas, whose own steps give 0.29 of the slope


def test_a_join_follows_the_ridges_of_the_paint(scan, quick):
    def ridges_at_joins(**look):
        sources = gpustyle.stylize(torch.full((3, 800, 800), 0.5), scan, **quick, look=look).plan.sources()[1].cpu()
        is_join = F.max_pool2d((sources.diff().abs().amax(0, keepdim=True) > 20).float(), 3, 1, 1)[0] > 0
        return Pyramid(scan - blur(scan, 30)).at(sources).mean(0)[:, 1:][is_join].mean()

    assert ridges_at_joins() > ridges_at_joins(ridge_lead=0) + 0.004


@pytest.mark.parametrize("size", [(90, 120), (900, 1200), (9000, 12_000)])
def test_a_window_does_not_depend_on_what_is_drawn_with_it(photo, painting, quick, size):
    plan = gpustyle.stylize(photo, painting, **quick).plan
    outer, inner = Window(size[0] // 3, size[1] // 3, 60, 70), Window(17, 23, 31, 37)
    alone = plan.render((outer.top + inner.top, outer.left + inner.left, inner.height, inner.width), size)
    assert torch.equal(alone, inner.crop(plan.render(outer, size)))


def test_a_large_photo_gives_its_rigging_and_a_preview_still_predicts_it(photo, painting, quick):
    large = resize(photo, (1500, 2000), "bicubic").clamp(0, 1)
    large[:, 100:500, 900:1400:24] = large[:, 100:500, 901:1401:24] = large[:, 100:500, 902:1402:24] = 0
    painter, rigging = gpustyle.Painter(painting, **quick), Window(120, 920, 360, 460)
    full, coarse, preview = painter(large), painter(large, touches=1), painter(large, size=400)

    def lines(image):
        return rigging.crop(image - blur(image, 24)).mean((0, 1))

    assert correlation(lines(full.image), lines(large)) > max(correlation(lines(coarse.image), lines(large)) + 0.1, 0.7)
    assert correlation(resize(full.image, (150, 200)), resize(preview.image, (150, 200))) > 0.985
    finest = full.plan.strokes[-1]
    x, y = finest.centres * (2000 / full.plan.canvas_size[1])
    assert finest.level.zoom == 4 and ((x > 880) & (x < 1420) & (y < 520)).float().mean() > 0.8
    assert preview.plan.strokes[-1].level.zoom <= 2


def test_a_face_in_a_crowd_comes_out_in_a_print(photo):
    portrait = open_picture(Path(__file__).parents[2] / "configs/images/astronaut.jpg", "photo").read("cpu", (240, 240))
    large, place = resize(photo, (2700, 3600), "bicubic").clamp(0, 1), Window(1500, 1800, 240, 240)
    place.crop(large).copy_(portrait)
    face, painter = Window(1538, 1888, 42, 36), gpustyle.Painter("starry-night", device="cpu")
    full, coarse = (painter(large, touches=count).plan.render(face) for count in (3, 1))
    errors = [float(blur(each - face.crop(large), 4).abs().mean()) for each in (full, coarse)]
    assert errors[0] < 0.07 and errors[0] < 0.5 * errors[1]
