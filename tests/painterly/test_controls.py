"""Each control does what it says, and more of it does more."""

import itertools

import pytest
import torch

import gpustyle
from gpustyle import GpustyleError
from gpustyle.images import write_image
from gpustyle.ops.colour import to_ycc
from gpustyle.ops.sampling import blur, resize


def rises(values):
    return all(a < b for a, b in itertools.pairwise(values))


def likeness(image, photo):
    bands = [(blur(luma) - blur(luma, 8)).flatten() for luma in (to_ycc(image.cpu())[:1], to_ycc(photo)[:1])]
    return float(torch.stack(bands).corrcoef()[0, 1])


def half_mask(picture):
    """White on the left."""
    return (torch.arange(picture.shape[2]) < picture.shape[2] // 2).float().expand(1, picture.shape[1], -1)


def test_detail_goes_from_loose_to_faithful(photo, painting, look):
    painter = gpustyle.Painter(painting, **look)
    assert rises([likeness(painter(photo, detail=detail).image, photo) for detail in (0, 0.5, 1)])


def test_stroke_size_makes_strokes_broader(quick):
    dabs = blur(torch.rand(1, 600, 600, generator=torch.Generator().manual_seed(0)), 16) * 5 - 2

    def breadth(size):
        image = gpustyle.stylize(torch.full((3, 300, 300), 0.5), dabs.clamp(0, 1), **quick, stroke_size=size).image
        luma = blur(image, 6).mean(0)  # past the grain, which has the size of the output's pixels
        return (luma[8:] - luma[:-8]).abs().mean() / luma.diff(dim=0).abs().mean()

    assert rises([breadth(size) for size in (0.5, 1, 2, 4)])


def test_palette_goes_from_the_photos_colours_to_the_paintings(photo, painting, look):
    sepia = painting.mean(0) * torch.tensor([1.0, 0.7, 0.4])[:, None, None]
    painter = gpustyle.Painter(sepia, **look)
    chromas = [resize(to_ycc(painter(photo, palette=share).image.cpu())[1:], (6, 8)) for share in (0, 0.3, 0.7, 1)]
    drift = [(chroma - resize(to_ycc(photo)[1:], (6, 8))).abs().mean() for chroma in chromas]
    assert rises(drift) and drift[0] < 0.01
    assert (chromas[-1][0] < 0).all() and (chromas[-1][1] > 0).all()


def test_a_grey_photo_and_a_grey_painting_give_no_colour(photo, painting, look):
    image = gpustyle.stylize(photo.mean(0, keepdim=True), painting.mean(0, keepdim=True), **look).image
    assert (image - image.mean(0)).abs().max() < 1 / 255


def test_a_mask_keeps_black_untouched_and_blends_grey(photo, painting, look):
    painter, mask = gpustyle.Painter(painting, **look), torch.ones(1, 180, 240)
    mask[..., :80], mask[..., 80:160] = 0, 0.5
    full, masked = painter(photo).image.cpu(), painter(photo, mask=mask).image.cpu()
    assert torch.equal(masked[..., :80], photo[..., :80]) and torch.equal(masked[..., 160:], full[..., 160:])
    torch.testing.assert_close(masked[..., 80:160], (photo + full)[..., 80:160] / 2)


def test_a_detail_mask_works_more_finely_in_white(photo, painting, quick):
    painter = gpustyle.Painter(painting, **quick, detail=0.1)
    plain, finer = painter(photo).image, painter(photo, detail_mask=half_mask(photo)).image
    left, right = (
        likeness(finer[..., part], photo[..., part]) - likeness(plain[..., part], photo[..., part])
        for part in (slice(110), slice(130, None))
    )
    assert left > 0.1 > right


@pytest.mark.parametrize("by_alpha", [False, True])
def test_barred_parts_of_a_painting_change_nothing(photo, painting, look, by_alpha):
    mask, spoilt = half_mask(painting), painting.clone()
    spoilt[:, :, 156:] = torch.tensor([1.0, 0, 1])[:, None, None]

    def paint(source):
        if by_alpha:
            return gpustyle.stylize(photo, torch.cat([source, mask]), **look, size=500).image
        return gpustyle.stylize(photo, source, **look, size=500, painting_mask=mask).image

    assert torch.equal(paint(painting), paint(spoilt))


def test_a_small_sampling_area_is_enough_and_none_is_refused(photo, painting, look):
    mask = torch.zeros(1, 240, 300)
    with pytest.raises(GpustyleError, match="painting_mask leaves no area"):
        gpustyle.stylize(photo, painting, **look, painting_mask=mask)
    mask[:, 100:124, 100:124] = 1
    assert likeness(gpustyle.stylize(photo, painting, **look, painting_mask=mask).image, photo) > 0.5


@pytest.mark.parametrize("name", ["mask", "detail_mask", "painting_mask"])
def test_a_mask_of_another_shape_is_refused(photo, painting, look, name):
    with pytest.raises(GpustyleError, match=f"{name} tensor is 50 x 90, which is not the shape of"):
        gpustyle.stylize(photo, painting, **look, **{name: torch.ones(1, 90, 50)})


def test_transparency_is_carried_and_an_opaque_alpha_changes_nothing(photo, painting, look):
    alpha = torch.linspace(0, 1, 240).expand(1, 180, -1)
    assert torch.equal(gpustyle.stylize(torch.cat([photo, alpha]), painting, **look).image[3:].cpu(), alpha)
    opaque = torch.cat([painting, torch.ones_like(painting[:1])])
    plain = gpustyle.stylize(photo[:, :60], painting, **look).image
    assert (gpustyle.stylize(photo[:, :60], opaque, **look).image - plain).abs().mean() < 0.01


@pytest.mark.parametrize("size", [None, 333])
def test_a_cut_out_has_no_fringe_and_nothing_of_what_was_erased(photo, painting, look, size):
    alpha, painter = half_mask(photo), gpustyle.Painter(painting, **look, palette=0, size=size)
    cut_outs = [torch.cat([torch.where(alpha > 0, 0.8, hidden), alpha]) for hidden in (photo, 1 - photo)]
    one, other = (painter(cut_out, mask=alpha).image for cut_out in cut_outs)
    assert torch.equal(one, other)
    image = painter(cut_outs[0]).image
    assert image[:3, :, int((image[3, 0] > 0.5).sum()) - 1].mean() > 0.77


def test_a_painter_follows_a_painting_mask_that_changed(photo, painting, quick, tmp_path):
    left, path = half_mask(painting), tmp_path / "mask.png"
    expected = gpustyle.stylize(photo, painting, **quick, painting_mask=1 - left).image
    write_image(array := left.clone(), path)
    painters = [gpustyle.Painter(painting, **quick, painting_mask=mask) for mask in (array, path)]
    assert not any(torch.equal(painter(photo).image, expected) for painter in painters)
    write_image(array.copy_(1 - left), path)
    assert all(torch.equal(painter(photo).image, expected) for painter in painters)
    assert "prepare" not in painters[0](photo).timings
    assert torch.equal(painters[0](photo, painting_mask=1 - left).image, expected)


def test_several_paintings_are_one_style(painting, quick):
    red, blue = (painting.mean(0) * torch.tensor(tint)[:, None, None] for tint in ([1, 0.3, 0.3], [0.3, 0.3, 1.0]))
    photo = torch.cat([red[:, :, :150], blue[:, :, 150:]], 2)
    image = gpustyle.stylize(photo, [red, blue[:, :150]], **quick, palette=1).image
    redness = image[0] - image[2]
    assert redness[:, :130].mean() > 0.1 and redness[:, 170:].mean() < -0.1


def test_a_preview_predicts_the_large_picture(photo, painting, quick):
    painter = gpustyle.Painter(painting, **quick)
    preview, large = painter(photo, size=120), painter(photo, size=1200)
    assert (large.height, large.width) == (900, 1200)
    assert likeness(resize(large.image, (90, 120)), preview.image.cpu()) > 0.95


def test_a_larger_scan_is_advised_only_if_it_would_help_and_could_be_had(photo, painting, quick):
    painter = gpustyle.Painter(painting, **quick)
    assert painter(photo, size=400).ideal_scan_side is None
    assert 600 < painter(photo, size=2000).ideal_scan_side < 2000
    assert painter(photo, size=40_000).ideal_scan_side == 4000
    assert gpustyle.stylize(photo, resize(painting, (2400, 3000)), **quick, size=40_000).ideal_scan_side is None
