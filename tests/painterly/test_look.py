"""What the default look promises, on pictures made to show each promise."""

import math

import pytest
import torch

import gpustyle
from gpustyle.ops.orientation import axes_across, doubled_gradient
from gpustyle.ops.sampling import blur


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
    across = axes_across(doubled_gradient(luma - blur(luma, 2)).mean((1, 2)))[0]  # of the strokes, not the folds
    assert abs(across[0] * math.cos(angle) + across[1] * math.sin(angle)) > 0.95


def test_a_flat_sky_gets_the_paintings_strokes_but_not_its_eye_frame_or_signature(quick):
    painting, red = hatching(), torch.tensor([0.9, 0.3, 0.3])[:, None, None]
    painting[:, 190:210, 190:210] = painting[:, :6] = painting[:, :, -6:] = painting[:, 372:385, 20:70] = red
    image = gpustyle.stylize(torch.full((3, 200, 200), 0.5), painting, **quick).image
    assert (image[0] - image[2]).max() < 0.1
    assert image[1].std() > 0.5 * hatching()[1].std()


def test_a_drawing_leaves_its_paper_bare(quick):
    drawing = torch.full((3, 400, 400), 0.85)
    drawing[:, 270:] = hatching()[:, 270:] - 0.1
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
