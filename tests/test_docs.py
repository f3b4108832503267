"""The README's code runs, and the docs agree with the package."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import settings_reference
from PIL import Image

from gpustyle import paint_video
from gpustyle.bundled import SAMPLES
from gpustyle.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    for name, source in ("photo.jpg", "mountains.jpg"), ("painting.jpg", "starry_night.jpg"):
        with Image.open(SAMPLES / source) as picture:
            picture.reduce(4).save(tmp_path / name)
    with Image.open(SAMPLES / "mountains.jpg") as picture:
        small = picture.resize((192, 144))
    for name in "example", "source", "target", "keyframe":
        small.save(tmp_path / f"{name}.png")
    small.save(tmp_path / "clip.gif", save_all=True, append_images=[small.rotate(1)])
    paint_video(tmp_path / "clip.gif", output=tmp_path / "clip.mp4", keyframe=(0, small))
    shutil.copy(ROOT / "configs/images/gravel.png", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_readmes_python_runs(users_folder):
    code = "".join(code_blocks("README.md", "python"))
    names = {}
    exec(code, names)
    with Image.open("out.jpg") as saved:
        assert saved.size == (320, 240)
    assert names["tile"].image.shape == (1, 1024, 1024)


def test_the_examples_for_researchers_run(users_folder):
    names = {}
    exec("".join(code_blocks("docs/plans.md", "python")), names)
    plain, steered = (plan.sources()[1][0].T for plan in (names["plan"], names["result"].plan))
    assert steered[-60:].mean() - steered[:60].mean() > plain[-60:].mean() - plain[:60].mean() + 30


def test_the_readmes_commands_run(users_folder):
    lines = "".join(code_blocks("README.md", "sh")).splitlines()
    commands = [shlex.split(line, comments=True)[1:] for line in lines if re.match("gpustyle (sty|syn|vid|ana)", line)]
    assert len(commands) >= 8
    for arguments in commands:
        main(arguments)
        assert (users_folder / arguments[arguments.index("-o") + 1]).stat().st_size > 10_000


def test_the_settings_reference_is_current():
    assert settings_reference.PAGE.read_text(encoding="utf-8") == settings_reference.reference()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
