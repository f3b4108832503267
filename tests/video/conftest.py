"""Clips made with PyAV, and a painter that costs nothing, for the tests of everything around the painting."""

import io
from fractions import Fraction
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
import torch

from gpustyle.video import job, run
from gpustyle.video.clip import Clip
from gpustyle.video.paint import Span
from gpustyle.video.read import open_reader


def scene(seed, count, size=(48, 64), speed=1):
    """Smooth blobs that drift to the left, [count, H, W, 3]."""
    height, width = size[0], size[1] + speed * count
    coarse = np.random.default_rng(seed).integers(40, 216, (height // 12 + 2, width // 12 + 2, 3), np.uint8)
    wide = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    return np.stack([wide[:, speed * number :][:, : size[1]] for number in range(count)])


def write_movie(
    path, frames, codec="libx264", layout="yuv420p", options=None, times=None, sound=None, tags=None, **details
):
    """`frames` are RGB, or are `VideoFrame`s as stored. `times` are in ms, and `sound` codes a beep at 0.2 s."""
    options = options or ({"crf": "8", "preset": "faster"} if codec == "libx264" else {"crf": "8", "b": "0"})
    turn, metadata = details.pop("turn", None), details.pop("metadata", {})
    with av.open(str(path), "w", container_options=details.pop("container", {})) as movie:
        stream = movie.add_stream(codec, 25, dict(options), time_base=Fraction(1, 1000))
        frames = [
            av.VideoFrame.from_ndarray(np.ascontiguousarray(f)) if isinstance(f, np.ndarray) else f for f in frames
        ]
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt, stream.cctx.thread_count = (
            frames[0].width,
            frames[0].height,
            layout,
            1,
        )
        for name, value in (details | (tags or {})).items():
            setattr(stream.cctx, name, value)
        if turn:
            stream.set_display_rotation(*turn)
        track = movie.add_stream(sound, 48_000, layout="mono") if sound else None
        for holder in movie, *movie.streams:
            holder.metadata.update(metadata)
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base = times[number] if times else 40 * number, Fraction(1, 1000)
            movie.mux(stream.encode(frame))
        movie.mux(stream.encode(None))
        if track:
            seconds = np.arange(48 * 40 * len(frames)) / 48_000
            beep = (0.5 * np.sin(2 * np.pi * 1000 * seconds) * (seconds >= 0.2)).astype(np.float32)
            samples = av.AudioFrame.from_ndarray(beep[None], "flt", "mono")
            samples.rate, samples.pts, samples.time_base = 48_000, 0, Fraction(1, 48_000)
            movie.mux(track.encode(samples) + track.encode(None))
    return path


def read_movie(path):
    """The frames as FFmpeg converts them, and their times in seconds."""
    with av.open(io.BytesIO(path.read_bytes())) as movie:
        frames = list(movie.decode(video=0))
    method = av.video.reformatter.Interpolation
    exact = method.BICUBIC | method.ACCURATE_RND | method.FULL_CHR_H_INT
    pixels = [frame.to_ndarray(format="rgb24", interpolation=exact) for frame in frames]
    return np.stack(pixels), [frame.pts * frame.time_base for frame in frames]


@pytest.fixture
def clips():
    def opened(path):
        return Clip(open_reader(path, "clip"), lambda done: None)

    def error(a, b):
        return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()

    return SimpleNamespace(scene=scene, write=write_movie, read=read_movie, open=opened, error=error)


@pytest.fixture
def negative(monkeypatch):
    """Paints each frame as its negative, five to a span. It lists what it paints, and stops at `fails_at`."""

    class Negative:
        painted, fails_at = [], None

        def __init__(self, clip, paintings, settings):
            self.clip, scale = clip, (settings.size or max(clip.size)) / max(clip.size)
            self.size = tuple(round(side * scale) for side in clip.size)

        def paint(self, shot, scratch, checkpoint, progress):
            for start in range(int(checkpoint["next"]) if checkpoint else 0, len(shot), 5):
                numbers = shot[start : start + 5]
                if self.fails_at in numbers:
                    raise KeyboardInterrupt
                self.painted.extend(numbers)
                frames = [cv2.resize(255 - frame, self.size[::-1]) for frame in self.clip.frames(numbers)]
                progress((start + len(numbers)) / len(shot))
                yield Span(list(map(torch.from_numpy, frames)), {"next": torch.tensor(start + 5)}.copy)

    for module in run, job:
        monkeypatch.setattr(module, "ShotPainter", Negative)
    return Negative
