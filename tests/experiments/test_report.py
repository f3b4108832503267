"""The report, in a headless browser."""

import numpy as np
import pytest
from PIL import Image

from gpustyle.experiments.config import read_experiment
from gpustyle.experiments.folder import Folder
from gpustyle.experiments.report import write_report
from gpustyle.experiments.runner import run_experiment

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)> #%&'.png"
STUDY = """
task = "stylize"
photos = ["photos/*"]
paintings = ["art.png"]
[settings]
preset = "paper"
levels = 1
patches = 100
[variants."</script><b>bold"]
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Two photos and a broken one, at three block sizes."""
    root = tmp_path_factory.mktemp("study")
    (root / "photos").mkdir()
    random = np.random.default_rng(0)
    for name in (f"photos/{MARKUP}", "photos/b.png", "art.png"):
        Image.fromarray(random.integers(0, 256, (8, 12, 3), dtype=np.uint8)).resize((240, 160)).save(root / name)
    (root / "photos/broken.png").write_text("no picture")
    (root / "study.toml").write_text(STUDY + "[sweep]\nblock_size = [26, 8, 14]")
    folder = Folder(root / "out")
    return folder, run_experiment(read_experiment(root / "study.toml"), folder).records


@pytest.fixture
def page(visit, study):
    return visit(study[0])


def loads(image):
    return image.evaluate("image => image.decode().then(() => image.naturalWidth)")


def test_the_grid_follows_the_axes(page):
    expect(page.locator(".heading.column")).to_have_text([f"block_size {size}" for size in (26, 8, 14)])
    boxes = [cell.bounding_box() for cell in page.locator("a.cell:has(img)").all()]
    assert (len({box["x"] for box in boxes}), len({box["y"] for box in boxes}), len(boxes)) == (3, 2, 6)
    assert [loads(image) for image in page.locator(".cell img").all()] == [240] * 6
    expect(page.locator(".cell.empty")).to_contain_text(["broken.png"] * 3)

    page.get_by_label("Columns").select_option("photo")
    page.get_by_label("block_size", exact=True).select_option("8")
    assert [cell.get_attribute("aria-label") for cell in page.locator("a.cell:has(img)").all()] == ["Run 2", "Run 5"]


def test_names_stay_text(page):
    expect(page.locator("#summary")).to_contain_text("</script><b>bold")
    expect(page.locator(".heading b", has_text=MARKUP)).to_have_count(1)
    page.get_by_label("Run 1").click()
    expect(page.locator("#facts")).to_contain_text(MARKUP)
    assert loads(page.locator("#after img")) == 240
    expect(page.locator('img[src="x"]')).to_have_count(0)


def test_the_slider_shows_the_photo_or_the_output_at_full_size(page, study, tmp_path):
    folder, records = study
    page.get_by_label("Run 4").click()
    assert page.locator("#picture").bounding_box()["width"] == 240
    loads(page.locator("#after img"))

    def difference(slider, path):
        page.locator("#slider").fill(slider)
        page.locator("#picture").screenshot(path=tmp_path / "shot.png")
        shot, wanted = (np.asarray(Image.open(each).convert("RGB"), float) for each in (tmp_path / "shot.png", path))
        return np.abs(shot - wanted)[:, 40:-40].mean()  # clear of the slider's handle

    output, photo = folder.root / records[3]["image"], folder.root.parent / "photos/b.png"
    assert difference("0", output) == 0
    assert difference("100", photo) < 3 < difference("100", output)
    page.keyboard.press("p")
    page.locator("#next").click()
    expect(page.locator("#after-tag")).to_have_text("run 5")
    assert difference("100", output) == 0  # run 4 is pinned


def test_the_table_sorts_best_first_with_failures_last(page, study):
    page.get_by_role("link", name="Table").click()
    by_style = sorted(range(1, 7), key=lambda number: study[1][number - 1]["scores"]["style"])
    for order in (by_style[::-1], by_style):
        page.get_by_role("button", name="style").click()
        expect(page.locator(".runs tbody td:nth-child(2)")).to_have_text([*map(str, order), "7", "8", "9"])
    page.get_by_role("button", name="seams").click()
    by_seams = sorted(range(1, 7), key=lambda number: study[1][number - 1]["scores"]["seams"])
    expect(page.locator(".runs tbody td:nth-child(2)")).to_have_text([*map(str, by_seams), "7", "8", "9"])
    page.get_by_role("button", name="block_size").click()
    expect(page.locator(".runs tbody td:nth-child(4)")).to_have_text(["8"] * 3 + ["14"] * 3 + ["26"] * 3)


def test_the_plot_puts_each_run_at_its_setting_and_measure(page, study):
    page.get_by_role("link", name="Plot").click()
    page.get_by_label("Measure", exact=True).select_option("seconds")
    dots = [[float(dot.get_attribute(name)) for name in ("cx", "cy")] for dot in page.locator("circle").all()]
    wanted = [[record["settings"]["block_size"], -record["seconds"]] for record in study[1][:6]]
    for drawn, value in zip(np.transpose(dots), np.transpose(wanted), strict=True):
        assert np.corrcoef(drawn, value)[0, 1] == pytest.approx(1)


def test_the_plot_is_legible_on_a_phone(visit, study):
    page = visit(study[0], is_phone=True)
    page.get_by_role("link", name="Plot").click()
    page.get_by_label("Against", exact=True).select_option("photo")
    plot, boxes = page.locator("svg").bounding_box(), [text.bounding_box() for text in page.locator("svg text").all()]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.locator("svg text", has_text=".png")).to_have_count(2)
    for box in boxes:
        assert max(box["height"], box["width"]) >= 13
        for start, length in ("x", "width"), ("y", "height"):
            assert plot[start] <= box[start] <= box[start] + box[length] <= plot[start] + plot[length]


def test_failed_runs_can_be_filtered_and_opened(page):
    page.get_by_label("status").select_option("done")
    expect(page.locator(".cell")).to_have_count(6)
    page.get_by_label("status").select_option("failed")
    expect(page.locator(".cell")).to_contain_text(["broken.png"] * 3)
    page.get_by_label("Run 8").click()
    expect(page.locator("#outcome")).to_contain_text("cannot read photo")
    expect(page.locator("#remake code")).to_contain_text("gpustyle stylize photos/broken.png art.png")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#title")).to_have_text("Run 9")
    page.keyboard.press("Escape")
    page.get_by_label("photo", exact=True).select_option("b.png")
    expect(page.locator("main")).to_have_text("No run passes these filters.")


@pytest.mark.parametrize(("view", "heading"), [("Grid", ".heading.column"), ("Table", "th")])
@pytest.mark.parametrize("is_phone", [False, True])
def test_column_headings_stay_in_view(visit, study, view, heading, is_phone):
    page = visit(study[0], is_phone)
    page.set_viewport_size({"width": page.viewport_size["width"], "height": 300})
    page.get_by_role("link", name=view).click()
    page.locator(".cell").last.scroll_into_view_if_needed()
    assert page.locator("main").bounding_box()["y"] < -100
    assert 0 <= page.locator(heading).first.bounding_box()["y"] < 20


def test_back_and_reload_keep_the_view_and_the_run(page):
    page.get_by_role("link", name="Table").click()
    page.get_by_label("photo", exact=True).select_option(MARKUP)
    page.get_by_role("button", name="block_size").click()
    page.get_by_label("Run 2").click()
    page.keyboard.press("p")
    page.keyboard.press("ArrowRight")
    page.reload()
    expect(page.locator(".tag")).to_have_text(["run 2, pinned", "run 3"])
    page.keyboard.press("ArrowRight")
    expect(page.locator("#title")).to_have_text("Run 1")  # the table's order
    page.go_back()
    expect(page.locator("#viewer")).to_be_hidden()
    expect(page.locator(".runs tbody td:nth-child(2)")).to_have_text(["2", "3", "1"])
    page.go_forward()
    expect(page.locator("#title")).to_have_text("Run 1")


def test_a_link_to_a_run_opens_it_and_a_stale_one_opens_the_grid(page, study):
    folder, records = study
    link = page.get_by_label("Run 5").evaluate("link => link.href")
    assert records[4]["key"] in link
    page.goto("about:blank")
    page.goto(link)
    expect(page.locator("#title")).to_have_text("Run 5")
    page.goto(f"{folder.report.as_uri()}#nothing?run=gone&pin=gone&columns=gone&only.photo=gone&cell=x")
    expect(page.locator("#viewer")).to_be_hidden()
    expect(page.locator(".cell")).to_have_count(9)


def test_the_command_is_copied(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_label("Run 4").click()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").startswith("gpustyle stylize photos/b.png art.png --preset")


def test_a_thousand_runs_are_drawn_as_they_come_into_view(page, study):
    folder, records = study
    path = folder.root.parent / "large.toml"
    path.write_text(
        STUDY.replace("photos/*", "photos/b.png") + f"[sweep]\nseed = {[*range(200)]}\niterations = [1, 2, 3, 4, 5]"
    )
    large = Folder(folder.root)
    large.report = folder.root / "large.html"
    write_report(read_experiment(path), [records[0]] * 1000, large)
    assert large.report.stat().st_size < 2e6
    page.goto(large.report.as_uri())
    expect(page.locator("a.cell:has(img)")).to_have_count(120)
    page.keyboard.press("End")
    expect(page.locator("a.cell:has(img)")).not_to_have_count(120)
    page.get_by_role("link", name="Plot").click()
    expect(page.locator("circle")).to_have_count(1000)
