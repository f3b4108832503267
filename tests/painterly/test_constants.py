"""The look's constants are settings like any other, kept out of everyday view."""

import json
import shutil

import pytest

import gpustyle
from gpustyle import GpustyleError
from gpustyle.cli.main import main
from gpustyle.cli.stylize import SAMPLES
from gpustyle.images.record import read_record
from gpustyle.settings.file import read_settings
from gpustyle.settings.look import Look
from gpustyle.settings.painterly import PainterlySettings

SMALL = ["--resolution=100", "--block-size=16", "--levels=3", "--patches=500", "--size=64"]


def test_the_help_leaves_them_out(capsys):
    with pytest.raises(SystemExit):
        main(["stylize", "--help"])
    assert "look." not in capsys.readouterr().out


def test_an_output_records_them_all_and_passes_on_those_that_were_changed(tmp_path):
    output = tmp_path / "out.png"
    main(["demo", "-o", str(output), *SMALL, "--look.relief=0.3", "--look.growth", *["0", "0", "0", "0.5", "0.5"]])
    record = read_record(output)
    assert record["look"]["relief"] == 0.3 and record["look"]["frame"] == Look.frame
    assert {name for name in record["settings"] if "look" in name} == {"look.relief", "look.growth"}
    again = PainterlySettings.resolve(**read_settings(output, PainterlySettings, {}))
    assert again.look == Look(relief=0.3, growth=(0, 0, 0, 0.5, 0.5))


def test_an_output_opens_after_its_constant_is_gone(photo, painting, quick, tmp_path, monkeypatch):
    result = gpustyle.stylize(photo, painting, **quick, seed=4)
    record = result.settings.record()
    record["settings"]["look.sfumato"] = 1
    monkeypatch.setattr(PainterlySettings, "record", lambda _: record)
    with pytest.warns(UserWarning, match="has no look.sfumato"):
        assert read_settings(result.save(tmp_path / "out.png"), PainterlySettings, {})["seed"] == 4


def test_an_experiment_sweeps_them_and_keys_on_them(tmp_path):
    for name in ("mountains.jpg", "starry_night.jpg"):
        shutil.copy(SAMPLES / name, tmp_path)
    (tmp_path / "study.toml").write_text(
        'task = "stylize"\nphotos = ["mountains.jpg"]\npaintings = ["starry_night.jpg"]\n'
        "[settings]\nresolution = 100\nblock_size = 16\nlevels = 3\npatches = 500\nsize = 64\nlook.frame = 0.1\n"
        "[sweep.look]\nrelief = [0, 1]\ngrowth = [[0, 0, 0, 0, 0], [0.5, 0.5, 0.5, 0.5, 0.5]]\n"
    )
    main(["run", str(tmp_path / "study.toml"), "-o", str(tmp_path / "out")])
    records = [json.loads(path.read_text()) for path in (tmp_path / "out/records").iterdir()]
    looks = sorted((r["look"]["frame"], r["look"]["relief"], r["look"]["growth"][0]) for r in records)
    assert looks == [(0.1, 0, 0), (0.1, 0, 0.5), (0.1, 1, 0), (0.1, 1, 0.5)]
    assert len({record["energy"] for record in records}) == 4


@pytest.mark.parametrize(
    ("look", "message"),
    [
        ({"releif": 1}, "did you mean 'look.relief'"),
        ({"relief": -1}, "look.relief must be a number from 0 to 1"),
        ({"growth": 0.5}, "look.growth must be a list of 5 values"),
        ({"growth": [0, 0, 0, 0, 7]}, "look.growth must be a number from 0 to 1, not 7"),
    ],
)
def test_a_bad_one_is_refused(look, message):
    with pytest.raises(GpustyleError, match=message):
        PainterlySettings.resolve(look=look)
