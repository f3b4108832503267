"""Paint that moves with the scene, on clips whose motion is known."""

import itertools

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from gpustyle import GpustyleError, paint_video, stylize
from gpustyle.bundled import DEFAULT, SAMPLES
from gpustyle.images.picture import open_picture
from gpustyle.settings.video import VideoSettings
from gpustyle.video.paint import ShotPainter, coats, easel, from_keyframe, tweening
from gpustyle.video.workspace import ShotFolder, serialised

SIZE = 96, 144
QUICK = {"resolution": 120, "block_size": 16, "levels": 3, "patches": 800}


@pytest.fixture(scope="module")
def world():
    return np.asarray(Image.open(SAMPLES / "mountains.jpg").resize((330, 220), Image.Resampling.LANCZOS))[70:]


@pytest.fixture(scope="module")
def painting():
    return open_picture(np.asarray(Image.open(DEFAULT.path).reduce(6)), "painting")


@pytest.fixture
def opened(clips, tmp_path):
    def clip(frames):
        (folder := tmp_path / f"clip{len(list(tmp_path.iterdir()))}").mkdir()
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(folder / f"{number}.png", compress_level=0)
        return clips.open(folder)

    return clip


@pytest.fixture
def painted(opened, painting, tmp_path_factory):
    def paint(frames, keyframes=None, device="cpu", **settings):
        rows = tuple(
            (number, open_picture(Image.fromarray(image), "keyframe")) for number, image in (keyframes or {}).items()
        )
        settings = VideoSettings.resolve(**QUICK, **settings, keyframe=rows or None, device=str(device))
        painter, scratch = ShotPainter(opened(frames), [painting], settings), tmp_path_factory.mktemp("scratch")
        spans = painter.paint(range(len(frames)), scratch, None, lambda done: None)
        return np.stack([frame.numpy() for span in spans for frame in span.frames])

    return paint


def view(world, x=0.0, zoom=1.0):
    middle = np.array(SIZE[::-1]) / 2
    (left, top), flags = middle * (1 - 1 / zoom) + (x, 20), cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(world, np.array([[1 / zoom, 0, left], [0, 1 / zoom, top]]), SIZE[::-1], flags=flags)


def marks(picture, sigma=2.0):
    grey = picture.astype(np.float32).mean(-1)
    return grey - cv2.GaussianBlur(grey, (0, 0), sigma)


def agreement(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def artwork(picture, seed, tint=(0, 0, 0)):
    """The picture with a grain that nothing in it predicts."""
    grain = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 60, picture.shape[:2]), (0, 0), 1)
    return (0.6 * picture + 50 + tint + grain[..., None]).clip(0, 255).astype(np.uint8)


def test_a_still_scene_with_sensor_noise_stays_still(painted, world, device):
    noise = np.random.default_rng(0).normal(0, 6, (20, *SIZE, 3))
    output = painted((view(world) + noise).clip(0, 255).astype(np.uint8), device=device).astype(int)
    assert np.abs(output - output[0]).mean() < 0.1


def test_strokes_stick_to_a_pan_and_never_blur(painted, world, device):
    output = painted([view(world, 1.25 * number) for number in range(41)], device=device)
    # Within a pixel, after fifty.
    assert (
        max(agreement(marks(output[0])[8:-8, 58 + x : x - 8], marks(output[40])[8:-8, 8:-58]) for x in (-1, 0, 1))
        > 0.85
    )
    fine = [np.abs(marks(frame, 1)).mean() for frame in output]
    assert min(fine) > 0.85 * fine[0]


def test_reading_between_pixels_would_dull_the_surface(painted, world, monkeypatch):
    frames = [view(world, 0.5 * number) for number in range(3)]

    def kept():
        first, second, _ = (np.abs(marks(frame, 1)).mean() for frame in painted(frames))
        return second / first

    assert kept() > 0.98
    monkeypatch.setattr(tweening, "revived", lambda paint, grain: paint)
    assert kept() < 0.97


def test_what_comes_into_view_is_painted_as_well_as_a_still(painted, world, painting):
    frames = [view(world, 5 * number) for number in range(34)]
    output, still = painted(frames)[-2], np.asarray(stylize(frames[-2], painting, **QUICK, device="cpu"))
    ours, theirs = (agreement(cv2.blur(marks(each, 8), (5, 5)), marks(frames[-2], 8)) for each in (output, still))
    assert ours > 0.85 * theirs > 0.3


def test_a_zoom_keeps_the_size_of_strokes_without_a_pop(painted, world):
    output = painted([view(world, 60, 1.02**number) for number in range(50)])
    assert np.abs(marks(output[-1], 1)).mean() > 0.75 * np.abs(marks(output[0], 1)).mean()
    for before, after in itertools.pairwise(output):
        expected = view(np.pad(before, ((20, 0), (0, 0), (0, 0))), -0.01, 1.02)
        assert agreement(marks(expected), marks(after)) > 0.8


def test_a_thing_takes_its_strokes_along_and_leaves_the_rest(painted, world):
    frames = np.stack([view(world)] * 13)
    for number, frame in enumerate(frames):
        frame[25:75, 10 + 2 * number :][:, :50] = 255 - world[60:110, 200:250]
    output = [marks(frame) for frame in painted(frames)]
    assert agreement(output[0][38:62, 23:47], output[12][38:62, 47:71]) > 0.8
    assert agreement(output[0][:, 110:], output[12][:, 110:]) > 0.97


def test_what_lasts_only_a_frame_is_shown(painted, world):
    frames = np.stack([view(world) // 2 + 120] * 7)
    frames[3, 40:52, 60:80] = 0
    output = painted(frames)[:, 43:49, 64:76].mean((1, 2, 3))
    assert output[3] < output[0] - 30 and abs(output[6] - output[0]) < 5


def test_paint_does_not_drift_out_of_its_region(painted, world):
    left = np.broadcast_to(np.arange(SIZE[1]) < 72, SIZE).copy()
    red = artwork(np.full((150, 150, 3), (255, 0, 0)), 0)
    region = ((open_picture(left, "mask"), open_picture(red, "painting")),)
    last = painted([view(world, 2 * number) for number in range(25)], region=region)[-1].astype(int)
    redness = (last[..., 0] - last[..., 2]).mean(0)
    assert redness[30:60].min() > 50 > redness[85:].max()


def test_few_coats_are_kept(painted, world, monkeypatch):
    counts, under = [], coats.Coats.under
    monkeypatch.setattr(coats, "MOST_COATS", 2)
    monkeypatch.setattr(coats.Coats, "under", lambda *each: counts.append(len((new := under(*each)).coats)) or new)
    output = painted([view(world, number) for number in range(31)])
    assert len(counts) > 3 and max(counts) == 2
    assert agreement(marks(output[0])[8:-8, 38:-8], marks(output[30])[8:-8, 8:-38]) > 0.85


def test_a_keyframe_is_carried_both_ways(painted, world, device):
    frames, art = [view(world, 2 * number) for number in range(21)], artwork(world, 0)
    output = painted(frames, {10: view(art, 20)}, device)
    assert np.array_equal(output[10], view(art, 20))
    for number, columns in (0, slice(30, None)), (3, slice(30, None)), (20, slice(None, -30)):
        assert agreement(marks(output[number])[:, columns], marks(view(art, 2 * number))[:, columns]) > 0.9


def test_what_a_keyframe_lacks_is_painted_in_its_manner(painted, world, monkeypatch):
    frames = [view(world, 4 * number) for number in range(13)]

    def error():
        output = painted(frames, {0: 255 - frames[0]})[-1]
        return np.abs(output - (255.0 - frames[-1]))[:, -40:].mean()

    repainted = error()
    monkeypatch.setattr(easel, "WORTH_PAINTING", 1e9)
    assert repainted < min(20, 0.6 * error())


def test_keyframes_hand_over_without_a_ghost_or_a_patchwork(painted, world):
    frames = [view(world)] * 49
    first, last = artwork(frames[0], 0, (25, 0, 0)), artwork(frames[0], 1, (-25, 0, 0))
    output = painted(frames, {0: first, 48: last})
    assert np.array_equal(output[0], first) and np.array_equal(output[48], last)
    assert min(marks(frame).std() for frame in output) > 0.92 * marks(first).std()
    redness = (output[..., 0] - output[..., 2].astype(float)) - (first[..., 0] - first[..., 2].astype(float))
    assert np.abs(redness.mean((1, 2)) - np.linspace(0, -50, 49)).max() < 3
    assert cv2.blur(redness[24], (15, 15)).std() < 5
    for frame in output:  # most places are clearly one keyframe's or the other's
        own = [cv2.blur(np.abs(marks(frame) - marks(each)), (7, 7)) for each in (first, last)]
        assert (np.minimum(*own) < 0.3 * np.maximum(*own)).mean() > 0.7


def test_a_keyframes_transparent_part_shows_the_frame(painted, world):
    keyframe = np.zeros((*SIZE, 4), np.uint8)
    keyframe[:, :50] = 255
    output = painted([view(world)] * 2, {0: keyframe})[1]
    assert (output[:, :50] == 255).all() and np.array_equal(output[:, 50:], view(world)[:, 50:])


def test_a_keyframe_of_another_shape_is_refused(painted, world):
    with pytest.raises(GpustyleError, match=r"keyframe.* is 96 x 96, which is not the shape of"):
        painted([view(world)] * 2, {0: view(world)[:, :96]})


def test_a_shot_with_no_keyframe_takes_the_nearest_as_its_painting(clips, tmp_path):
    path = clips.write(tmp_path / "in.mp4", np.concatenate([clips.scene(0, 6), clips.scene(1, 6)]))
    red = artwork(np.full((48, 64, 3), (255, 0, 0)), 0)
    video = paint_video(path, output=tmp_path / "out.mp4", keyframe=(0, red), **QUICK)
    last = clips.read(video.path)[0][-1].mean((0, 1))
    assert len(video.shots) == 2 and last[0] > last[2] + 80


@pytest.mark.parametrize("keyframes", [(), (0,), (18,), (4, 5, 13), (0, 18)])
def test_any_span_can_be_resumed_from_on_any_number_of_threads(opened, painting, world, tmp_path, keyframes):
    frames = [view(world, 3.3 * number) for number in range(19)]
    rows = tuple((number, open_picture(artwork(frames[number], number), "keyframe")) for number in keyframes)
    settings = VideoSettings.resolve(**QUICK, keyframe=rows or None, device="cpu")
    painter, folder, shares = ShotPainter(opened(frames), [painting], settings), ShotFolder(tmp_path), []
    folder.scratch.mkdir()
    whole, saved = [], {}
    for span in painter.paint(range(19), folder.scratch, None, shares.append):
        whole += span.frames
        saved[len(whole)] = serialised(span.checkpoint())
    assert len(whole) == 19 and shares == sorted(shares) and shares[-1] == pytest.approx(1)
    torch.set_num_threads(3)
    try:
        for count in list(saved)[:-1]:
            folder.save(count, saved[count])
            spans = painter.paint(range(19), folder.scratch, folder.load(torch.device("cpu")), shares.append)
            assert torch.equal(
                torch.stack([frame for span in spans for frame in span.frames]), torch.stack(whole[count:])
            )
    finally:
        torch.set_num_threads(1)


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (200, 5), (17, 23)])
@pytest.mark.parametrize("count", [1, 9])
def test_tiny_thin_and_short_clips_work(painted, size, count):
    frames = np.random.default_rng(0).integers(0, 256, (count, *size, 3), np.uint8)
    assert painted(frames).shape == painted(frames, {0: frames[0], count - 1: frames[-1]}).shape == frames.shape


@pytest.mark.parametrize("blank", [0, 255])
def test_a_fade_ends_blank(painted, world, blank):
    output = painted([(blank + share * (view(world) - float(blank))).astype(np.uint8) for share in (1, 0.5, 0.05, 0)])
    apart = np.abs(output - float(blank)).mean((1, 2, 3))
    assert apart[3] == 0 and apart[2] < 0.6 * apart[1]


def test_colours_that_a_keyframe_never_saw_do_not_all_take_one_patch(painted, world, monkeypatch):
    strange = world.copy()
    strange[:, 150:] = strange[:, 150:] // 3 + np.uint8([170, 0, 60])
    frames = [view(strange, 6 * number) for number in range(25)]

    def periodicity():
        last = marks(painted(frames, {0: artwork(frames[0], 0)})[-1][:, 40:], 4)
        return max(agreement(last, np.roll(last, step, (0, 1))) for step in itertools.product(range(9), range(4, 9)))

    loosely = periodicity()
    monkeypatch.setattr(from_keyframe, "UNSEEN", 1e9)
    assert loosely < min(0.35, 0.7 * periodicity())
