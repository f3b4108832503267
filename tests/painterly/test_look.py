"""What the default look promises, on pictures made to show each promise."""

import math

import pytest
import torch

import gpustyle
from gpustyle.ops.colour import to_ycc
from gpustyle.ops.orientation import axes_across, doubled_gradient
from gpustyle.ops.sampling import Pyramid, blur, resize
from gpustyle.ops.window import Window
from gpustyle.painterly.statistics import amplitude_of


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


@pytest.mark.parametrize("hatched", [Window(120, 100, 160, 200), Window(270, 0, 130, 400)], ids=["middle", "foot"])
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
    assert solved.plan.strokes[0].costs.sum() < nearest.plan.strokes[0].costs.sum()
    assert joins(solved) < 0.9 * joins(nearest)


def test_the_glaze_brings_the_targets_shapes_back(photo, painting, quick):
    plan = gpustyle.stylize(photo, painting, **quick, look={"varnish_range": [1, 1]}).plan
    bare, glazed = (
        Pyramid(image - plan.target.paint.image).band(3).std() for image in (plan.canvas.paint.image, plan.glazed)
    )
    assert glazed < 0.8 * bare


def test_the_varnish_brings_each_octave_nearer_to_the_paintings_strength(photo, painting, quick):
    def distance(**look):
        plan = gpustyle.stylize(photo, painting, **quick, look=look).plan
        found = torch.stack([amplitude_of(Pyramid(plan.glazed).band(octave)) for octave in range(4)])
        return (found / torch.stack(plan.atlas.manner.amplitudes[:4])).log().abs().mean()

    assert distance() < 0.6 * distance(varnish_range=[1, 1])


def test_the_picture_takes_the_paintings_colours_and_keeps_the_photos_order_of_tones(photo, painting, quick):
    def levels(image):
        return to_ycc(resize(image.cpu(), (20, 25))).flatten(1).sort().values

    image = gpustyle.stylize(photo, painting, **quick).image.cpu()
    assert (levels(image) - levels(painting)).abs().mean() < 0.35 * (levels(photo) - levels(painting)).abs().mean()
    assert torch.stack([resize(each, (20, 25)).mean(0).flatten() for each in (image, photo)]).corrcoef()[0, 1] > 0.8


def test_faint_shapes_get_the_paintings_contrast(photo, painting, quick):
    def contrast(**look):
        return (
            Pyramid(gpustyle.stylize(0.45 + 0.1 * photo, painting, **quick, look=look).plan.target.paint.image[:1])
            .band(1)
            .std()
        )

    assert contrast() > 1.3 * contrast(contrast_match=[0] * 4)


def test_specks_are_smoothed_along_the_photos_lines(painting, quick):
    stripes = 0.5 + 0.2 * torch.sin(torch.arange(200.0) / 3).expand(3, 200, -1) + 0.05 * noise((200, 200))

    def specks(detail):
        return (
            gpustyle.stylize(stripes.clamp(0, 1), painting, **quick, detail=detail)
            .plan.target.own_colours[0]
            .diff(dim=0)
            .std()
        )

    assert specks(0) < 0.6 * specks(1)


def test_a_calm_place_takes_strokes_and_a_busy_one_may_take_foliage(quick):
    scan = hatching()
    scan[:, :, 290:] = (0.5 + 0.17 * noise((400, 110), 1)).clamp(0, 1)
    photo = torch.full((3, 200, 200), 0.5)
    photo[:, :, 100:] += 0.15 * noise((200, 100), 1)
    is_foliage = (gpustyle.stylize(photo.clamp(0, 1), scan, **quick).plan.sources()[1][0] > 290).float()
    assert is_foliage[:, :70].mean() < 0.02 and is_foliage[:, 110:].mean() > 0.2


def test_a_wide_frame_is_never_used(photo, painting, quick):
    framed = torch.nn.functional.pad(painting, (50, 70, 40, 60), value=0.02)
    x, y = gpustyle.stylize(0.5 * photo, framed, **quick).plan.sources()[1]
    assert x.min() > 50 and x.max() < 350 and y.min() > 40 and y.max() < 280
