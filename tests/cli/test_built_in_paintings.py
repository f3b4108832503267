"""A built-in painting's name serves wherever a path does."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image

import gpustyle
from gpustyle import GpustyleError, bundled
from gpustyle.bundled import DEFAULT, PAINTINGS, SAMPLES
from gpustyle.cli.main import main
from gpustyle.experiments.config import read_experiment
from gpustyle.images.picture import open_picture

SMALL = {"resolution": 100, "block_size": 16, "levels": 3, "patches": 500, "size": 64}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items()]
FIRST, SECOND = list(PAINTINGS.values())[:2]


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    with Image.open(SAMPLES / "mountains.jpg") as picture:
        picture.reduce(8).save(tmp_path / "photo.jpg")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def other_installation(tmp_path):
    return shutil.copytree(SAMPLES, tmp_path / "elsewhere")


def painted(*painting):
    return gpustyle.stylize("photo.jpg", *painting, **SMALL).image


def study(paintings):
    settings = "".join(f"{name} = {value}\n" for name, value in SMALL.items())
    path = Path("study.toml")
    path.write_text(f'task = "stylize"\nphotos = ["photo.jpg"]\npaintings = {paintings}\n[settings]\n{settings}')
    return path


def test_they_are_listed_without_torch():
    code = "import sys; from gpustyle.cli.main import main; main(['paintings']); assert 'torch' not in sys.modules"
    lines = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.splitlines()
    for line, each in zip(lines[1:], PAINTINGS.values(), strict=True):
        assert all(field in line for field in each) and ("(default)" in line) == (each == DEFAULT)


def test_they_are_small_documented_and_credited():
    assert sum(each.path.stat().st_size for each in PAINTINGS.values()) < 3_000_000
    docs = Path(__file__).parents[2] / "docs"
    for each in PAINTINGS.values():
        assert f"| `{each.name}` | {' | '.join(each[1:])} |" in (docs / "painting.md").read_text(encoding="utf-8")
        for page in docs / "credits.md", SAMPLES / "CREDITS.txt":
            assert each.path.name in page.read_text(encoding="utf-8")


def test_a_photo_alone_is_painted_with_the_default(capsys):
    main(["stylize", "photo.jpg", "-o", "out.png", *FLAGS])
    assert capsys.readouterr().err.splitlines()[-1].endswith(f"from photo photo.jpg and painting {DEFAULT.name}")
    expected = painted(DEFAULT.path)
    Path(DEFAULT.name).write_text("not the default")
    assert torch.equal(painted(), expected) and torch.equal(gpustyle.Painter(**SMALL)("photo.jpg").image, expected)


def test_names_and_files_mix_and_may_follow_a_flag(capsys):
    shutil.copy(FIRST.path, "mine.jpg")
    main(["stylize", "photo.jpg", "-o", "out.png", SECOND.name, "mine.jpg", *FLAGS])
    assert capsys.readouterr().err.splitlines()[-1].endswith(f"2 paintings as one style: {SECOND.name} + mine.jpg")
    assert torch.equal(painted([SECOND.name, "mine.jpg"]), painted([SECOND.path, FIRST.path]))


def test_a_file_of_the_same_name_wins_but_a_folder_does_not():
    shutil.copy(SECOND.path, FIRST.name)
    Path(SECOND.name).mkdir()
    assert torch.equal(painted(FIRST.name), painted(SECOND.name))
    runs = read_experiment(study([FIRST.name, SECOND.name])).runs
    assert [run.paths("painting") for run in runs] == [[Path(FIRST.name).absolute()], [SECOND.path]]


@pytest.mark.parametrize("typed", ["stary-night", "Starry Night", "starry_night.jpg", "starry"])
def test_a_near_miss_suggests_the_name(typed):
    suggestion = "did you mean the built-in starry-night"
    with pytest.raises(SystemExit, match=suggestion):
        main(["stylize", "photo.jpg", typed, "-o", "out.png"])
    with pytest.raises(GpustyleError, match=suggestion):
        gpustyle.Painter(typed)
    with pytest.raises(GpustyleError, match=suggestion):
        read_experiment(study([typed]))


def test_no_output_replaces_a_bundled_file(other_installation, monkeypatch):
    monkeypatch.setattr(bundled, "SAMPLES", other_installation)
    before = SECOND.path.read_bytes()
    with pytest.raises(SystemExit, match="part of gpustyle"):
        main(["stylize", "photo.jpg", FIRST.name, "-o", str(SECOND.path), *FLAGS])
    with pytest.raises(GpustyleError, match="part of gpustyle"):
        gpustyle.stylize("photo.jpg", FIRST.name, **SMALL).save(SECOND.path)
    assert SECOND.path.read_bytes() == before


def test_an_experiment_records_the_names():
    main(["run", str(study([FIRST.name, [FIRST.name, SECOND.name]])), "-o", "out"])
    records = [path.read_text() for path in Path("out/records").iterdir()]
    assert len(records) == len(list(Path("out/images").iterdir())) == 2
    for text in *records, *(Path("out", name).read_text(encoding="utf-8") for name in ("results.csv", "report.html")):
        assert FIRST.name in text and FIRST.path.name not in text and str(SAMPLES) not in text


def test_a_worker_reads_its_own_copy(other_installation, monkeypatch):
    picture = open_picture(FIRST.path, "painting")
    sent = pickle.dumps((read_experiment(study([FIRST.name])).runs[0], picture))
    expected = picture.read(torch.device("cpu"), (20, 20))
    monkeypatch.setattr(bundled, "SAMPLES", other_installation)
    run, arrived = pickle.loads(sent)
    assert run.paths("photo", "painting") == [Path("photo.jpg").absolute(), other_installation / FIRST.path.name]
    assert torch.equal(arrived.read(torch.device("cpu"), (20, 20)), expected)
    (other_installation / FIRST.path.name).unlink()
    with pytest.raises(GpustyleError, match="cannot read"):
        arrived.digest()
