"""Each score must tell a picture with its fault from the same picture without."""

from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import gpustyle
from gpustyle.bundled import PAINTINGS
from gpustyle.experiments import learned, scores
from gpustyle.experiments.assessment import Reference, assess_painting, assess_texture
from gpustyle.experiments.views import Views, whole_view, wrap_view
from gpustyle.images.picture import open_picture

SAMPLES = Path(gpustyle.__file__).parent / "samples"


@pytest.fixture
def photo(device):
    return whole_view(open_picture(SAMPLES / "mountains.jpg", "photo"), device, (384, 512))


@pytest.fixture
def painting(device):
    return whole_view(open_picture(SAMPLES / "starry_night.jpg", "painting"), device, (384, 512))


def blurred(image):
    return F.avg_pool2d(image, 7, stride=1, padding=3, count_include_pad=False)


def shuffled(image, side):
    blocks = F.unfold(image[None], side, stride=side)
    order = torch.randperm(blocks.shape[2], generator=torch.Generator().manual_seed(0))
    return F.fold(blocks[..., order], image.shape[1:], side, stride=side)[0]


def test_content_follows_forms_and_not_colours(photo, painting):
    assert scores.content(photo, photo) == pytest.approx(1, abs=1e-4)
    assert scores.content(scores.recolour([photo], [painting])[0], photo) > 0.9
    assert abs(scores.content(painting, photo)) < 0.1


def test_style_follows_texture_and_not_layout(photo, painting):
    def style(image):
        return scores.style(scores.style_profile([image]), scores.style_profile([painting]))

    assert style(painting) == 1
    assert style(painting.roll((100, 200), (1, 2))) > 0.85
    assert max(style(photo), style(scores.recolour([photo], [painting])[0])) < 0.75
    assert style(blurred(painting)) < 0.8


def own_style_wins(pictures, paintings):
    """Of all the pairs of a picture's own painting and another, the share in which its own scores higher."""
    known = [scores.style_profile([each]) for each in paintings]
    table = torch.tensor([[scores.style(scores.style_profile([each]), other) for other in known] for each in pictures])
    return (table.diag()[:, None] > table).sum().item() / (table.numel() - len(table))


@pytest.fixture
def built_in(device):
    return [whole_view(open_picture(each.path, "painting"), device) for each in PAINTINGS.values()]


def test_style_matches_one_half_of_a_painting_with_the_other(built_in):
    assert own_style_wins(*zip(*(each.chunk(2, dim=2) for each in built_in), strict=True)) >= 0.95


def test_style_tells_which_painting_a_picture_was_made_from(photo, built_in, device):
    # In the photo's own colours, and five of the six are by one painter.
    painted = [gpustyle.stylize(photo, name, palette=0, device=str(device)).image for name in PAINTINGS]
    assert own_style_wins(painted, built_in) >= 0.9


def test_style_puts_a_painters_own_works_before_another_painters(built_in):
    van_gogh, *morisots = (scores.style_profile([each]) for each in built_in)
    for own in morisots:
        assert min(scores.style(own, other) for other in morisots) > scores.style(own, van_gogh)


def test_grey_pictures_earn_no_style_for_having_no_hue(painting):
    grey = painting.mean(0).expand(3, -1, -1)
    stripes = (torch.arange(512, device=grey.device) % 16 < 8).float().expand_as(grey)
    assert scores.style(scores.style_profile([stripes]), scores.style_profile([grey])) < 0.4


def test_grid_seams_find_blocks(painting):
    assert scores.grid_seams(painting[:, 16:-16, 16:-16]) < 0.02  # without its black frame
    assert scores.grid_seams(shuffled(painting, 16)) > 0.3


def test_patch_seams_grow_with_the_number_of_joins(painting):
    sample = painting[:, :96, :96]
    whole, coarse, fine = (scores.patch_seams(shuffled(sample, side), [sample]) for side in (96, 24, 8))
    assert whole < 0.01 < coarse < fine


def test_patch_seams_count_a_few_hard_cuts_as_worse_than_faint_changes_everywhere(painting):
    sample = painting[:, :96, :96]
    grain = torch.randn(96, 96, generator=torch.Generator().manual_seed(0)).to(sample.device) * 0.25 * sample[1].std()
    assert scores.patch_seams(sample + grain, [sample]) < scores.patch_seams(sample.roll(48, 2), [sample])


def waves(side, periods, device):
    """A smooth texture, which tiles if `periods` is whole."""
    phase = torch.arange(side, device=device) * (2 * torch.pi * periods / side)
    return (0.5 + 0.2 * phase.sin() + 0.2 * phase.sin()[:, None]).expand(3, -1, -1)


@pytest.mark.parametrize("side", [128, 640])
@pytest.mark.parametrize("axis", [1, 2])
def test_seams_count_the_wrap_of_a_cyclic_texture(device, side, axis):
    tiling = waves(side, side // 32, device)
    sample = Reference([tiling[:, :96, :96]])

    def seams(image, is_cyclic):
        wrap = wrap_view(open_picture(image, "output"), device) if is_cyclic else None
        return assess_texture(Views.of_image(image).centre, wrap, sample, False).scores["seams"]

    cut = tiling.narrow(axis, 0, side - 8)  # a quarter of a wave short, along one side
    assert max(seams(tiling, True), seams(cut, False)) < 0.02
    assert seams(cut, True) > 0.2


@pytest.mark.parametrize("side", [100, 512, 700])
def test_the_baseline_of_a_texture_has_the_joins_of_its_tiled_sample(device, side):
    def baseline(periods):
        sample = waves(side, periods, device)
        return assess_texture(waves(512, 4, device), None, Reference([sample]), False).baseline["seams"]

    assert baseline(4) < 0.02
    assert baseline(4.25) > 0.2


def test_repetition_finds_copies_and_mirror_images(painting):
    half = painting[:, :, :250]
    assert scores.repetition(painting) < 0.05
    assert scores.repetition(torch.cat([half, half], 2)) > 0.7
    assert scores.repetition(torch.cat([half, half.flip(2)], 2)) > 0.7


def test_the_baseline_has_the_colours_of_the_painting(photo, painting):
    (recoloured,) = scores.recolour([photo], [painting])
    torch.testing.assert_close(recoloured.mean((1, 2)), painting.mean((1, 2)), atol=0.03, rtol=0)
    torch.testing.assert_close(recoloured.flatten(1).cov(), painting.flatten(1).cov(), atol=0.01, rtol=0)


@pytest.mark.parametrize("size", [(1, 1), (5, 3000), (32, 32), (33, 700), (61, 47)])
@pytest.mark.parametrize("flat", [False, True])
def test_any_picture_gets_numbers_or_none(device, size, flat):
    pixels = torch.zeros(3, *size) if flat else torch.rand(3, *size, generator=torch.Generator().manual_seed(0))
    views = Views.of_picture(open_picture(pixels, "photo"), device)
    view = views.whole
    for assessed in (
        assess_painting(views, views, Reference([view]), False),
        assess_texture(view, None, Reference([view]), False),
        assess_texture(view, wrap_view(open_picture(view, "output"), device), Reference([view]), False),
    ):
        values = [*assessed.scores.values(), *assessed.baseline.values()]
        assert all(value is None or -1e-3 <= value <= 2 for value in values)
        assert (None in values) == (min(view.shape[1:]) < scores.SMALLEST_SIDE)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_an_image_at_hand_has_the_views_of_its_file(device, channels):
    image = torch.rand(channels, 530, 700, generator=torch.Generator().manual_seed(0)).to(device)
    for fast, read in zip(Views.of_image(image), Views.of_picture(open_picture(image, "output"), device), strict=True):
        assert (fast - read).abs().mean() < 1e-3


def test_the_learned_score_prefers_the_painting_to_a_recoloured_photo(photo, painting, device):
    try:
        learned.load_network(device)
    except gpustyle.GpustyleError as error:
        pytest.skip(str(error))

    def style(image):
        return learned.learned_style(learned.learned_profile([image]), learned.learned_profile([painting]))

    assert style(painting.flip(2)) > 0.9
    assert style(scores.recolour([photo], [painting])[0]) < style(painting.flip(2)) - 0.1


def test_a_view_is_reduced_in_steps_that_cuda_can_take(device, monkeypatch):
    widths, interpolate = [], F.interpolate
    monkeypatch.setattr(F, "interpolate", lambda x, size, **how: widths.append(size[1]) or interpolate(x, size, **how))
    whole = Views.of_image(torch.full((3, 64, 32768), 0.5, device=device)).whole
    assert widths == [2048, 512]
    assert torch.allclose(whole, torch.full((3, 1, 512), 0.5, device=device))
