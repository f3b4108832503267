"""What the default look promises, on pictures made to show each promise."""

import math

import pytest
import torch

import gpustyle
from gpustyle.ops.orientation import axes_across, doubled_gradient
from gpustyle.ops.sampling import blur, look_up, resize
from gpustyle.ops.window import Window


def noise(size, passes=0):
    field = blur(torch.randn(1, *size, generator=torch.Generator().manual_seed(0)), passes)
    return field / field.std()


def hatching(side=400):
    """Strokes that all run down the page."""
    strokes = torch.nn.functional.interpolate(noise((side // 25, side // 3))[None], (side, side), mode="bicubic")[0]
    return (0.5 + 0.12 * strokes).clamp(0, 1).repeat(3, 1, 1)


@pytest.mark.parametrize("angle", [0.6, 2.0])
def test_strokes_follow_the_photos_forms(quick, angle):
    y, x = torch.meshgrid(*[torch.arange(200.0)] * 2, indexing="ij")
    folds = 0.5 + 0.2 * torch.sin((x * math.cos(angle) + y * math.sin(angle)) / 12).expand(3, -1, -1)
    luma = gpustyle.stylize(folds, hatching(), **quick).image[:1]
    across = axes_across(doubled_gradient(luma - blur(luma, 2)).mean((1, 2))[:, None])[
        0
    ]  # of the strokes, not the folds
    assert abs(across[0] * math.cos(angle) + across[1] * math.sin(angle)) > 0.95


def test_a_flat_sky_gets_the_paintings_strokes_but_not_its_eye_frame_or_signature(quick):
    painting, red = hatching(), torch.tensor([0.9, 0.3, 0.3])[:, None, None]
    painting[:, 190:210, 190:210] = painting[:, :6] = painting[:, :, -6:] = painting[:, 372:385, 20:70] = red
    image = gpustyle.stylize(torch.full((3, 200, 200), 0.5), painting, **quick).image
    assert (image[0] - image[2]).max() < 0.1
    assert image[1].std() > 0.5 * hatching()[1].std()


@pytest.mark.parametrize(
    "hatched",
    [
        pytest.param(Window(120, 100, 160, 200), marks=pytest.mark.xfail(reason="hatching shows", strict=True)),
        Window(270, 0, 130, 400),
    ],
    ids=["middle", "foot"],
)
def test_a_drawing_leaves_its_paper_bare(quick, hatched):
    drawing = torch.full((3, 400, 400), 0.85)
    hatched.crop(drawing).copy_(hatched.crop(hatching()) - 0.1)
    photo = torch.full((3, 200, 200), 0.6)
    photo[:, 70:130, 70:130] = 0.15
    luma = gpustyle.stylize(photo, drawing, **quick).image[1]
    assert abs(luma[:40].mean() - 0.85) < 0.06 and luma[:40].std() < 0.03
    assert luma[80:120, 80:120].mean() < 0.6 and luma[80:120, 80:120].std() > 0.04


def test_a_thin_line_survives(painting, quick):
    photo = torch.full((3, 200, 200), 0.7)
    photo[:, :, 99:101] = 0.1
    luma = gpustyle.stylize(photo, painting, **quick).image.mean(0)
    assert (luma[:, 99:101].mean(1) < luma.mean() - 0.1).float().mean() > 0.95


def test_belief_propagation_lowers_the_energy_and_carries_patches_across_blocks(photo, painting, quick):
    def joins(result):
        """How often the broadest strokes' source jumps from one pixel to the next."""
        plan = result.plan.with_strokes(result.plan.strokes[:1])
        return float((plan.sources(size=plan.canvas_size)[1].diff().abs().amax(0) > 3).float().mean())

    solved, nearest = (gpustyle.stylize(photo, painting, **quick, **more) for more in ({}, {"iterations": 0}))
    assert solved.plan.strokes[0].costs.sum() < 0.8 * nearest.plan.strokes[0].costs.sum()
    assert joins(solved) < 0.9 * joins(nearest)


def fineness(image):
    """The finest detail's share of the contrast."""
    return float((image - blur(image)).std() / (image - blur(image, 16)).std())


def test_an_enlargement_has_the_scans_own_fine_detail(quick):
    scan = (0.5 + 0.08 * noise((1200, 1200)) + 0.08 * noise((1200, 1200), 40)).clamp(0, 1)
    result = gpustyle.stylize(torch.full((3, 800, 800), 0.5), scan, **quick)
    fine = (result.image - blur(result.image, 4))[1].cpu()
    copied = look_up((blur(scan) - blur(scan, 8))[0], result.plan.sources()[1].cpu())
    assert torch.stack([fine.flatten(), copied.flatten()]).corrcoef()[0, 1] > 0.5


def test_a_scan_that_is_too_small_gets_a_grain(photo, painting, quick):
    result = gpustyle.stylize(photo, painting, **quick, size=1600)
    assert fineness(result.image) > 3 * fineness(resize(result.plan.render(size=(180, 240)), (1200, 1600), "bicubic"))


def test_the_glaze_brings_the_broad_tones_back(photo, painting, quick):
    plan = gpustyle.stylize(photo, painting, **quick, palette=1).plan
    bare, glazed = (
        (resize(image - plan.target.paint.image, (20, 26))).std() for image in (plan.canvas.paint.image, plan.glazed)
    )
    assert glazed < 0.8 * bare


def test_skin_gets_finer_work_than_other_colours(painting, quick):
    spots = (1 + 0.12 * noise((40, 40), 2)).clamp(0.6, 1.3)

    def detail_at(colour):
        photo = torch.full((3, 200, 200), 0.4)
        photo[:, 80:120, 80:120] = torch.tensor(colour)[:, None, None] * spots
        return float(
            gpustyle.stylize(photo, painting, **quick).plan.target.detail.at(
                torch.full((2, 1), 100.0).to(quick["device"])
            )
        )

    assert min(detail_at([0.76, 0.57, 0.46]), detail_at([0.4, 0.27, 0.2])) > 0.8 > 0.55 > detail_at([0.46, 0.57, 0.76])
