from pathlib import Path

import pytest

from gpustyle import GpustyleError
from gpustyle.experiments.config import read_experiment
from gpustyle.experiments.run import with_hashes

CONFIGS = Path(__file__).parents[2] / "configs"
HEAD = 'task = "stylize"\nphotos = ["photos/*.jpg"]\npaintings = ["art.png"]\n'


@pytest.fixture(autouse=True)
def pictures(draw):
    for name in ("photos/a.jpg", "photos/B.JPG", "art.png", "more/a.jpg", "more/[x].png"):
        draw(name)


def test_every_combination_is_a_run(config):
    text = HEAD + '[settings]\npreset = "fast"\nseed = 9\n[sweep]\nstroke_size = [0.5, 1, 1.0]\nseed = [0, 1]'
    runs = read_experiment(config(text)).runs
    assert [(run.paths("photo")[0].name, run.settings.stroke_size, run.settings.seed) for run in runs] == [
        (photo, size, seed) for photo in ("B.JPG", "a.jpg") for size in (0.5, 1) for seed in (0, 1)
    ]
    assert {run.settings.preset for run in runs} == {"fast"}


def test_a_file_saved_on_windows_gives_the_same_runs(config):
    windows = "\ufeff" + HEAD.replace('"photos/*.jpg"', r"'photos\*.jpg'").replace("\n", "\r\n")
    assert read_experiment(config(windows)) == read_experiment(config(HEAD))


def test_variants_are_not_multiplied_with_each_other(config):
    text = HEAD + "[settings]\ndetail = 0.1\n[variants.as-is]\n[variants.fine]\ndetail = 0.9\npalette = 0"
    experiment = read_experiment(config(text))
    assert experiment.axes["variant"] == ["as-is", "fine"]
    assert [run.values for run in experiment.runs[:2]] == [{"detail": 0.1}, {"detail": 0.9, "palette": 0}]


def test_an_inner_list_of_paintings_is_one_style(config):
    experiment = read_experiment(config(HEAD.replace('["art.png"]', '["art.png", ["art.png", "more/[x].png"]]')))
    assert experiment.axes["painting"] == ["art.png", "art.png + [x].png"]
    assert [len(run.paths("painting")) for run in experiment.runs[:2]] == [1, 2]


def test_a_sweep_over_methods_takes_the_table_of_each(config):
    text = 'task = "synthesize"\nsamples = "art.png"\n[settings.strong]\norder = 2\n'
    text += '[sweep]\nmethod = ["pyramid", "strong"]'
    assert [run.values for run in read_experiment(config(text)).runs] == [
        {"method": "pyramid"},
        {"method": "strong", "order": 2},
    ]


def test_namesakes_get_distinct_labels_and_images(config):
    experiment = read_experiment(config(HEAD.replace("photos/*", "*/a") + "[sweep]\nstroke_size = [0.5]"))
    assert experiment.axes["photo"] == ["more/a.jpg", "photos/a.jpg"]
    first, second = (run.image_name for run in with_hashes(experiment.runs))
    assert first != second
    assert first.startswith("a_art_stroke_size-0.5_")


def test_the_key_follows_what_decides_the_picture(config, draw):
    def key(extra=""):
        return with_hashes(read_experiment(config(HEAD + extra)).runs)[0].key

    plain, masked = key(), key("[settings]\nmask = 'more/a.jpg'")
    assert key('[settings]\nseed = 0\ndevice = "cpu"\nmemory = "3GB"') == key("[sweep]\nseed = [0]") == plain
    draw("more/a.jpg", seed=1)
    others = [
        masked,
        key("[settings]\nmask = 'more/a.jpg'"),
        key("[settings]\nseed = 1"),
        key('[sweep]\ndevice = ["cpu"]'),
    ]
    draw("art.png", seed=1)
    assert len({plain, *others, key()}) == 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "task must be"),
        (HEAD.replace("task", "tsak"), "did you mean 'task'"),
        (HEAD.replace('"stylize"', '"paint"'), "not 'paint'"),
        (HEAD.replace("photos =", "photo ="), "did you mean 'photos'"),
        (HEAD.replace("photos =", "samples ="), "takes photos and paintings, not samples"),
        (HEAD.replace("*.jpg", "*.gif"), "photos: 'photos/.*gif' matches no file"),
        (HEAD.replace("/*.jpg", ""), "photos: 'photos' is a folder"),
        (HEAD.replace('["art.png"]', "[]"), "paintings must be a list"),
        (HEAD.replace('["art.png"]', "[3]"), "paintings must hold paths"),
        ('task = "synthesize"\n[strong]\norder = 2', r"written \[settings.strong\]"),
        (HEAD + "seed = 1", r"put it under \[settings\]"),
        (HEAD + 'image_format = "bmp"', "image_format must be one of png, jpg"),
        (HEAD + "[settings]\ndetial = 1", r"\[settings\]: .*did you mean 'detail'"),
        (HEAD + "[settings]\nmask = 'gone.png'", "mask: there is no file"),
        (HEAD + "[sweep]\ndetail = [0, 7]", r"\[sweep\]: detail must be a number from 0 to 1, not 7"),
        (HEAD + "[sweep]\ndetail = [nan]", "detail must be a number"),
        (HEAD + "[sweep]\nseed = 3", "seed must be a list"),
        (HEAD + "[sweep]\nseed = []", "seed must be a list"),
        (HEAD + "[variants.a]\nsed = 1", r"\[variants.a\]: .*did you mean 'seed'"),
        (HEAD + "[[variants]]\nseed = 1", r"written \[variants.NAME\]"),
        (HEAD + "[variants.a]\nseed = 1\n[sweep]\nseed = [2]", "seed is in both"),
        (HEAD + "[sweep]\nblock_size = [64, 65]", "not 65"),
    ],
)
def test_mistakes_name_the_key(config, text, message):
    with pytest.raises(GpustyleError, match=f"study.toml: .*{message}"):
        read_experiment(config(text))


def test_a_huge_sweep_is_refused_before_it_is_expanded(config):
    sweep = "".join(f"{name} = {list(range(1, 1001))}\n" for name in ("seed", "size", "seam_cost", "repeat_cost"))
    with pytest.raises(GpustyleError, match="is 2,000,000,000,000 runs, and the limit is 10,000"):
        read_experiment(config(f"{HEAD}[sweep]\n{sweep}"))


@pytest.mark.parametrize(
    ("name", "runs"), [("figure2", 3), ("figures7_8", 4), ("ablation", 15), ("paget_table", 24), ("strokes", 12)]
)
def test_the_shipped_configs_have_distinct_runs(name, runs):
    assert len({run.key for run in with_hashes(read_experiment(CONFIGS / f"{name}.toml").runs)}) == runs
