import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import pyvips
import torch
from PIL import Image

from gpustyle import GpustyleError, replay, synthesize
from gpustyle.cli import paget
from gpustyle.cli.main import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, mottled):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("moss.png", "sand.png")):
        Image.fromarray(mottled(32, 40, seed=seed)).save(name)


def run(line):
    main(line.split())


def read(path):
    return pyvips.Image.new_from_buffer(Path(path).read_bytes(), "").numpy()


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(("dtype", "suffix"), [(np.uint8, "png"), (np.uint16, "png"), (np.uint16, "tif")])
def test_replay_keeps_channels_and_depth(channels, dtype, suffix):
    values = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(32, 40, channels), dtype=dtype)
    space = [["b-w", "srgb"], ["grey16", "rgb16"]][dtype is np.uint16][channels > 2]
    pyvips.Image.new_from_array(values, interpretation=space).write_to_file(f"normal.{suffix}")
    run("synthesize moss.png -o out.png -x 50 -y 21 --save-map out.map")
    run(f"replay out.map normal.{suffix} -o grown.{suffix}")
    with np.load("out.map") as stored:
        sources = stored["rows"], stored["columns"]
    assert np.array_equal(read("out.png"), read("moss.png")[sources])
    assert np.array_equal(read(f"grown.{suffix}").reshape(21, 50, channels), values[sources])


def test_a_format_1_map_still_opens():
    image = Image.fromarray(np.arange(6, dtype=np.uint8).reshape(2, 3))
    assert np.array(replay(Path(__file__).with_name("format_1.npz"), image).to_pil()).tolist() == [[5, 0, 1, 4]]


def test_replay_takes_a_result():
    texture = synthesize("moss.png")
    assert torch.equal(replay(texture, "moss.png").image, texture.image)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "has format 2"),
        ({"rows": np.uint16([[32]])}, "points outside"),
        ({"rows": np.uint16([[0, 0]])}, "one 2-D shape"),
        ({"rows": np.array([[None]])}, "damaged"),
        ({"sample_size": (8, 9)}, "must be the size of the map's sample: 9 x 8"),
    ],
)
def test_a_bad_map_is_refused(change, message):
    np.savez(
        "map", **{"format": 1, "sample_size": (32, 40), "rows": np.uint16([[0]]), "columns": np.uint16([[0]])} | change
    )
    with pytest.raises(GpustyleError, match=message):
        replay("map.npz", "moss.png")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("synthesize moss.png -o moss.png", "one of the inputs"),
        ("synthesize moss.png -o out.png --save-map moss.png", "one of the inputs"),
        ("synthesize moss.png -m sand.png -o sand.png", "one of the inputs"),
        ("synthesize moss.png -o out.png --save-map out.png", "two of this command's outputs"),
        ("synthesize moss.png -o out.png --seeds 1 1", "two of this command's outputs"),
        ("synthesize moss.png -o out.png --save-map .", "a folder"),
        ("synthesize moss.png -o out.webp -x 20000", "holds at most"),
        ("synthesize moss.png -o out.png -w 5", "belongs to method strong"),
        ("replay sand.png moss.png -o out.png", "not written by --save-map"),
        ("replay none.npz moss.png -o out.png", "cannot be read"),
        ("replay sand.png moss.png -o sand.png", "one of the inputs"),
    ],
)
def test_refusals_come_first_and_touch_nothing(line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(SystemExit, match=message):
        run(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_several_samples_and_seeds_get_their_own_files():
    run("synthesize moss.png sand.png -o all/t.png --seeds 4 5 --save-map all/t.npz")
    run("synthesize sand.png -o one.png --seed 4 --save-map one.npz")
    assert len(list(Path("all").iterdir())) == 8
    for suffix in ("png", "npz"):
        assert Path(f"all/t_sand_4.{suffix}").read_bytes() == Path(f"one.{suffix}").read_bytes()


def test_pagets_command_line_is_the_strong_method():
    Image.fromarray(np.tri(32, 40, 20, bool)).save("mask.png")
    flags = "-l 64 -n 2 -s -t 3 -i 2 -w 5 -c -x 45 -y 37 -m mask.png"
    paget.main(f"{flags} moss.png".split())
    Path("c.toml").write_text("[strong]\ngrey_levels = 64\norder = 2\nsquare = true\n[pyramid]\nfeather = 0\n")
    long = "--tree-max 3 --iterations 2 --window 5 --cyclic --width 45 --height 37 --sample-mask mask.png"
    run(f"synthesize moss.png -o long.png --method strong --config c.toml {long}")
    run("synthesize moss.png -o again.png --config moss_strong.png -m mask.png")
    assert read("moss_strong.png").shape == (37, 45, 3)
    assert Path("moss_strong.png").read_bytes() == Path("long.png").read_bytes() == Path("again.png").read_bytes()


def test_help_does_not_load_torch():
    code = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules))\n"
    code += "from gpustyle.cli.paget import main; main(['-h'])"
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--grey-levels" in shown
    assert shown.endswith("False\n")
