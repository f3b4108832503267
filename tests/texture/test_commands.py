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
    run("synthesize moss.png -o out.png -x 50 -y 21 --feather 0 --save-map out.map")
    run(f"replay out.map normal.{suffix} -o grown.{suffix}")
    with np.load("out.map") as stored:
        sources = stored["rows"], stored["columns"]
    assert np.array_equal(read("out.png"), read("moss.png")[sources])
    assert np.array_equal(read(f"grown.{suffix}").reshape(21, 50, channels), values[sources])


def test_a_format_1_map_still_opens():
    image = Image.fromarray(np.arange(6, dtype=np.uint8).reshape(2, 3))
    assert np.array(replay(Path(__file__).with_name("format_1.npz"), image).to_pil()).tolist() == [[5, 0, 1, 4]]


@pytest.mark.parametrize("flags", ["", "--cyclic -x 61", "--fill hole.png", "--feather 0"])
def test_maps_are_written_beside_the_texture_and_replay_gives_the_same(flags):
    Image.fromarray(np.tri(32, 40, -20, bool)).save("hole.png")
    Image.open("sand.png").convert("L").save("height.png")
    run(f"synthesize moss.png -o a/t.png --maps sand.png height.png --save-map t.npz {flags}")
    run("replay t.npz moss.png sand.png height.png -o b/t.png")
    for grown, replayed in ("t", "t_moss"), ("t_sand", "t_sand"), ("t_height", "t_height"):
        assert np.array_equal(read(f"a/{grown}.png"), read(f"b/{replayed}.png"))
    assert read("a/t_height.png").shape == read("a/t.png").shape[:2]


def test_a_mix_takes_a_map_for_each_sample_and_replays_likewise(mottled):
    Image.fromarray(mottled(50, 30, seed=2)).save("tall.png")
    run("synthesize moss.png tall.png --mix -o t.png --maps moss.png tall.png --save-map t.npz")
    run("replay t.npz moss.png tall.png -o again.png")
    assert read("t.png").shape == (100, 80, 3)
    assert np.array_equal(read("t.png"), read("t_moss.png"))
    assert np.array_equal(read("t.png"), read("again.png"))
    with pytest.raises(SystemExit, match="must be the size of the map's sample 1: 40 x 32"):
        run("replay t.npz tall.png moss.png -o again.png")


def test_an_experiment_mixes_its_samples_and_writes_their_maps():
    settings = '[settings]\nmix = true\nmaps = ["sand.png", "moss.png"]\n[sweep]\nseed = [0, 1]\n'
    Path("study.toml").write_text(f'task = "synthesize"\nsamples = ["moss.png", "sand.png"]\n{settings}')
    run("run study.toml -o study")
    run("synthesize moss.png sand.png --mix --maps sand.png moss.png --seed 1 -o t.png")
    texture, its_map = sorted(Path("study/images").glob("*seed-1*"))
    assert np.array_equal(read(texture), read("t.png"))
    assert np.array_equal(read(its_map), read("t_sand.png"))


def test_a_format_2_map_still_opens():
    """Two patches of one flat tone each, which meet in a slope."""
    image = np.repeat(np.float32([[0.2, 0.6]]), 12, 1).repeat(4, 0)
    row = replay(Path(__file__).with_name("format_2.npz"), image).image[0, 0].cpu()
    assert (row.diff() > -1e-4).all()
    assert 0.02 < row.diff().max() < 0.1
    assert row[-1] - row[0] > 0.3


@pytest.mark.parametrize(
    "change",
    [{"level": 9}, {"feather": 999}, {"site_rows": np.uint16([[0]])}, {"usable": [True]}, {"parts": [[0] * 4]}],
)
def test_a_bad_blend_is_refused(change):
    with np.load(synthesize("moss.png").save_map("map.npz")) as stored:
        np.savez("bad", **{**stored, **change})
    with pytest.raises(GpustyleError, match="is damaged"):
        replay("bad.npz", "moss.png")


def test_replay_takes_a_result():
    texture = synthesize("moss.png")
    assert torch.equal(replay(texture, "moss.png").image, texture.image)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "has format 3"),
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
        ("synthesize moss.png -o out.png --maps sand.png sand.png", "two of this command's outputs"),
        ("synthesize moss.png -o sand.png --maps sand.png", "one of the inputs"),
        ("synthesize moss.png sand.png --mix -o out.png --maps sand.png", "takes 2 images for each kind of map"),
        ("synthesize moss.png sand.png --mix -o out.png --fill sand.png", "takes no mix"),
        ("synthesize moss.png sand.png --mix -o out.png --method strong", "belongs to method pyramid"),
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
