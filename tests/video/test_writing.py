"""Each kind of output holds the painted frames, with the clip's times, sound and colours and nothing else of it."""

import base64
import itertools
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageSequence

from gpustyle import GpustyleError, paint_video
from gpustyle.video import job

pytestmark = [pytest.mark.usefixtures("negative"), pytest.mark.filterwarnings("ignore:.*(odd size|hold the sound)")]
KINDS = [".mp4", ".mov", ".webm", ".gif", ""]
UNEVEN_MS = [0, 40, 60, 200, 230, 500, 520, 540, 600, 1000, 1040, 1100]


@pytest.fixture(autouse=True)
def short_pieces(monkeypatch):
    monkeypatch.setattr(job, "PIECE_FRAMES", 5)


def write_folder(path, frames):
    path.mkdir()
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(path / f"f{number}.png")
    return path


def read_folder(path):
    return np.stack([np.asarray(Image.open(each)) for each in sorted(path.iterdir(), key=lambda p: (len(p.name), p))])


def read_gif(path):
    with Image.open(path) as gif:
        shown = [(np.asarray(frame.convert("RGBA")), frame.info["duration"]) for frame in ImageSequence.Iterator(gif)]
    return np.stack([pixels for pixels, _ in shown]), [duration for _, duration in shown]


@pytest.fixture
def write_any(clips):
    def write(path, frames, times=None):
        if path.suffix == ".gif":
            first, *rest = map(Image.fromarray, frames)
            durations = np.diff([*times, times[-1] + 40]).tolist() if times else 40
            first.save(path, save_all=True, append_images=rest, duration=durations, loop=0, disposal=2)
            return path
        if not path.suffix:
            return write_folder(path, frames)
        is_odd = any(side % 2 for side in frames.shape[1:3])
        codec = "libvpx-vp9" if path.suffix == ".webm" else "libx264"
        return clips.write(path, frames, codec, "yuv444p" if is_odd else "yuv420p", times=times)

    return write


@pytest.mark.parametrize(("source", "kind"), list(itertools.product(KINDS, KINDS)))
@pytest.mark.parametrize("size", [(48, 64), (37, 51)])
def test_every_pairing_keeps_the_frames_and_their_size(clips, write_any, tmp_path, source, kind, size):
    frames = clips.scene(0, 12, size, speed=2)
    video = paint_video(write_any(tmp_path / f"in{source}", frames), output=tmp_path / f"out{kind}")
    found = clips.read(video.path)[0] if kind else read_folder(video.path)
    assert found.shape == frames.shape == (video.frames, video.height, video.width, 3)
    assert max(map(clips.error, found, 255 - frames)) < (0.01 if source == kind == "" else 9)
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"in{source}", f"out{kind}"]


@pytest.mark.parametrize(("source", "kind"), list(itertools.product([".mp4", ".webm", ".gif"], KINDS[:4])))
def test_a_variable_rate_is_kept(clips, write_any, tmp_path, source, kind):
    path = write_any(tmp_path / f"in{source}", clips.scene(0, 12), UNEVEN_MS)
    output = paint_video(path, output=tmp_path / f"out{kind}").path
    assert [1000 * time for time in clips.read(output)[1]] == UNEVEN_MS


@pytest.mark.parametrize(("fps", "rate"), [(None, 24), (12.5, Fraction(25, 2)), (29.97, Fraction(30_000, 1001))])
def test_a_folder_plays_at_fps(clips, tmp_path, fps, rate):
    output = paint_video(write_folder(tmp_path / "in", clips.scene(0, 7)), output=tmp_path / "a.mp4", fps=fps).path
    assert clips.read(output)[1] == [number / Fraction(rate) for number in range(7)]
    with av.open(str(output)) as movie:
        stream = movie.streams.video[0]
        assert (stream.average_rate, stream.duration * stream.time_base) == (rate, 7 / Fraction(rate))


def test_a_gif_of_a_fast_clip_keeps_its_speed(clips, tmp_path):
    with pytest.warns(UserWarning, match="at most 50 frames a second"):
        paint_video(write_folder(tmp_path / "in", clips.scene(0, 30)), output=tmp_path / "a.gif", fps=60)
    durations = read_gif(tmp_path / "a.gif")[1]
    assert min(durations) >= 20 and abs(sum(durations) - 500) <= 10


def sound_of(path):
    """Its codec, its packets, and when the beep starts after the first frame."""
    with av.open(str(path)) as movie:
        packets = [packet for packet in movie.demux(audio=0) if packet.size]
        chunks = [chunk for packet in packets for chunk in packet.decode()]
        codec, rate = movie.streams.audio[0].cctx.codec.canonical_name, chunks[0].rate
    samples = np.abs(np.concatenate([chunk.to_ndarray()[0] for chunk in chunks]).astype(float))
    with av.open(str(path)) as movie:
        onset = chunks[0].time + np.argmax(samples > samples.max() / 2) / rate - next(movie.decode(video=0)).time
    return codec, [bytes(packet) for packet in packets], onset


@pytest.mark.parametrize(
    ("source", "codec", "kind", "expected"),
    [
        (".mp4", "aac", ".mp4", "aac"),
        (".mp4", "aac", ".mov", "aac"),
        (".mp4", "aac", ".webm", "opus"),
        (".mov", "pcm_s16le", ".mov", "pcm_s16le"),
        (".mov", "pcm_s16le", ".mp4", "aac"),
        (".webm", "libopus", ".webm", "opus"),
        (".webm", "libopus", ".mp4", "opus"),
        (".webm", "libopus", ".mov", "aac"),
    ],
)
def test_sound_is_copied_or_converted_and_stays_in_step(clips, tmp_path, source, codec, kind, expected):
    path = tmp_path / f"in{source}"
    clips.write(path, clips.scene(0, 15), "libvpx-vp9" if source == ".webm" else "libx264", sound=codec)
    output = paint_video(path, output=tmp_path / f"out{kind}").path
    before, after = sound_of(path), sound_of(output)
    assert after[0] == expected and after[2] == pytest.approx(before[2], abs=0.003)
    assert (b"".join(after[1]) == b"".join(before[1])) == (before[0] == expected)
    assert clips.read(output)[1] == clips.read(path)[1]


@pytest.mark.parametrize("kind", KINDS)
def test_no_metadata_is_kept(clips, tmp_path, kind):
    metadata = dict.fromkeys(["title", "comment", "make", "handler_name"], "SECRET")
    metadata |= {"location": "+48.8577+002.2950/", "creation_time": "2019-05-06T07:08:09Z"}
    path = clips.write(tmp_path / "SECRET.mov", clips.scene(0, 6), sound="aac", metadata=metadata)
    assert b"SECRET" in path.read_bytes() and b"+48.8577" in path.read_bytes()
    output = paint_video(path, output=tmp_path / f"out{kind}").path
    data = (output if kind else output / "00000.png").read_bytes()
    assert b"SECRET" not in data and b"48.8577" not in data
    if kind:
        with av.open(str(output)) as movie:
            assert not any({"location", "creation_time"} & set(each.metadata) for each in (movie, *movie.streams))


@pytest.mark.parametrize("kind", KINDS[:3])
@pytest.mark.parametrize("tags", [(1, 1, 1, 1), (6, 1, 6, 6), (5, 2, 1, 13)])
def test_colours_and_their_tags_are_kept(clips, tmp_path, kind, tags):
    names = "colorspace", "color_range", "color_primaries", "color_trc"
    path = clips.write(tmp_path / "in.mp4", clips.scene(0, 6), tags=dict(zip(names, tags, strict=True)))
    output = paint_video(path, output=tmp_path / f"out{kind}").path
    assert clips.error(clips.read(output)[0], 255 - clips.read(path)[0]) < 3.5
    with av.open(str(output)) as movie:
        frame = next(movie.decode(video=0))
    found = [getattr(frame, name) for name in names]
    assert found[1:] == list(tags[1:]) and found[0] in ((1,) if tags[0] == 1 else (5, 6))  # 5 and 6 are one matrix


def test_a_turned_clip_with_wide_pixels_is_shown_as_it_was(clips, tmp_path):
    frames = clips.scene(0, 3)
    path = clips.write(tmp_path / "in.mp4", frames, turn=(90,), sample_aspect_ratio=Fraction(2))
    output = paint_video(path, output=tmp_path / "out.mp4").path
    with av.open(str(output)) as movie:
        assert (next(movie.decode(video=0)).rotation, movie.streams.video[0].sample_aspect_ratio) == (0, 1)
    assert clips.error(clips.read(output)[0][0], 255 - np.rot90(cv2.resize(frames[0], (128, 48)))) < 5


def test_an_even_size_gives_plain_h264(clips, tmp_path):
    video = paint_video(write_folder(tmp_path / "in", clips.scene(0, 2, (37, 51))), output=tmp_path / "a.mp4", size=40)
    with av.open(str(video.path)) as movie:
        stream = movie.streams.video[0]
        assert (stream.cctx.codec.name, stream.cctx.pix_fmt, stream.cctx.width, stream.cctx.height) == (
            "h264",
            "yuv420p",
            40,
            28,
        )


@pytest.mark.parametrize("kind", [".mp4", ".webm"])
def test_grain_survives_and_does_not_pulse_at_joins(clips, tmp_path, kind):
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(128, 30, (96, 160)), (0, 0), 0.8).astype(np.uint8)
    frames = np.stack([np.dstack([grain[:, number : number + 128]] * 3) for number in range(20)])
    output = paint_video(write_folder(tmp_path / "in", frames), output=tmp_path / f"out{kind}").path
    found, given = (np.diff(each.astype(float), axis=2).std(axis=(1, 2, 3)) for each in (clips.read(output)[0], frames))
    assert (found / given).min() > 0.95 and np.abs(np.diff(found / given)).max() < 0.02


def test_what_is_still_in_a_gif_does_not_flicker(clips, tmp_path):
    frames = clips.scene(0, 1).repeat(12, axis=0)
    frames[:, :, 44:] = [clips.scene(seed, 1, (48, 20))[0] // (1 + seed % 3) for seed in range(12)]
    found = read_gif(paint_video(write_folder(tmp_path / "in", frames), output=tmp_path / "a.gif").path)[0]
    assert (found[:, :, :44] == found[0, :, :44]).all() and len(np.unique(found.reshape(-1, 4), axis=0)) <= 255


@pytest.mark.parametrize("loop", [None, 0, 2])
def test_a_gif_loops_as_it_did(clips, tmp_path, loop):
    first, *rest = map(Image.fromarray, clips.scene(0, 3))
    first.save(tmp_path / "in.gif", save_all=True, append_images=rest, **({} if loop is None else {"loop": loop}))
    with Image.open(paint_video(tmp_path / "in.gif", output=tmp_path / "out.gif").path) as gif:
        assert gif.info.get("loop") == loop


@pytest.mark.parametrize(("source", "kind"), list(itertools.product([".gif", ""], [".gif", "", ".mp4"])))
def test_transparency_is_carried_or_else_made_white(clips, write_any, tmp_path, recwarn, source, kind):
    frames = np.concatenate([clips.scene(0, 8), np.full((8, 48, 64, 1), 255, np.uint8)], axis=-1)
    for number in range(8):
        frames[number, :, 4 * number : 4 * number + 20, 3] = 0
    output = paint_video(write_any(tmp_path / f"in{source}", frames), output=tmp_path / f"out{kind}").path
    if kind == ".mp4":
        assert clips.read(output)[0][frames[..., 3] == 0].mean() > 248
        assert any("white background" in str(note.message) for note in recwarn)
    else:
        assert np.array_equal((read_gif(output)[0] if kind else read_folder(output))[..., 3], frames[..., 3])


@pytest.mark.parametrize("kind", [".png", "", ".mp4", ".gif"])
def test_black_in_a_mask_comes_back_untouched(clips, write_any, tmp_path, kind):
    frames, mattes = clips.scene(0, 12), np.zeros((12, 48, 64, 3), np.uint8)
    for number in range(12):
        mattes[number, :, 20 + number * (kind != ".png") :] = 255
    if kind == ".png":
        Image.fromarray(mattes[0]).save(tmp_path / "mask.png")
    else:
        write_any(tmp_path / f"mask{kind}", mattes)
    paint_video(write_folder(tmp_path / "in", frames), output=tmp_path / "out", mask=tmp_path / f"mask{kind}")
    assert np.array_equal(read_folder(tmp_path / "out"), np.where(mattes, 255 - frames, frames))


def test_grey_in_a_mask_blends_at_any_size(clips, tmp_path):
    path = write_folder(tmp_path / "in", np.full((2, 48, 64, 3), 55, np.uint8))
    paint_video(path, output=tmp_path / "out", mask=np.full((12, 16), 0.2), size=128)
    assert np.array_equal(read_folder(tmp_path / "out"), np.full((2, 96, 128, 3), 84))


@pytest.mark.parametrize(
    ("shape", "cause"), [((3, 48, 64), "has 3 frames, but clip .* has 4"), ((4, 48, 48), "not the shape of clip")]
)
def test_mattes_must_fit_the_clip(clips, tmp_path, shape, cause):
    mask = write_folder(tmp_path / "mask", np.full(shape, 255, np.uint8))
    with pytest.raises(GpustyleError, match=cause):
        paint_video(write_folder(tmp_path / "in", clips.scene(0, 4)), output=tmp_path / "a.mp4", mask=mask)


PLAY = """async source => {
    const video = Object.assign(document.createElement("video"), {src: source, muted: true});
    await new Promise((ended, failed) => {
        Object.assign(video, {onended: ended, onerror: () => failed(video.error.message)}).play();
    });
    const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight).getContext("2d");
    canvas.drawImage(video, 0, 0);
    return [video.videoHeight, video.videoWidth, [...canvas.getImageData(20, 20, 1, 1).data]];
}"""


@pytest.mark.parametrize("name", ["a.mp4", "a.webm"])
@pytest.mark.parametrize("size", [(48, 64), (37, 51)])
def test_a_browser_plays_it_to_the_end_in_the_right_colours(clips, browser, tmp_path, name, size):
    frames = np.full((12, *size, 3), (40, 190, 90), np.uint8)
    path = clips.write(tmp_path / "in.mov", frames, layout="yuv444p", sound="pcm_s16le")
    data = base64.b64encode(paint_video(path, output=tmp_path / name).path.read_bytes()).decode()
    with browser.new_page() as page:
        *shown, colour = page.evaluate(PLAY, f"data:video/{name[2:]};base64,{data}")
    assert tuple(shown) == size and np.abs(np.array(colour[:3]) - (215, 65, 165)).max() <= 4
