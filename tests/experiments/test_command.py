"""The command that the report gives for a run, typed into a shell."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gpustyle.cli import flags
from gpustyle.cli.main import main
from gpustyle.experiments import command
from gpustyle.settings.definition import Setting, settings_of
from gpustyle.settings.painterly import PainterlySettings
from gpustyle.settings.texture import TextureSettings

PAINT = """
task = "stylize"
photos = ["{folder}a.png"]
paintings = ["{folder}art.png"]
[settings]
preset = "fast"
resolution = 64
turn = false
look.most_stray = [0.1, 0.02, 0.03]
mask = "{folder}mask.png"
detail_mask = "{folder}fine.png"
painting_mask = "{folder}mask.png"
[sweep]
detail = [0.1, 0.9]
"""
SEVERAL = """
task = "stylize"
image_format = "jpg"
photos = ["{folder}-it's $(a) *.png"]
paintings = [["{folder}art.png", "morisot-sand"]]
settings = {{ preset = "fast", resolution = 64, memory = "8GB" }}
"""
GROW = """
task = "synthesize"
samples = ["{folder}a.png"]
[settings]
sample_mask = "{folder}mask.png"
strong.order = 2
[variants.filled]
fill = "{folder}fine.png"
[variants.tiling]
cyclic = true
method = "strong"
width = 40
[sweep]
seed = [0, 1]
"""


@pytest.fixture
def reported(config, draw, tmp_path, monkeypatch):
    """Runs a config whose files are in `folder`, and gives the runs of its report."""

    def reported(text, folder=""):
        for seed, name in enumerate(("a.png", "art.png", "-it's $(a) *.png")):
            draw(Path(folder, name), seed)
        Image.fromarray(np.tri(48, 64, 40, bool)).save(tmp_path / folder / "mask.png")
        Image.fromarray(np.tri(48, 64, -30, bool)).save(tmp_path / folder / "fine.png")
        main(["run", str(config(text.format(folder=folder))), "-o", str(tmp_path / "out")])
        monkeypatch.chdir(tmp_path)
        page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
        return json.loads(re.search(r'application/json">(.*?)</script>', page)[1])["runs"]

    return reported


def typed(line):
    """A real shell splits the line, and this process does the work."""
    words = subprocess.check_output(["sh", "-c", f"gpustyle() {{ printf '%s\\n' \"$@\"; }}; {line}"], text=True)
    main(words.splitlines())


def is_remade(run):
    return Path("remade", Path(run["image"]).name).read_bytes() == Path("out", run["image"]).read_bytes()


@pytest.mark.parametrize("text", [PAINT, SEVERAL, GROW], ids=["masks", "odd names", "textures"])
def test_a_command_remakes_the_same_bytes(reported, text):
    runs = reported(text)
    Path("study.toml").unlink()
    for run in runs:
        typed(run["command"])
        assert is_remade(run)


@pytest.mark.parametrize("text", [PAINT, GROW], ids=["paintings", "textures"])
@pytest.mark.parametrize("is_absolute", [True, False])
def test_a_command_finds_files_whose_folders_are_not_recorded(reported, tmp_path, capsys, text, is_absolute):
    if is_absolute:
        run = reported(text, f"{tmp_path.as_posix()}/secret/")[-1]
    else:  # a mask is recorded by its file's name alone
        (tmp_path / "secret").mkdir()
        Image.fromarray(np.tri(48, 64, 30, bool)).save(tmp_path / "secret/mask.png")
        run = reported(text.replace("{folder}mask", "secret/mask"))[-1]
    for path in filter(Path.is_file, Path("out").rglob("*")):
        assert not re.search(f"secret|{tmp_path.name}".encode(), path.read_bytes())
    typed(run["command"])
    assert is_remade(run)

    Path("remade", Path(run["image"]).name).unlink()
    typed(capsys.readouterr().out)  # the command that it printed
    assert is_remade(run)


def test_a_run_whose_input_has_changed_is_not_remade_from_another(reported, tmp_path, draw):
    run = reported(GROW, f"{tmp_path.as_posix()}/elsewhere/")[0]
    draw("elsewhere/a.png", seed=9)
    with pytest.raises(SystemExit, match=f"has no run {run['id']}"):
        typed(run["command"])


def test_the_report_lists_masks_among_the_settings_and_the_device_in_the_command(reported):
    run = reported(GROW.replace("[settings]", '[settings]\ndevice = "auto"'))[0]
    assert (run["settings"]["fill"], run["settings"]["sample_mask"]) == ("fine.png", "mask.png")
    words = shlex.split(run["command"])
    assert run["device"].startswith(words[words.index("--device") + 1])


@pytest.mark.parametrize("owner", [PainterlySettings, TextureSettings])
def test_every_setting_comes_back_from_its_flag(owner):
    parser = flags.Parser()
    flags.add_settings(parser, owner)
    for declared in settings_of(owner).values():
        if declared.kind is bool:
            values = [True, False]
        elif declared.kind in (int, float):
            values = declared.choices or [*declared.within, declared.kind(sum(declared.within) / 2.1)]
        else:
            values = declared.choices or [declared.default] * (declared.default is not None)
        for value in map(declared.check, values):
            words = list(command._flag(declared, value, str))
            assert declared.check(vars(parser.parse_args(words))[declared.name]) == value


def test_each_row_of_a_list_of_lists_gets_its_own_flag():
    rows = [(Path("/x/a.png"), Path("/x/-b.png"), 2.0), (Path("/x/c.png"), Path("/x/d.png"))]
    words = command._flag(Setting("", name="paired_images"), rows, lambda path: path.name)
    assert " ".join(words) == "--paired-images a.png ./-b.png 2.0 --paired-images c.png d.png"
