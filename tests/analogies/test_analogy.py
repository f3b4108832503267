"""Analogies whose right answers are known."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import gpustyle
from gpustyle.analogies import example as example_module
from gpustyle.analogies import guides, levels, sweep
from gpustyle.bundled import SAMPLES
from gpustyle.cli.main import main
from gpustyle.images import write_image
from gpustyle.images.picture import open_picture
from gpustyle.ops.sampling import blur, resize

IMAGES = Path(__file__).parents[2] / "configs/images"
FILTERS = {
    "negative": lambda grey: 1 - grey,
    "sepia": lambda grey: grey ** torch.tensor([0.7, 1, 1.6])[:, None, None],
    "blur": lambda grey: blur(grey, 3),
    "emboss": lambda grey: (0.5 + grey - grey.roll((1, 1), (1, 2))).clamp(0, 1),
}


def grey(path, size):
    return open_picture(path, "photo").read("cpu", size).mean(0, keepdim=True)


def noise(size, seed=0):
    field = blur(torch.randn(1, *size, generator=torch.Generator().manual_seed(seed)), 2)
    return field / field.std()


@pytest.fixture(scope="module")
def numbers():
    """Dark grain left of a slanting line and light grain right of it, its labels, and a ring of labels to paint."""
    y, x = torch.meshgrid(torch.arange(120), torch.arange(160), indexing="ij")
    source = (x > 50 + y // 2).float()[None]
    example = (0.25 + 0.5 * source + 0.06 * noise((120, 160))).clamp(0, 1) * torch.tensor([1, 0.9, 0.8])[:, None, None]
    y, x = torch.meshgrid(torch.arange(141), torch.arange(133), indexing="ij")
    return example, source, ((torch.hypot(x - 66.0, y - 70.0) - 40).abs() < 14).float()[None]


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_is_learned_from_one_pair(device, name):
    source, target = grey(IMAGES / "astronaut.jpg", (200, 200)), grey(SAMPLES / "mountains.jpg", (120, 160))
    image = gpustyle.analogy(FILTERS[name](source), [(source, target)], device=str(device)).image.cpu()
    right = FILTERS[name](target)
    assert (image - right).abs().mean() < min(0.01, 0.2 * (right - right.mean()).abs().mean())


def test_a_guide_that_is_its_own_target_gives_the_example_back(device):
    source = grey(IMAGES / "cat.jpg", (100, 150))
    example = torch.cat([source, 1 - source, source**2])
    assert (
        gpustyle.analogy(example, [(source, source, 4)], device=str(device)).image.cpu() - example
    ).abs().mean() < 0.01


def test_outlines_follow_the_guide_to_the_pixel(numbers, device):
    example, source, target = numbers
    target = target.clone()
    target[:, 5, 3:40] = target[:, 60:80, 66] = 1
    result = gpustyle.analogy(example, [(source, target)], device=str(device))
    rows, columns, _ = result.source_map
    assert np.array_equal(source[0].numpy()[rows, columns], target[0].numpy())
    assert ((result.image[0].cpu() > 0.5) == (target[0] > 0.5)).float().mean() > 0.99


def test_the_example_is_used_evenly_and_keeps_its_grain(numbers):
    example, source, target = numbers
    example = example.clone()
    example[:, 90:, :40] = example[:, 90:, :40].mean((1, 2), keepdim=True)  # where a lazy match would take everything
    usual, lazy = (gpustyle.analogy(example, [(source, target)], device="cpu", evenness=each) for each in (1, 0))
    distinct = [np.unique(np.stack(each.source_map[:2]).reshape(2, -1), axis=1).shape[1] for each in (usual, lazy)]
    assert distinct[0] > 0.6 * target.numel() > distinct[1]
    assert 0.85 < usual.image[0, target[0] == 0].std() / example[0, source[0] == 0].std() < 1.2


def test_no_grid_of_blocks_shows(numbers):
    example, source, _ = numbers
    steps = gpustyle.analogy(example, [(source, torch.zeros(1, 256, 256))], device="cpu").image[0].diff().abs().mean(0)
    for period in 2, 4, 8, 16:
        assert steps[period - 1 :: period].mean() < 1.1 * steps.mean()


def test_alpha_and_sixteen_bits_travel_with_the_colours(numbers):
    example, source, target = numbers
    rgba = (torch.cat([example, 0.4 + 0.6 * source]) * 65535).round().permute(1, 2, 0).numpy().astype(np.uint16)
    faint = [(each[0].numpy() * 60000 + 77).astype(np.uint16) for each in (source, target)]
    result = gpustyle.analogy(rgba, [faint], device="cpu", feather=1)
    rows, columns, _ = result.source_map
    assert np.array_equal(np.asarray(result), rgba[rows, columns])
    assert np.array_equal(np.asarray(result)[..., 3] > 40000, target[0].numpy() > 0.5)


def test_the_heavier_guide_wins(numbers):
    example, source, target = numbers
    for weights, expected in ((4, 1), target), ((1, 4), 1 - target):
        rows = [(source, target, weights[0]), (source, 1 - target, weights[1])]
        image = gpustyle.analogy(example, rows, device="cpu").image
        assert ((image[0] > 0.5) == (expected[0] > 0.5)).float().mean() > 0.97


@pytest.mark.parametrize("size", [(128, 128), (141, 133)])
def test_a_cyclic_analogy_tiles(numbers, size):
    example, source, _ = numbers

    def wrap(cyclic):
        image = gpustyle.analogy(example, [(source, torch.zeros(1, *size))], device="cpu", cyclic=cyclic).image[0]
        return float(
            torch.cat([image[0] - image[-1], image[:, 0] - image[:, -1]]).abs().mean() / image.diff().abs().mean()
        )

    assert wrap(True) < 1.25 and wrap(False) > 1.8


@pytest.mark.parametrize("cyclic", [False, True])
def test_tiles_and_reading_by_window_leave_no_seam(numbers, monkeypatch, cyclic):
    example, source, target = numbers
    monkeypatch.setattr(levels, "TILE", 48)
    monkeypatch.setattr(guides, "HELD_PIXELS", 3000)
    image = gpustyle.analogy(example, [(source, target)], device="cpu", cyclic=cyclic).image[0]
    steps = image[:12].diff().abs().mean(0)
    assert ((image > 0.5) == (target[0] > 0.5)).float().mean() > 0.99 and steps[47::48].mean() < 1.5 * steps.mean()


def test_only_the_seed_changes_the_picture(numbers):
    example, source, target = (resize(each, (2 * each.shape[1], 2 * each.shape[2])) for each in numbers)
    threads, images = torch.get_num_threads(), []
    try:
        for count, seed in (1, 0), (3, 0), (3, 1):
            torch.set_num_threads(count)
            images.append(gpustyle.analogy(example, [(source, target, 30)], device="cpu", seed=seed).image)
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(images[0], images[1]) and (images[0] - images[2]).abs().mean() > 0.01


@pytest.mark.parametrize(("example", "output"), [((4, 4), (1, 1)), ((5, 300), (70, 3)), ((64, 64), (2, 900))])
def test_tiny_and_thin_pictures_work(example, output):
    image = gpustyle.analogy(
        np.full(example, 77, np.uint8), [(np.zeros(example, np.uint8), np.full(output, 9, np.uint8))]
    )
    assert np.array_equal(np.asarray(image), np.full(output, 77))


def test_what_does_not_line_up_is_refused(numbers):
    example, source, target = numbers
    for rows, message in (
        ([(target, target)], "guide source tensor is 133 x 141, but must be the size of example tensor: 160 x 120"),
        ([(source, target), (source, source)], "guide target tensor is 160 x 120, but must be the size of"),
        ([], "needs a guide"),
        ([(source, target, 0)], "weight is 0"),
        ([(source,)], r"each guide is SOURCE TARGET \[WEIGHT\]"),
    ):
        with pytest.raises(gpustyle.GpustyleError, match=message):
            gpustyle.analogy(example, rows)


@pytest.fixture
def files(numbers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, image in zip(("example", "source", "target"), numbers, strict=True):
        write_image(image, f"{name}.png")
    return tmp_path


def test_the_command_its_map_and_an_experiment_give_one_picture(files):
    main(
        ["analogy", "example.png", "--guide", "source.png", "target.png", "2", "-o", "out.png", "--save-map", "map.npz"]
    )
    main(["replay", "map.npz", "example.png", "-o", "again.png"])
    Path("study.toml").write_text(
        'task = "analogy"\nexamples = ["example.png"]\n[sweep]\n'
        'guide = [["source.png", "target.png", 2], ["source.png", "target.png", 0.01]]\n'
    )
    main(["run", "study.toml", "-o", "runs"])
    out, again, *runs = (
        open_picture(path, "output").read("cpu") for path in ("out.png", "again.png", *files.glob("runs/images/*"))
    )
    assert torch.equal(out, again) and sorted(torch.equal(out, each) for each in runs) == [False, True]
    assert "gpustyle analogy example.png --guide source.png target.png 2.0" in Path("runs/report.html").read_text()
    with pytest.raises(SystemExit):
        main(["analogy", "example.png", "--guide", "source.png", "target.png", "-o", "target.png"])


def test_the_recommended_budget_holds_and_is_not_wasteful(files):
    write_image(torch.rand(3, 1300, 1500, generator=torch.Generator().manual_seed(0)), "target.png")
    report = "import torch; from gpustyle.memory import peak_bytes; print(peak_bytes(torch.device('cpu')))"
    command = [sys.executable, "-c", f"import sys; from gpustyle.cli.main import main; main(sys.argv[1:]); {report}"]
    command += [
        "analogy",
        "example.png",
        "--guide",
        "example.png",
        "target.png",
        "-o",
        "out.png",
        "--device",
        "cpu",
        "--memory",
    ]
    budget = int(
        re.search(
            r"--memory (\d+)MB",
            subprocess.run([*command, "100MB"], capture_output=True, text=True).stderr.split("needs")[1],
        )[1]
    )
    assert 0.6 * budget < int(subprocess.check_output([*command, f"{budget}MB"])) / 1e6 <= budget


def test_paint_that_ran_over_an_outline_is_passed_by(numbers, monkeypatch):
    example, source, target = numbers
    stained = example.clone()
    near_outline = (blur(source, 12)[0] - 0.5).abs() < 0.45
    near_outline[60:] = False
    stained[2, near_outline] += 0.15

    def share_stained():
        rows, columns, _ = gpustyle.analogy(stained, [(source, target)], device="cpu").source_map
        return near_outline.numpy()[rows, columns].mean()

    usual = share_stained()
    monkeypatch.setattr(example_module, "SPILL_COST", 0)
    assert usual < 0.5 * share_stained()


def test_a_rare_outline_does_not_come_back_in_a_row(numbers, monkeypatch):
    example, source, _ = numbers
    target = (torch.arange(120) > 60).float().expand(1, 600, -1)

    def echoes():
        rows, columns, _ = gpustyle.analogy(example, [(source, target)], device="cpu").source_map
        places = np.stack([rows, columns])[:, :, 57].astype(int)
        return sum((np.abs(places[:, step:] - places[:, :-step]).max(0) <= 2).mean() for step in range(6, 36))

    usual = echoes()
    monkeypatch.setattr(sweep, "ECHO_COST", 0)
    assert usual < 0.5 * echoes()


def test_a_seam_does_not_stay_straight_from_level_to_level():
    coarse, fine = (example_module.Example(torch.rand(4, side, side), 3, 0) for side in (100, 200))
    y, x = torch.meshgrid(torch.arange(40), torch.arange(40), indexing="ij")
    doubled = levels.doubled(coarse.place(y + 10, x + 10 + 30 * (x >= 20)).int(), coarse, fine, (80, 80))
    rows, columns = fine.rows_and_columns(doubled)
    shifts = columns - torch.arange(80)
    assert (rows - torch.arange(80)[:, None] == 20).all() and shifts.unique().tolist() == [20, 80]
    assert (shifts == 20).sum(1).unique().tolist() == [38, 40, 42]
