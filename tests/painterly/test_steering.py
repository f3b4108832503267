"""Saying which paint goes where: scribbles, regions, and redoing a spot."""

import pytest
import torch
import torch.nn.functional as F

import gpustyle
from gpustyle.cli.main import main
from gpustyle.images import write_image
from gpustyle.ops.sampling import blur
from gpustyle.ops.window import Window

RED, GREEN = torch.tensor([1.0, 0, 0])[:, None, None], torch.tensor([0.0, 1, 0])[:, None, None]
SPOT, LEFT = Window(60, 90, 50, 70), Window(0, 0, 180, 120)


def mask_of(window, size=(180, 240)):
    mask = torch.zeros(size)
    window.crop(mask).fill_(1)
    return mask


def brushwork(*colours):  # side by side, [3, 240, 200 * len(colours)]
    field = blur(torch.randn(1, 240, 200 * len(colours), generator=torch.Generator().manual_seed(0)), 3)
    return (torch.tensor(colours).T.repeat_interleave(200, 1)[:, None] + 0.3 * field).clamp(0, 1)


def scribbled(picture, ground, *marks):
    canvas = {"copy": picture.clone(), "white": torch.ones_like(picture), "black": torch.zeros_like(picture)}.get(
        ground
    )
    layer = torch.zeros(4, *picture.shape[1:])
    for window, ink in marks:
        window.crop(layer).copy_(torch.cat([ink, torch.ones(1, 1, 1)]))
    return layer if canvas is None else torch.where(layer[3] > 0, layer[:3], canvas)


@pytest.mark.parametrize("size", [240, 1000])
def test_a_redone_spot_has_other_strokes_and_nothing_else_changes(photo, painting, quick, size):
    painter, spot = gpustyle.Painter(painting, **quick, size=size), mask_of(SPOT)
    first, second, third = (painter(photo, redo=[spot] * count).image.cpu() for count in range(3))
    inside, beyond = (F.interpolate(mask_of(SPOT.grow(by))[None, None], first.shape[1:])[0, 0] > 0 for by in (-8, 12))
    for one, other in (first, second), (second, third), (first, third):
        assert torch.equal(one[:, ~beyond], other[:, ~beyond])
        assert (one - other)[:, inside].abs().mean() > 0.02 > (one - other)[:, inside].mean().abs()
    assert torch.equal(second, gpustyle.stylize(photo, painting, **quick, size=size, redo=spot).image.cpu())


def test_a_region_is_painted_as_its_own_painting_would_paint_it(photo, painting, quick):
    other = brushwork((0.8, 0.3, 0.2), (0.9, 0.7, 0.3), (0.4, 0.1, 0.1))
    result = gpustyle.stylize(photo, painting, **quick, size=960, region=[(mask_of(LEFT), other)])
    left, right = (gpustyle.stylize(photo, each, **quick, size=960).image for each in (other, painting))
    assert torch.equal(result.image[..., :430], left[..., :430])
    assert torch.equal(result.image[..., 530:], right[..., 530:])
    assert torch.equal(result.plan.render(), result.image)

    # The border is ragged, and nearly every pixel along it is one painting's or the other's.
    is_left, is_right = ((result.image - each).abs().amax(0) < 0.01 for each in (left, right))
    assert (is_left | is_right)[:, 460:500].float().mean() > 0.85 and is_left.sum(1).float().std() > 4
    assert (result.plan.sources()[0] == is_left).float().mean() > 0.99


def test_a_spot_that_is_redone_across_a_border_keeps_both_paintings(photo, painting, quick):
    painter = gpustyle.Painter(painting, **quick, region=(mask_of(LEFT), "morisot-sand"))
    before, after = painter(photo), painter(photo, redo=mask_of(SPOT))
    assert (before.plan.sources()[0] == after.plan.sources()[0]).float().mean() > 0.99
    for side in Window(70, 98, 30, 14), Window(70, 130, 30, 20):
        assert side.crop(before.image - after.image).abs().mean() > 0.02


def test_one_more_redo_solves_only_itself(photo, painting, quick):
    painter, spots = gpustyle.Painter(painting, **quick), [mask_of(SPOT), mask_of(LEFT)]
    before, after = (painter(photo, redo=spots[:count]).plan for count in (1, 2))
    assert after.canvas is before.canvas and after.overlays[0].plan.canvas is before.overlays[0].plan.canvas


@pytest.mark.parametrize("ground", ["nothing", "copy", "white", "black"])
def test_a_scribble_gives_its_whole_place_the_paint_that_it_points_to(quick, ground):
    scan, photo = brushwork((0.3, 0.4, 0.8), (0.35, 0.5, 0.3), (0.8, 0.6, 0.2)), torch.zeros(3, 180, 240)
    photo[:, :90], photo[:, 90:] = torch.tensor([[0.3, 0.45, 0.8], [0.3, 0.45, 0.25]])[:, :, None, None]
    guide = (
        scribbled(scan, ground, (Window(40, 495, 160, 6), RED), (Window(40, 95, 160, 6), GREEN)),
        scribbled(photo, ground, (Window(30, 40, 5, 160), RED)),
    )
    usual, guided = (gpustyle.stylize(photo, scan, **quick, guide=each) for each in (None, guide))
    sky, land = Window(0, 0, 75, 240), Window(110, 0, 70, 240)
    from_right = [(each.plan.sources()[1][0] > 400).float() for each in (usual, guided)]
    assert sky.crop(from_right[0]).mean() < 0.2 and sky.crop(from_right[1]).mean() > 0.9
    assert (sky.crop(guided.image).mean((1, 2)).cpu() - scan[..., 400:].mean((1, 2))).abs().max() < 0.08
    assert land.crop(guided.plan.target.paint.image - usual.plan.target.paint.image).mean((1, 2)).abs().max() < 0.02


def test_guides_and_masks_that_cannot_be_meant_are_refused(photo, painting, quick):
    red, green = (scribbled(each, "white", (SPOT, ink)) for each, ink in ((painting, RED), (photo, GREEN)))
    for settings, message in (
        ({"guide": (red, green)}, "scribbles of #00ff00, but the painting's are #ff0000"),
        ({"guide": (red, torch.ones_like(photo))}, "has no scribbles"),
        ({"guide": (red, green[:, :100])}, "not the shape of photo"),
        ({"guide": (red, green, "much")}, "weight must be a number"),
        ({"region": [[mask_of(LEFT)]]}, "each region is MASK PAINTING"),
        ({"redo": torch.zeros(180, 240)}, "selects nothing"),
        ({"redo": [mask_of(SPOT)] * 33}, "up to 32 times"),
    ):
        with pytest.raises(gpustyle.GpustyleError, match=message):
            gpustyle.stylize(photo, painting, **quick, **settings)
    with pytest.raises(gpustyle.GpustyleError, match="redo needs the default look"):
        gpustyle.stylize(photo, painting, preset="paper", redo=mask_of(SPOT))


def test_flags_configs_and_experiments_give_the_same_picture(photo, painting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    marks = {"on_painting": painting, "on_photo": photo}
    images = {name: scribbled(each, "black", (SPOT, RED)) for name, each in marks.items()}
    for name, image in (
        images | {"photo": photo, "scan": painting, "left": mask_of(LEFT), "spot": mask_of(SPOT)}
    ).items():
        write_image(image, f"{name}.png")
    (tmp_path / "steered.toml").write_text(
        'task = "stylize"\nphotos = ["photo.png"]\npaintings = ["scan.png"]\n[settings]\npreset = "fast"\n'
        'guide = [["on_painting.png", "on_photo.png", 2]]\n'
        'region = [["left.png", "morisot-sand"]]\nredo = ["spot.png"]\n'
    )
    flags = "--preset fast --guide on_painting.png on_photo.png 2 --region left.png morisot-sand --redo spot.png"
    main(f"stylize photo.png scan.png -o flags.png {flags}".split())
    main(["stylize", "photo.png", "scan.png", "-o", "config.png", "--config", "steered.toml"])
    main(["run", "steered.toml", "-o", "runs"])
    (from_run,) = (tmp_path / "runs/images").iterdir()
    assert (tmp_path / "flags.png").read_bytes() == (tmp_path / "config.png").read_bytes() == from_run.read_bytes()
    with pytest.raises(SystemExit):
        main(f"stylize photo.png scan.png -o spot.png {flags}".split())
