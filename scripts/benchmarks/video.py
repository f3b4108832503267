"""Clips of several kinds and sizes, as whole processes."""

from collections.abc import Iterable
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

import gpustyle
from benchmarks.bench import Bench, Rows, duration, gigabytes

USUAL = 960, 540


def clips(bench: Bench) -> Rows:
    with av.open(str(bench.clip)) as movie:
        frames = [frame.to_ndarray(format="rgb24") for frame in movie.decode(video=0)][:100]
    usual, last = _encoded(bench, "usual", frames, USUAL), len(frames) - 1
    for number in 0, last:
        gpustyle.stylize(frames[number], bench.painting, seed=number).save(bench.scratch / f"key{number}.png")
    keyframes = [["--keyframe", number, f"key{number}.png"] for number in (0, last)]
    wide = np.asarray(Image.open(bench.photo).convert("RGB").resize((USUAL[0] * 4, USUAL[0] * 3)))
    pan = [wide[1600:2140, 28 * number :][:, : USUAL[0]] for number in range(100)]
    for case, clip, count, flags in (
        ("960 x 540", usual, len(frames), []),
        ("960 x 540, fast", usual, len(frames), ["--preset", "fast"]),
        ("960 x 540, to GIF", usual, len(frames), ["-o", "out.gif"]),
        ("960 x 540, one keyframe", usual, len(frames), keyframes[0]),
        ("960 x 540, between two keyframes", usual, len(frames), [*keyframes[0], *keyframes[1]]),
        ("960 x 540, a pan of 28 pixels a frame", _encoded(bench, "pan", pan, USUAL), len(pan), []),
        (
            "960 x 540, four times as long",
            _encoded(bench, "long", (frames + frames[::-1]) * 2, USUAL),
            4 * len(frames),
            [],
        ),
        ("1920 x 1080", _encoded(bench, "hd", frames, (1920, 1080)), len(frames), []),
        ("3840 x 2160", _encoded(bench, "uhd", frames[:25], (3840, 2160)), len(frames[:25]), []),
    ):
        seconds, peak = bench.command("video", clip, bench.painting, "-o", "out.mp4", *flags, once=True)
        cells = str(count), duration(seconds), f"{count / seconds:.1f}", gigabytes(peak)
        yield dict(zip(("Clip", "Frames", "Time", "Frames a second", "Peak"), (case, *cells), strict=True))


def _encoded(bench: Bench, name: str, frames: Iterable[np.ndarray], size: tuple[int, int]) -> Path:
    with av.open(str(path := bench.scratch / f"{name}.mp4"), "w") as movie:
        stream = movie.add_stream("libx264", 25, {"crf": "18", "preset": "veryfast"})
        stream.cctx.width, stream.cctx.height = size
        for frame in frames:
            movie.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.resize(frame, size).astype(np.uint8), "rgb24")))
        movie.mux(stream.encode(None))
    return path
