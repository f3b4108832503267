"""The report's view of one run, in a headless browser."""

import io
import shutil
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

from gpustyle.experiments.config import read_experiment
from gpustyle.experiments.folder import Folder
from gpustyle.experiments.runner import run_experiment

expect = pytest.importorskip("playwright.sync_api").expect

PAINTINGS = """
task = "stylize"
photos = ["wide.png", "tall.png"]
paintings = ["wide.png"]
settings = { preset = "fast", resolution = 64 }
sweep.size = [1800, 2700, 300]
"""
TEXTURES = """
task = "synthesize"
samples = ["wide.png"]
settings.height = 150
sweep.width = [200, 100]
"""


class Study(NamedTuple):
    folder: Folder
    records: list

    def pixels(self, number):
        return np.asarray(Image.open(self.folder.root / self.records[number - 1]["image"]))


def study(root, text):
    random = np.random.default_rng(0)
    for name, size in ("wide.png", (96, 64)), ("tall.png", (48, 96)):
        Image.fromarray(random.integers(60, 256, (8, 12, 3), dtype=np.uint8)).resize(size).save(root / name)
    (root / "study.toml").write_text(text)
    folder = Folder(root / "out")
    return Study(folder, run_experiment(read_experiment(root / "study.toml"), folder).records)


@pytest.fixture(scope="module")
def paintings(tmp_path_factory):
    return study(tmp_path_factory.mktemp("paintings"), PAINTINGS)


@pytest.fixture(scope="module")
def textures(tmp_path_factory):
    return study(tmp_path_factory.mktemp("textures"), TEXTURES)


@pytest.fixture
def page(visit, paintings):
    page = visit(paintings.folder)
    page.get_by_label("Run 1").click()
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def middle(page):
    """The point of the picture in the middle of the stage, as shares of its width and height."""
    stage, picture = (page.locator(name).bounding_box() for name in ("#stage", "#picture"))
    return [
        (stage[at] + stage[side] / 2 - picture[at]) / picture[side] for at, side in [("x", "width"), ("y", "height")]
    ]


def on_screen(page, slider):
    page.locator("#slider").fill(slider)
    shot = page.locator("#picture").screenshot(style="#divider, #slider, .tag { display: none }")
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"))


def loaded(page):
    expect(page.locator(".tag", has_text="loading")).to_have_count(0)


def test_steps_and_a_reload_keep_the_spot_among_runs_of_any_size(page):
    press(page, "z", "Shift+ArrowRight", "Shift+ArrowRight", "ArrowUp")
    spot = middle(page)
    assert spot[0] > 0.65
    assert spot[1] < 0.4
    press(page, "ArrowRight")
    assert page.locator("#picture").bounding_box()["width"] == 2700
    assert middle(page) == pytest.approx(spot, abs=0.002)
    press(page, "ArrowRight", "ArrowLeft", "ArrowLeft")  # by way of one that is too small to pan
    assert middle(page) == pytest.approx(spot, abs=0.002)

    address = page.url
    press(page, "Shift+ArrowLeft")
    page.wait_for_function("address => location.href !== address", arg=address)
    spot = middle(page)
    page.reload()
    assert middle(page) == pytest.approx(spot, abs=0.002)


def test_a_click_zooms_around_the_pointer_and_a_drag_pans(page):
    def under(x, y):
        box = page.locator("#picture").bounding_box()
        return (x - box["x"]) / box["width"], (y - box["y"]) / box["height"]

    point = under(600, 350)
    page.mouse.click(600, 350)
    assert page.locator("#picture").bounding_box()["width"] == 1800
    assert under(600, 350) == pytest.approx(point, abs=0.002)
    page.mouse.down()
    page.mouse.move(500, 400, steps=4)
    page.mouse.up()
    assert under(500, 400) == pytest.approx(point, abs=0.002)


@pytest.mark.parametrize("is_phone", [False, True])
def test_zooming_never_shrinks_a_picture_and_its_button_says_how_far_it_goes(visit, paintings, is_phone):
    page = visit(paintings.folder, is_phone)
    page.get_by_label("Run 1").click()
    for record in paintings.records:
        whole = page.locator("#picture").bounding_box()["width"]
        page.locator("#zoom").click()
        percent = int(page.locator("#zoom").inner_text().removesuffix("%"))
        assert whole < page.locator("#picture").bounding_box()["width"] == record["width"] * percent / 100
        assert (percent == 100) == (record["settings"]["size"] > 300)
        press(page, "z", "ArrowRight")


def test_a_slow_picture_leaves_no_other_under_its_name(browser, paintings):
    def answer(route):
        route.fulfill(path=paintings.folder.root / urlsplit(route.request.url).path[1:])

    # A browser cannot hold a file back, so these routes stand in for a slow server.
    page, held = browser.new_context(offline=True).new_page(), []
    page.route("**", answer)
    page.route(f"**/{paintings.records[3]['image']}", lambda route: held.append(route))
    page.goto("http://report.invalid/report.html")
    page.get_by_label("Run 3").click()
    loaded(page)
    assert on_screen(page, "0").std() > 10
    page.locator("#next").click()
    expect(page.locator("#after-tag")).to_have_text("run 4 · loading")
    assert on_screen(page, "0")[2:-2, 2:-2].std() < 2
    for route in held:
        answer(route)
    expect(page.locator("#after-tag")).to_have_text("run 4")
    assert on_screen(page, "0").std() > 10


def test_a_missing_file_is_said_to_be_so(visit, paintings, tmp_path):
    shutil.copy(paintings.folder.report, tmp_path)
    page = visit(Folder(tmp_path))
    page.get_by_label("Run 1").click()
    expect(page.locator("#after-tag")).to_contain_text("cannot be shown")


def test_a_pinned_run_of_another_shape_is_shown_once_with_how_it_differs(visit, paintings):
    page = visit(paintings.folder)
    page.get_by_label("Run 4").click()
    press(page, "p", "ArrowLeft")
    loaded(page)
    rows = [row.locator("td").all_inner_texts() for row in page.locator("#differences tr").all()]
    assert rows[1:] == [["photo", "tall.png", "wide.png"], ["size", "1800", "300"]]
    is_painted = on_screen(page, "100").std((0, 2)) > 5  # 100 x 200, in the middle of 300 x 200
    assert np.flatnonzero(is_painted).tolist() == [*range(100, 200)]


def test_shortcuts_work_in_capitals_and_from_the_settings(page):
    page.get_by_text("Settings").click()
    press(page, "ArrowRight", "ArrowRight", "Shift+Z", "P")
    expect(page.locator(".tag")).to_have_text(["run 3, pinned", "run 3"])
    expect(page.locator("#zoom")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#settings summary")).to_be_focused()
    expect(page.locator("#settings table")).to_be_visible()
    expect(page.locator("#tile")).to_be_hidden()
    press(page, "Escape")
    expect(page.get_by_label("Run 1")).to_be_focused()


def test_a_texture_can_be_seen_tiled(visit, textures):
    page = visit(textures.folder)
    page.get_by_label("Run 1").click()
    press(page, "T")
    loaded(page)
    assert np.array_equal(on_screen(page, "0"), np.tile(textures.pixels(1), (2, 2, 1)))
    page.locator("#next").click()
    page.reload()
    loaded(page)
    assert np.array_equal(on_screen(page, "0"), np.tile(textures.pixels(2), (2, 2, 1)))


def test_a_pinned_texture_keeps_the_scale_of_its_pixels(visit, textures):
    page = visit(textures.folder)
    page.get_by_label("Run 1").click()
    press(page, "p", "ArrowRight")
    loaded(page)
    assert np.array_equal(on_screen(page, "100"), textures.pixels(1)[:, 50:150])
