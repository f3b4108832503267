"""Analogies of several kinds and sizes."""

import functools
from pathlib import Path

import gpustyle
from benchmarks.bench import Bench, Rows, duration, gigabytes
from gpustyle.images import write_image
from gpustyle.images.picture import open_picture
from gpustyle.ops.sampling import blur, resize


def sizes(bench: Bench) -> Rows:
    """The example is the painting at 1 MP. A filter's guide is fine, and layouts' are smooth."""
    example = bench.resized(bench.painting, 1, ".png")
    for kind, megapixels in ("filter", 0.1), ("filter", 1), ("layout", 1), ("layout", 12):
        source, target = (_guide(bench, each, kind) for each in (example, bench.resized(bench.photo, megapixels)))
        seconds, peak = bench.command("analogy", example, "--guide", source, target, "-o", "out.png", once=True)
        warm = duration(bench.call(functools.partial(_made, bench, example, source, target))) if megapixels < 10 else ""
        yield {
            "Case": f"A {kind}, {megapixels} MP",
            "Command": duration(seconds),
            "Peak": gigabytes(peak),
            "Warm": warm,
        }


def _guide(bench: Bench, picture: Path, kind: str) -> Path:
    path, luma = bench.scratch / f"{picture.stem}_{kind}.png", open_picture(picture, "guide").read_luma(bench.device)
    write_image(luma if kind == "filter" else resize(blur(resize(luma, (24, 32))), luma.shape[1:]), path)
    return path


def _made(bench: Bench, example: Path, source: Path, target: Path) -> object:
    return gpustyle.analogy(example, [(source, target)], device=str(bench.device)).image
