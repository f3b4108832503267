"""Run the shipped configs, and remake the figures and tables of docs/experiments.md from their results.

Usage: .venv/bin/python scripts/experiment_figures.py    (needs the dev extra, and chromium on the PATH)
"""

import re
import shutil
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gallery import row, stacked
from PIL import Image
from playwright.sync_api import sync_playwright

from gpustyle.experiments.config import Experiment, read_experiment
from gpustyle.experiments.folder import Folder, Record
from gpustyle.experiments.runner import run_experiment

ROOT = Path(__file__).parents[1]
PAGES, FIGURES = [ROOT / "docs/experiments.md", ROOT / "docs/method.md"], ROOT / "docs/images"
FIGURE_WIDTH = 1200
# Each config, and the axes that get a table of mean scores.
CONFIGS = {
    "figure2": ["variant"],
    "figures7_8": [],
    "ablation": ["variant"],
    "look_ablation": ["variant"],
    "paget_table": ["order", "window"],
}


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("the screenshot of the report needs chromium on the PATH")
    with tempfile.TemporaryDirectory() as scratch:
        for name, axes in CONFIGS.items():
            experiment, folder, records = run(name, Path(scratch))
            save_figure(first_photo(experiment, folder, records) if name == "look_ablation" else folder.sheet, name)
            block = rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
            for page in PAGES:
                text = re.sub(block, score_table(experiment, records, axes), page.read_text("utf-8"), flags=re.DOTALL)
                page.write_text(text, "utf-8")
        screenshot = Path(scratch, "report.png")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
            )
            tab = browser.new_page(viewport={"width": FIGURE_WIDTH, "height": 720})
            tab.goto(run("strokes", Path(scratch))[1].report.as_uri(), wait_until="networkidle")
            tab.screenshot(path=screenshot)
        save_figure(screenshot, "report")


def run(name: str, scratch: Path) -> tuple[Experiment, Folder, list[Record]]:
    print(name)
    experiment, folder = read_experiment(ROOT / "configs" / f"{name}.toml", {"device": "cpu"}), Folder(scratch / name)
    records = run_experiment(experiment, folder).records
    if errors := [record["error"] for record in records if record["status"] != "done"]:
        sys.exit(errors[0])
    return experiment, folder, records


def first_photo(experiment: Experiment, folder: Folder, records: Sequence[Record]) -> Path:
    """Its variants, three to a row. On a contact sheet they would be too small to show their strokes."""
    names, path = experiment.axes["variant"], folder.root / "variants.png"
    pictures = [Image.open(folder.root / record["image"]).crop((256, 0, 1024, 480)) for record in records]
    stacked([row(pictures[start : start + 3], names[start : start + 3]) for start in range(0, len(names), 3)]).save(
        path
    )
    return path


def save_figure(source: Path, name: str) -> None:
    FIGURES.mkdir(exist_ok=True)
    with Image.open(source) as figure:
        figure.thumbnail((FIGURE_WIDTH, FIGURE_WIDTH), Image.Resampling.LANCZOS)
        figure.convert("RGB").save(FIGURES / f"experiment_{name}.jpg", quality=70, optimize=True)


def score_table(experiment: Experiment, records: Sequence[Record], axes: Sequence[str]) -> str:
    names = list(records[0]["scores"])

    def cells(title: str, scores: Sequence[dict[str, float]]) -> list[str]:
        return [title, *(f"{statistics.fmean(each[name] for each in scores):.3f}" for name in names)]

    rows = [["", *names], ["---"] * (len(names) + 1)]
    for axis in axes:
        for label in experiment.axes[axis]:
            pairs = zip(experiment.runs, records, strict=True)
            scores = [record["scores"] for run, record in pairs if run.position[axis] == label]
            rows.append(cells(label if axis == "variant" else f"{axis} {label}", scores))
    rows.append(cells("*baseline*", [record["baseline"] for record in records]))
    return "".join(f"| {' | '.join(each)} |\n" for each in rows)


if __name__ == "__main__":
    main()
