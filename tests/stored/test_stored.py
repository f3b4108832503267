"""What earlier versions wrote keeps opening. The files beside this are as those versions left them."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gpustyle import __version__
from gpustyle.cli.main import main
from gpustyle.experiments.config import read_experiment
from gpustyle.experiments.folder import Folder
from gpustyle.experiments.report import write_report
from gpustyle.experiments.table import write_table
from gpustyle.images.record import read_record


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("0.1.0"), tmp_path / "stored"))


def run(line):
    main(line.split())


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "output", "chosen"),
    [
        ("stylize cat.jpg starry_night.jpg", "painted.png", {"preset": "fast", "seed": 7, "candidates": 5}),
        ("stylize cat.jpg starry_night.jpg", "paper.jpg", {"preset": "paper", "patches": 500}),
        ("synthesize gravel.png", "texture.png", {"width": 56, "cyclic": True, "seed": 3, "feather": 2}),
    ],
)
def test_every_setting_of_an_output_is_used_again(command, output, chosen):
    run(f"{command} --config {output} -o again.png")
    old, new = read_record(output), read_record("again.png")
    assert (old["version"], new["version"]) == ("0.1.0", __version__)
    assert chosen.items() <= old["settings"].items() <= new["settings"].items()


def test_a_source_map_gives_its_texture():
    run("replay texture.npz gravel.png -o again.png")
    assert np.array_equal(Image.open("again.png"), Image.open("texture.png"))


def test_records_give_the_table_that_they_gave():
    experiment, folder, expected = read_experiment(Path("study.toml")), Folder(Path("study")), rows("study/results.csv")
    records = [json.loads((folder.records / f"{row['key']}.json").read_text()) for row in expected]
    for write in write_table, write_report:
        write(experiment, records, folder)
    assert rows(folder.table) == expected
    assert all(row["image"] in folder.report.read_text(encoding="utf-8") for row in expected)


def test_an_experiment_is_done_again_and_loses_nothing(capsys):
    before = contents("study")
    run("run study.toml -o study")
    assert "their report is now report-0.1.0.html" in capsys.readouterr().err
    after = contents("study")
    report = before.pop(Path("study/report.html"))
    for path, content in before.items():
        assert after[path if len(path.parts) > 2 else path.with_stem(f"{path.stem}-0.1.0")] == content
    kept = after[Path("study/report-0.1.0.html")]
    assert kept.replace(b"-0.1.0.", b".") == report
    assert re.findall(rb'<a href="([^"]+\.(?:csv|jpg))"', kept) == [b"results-0.1.0.csv", b"contact_sheet-0.1.0.jpg"]

    old, new = rows("study/results-0.1.0.csv"), rows("study/results.csv")
    assert [row["status"] for row in new] == ["done", "done"]
    assert not {row["image"] for row in old} & {row["image"] for row in new}  # no table mixes two versions
    run("run study.toml -o study")
    assert contents("study") == after
    assert Folder(Path("study")).holds(Path("study/contact_sheet-0.1.0.jpg"))  # so no glob takes it for a photo


def test_a_later_version_will_keep_this_ones_report(monkeypatch):
    run("run study.toml -o new")
    monkeypatch.setattr("gpustyle.experiments.folder.__version__", "99")
    with pytest.warns(UserWarning, match="do not count for 99"):
        Folder(Path("new")).keep_summaries_of_another_version()
    assert Path(f"new/report-{__version__}.html").exists()
