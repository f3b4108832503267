"""A job resumes, loses nothing, and gives the same frames however it is run."""

import itertools
import resource
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import torch
from PIL import Image

from gpustyle import GpustyleError, paint_video, stylize
from gpustyle.bundled import DEFAULT
from gpustyle.cli.main import main
from gpustyle.video import job

QUICK = {"preset": "fast", "resolution": 64, "patches": 200, "device": "cpu"}
QUICK_FLAGS = [f"--{name}={value}" for name, value in QUICK.items()]


@pytest.fixture
def clip(clips, tmp_path, monkeypatch):
    """Shots of 8 and 32 frames, with a checkpoint after every 10."""
    monkeypatch.setattr(job, "PIECE_FRAMES", 10)
    return clips.write(tmp_path / "in.mp4", np.concatenate([clips.scene(0, 8), clips.scene(1, 32)]), sound="aac")


@pytest.fixture
def short_clip(clips, tmp_path):
    return clips.write(tmp_path / "in.mp4", np.concatenate([clips.scene(0, 3), clips.scene(1, 3)]))


@pytest.fixture
def painting(tmp_path):
    with Image.open(DEFAULT.path) as picture:
        picture.reduce(8).save(tmp_path / "painting.png")
    return tmp_path / "painting.png"


def contents(path):
    return {each.name: each.read_bytes() for each in path.iterdir()} if path.is_dir() else path.read_bytes()


def hidden(folder):
    return list(folder.rglob(".*"))


def interrupt(negative, frame, *arguments, **settings):
    negative.fails_at = frame
    with pytest.raises(KeyboardInterrupt):
        paint_video(*arguments, **settings)
    negative.fails_at, negative.painted = None, []


@pytest.mark.filterwarnings("ignore:.*hold the sound")
@pytest.mark.parametrize("kind", [".mp4", ".webm", ".gif", ""])
def test_a_stopped_job_keeps_the_earlier_output_and_resumes_to_the_same_bytes(clip, negative, tmp_path, kind):
    whole = contents(paint_video(clip, output=tmp_path / f"whole{kind}").path)
    earlier = contents(output := paint_video(clip, output=tmp_path / f"out{kind}", size=32).path)
    interrupt(negative, 35, clip, output=output)
    assert contents(output) == earlier

    shares = []
    video = paint_video(clip, output=output, progress=lambda activity, done: shares.append((activity, done)))
    assert (negative.painted, video.resumed) == (list(range(28, 40)), 28)
    assert contents(output) == whole and not hidden(tmp_path)
    assert [done for activity, done in shares if activity == "painting"] == pytest.approx([0, 5 / 12, 10 / 12, 1, 1])
    assert [activity for activity, _ in itertools.groupby(activity for activity, _ in shares)] == [
        *("reading", "painting", "saving")
    ]


@pytest.mark.parametrize("change", ["seed", "look", "clip", "painting", "mask", "keyframe", "frame", "memory"])
def test_work_is_reused_only_if_it_would_come_out_the_same(clips, clip, negative, tmp_path, change):
    for name in "painting", "mask", "keyframe":
        Image.new("RGB", (64, 48), "white").save(tmp_path / f"{name}.png")
    settings = {"output": tmp_path / "a.mp4", "mask": tmp_path / "mask.png", "keyframe": (3, tmp_path / "keyframe.png")}
    interrupt(negative, 35, clip, tmp_path / "painting.png", **settings)
    if change == "clip":
        clips.write(clip, np.concatenate([clips.scene(2, 8), clips.scene(1, 32)]), sound="aac")
    elif change in ("painting", "mask", "keyframe"):
        Image.new("RGB", (64, 48), "silver").save(tmp_path / f"{change}.png")
    else:
        others = {"seed": 1, "look": {"relief": 0.123}, "memory": "9GB"}
        settings |= {change: others[change]} if change in others else {"keyframe": (4, tmp_path / "keyframe.png")}
    paint_video(clip, tmp_path / "painting.png", **settings)
    assert len(negative.painted) == (12 if change == "memory" else 40) and not hidden(tmp_path)


@pytest.mark.filterwarnings("ignore:.*hold the sound")
def test_work_with_a_piece_missing_is_not_passed_off_as_whole(clip, negative, tmp_path):
    for output, piece in (tmp_path / "a.mp4", "*8"), (tmp_path / "frames", "*8.png"):
        interrupt(negative, 35, clip, output=output)
        min(tmp_path.glob(f".*/pieces/{piece}")).unlink()
        with pytest.raises(GpustyleError, match="run the same command again"):
            paint_video(clip, output=output)
        assert not output.exists()
        assert paint_video(clip, output=output).resumed == 0


def test_a_full_disk_is_named_and_loses_nothing(clip, negative, tmp_path):
    whole = contents(output := paint_video(clip, output=tmp_path / "a.mp4").path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for most_bytes in 500, len(whole) - 500:  # too few for a piece, and for the output
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, limits[1]))
        try:
            with pytest.raises(GpustyleError, match=r"cannot write .*too large"):
                paint_video(clip, output=output)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert contents(output) == whole
    assert paint_video(clip, output=output).resumed == 40


def test_a_folder_loses_only_the_frames_of_an_earlier_run(clips, short_clip, negative, tmp_path):
    output = paint_video(short_clip, output=tmp_path / "out").path
    (output / ".DS_Store").touch()
    paint_video(clips.write(tmp_path / "shorter.mp4", clips.scene(0, 2)), output=output)
    assert sorted(contents(output)) == [".DS_Store", "00000.png", "00001.png"]
    Image.new("RGB", (64, 48)).save(output / "00001.png")
    before = contents(output)
    with pytest.raises(GpustyleError, match=r"holds 00001\.png, which is not a frame from an earlier run"):
        paint_video(short_clip, output=output)
    assert contents(output) == before


def test_no_input_is_overwritten(short_clip, negative, tmp_path):
    frames = paint_video(short_clip, output=tmp_path / "frames").path
    matte = paint_video(short_clip, output=tmp_path / "matte.mp4").path
    (link := tmp_path / "link.mp4").symlink_to(short_clip)
    for source, output, settings in [
        (short_clip, short_clip, {}),
        (short_clip, link, {}),
        (short_clip, matte, {"mask": matte}),
        (frames, frames, {}),
        (short_clip, frames, {"keyframe": (0, frames / "00000.png")}),
    ]:
        with pytest.raises(GpustyleError, match=r"one of the inputs|holds an input"):
            paint_video(source, output=output, **settings)


def test_memory_does_not_grow_with_the_clips_length(clips, negative, tmp_path):
    def peak(count):
        path = clips.write(tmp_path / f"{count}.mp4", clips.scene(0, count, (96, 128)), options={"preset": "ultrafast"})
        tracemalloc.start()
        paint_video(path, output=tmp_path / "out.mp4")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(60) + 30 * 96 * 128 * 3 > peak(300)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-o a.avi", r"must end in one of \.mp4, \.mov, \.webm, \.gif"),
        ("--preset paper", "preset must be one of default, fast, not 'paper'"),
        ("--size 36in", "size must be a whole number"),
        ("--dpi 300", "unknown argument --dpi"),
        ("--fps 30", "fps is for a folder"),
        ("--keyframe 6 painting.png", "keyframe 6 is not in clip in.mp4, whose frames are 0 to 5"),
        ("--keyframe -1 painting.png", "counted from 0"),
        ("--keyframe painting.png 0", "frame must be a whole number"),
        ("--keyframe 1 painting.png --keyframe 1 painting.png", "frame 1 has 2 keyframes"),
        ("--keyframe 1 missing.png", "cannot read keyframe missing.png"),
        ("starry-nihgt", "did you mean the built-in starry-night"),
        ("--workers 0", "workers must be"),
    ],
)
def test_a_bad_command_gets_one_line_before_any_painting(short_clip, painting, negative, monkeypatch, flags, cause):
    monkeypatch.chdir(short_clip.parent)
    with pytest.raises(SystemExit, match=cause):
        main(["video", "in.mp4", "-o", "a.mp4", *flags.split()])
    assert not negative.painted and len(list(short_clip.parent.iterdir())) == 2


def test_any_number_of_keyframes_reach_the_painter_from_a_config(clip, painting, negative, tmp_path, monkeypatch):
    rows = ", ".join(f'[{frame}, "painting.png"]' for frame in range(40))
    (tmp_path / "look.toml").write_text(f"keyframe = [{rows}]")
    given, prepare = [], negative.__init__
    monkeypatch.setattr(negative, "__init__", lambda self, *each: given.append(each[2]) or prepare(self, *each))
    main(["video", str(clip), "-o", str(tmp_path / "a.mp4"), "--config", str(tmp_path / "look.toml")])
    assert [(frame, image.path) for frame, image in given[0].keyframe] == [(frame, painting) for frame in range(40)]


def test_stylize_points_to_video(clips, short_clip, painting, tmp_path):
    for path in short_clip, clips.write(tmp_path / "a.webm", clips.scene(0, 2), "libvpx-vp9"):
        with pytest.raises(GpustyleError, match="it is a video; paint it with gpustyle video"):
            stylize(path, painting)
    first, second = map(Image.fromarray, clips.scene(0, 2))
    first.save(tmp_path / "a.gif", save_all=True, append_images=[second])
    with pytest.warns(UserWarning, match="use gpustyle video"):
        stylize(tmp_path / "a.gif", painting, **QUICK)


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['av'] = None; from gpustyle import *; from gpustyle.cli.main import main; "
    code += "main('video a -o b'.split())"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert said.count("\n") == 1 and 'pip install ".[video]"' in said


def test_threads_workers_and_a_kill_change_nothing(short_clip, painting, tmp_path, capsys):
    """With the real painter."""
    command = ["video", str(short_clip), str(painting), *QUICK_FLAGS, "-o"]
    main([*command, str(tmp_path / "plain.mp4")])
    assert "64 x 48, 6 frames in 2 shots" in capsys.readouterr().err
    main([*command, str(tmp_path / "workers.mp4"), "--workers", "2"])
    assert "on 2 workers" in capsys.readouterr().err

    code = f"""
import glob, os, time, gpustyle

def die_in_the_second_shot(activity, done):
    while activity == "painting" and done > 0.5:
        if glob.glob({str(tmp_path)!r} + "/.*/*/3.checkpoint"):
            os._exit(9)
        time.sleep(0.01)

gpustyle.paint_video({str(short_clip)!r}, {str(painting)!r}, output={str(tmp_path / "killed.mp4")!r},
                     progress=die_in_the_second_shot, **{QUICK})
"""
    assert subprocess.run([sys.executable, "-c", code], timeout=600).returncode == 9
    torch.set_num_threads(3)
    try:
        main([*command, str(tmp_path / "killed.mp4")])
    finally:
        torch.set_num_threads(1)
    assert "(3 from an earlier run)" in capsys.readouterr().err and not hidden(tmp_path)
    assert contents(tmp_path / "plain.mp4") == contents(tmp_path / "workers.mp4") == contents(tmp_path / "killed.mp4")
