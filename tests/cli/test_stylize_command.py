import csv
import subprocess
import sys

import pytest
import torch
from PIL import Image

from gpustyle.bundled import SAMPLES
from gpustyle.cli.main import main
from gpustyle.images.record import read_record
from gpustyle.settings.painterly import PRESETS

PHOTO, PAINTING = str(SAMPLES / "mountains.jpg"), str(SAMPLES / "starry_night.jpg")
SMALL = ["--size", "120", "--resolution", "128", "--patches", "1000"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_demo_writes_a_picture_and_says_where_it_ran(capsys):
    main(["demo", *SMALL])
    with Image.open("demo.png") as picture:
        assert picture.size == (120, 90)
    assert f"painted on {'cuda' if torch.cuda.is_available() else 'cpu'}" in capsys.readouterr().err


@pytest.mark.parametrize("command", [[], ["stylize"], ["demo"], ["synthesize"], ["replay"], ["run"]])
def test_help_loads_no_heavy_library(command):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "gpustyle", *command, "--help"], capture_output=True
    )
    loaded = {line.split(b"|")[-1].strip() for line in run.stderr.splitlines()}
    assert run.stdout.startswith(b"usage: gpustyle") and b"argparse" in loaded
    assert not loaded & {b"torch", b"numpy", b"pyvips"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.jpg", PAINTING, "-o", "out.png"], "photo missing.jpg"),
        ([PHOTO, "notes.txt", "-o", "out.png"], "painting notes.txt"),
        ([PHOTO, PAINTING], "-o/--output"),
        ([PHOTO, PAINTING, "-o", "notes.txt/out.png"], "not a folder"),
        ([PHOTO, PAINTING, "-o", PHOTO], "one of the inputs"),
        ([PHOTO, PAINTING, "-o", "out.webp", "--size", "20000"], "at most 16,383"),
        ([PHOTO, PAINTING, "-o", "out.png", "--detail", "2"], "detail must be a number from 0 to 1, not 2.0"),
        ([PHOTO, PAINTING, "-o", "out.png", "--detail", "nan"], "detail must be a number from 0 to 1"),
        ([PHOTO, PAINTING, "-o", "out.png", "--seed", "1.5"], "seed must be a whole number"),
        ([PHOTO, PAINTING, "-o", "out.png", "--preset", "slow"], "one of default, fast, paper"),
        ([PHOTO, PAINTING, "-o", "out.png", "--preset", "paper", "--block-size", "27"], "one of 18, 26, 34"),
        ([PHOTO, PAINTING, "-o", "out.png", "--overlap", "32"], "need a block_size of 288, and the most is 256"),
        ([PHOTO, PAINTING, "-o", "out.png", "--stroke_size", "2"], "did you mean --stroke-size? (see gpustyle stylize"),
        ([PHOTO, PAINTING, "-o", "out.png", "--painting-mask", "missing.png"], "painting_mask missing.png"),
        ([PHOTO, PAINTING, "-o", "out.png", "--device", "cuda:63"], "device cuda:63 is not available"),
        ([PHOTO, PAINTING, "-o", "out.png", "--memory", "lots"], "such as 2GB"),
        ([PHOTO, PAINTING, "-o", "out.png", "--memory", "10MB"], "it needs --memory"),
        ([PHOTO, PAINTING, "-o", "out.png", "--mask", "missing.png"], "mask missing.png"),
        ([PHOTO, PAINTING, "-o", "out.png", "--explain", "notes.txt"], "not a folder"),
        ([PHOTO, PAINTING, "-o", "edges.png", "--explain", "."], "--explain writes a figure of that name"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(arguments, message, tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("not a picture")
    monkeypatch.delattr("gpustyle.painterly.api.prepare_source")
    with pytest.raises(SystemExit) as stop:
        main(["stylize", *arguments])
    assert message in stop.value.code and "\n" not in stop.value.code
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_flag_beats_the_config_which_beats_the_preset(tmp_path):
    (tmp_path / "look.toml").write_text('preset = "fast"\nlevels = 2\ndetail = 0.1\n')
    main(["demo", "--config", "look.toml", "--detail", "0.9", *SMALL])
    settings = read_record(tmp_path / "demo.png")["settings"]
    assert (settings["block_size"], settings["levels"], settings["detail"]) == (PRESETS["fast"]["block_size"], 2, 0.9)


def test_an_output_as_the_config_makes_itself_again(tmp_path):
    main(["demo", "-o", "first.png", "--seed", "7", "--palette", "0.2", *SMALL])
    main(["demo", "-o", "second.png", "--config", "first.png"])
    assert (tmp_path / "first.png").read_bytes() == (tmp_path / "second.png").read_bytes()


def test_explain_writes_the_papers_figures(tmp_path):
    main(["demo", "--preset", "paper", "--size", "240", "--patches", "2000", "--explain", "steps"])
    blank = []
    for name in ("edges", "distance", "blocks", "level_0", "level_1", "level_2", "level_3"):
        with Image.open(f"steps/{name}.png") as figure:
            assert figure.size == (240, 180) and len(figure.convert("L").getcolors()) > 1
            blank += [figure.histogram()[255]] * name.startswith("level")
    assert blank == sorted(blank, reverse=True) and blank[0] > 10 * blank[-1]
    with (tmp_path / "steps/energy.csv").open() as table:
        energies = [float(row["energy"]) for row in csv.DictReader(table) if row["level"] == "3"]
    assert len(energies) == 9 and energies[-1] < energies[0] and (tmp_path / "steps/energy.png").exists()
