"""Remake the pictures of the README and docs/painting.md from configs/gallery.

Usage: .venv/bin/python scripts/gallery.py [NAME ...]
"""

import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw

from gpustyle.experiments.config import Experiment, read_experiment
from gpustyle.experiments.folder import Folder
from gpustyle.experiments.run import Run
from gpustyle.experiments.runner import run_experiment

ROOT = Path(__file__).parents[1]
WIDTH, GAP, CAPTION = 1400, 8, 30


def main() -> None:
    for config in sorted((ROOT / "configs/gallery").glob("*.toml")):
        if sys.argv[1:] and config.stem not in sys.argv[1:]:
            continue
        print(config.stem)
        experiment = read_experiment(config, {"device": "cpu"})
        with tempfile.TemporaryDirectory() as scratch:
            records = run_experiment(experiment, Folder(Path(scratch))).records
            if errors := [record["error"] for record in records if record["status"] != "done"]:
                sys.exit(errors[0])
            pictures = [Image.open(Path(scratch, record["image"])).convert("RGB") for record in records]
        captions = [caption(experiment, run) for run in experiment.runs]
        if config.stem == "hero":
            figure = equation(experiment.runs[0], pictures[0])
        elif config.stem == "guide":
            figure = stacked([row(scribbles(experiment.runs[1])), row(pictures, captions)])
        elif config.stem == "size":
            figure = stacked([row(pictures, captions), row(list(map(close_up, pictures)))])
        else:
            figure = row(pictures, captions)
        figure.save(ROOT / "docs/images" / f"{config.stem}.jpg", quality=78, optimize=True)


def caption(experiment: Experiment, run: Run) -> str:
    axis = next(axis for axis, values in experiment.axes.items() if len(values) > 1 or len(experiment.runs) == 1)
    return f"{axis} = {run.position[axis]}" if axis in run.varied else str(run.position[axis])


def row(pictures: list[Image.Image], captions: list[str] | None = None, gap: int = GAP) -> Image.Image:
    """Side by side, at one height."""
    aspects = [picture.width / picture.height for picture in pictures]
    height = min(int((WIDTH - gap * (len(pictures) - 1)) / sum(aspects)), 560)
    widths = [int(height * aspect) for aspect in aspects]
    figure = Image.new("RGB", (sum(widths) + gap * (len(widths) - 1), height + CAPTION * bool(captions)), "white")
    for number, picture in enumerate(pictures):
        left = sum(widths[:number]) + gap * number
        figure.paste(picture.resize((widths[number], height), Image.Resampling.LANCZOS), (left, 0))
        if captions:
            ImageDraw.Draw(figure).text((left, height + 5), captions[number], "black", font_size=18)
    return figure


def stacked(rows: list[Image.Image], gap: int = GAP) -> Image.Image:
    width = min(each.width for each in rows)
    rows = [each.resize((width, each.height * width // each.width), Image.Resampling.LANCZOS) for each in rows]
    figure, top = Image.new("RGB", (width, sum(each.height + gap for each in rows) - gap), "white"), 0
    for each in rows:
        figure.paste(each, (0, top))
        top += each.height + gap
    return figure


def scribbles(run: Run) -> list[Image.Image]:
    """Each guide over its picture."""
    pictures = (Image.open(path).convert("RGBA") for path in run.paths("photo", "painting")[::-1])
    pairs = zip(pictures, map(Image.open, run.paths("guide")), strict=True)
    return [Image.alpha_composite(picture, guide.resize(picture.size)).convert("RGB") for picture, guide in pairs]


def close_up(picture: Image.Image) -> Image.Image:
    """The same part of each, whatever its size."""
    box = 0.4 * picture.width, 0.18 * picture.height, 0.56 * picture.width, 0.34 * picture.height
    return picture.resize((600, 600 * picture.height // picture.width), Image.Resampling.LANCZOS, box)


def equation(run: Run, result: Image.Image) -> Image.Image:
    """Photo + painting = result."""
    photo, painting = (Image.open(path).convert("RGB") for path in run.paths("photo", "painting"))
    plus, equals = Image.new("RGB", (400, 56), "white"), Image.new("RGB", (56, 560), "white")
    for sign, text in (plus, "+"), (equals, "="):
        ImageDraw.Draw(sign).text((sign.width / 2, sign.height / 2), text, "black", anchor="mm", font_size=52)
    return row([stacked([photo, plus, painting], 0), equals, result], gap=0)


if __name__ == "__main__":
    main()
