"""A clip gives the frames that a player shows, in any order, and a bad one is refused."""

import itertools
import random
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from gpustyle import GpustyleError
from gpustyle.video import clip as clip_module

CODINGS = {
    "b-frames.mp4": ("libx264", {"x264-params": "keyint=12:bframes=3"}),
    "open-groups.mp4": ("libx264", {"x264-params": "keyint=12:bframes=3:open-gop=1:b-adapt=0"}),
    "gradual-refresh.mp4": ("libx264", {"x264-params": "keyint=12:intra-refresh=1"}),
    "hevc.mov": ("libx265", {"x265-params": "keyint=12:log-level=none:pools=none", "preset": "ultrafast"}),
    "vp9.webm": ("libvpx-vp9", {"g": "12", "deadline": "realtime"}),
    "h264.mkv": ("libx264", {"x264-params": "keyint=12"}),
    "old.avi": ("mpeg4", {"g": "12", "bf": "2"}),
}
COLOURS = np.array([[200, 40, 40], [40, 180, 60], [50, 70, 210], [230, 230, 230], [20, 20, 20]])


def all_of(clip):
    return np.stack(list(clip.frames(range(len(clip)))))


def save_animation(path, frames, **options):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, **options)
    return path


def flat_frames(colours, weights, full_range, bits=8, size=(16, 16)):
    """Y'CbCr by the standards' own formula. `colours` are 0..1, and `weights` are those of red and blue."""
    for red, green, blue in colours:
        luma = weights[0] * red + (1 - sum(weights)) * green + weights[1] * blue
        values = np.array([luma, (blue - luma) / (2 - 2 * weights[1]), (red - luma) / (2 - 2 * weights[0])])
        codes = values * 255 + [0, 128, 128] if full_range else values * [219, 224, 224] + [16, 128, 128]
        planes = np.tile((codes * 2 ** (bits - 8)).round()[:, None, None], (1, *size))
        if bits == 8:
            yield av.VideoFrame.from_ndarray(planes.astype(np.uint8), "yuv444p")
        else:
            frame = av.VideoFrame(*size[::-1], "yuv444p10le")
            for plane, code in zip(frame.planes, planes[:, 0, 0], strict=True):
                plane.update(np.full(plane.buffer_size // 2, code, np.uint16))
            yield frame


@pytest.mark.parametrize("name", [*CODINGS, "animation.gif"])
def test_any_range_gives_exactly_the_frames_of_a_straight_read(clips, tmp_path, monkeypatch, name):
    monkeypatch.setattr(clip_module, "REVERSING_BYTES", 7 * 48 * 64 * 3)
    path, frames = tmp_path / name, clips.scene(0, 50)
    if name in CODINGS:
        clips.write(path, frames, CODINGS[name][0], options=CODINGS[name][1])
    else:
        save_animation(path, frames, duration=40)
    clip, (expected, _) = clips.open(path), clips.read(path)
    assert (len(clip), clip.size, round(clip.rate)) == (50, (48, 64), 25)
    assert np.array_equal(all_of(clip), expected)
    choose = random.Random(0)
    for _ in range(12):
        steps = choose.choices([1, 2, 7, 20, -1, -3, -15], k=2)
        ranges = [range(50)[choose.randrange(50) :: step][: choose.randrange(30)] for step in steps]
        found = list(itertools.zip_longest(*map(clip.frames, ranges)))  # both are open at once
        for column, numbers in enumerate(ranges):
            got = [row[column] for row in found if row[column] is not None]
            assert len(got) == len(numbers) and all(frame.flags.c_contiguous for frame in got)
            assert all(map(np.array_equal, got, expected[list(numbers)]))


def test_a_late_frame_is_reached_by_seeking_and_the_next_by_carrying_on(clips, tmp_path, monkeypatch):
    clip = clips.open(clips.write(tmp_path / "a.mp4", clips.scene(0, 100), options={"g": "20", "sc_threshold": "0"}))
    entries, decode = [], clip.reader.decode
    monkeypatch.setattr(clip.reader, "decode", lambda entry, survey: entries.append(entry) or decode(entry, survey))
    for numbers in range(85, 88), range(88, 90), range(92, 95):
        list(clip.frames(numbers))
    assert [entry for entry in entries if entry] == [80]


def test_going_backwards_holds_a_bounded_number_of_frames(clips, tmp_path, monkeypatch):
    frame_bytes = 96 * 128 * 3
    monkeypatch.setattr(clip_module, "REVERSING_BYTES", 10 * frame_bytes)
    clip = clips.open(save_animation(tmp_path / "a.png", clips.scene(0, 60, (96, 128)), duration=40))
    tracemalloc.start()
    assert sum(1 for _ in clip.frames(range(60)[::-1])) == 60
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * frame_bytes


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_frames_come_upright(clips, tmp_path, degrees, is_mirrored):
    frames = clips.scene(1, 2)
    clip = clips.open(clips.write(tmp_path / "a.mp4", frames, turn=(degrees, is_mirrored)))
    shown = np.rot90(frames, degrees // 90, axes=(1, 2))[:, :, :: -1 if is_mirrored else 1]
    assert clip.size == shown.shape[1:3]
    assert clips.error(all_of(clip), shown) < 4


@pytest.mark.parametrize(("aspect", "size"), [(Fraction(3, 2), (48, 96)), (Fraction(3, 4), (64, 64))])
def test_pixels_come_square(clips, tmp_path, aspect, size):
    clip = clips.open(clips.write(tmp_path / "a.mp4", clips.scene(1, 2), sample_aspect_ratio=aspect))
    assert clip.size == all_of(clip).shape[1:3] == size


BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)


@pytest.mark.parametrize(
    ("matrix", "weights", "size"),
    [(1, BT709, (16, 16)), (6, BT601, (16, 1280)), (2, BT601, (16, 16)), (2, BT709, (16, 1280))],
)
@pytest.mark.parametrize("full_range", [False, True])
def test_colours_follow_the_tags_or_else_the_size(clips, tmp_path, matrix, weights, size, full_range):
    frames = flat_frames(COLOURS / 255, weights, full_range, size=size)
    tags = {"colorspace": matrix, "color_range": 1 + full_range}
    clip = clips.open(clips.write(tmp_path / "a.mp4", frames, layout="yuv444p", options={"qp": "0"}, tags=tags))
    assert np.abs(all_of(clip)[:, 8, 8] - COLOURS).max() <= 2


def test_a_wide_gamut_is_converted(clips, tmp_path):
    # Display P3's values for the sRGB colours (255, 0, 0) and (51, 153, 102).
    frames = flat_frames([(0.9175, 0.2003, 0.1386), (0.3204, 0.5922, 0.4165)], BT709, False)
    tags = {"colorspace": 1, "color_primaries": 12, "color_trc": 13}
    clip = clips.open(clips.write(tmp_path / "a.mov", frames, layout="yuv444p", options={"qp": "0"}, tags=tags))
    assert np.abs(all_of(clip)[:, 8, 8] - np.array([(255, 0, 0), (51, 153, 102)])).max() <= 8


@pytest.mark.parametrize(("curve", "grey", "white", "peak"), [(16, 0.38, 0.58, 0.75), (18, 0.38, 0.75, 1.0)])
def test_hdr_is_tone_mapped(clips, tmp_path, curve, grey, white, peak):
    """The signals are BT.2408's for a grey card (26 nits) and for white (203 nits), and then 1000 nits."""
    frames = flat_frames([[0] * 3, [grey] * 3, [white] * 3, [peak] * 3, [white, grey, grey]], BT2020, False, bits=10)
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": curve}
    path = clips.write(tmp_path / "a.mov", frames, layout="yuv444p10le", options={"qp": "0"}, tags=tags)
    with pytest.warns(UserWarning, match="is HDR, and is tone-mapped"):
        black, grey, white, peak, red = all_of(clips.open(path))[:, 8, 8].astype(int)
    assert black.max() == 0 and np.abs(grey - 100).max() <= 3  # 26 / 203 in sRGB
    assert 215 < white.min() <= white.max() < peak.min() - 15 and np.ptp(peak) <= 2
    assert red[0] > 220 and red[1:].max() < 90


def test_a_folder_is_read_in_natural_order_whatever_its_formats(clips, tmp_path):
    for name, level in ("shot_10.png", 200), ("Shot_2.tif", 20), ("shot_9.bmp", 90):
        Image.new("L" if level == 90 else "RGB", (9, 7), level if level == 90 else (level,) * 3).save(tmp_path / name)
    Image.fromarray(np.full((7, 9), 250 * 257, np.uint16)).save(tmp_path / "shot_100.png")
    for other in "notes.txt", "._shot_1.png":
        (tmp_path / other).write_text("not a frame")
    frames = all_of(clips.open(tmp_path))
    assert frames.shape == (4, 7, 9, 3) and frames[:, 0, 0, 1].tolist() == [20, 90, 200, 250]


def test_a_frame_of_another_size_is_named(clips, tmp_path):
    for number, width in enumerate([8, 8, 9]):
        Image.new("RGB", (width, 8)).save(tmp_path / f"{number}.png")
    with pytest.raises(GpustyleError, match=r"2\.png in clip .* is 9 x 8, but 0\.png is 8 x 8"):
        clips.open(tmp_path)


def test_what_is_erased_takes_the_colours_near_it(clips, tmp_path):
    pixels = np.full((32, 32, 4), (200, 100, 50, 255), np.uint8)
    pixels[:, 16:] = 0, 255, 0, 0
    Image.fromarray(pixels).save(tmp_path / "0.png")
    assert np.abs(all_of(clips.open(tmp_path))[:, :, :24] - np.array([200, 100, 50])).max() <= 1


@pytest.mark.parametrize("name", ["index-last.mp4", "index-first.mp4", "a.webm", "a.avi", "a.gif", "a.png", "a.webp"])
def test_a_clip_that_is_cut_short_anywhere_is_refused(clips, tmp_path, name):
    path, frames = tmp_path / name, clips.scene(2, 40)
    if name.endswith("mp4"):
        clips.write(path, frames, sound="aac", container={"movflags": "faststart"} if "first" in name else {})
    elif name.endswith("webm"):
        clips.write(path, frames, "libvpx-vp9", options={"deadline": "realtime", "g": "1"}, sound="libopus")
    elif name.endswith("avi"):
        clips.write(path, frames, "mpeg4", options={"g": "1"})
    else:
        save_animation(path, frames, duration=40)
    whole = path.read_bytes()
    assert len(clips.open(path)) == 40
    ends = [int(share * len(whole)) for share in (0.001, 0.1, 0.3, 0.5, 0.75, 0.9)]
    if "first" in name:
        with av.open(str(path)) as movie:
            ends += [packet.pos for packet in movie.demux(video=0) if packet.size][-3:]  # between two frames
    for end in ends:
        path.write_bytes(whole[:end])
        with pytest.raises(GpustyleError, match=r"cannot read clip .*damaged"):
            clips.open(path)


def test_a_webm_that_was_recorded_live_is_whole(clips, tmp_path):
    path = clips.write(tmp_path / "a.webm", clips.scene(0, 9), "libvpx-vp9", container={"live": "1"})
    assert len(clips.open(path)) == 9


def test_damage_in_the_middle_is_refused_with_its_place(clips, tmp_path):
    path = clips.write(tmp_path / "a.mp4", clips.scene(2, 60, speed=3))
    with av.open(str(path)) as movie:
        packet = max(list(movie.demux())[25:35], key=lambda packet: packet.size)
    data = bytearray(path.read_bytes())
    data[packet.pos + 12 : packet.pos + packet.size] = random.Random(0).randbytes(packet.size - 12)
    path.write_bytes(data)
    with pytest.raises(GpustyleError, match=r"damaged or cut short, near frame [23]\d"):
        clips.open(path)


def test_what_is_no_clip_is_refused(clips, tmp_path):
    real = clips.write(tmp_path / "real.mp4", clips.scene(0, 2))
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "empty").mkdir()
    (tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile {real.name}\n")
    for name in "still.jpg", "still.png":
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    causes = {
        "missing.mp4": "No such file",
        "empty.mp4": "is empty",
        "empty": "holds no pictures",
        "list.mp4": "not an MP4",
        "still.jpg": "gpustyle stylize",
        "still.png": "gpustyle stylize",
    }
    for name, cause in causes.items():
        with pytest.raises(GpustyleError, match=cause):
            clips.open(tmp_path / name)


def test_a_clip_that_changes_while_in_use_is_refused(clips, tmp_path):
    clip = clips.open(path := clips.write(tmp_path / "a.mp4", clips.scene(0, 5)))
    clips.write(path, clips.scene(1, 5))
    with pytest.raises(GpustyleError, match="changed while it was in use"):
        all_of(clip)


def test_a_title_that_is_not_utf8_is_no_obstacle(clips, tmp_path):
    path = clips.write(tmp_path / "a.mp4", clips.scene(0, 3), metadata={"title": "cafe!", "handler_name": "cafe!"})
    path.write_bytes(path.read_bytes().replace(b"cafe!", b"caf\xe9!"))
    assert len(clips.open(path)) == 3
