"""What the server draws and exports, against the Python API and the command."""

import gc
import io
import itertools
import shlex
import threading
import time
import zipfile
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import gpustyle
from gpustyle.bundled import PAINTINGS, SAMPLES
from gpustyle.cli.main import main
from gpustyle.studio.library import Library
from gpustyle.studio.previews import Previews, View
from gpustyle.studio.work import Work

JPEG_ERROR = 3  # the mean, in levels


def mark(on, brush, x, y, **more):
    return {"on": on, "brush": brush, "radius": 0.1, "points": [[x, y], [x + 0.05, y]], **more}


def exported(studio, work, format):
    status = studio.ask("PUT", "export", {"work": work, "format": format}).json
    while "activity" in status:
        time.sleep(0.1)
        status = studio.ask("GET", "export").json
    return studio.ask("GET", "export/file")


def test_a_preview_is_the_picture_that_the_settings_give(studio):
    settings = {"stroke_size": 1.5, "detail": 0.2, "palette": 0.5, "seed": 3}
    work = studio.work | {"painting": "morisot-sand", "settings": list(settings.items())}
    for of, preset in ("thumbnail", "fast"), ("result", "default"):
        expected = np.asarray(gpustyle.stylize(studio.photo, "morisot-sand", preset=preset, size=400, **settings))
        assert np.abs(studio.draw(of, work, 400).pixels - expected).mean() < JPEG_ERROR


def test_tiles_and_the_recipe_give_the_export(studio, tmp_path, monkeypatch):
    painting = studio.upload("painting", "my scan.JPG", (SAMPLES / "morisot_villa.jpg").read_bytes()).json["id"]
    photo = studio.work["photo"]
    marks = [mark(photo, "unpainted", 0.5, 0.5), mark(photo, "finer", 0.2, 0.2), mark(painting, "never", 0.4, 0.4)]
    other = studio.upload("painting", "other", (SAMPLES / "morisot_sand.jpg").read_bytes()).json["id"]
    marks += [mark(photo, "other", 0.4, 0.6, painting=other), mark(photo, "other", 0.9, 0.7, painting="starry-night")]
    marks += [mark(photo, "redo", 0.4, 0.3), mark(photo, "redo", 0.45, 0.3)]
    settings = [["size", "8in"], ["dpi", 200], ["detail", 0.7], ["seed", 2]]
    work = {"photo": photo, "painting": painting, "settings": settings, "marks": marks}
    export = exported(studio, work, "png")
    assert export.pixels.shape == (1200, 1600, 3) and "hills-painted.png" in export.headers["Content-Disposition"]

    for top, left in (512, 512), (1024, 1536):  # across the edge of a mask, and in the corner
        tile = studio.draw("result", work, 1600, [top, left, 512, 512]).pixels
        assert np.abs(tile - export.pixels[top : top + 512, left : left + 512]).mean() < JPEG_ERROR

    order = {"work": work, "format": "png"}
    zipfile.ZipFile(io.BytesIO(studio.ask("POST", "recipe", order).body)).extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    command = studio.ask("POST", "quote", order).json["command"]
    assert Path("command.txt").read_text().strip() == command
    main(shlex.split(command)[1:])
    assert Path("painted.png").read_bytes() == export.body


def test_a_cancelled_export_leaves_nothing(studio):
    studio.ask("DELETE", "export")
    before = studio.files
    status = studio.ask("PUT", "export", {"work": studio.work | {"settings": [["size", 20_000]]}, "format": "tif"}).json
    while not (status["activity"] == "rendering" and status["done"] > 0):
        time.sleep(0.1)
        status = studio.ask("GET", "export").json
    assert studio.files != before and studio.ask("GET", "export/file").status == 404
    assert studio.ask("DELETE", "export").json == {}
    assert studio.files == before


def test_an_export_that_its_format_cannot_hold_is_refused_by_its_own_name(studio):
    answer = studio.ask("PUT", "export", {"work": studio.work | {"settings": [["size", 20_000]]}, "format": "webp"})
    while answer.status == 200:
        assert "activity" in answer.json
        answer = studio.ask("GET", "export")
    assert answer.body.startswith(b"cannot write hills-painted.webp: WebP holds at most")
    assert studio.ask("GET", "export/file").status == 404


@pytest.mark.parametrize("name", ["empty.png", "notes.jpg", "cut.jpg", "shot.nef"])
def test_a_bad_file_gets_the_commands_own_message(studio, tmp_path, monkeypatch, name):
    content = {"empty.png": b"", "cut.jpg": studio.photo.read_bytes()[:3000]}.get(name, b"just words")
    monkeypatch.chdir(tmp_path)
    Path(name).write_bytes(content)
    with pytest.raises(SystemExit) as refusal:
        main(["stylize", name, "-o", "out.png", "--preset", "fast"])
    before, answer = studio.files, studio.upload("photo", name, content)
    assert (answer.status, f"gpustyle: {answer.body.decode()}") == (400, refusal.value.code)
    assert studio.files == before


def test_formats_that_a_browser_cannot_show_are_read_and_transparency_is_kept(studio):
    heic = studio.upload("photo", "a.heic", (Path(__file__).parents[1] / "images/display_p3.heic").read_bytes()).json
    assert studio.draw("thumbnail", studio.work | {"photo": heic["id"]}, 64).pixels.shape[-1] == 3
    cutout, file = Image.open(studio.photo).convert("RGBA"), io.BytesIO()
    cutout.paste((0, 0, 0, 0), (0, 0, 160, 240))
    cutout.save(file, "TIFF")
    work = studio.work | {"photo": studio.upload("photo", "cutout.tif", file.getvalue()).json["id"]}
    alpha = studio.draw("draft", work, 320).pixels[..., 3]
    assert (alpha[:, :160] == 0).all() and (alpha[:, 160:] == 255).all()


def test_a_view_that_nobody_waits_for_stops_midway(tmp_path):
    library = Library(tmp_path)
    previews, answers = Previews(library, {}), iter([False, False, True])
    view = View("draft", Work("morisot-sand", "starry-night"), 64)
    with pytest.raises(CancelledError):
        previews.draw(view, lambda: next(answers))
    assert previews.draw(view, lambda: False) == Previews(library, {}).draw(view, lambda: False)


def test_a_draft_does_not_wait_for_another_view(tmp_path):
    previews, work = Previews(Library(tmp_path), {}), Work("morisot-sand", "starry-night")
    started, released = threading.Event(), threading.Event()

    def stall():
        started.set()
        return released.wait(60)

    with ThreadPoolExecutor(1) as page:
        stalled = page.submit(previews.draw, View("result", work, 64), stall)
        started.wait()
        previews.draw(View("draft", work, 64), bool)
        assert not stalled.done()
        released.set()


def test_no_more_is_held_after_many_changes_than_after_a_few(tmp_path):
    previews = Previews(Library(tmp_path), {"resolution": 64})

    def tensor_bytes_after(seeds):
        for seed, painting in itertools.product(seeds, PAINTINGS):
            settings = (("seed", seed), ("stroke_size", 1 + seed % 2))
            previews.draw(View("result", Work("morisot-sand", painting, settings), 64), bool)
        gc.collect()
        return sum(each.untyped_storage().nbytes() for each in gc.get_objects() if type(each) is torch.Tensor)

    none, few = tensor_bytes_after([]), tensor_bytes_after([0, 1])
    assert tensor_bytes_after([2, 3]) - few < 0.05 * (few - none)
