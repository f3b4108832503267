"""The main flows, in a headless browser. What the stage shows is read from its pixels."""

import base64
import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from gpustyle.bundled import PAINTINGS, SAMPLES
from gpustyle.settings.definition import settings_of
from gpustyle.settings.painterly import PainterlySettings

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

ALIKE, UNLIKE = 6, 12  # mean differences, in levels
DROP = """([bytes, name, role]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    const fire = (target, type) => target.dispatchEvent(new DragEvent(type, { dataTransfer, bubbles: true }));
    fire(document.body, "dragover");
    fire(document.querySelector(`#drop:not([hidden]) [data-role=${role}]`), "drop");
}"""


@pytest.fixture
def visit(browser, studio):
    """Opens a fresh session. The test fails if the page has an error or asks for anything from elsewhere."""
    contexts, trouble = [], []

    def visit(width=1000, height=760, **device):
        studio.ask("PUT", "session", b"null")
        studio.ask("DELETE", "export")
        contexts.append(browser.new_context(viewport={"width": width, "height": height}, **device))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        for event in ("pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        own = (studio.address, "blob:", "data:")
        page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
        page.goto(studio.address)
        settle(page)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not trouble


def settle(page):
    page.wait_for_function("""() => {
        const stage = document.querySelector("#stage");
        window.idleFrames = stage.ariaBusy === "true" ? 0 : (window.idleFrames ?? 0) + 1;
        return window.idleFrames > 10 && !(window.idleFrames = 0);
    }""")


def seen(page):
    """The viewer's canvas, once nothing more is coming: [h, w, 4]."""
    settle(page)
    address = page.locator("#viewer canvas").evaluate("canvas => canvas.toDataURL()")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))).astype(int)


def picture(page):
    """The fitted picture alone, at the photo's size."""
    canvas = Image.fromarray(seen(page).astype(np.uint8))
    return np.asarray(canvas.crop(canvas.getbbox()).convert("RGB").resize((320, 240))).astype(int)


def difference(one, other):
    return np.abs(one - other).mean()


def middle(pixels):
    return pixels[112:128, 130:190]


def centre(page):
    box = page.locator("#stage").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def brush(page, tool):
    """Across the middle."""
    page.get_by_role("button", name=tool).click()
    settle(page)
    x, y = centre(page)
    page.mouse.move(x - 70, y)
    page.mouse.down()
    page.mouse.move(x + 70, y, steps=4)
    page.mouse.up()


def saved(studio):
    return studio.ask("GET", "start").json["session"]


@pytest.fixture
def photo(studio):
    return np.asarray(Image.open(studio.photo)).astype(int)


def test_a_dropped_photo_is_shown_in_every_painting_and_names_stay_text(visit):
    page, name = visit(), "<img src=x onerror=alert(1)>.png"
    before, tall = picture(page), io.BytesIO()
    Image.open(SAMPLES / "mountains.jpg").resize((60, 120)).save(tall, "PNG")
    for role in ("photo", "painting"):
        page.evaluate(DROP, [list(tall.getvalue()), name, role])
        expect(page.locator("h1" if role == "photo" else "#paintings [aria-pressed=true] span")).to_have_text(name)
    expect(page.locator("#paintings .stale")).to_have_count(0)
    for painting in PAINTINGS.values():
        thumbnail = page.get_by_role("button", name=painting.title, exact=True).locator("img")
        assert thumbnail.evaluate("image => image.decode().then(() => image.naturalHeight / image.naturalWidth)") == 2
    for _ in range(2):
        page.get_by_role("button", name="Undo").click()
    assert difference(picture(page), before) < 1


def test_a_bad_file_or_size_is_explained_and_the_work_stays(visit):
    page = visit()
    before = picture(page)
    page.set_input_files("#photo-file", {"name": "empty.jpg", "mimeType": "image/jpeg", "buffer": b""})
    expect(page.get_by_role("alert")).to_contain_text("cannot read photo empty.jpg: the file is empty")
    page.get_by_label("Long side").fill("900000")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("size must be a whole number from 1 to 100000")
    expect(page.get_by_label("Long side")).to_have_value("320")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    assert difference(picture(page), before) == 0


def test_notes_about_a_file_reach_the_page(visit, studio):
    page, file = visit(), io.BytesIO()
    cutout = Image.open(studio.photo).convert("RGBA")
    cutout.paste((0, 0, 0, 0), (0, 0, 50, 50))
    cutout.save(file, "TIFF", save_all=True, append_images=[cutout])
    page.set_input_files("#photo-file", {"name": "pages.tif", "mimeType": "image/tiff", "buffer": file.getvalue()})
    expect(page.get_by_role("alert")).to_contain_text("photo pages.tif has several frames or pages")
    page.get_by_role("button", name="Export").click()
    for _ in range(2):  # Python shows a warning only once
        with page.expect_download():
            page.get_by_role("button", name="Paint and download").click()
        expect(page.locator("#export-outcome")).to_contain_text("so pages-painted.jpg has a white background")


def test_a_picture_that_was_seen_comes_back_without_the_server(visit):
    page = visit()
    first = picture(page)
    page.get_by_label("Next variation").click()
    assert difference(picture(page), first) > ALIKE
    page.route("**/draw", lambda route: route.abort())
    page.get_by_label("Previous variation").click()
    assert difference(picture(page), first) == 0


def test_sliders_span_their_settings_and_a_late_answer_never_wins(visit, studio):
    page, held = visit(), []
    expect(page.locator("#paintings .stale")).to_have_count(0)
    page.route("**/draw", lambda route: route.continue_() if held else held.append(route))
    for name in ("stroke_size", "detail", "palette"):
        for key, end in zip(("Home", "End"), settings_of(PainterlySettings)[name].within, strict=True):
            page.locator(f"#{name}").press(key)
            expect(page.locator(f"#{name}")).to_have_attribute("aria-valuetext", f"{end:.2f}")
    page.get_by_label("Next variation").click()
    page.wait_for_timeout(500)
    held[0].continue_()
    work = studio.work | {"settings": [["stroke_size", 4], ["detail", 1], ["seed", 1]]}
    assert difference(picture(page), studio.draw("result", work, 320).pixels) < ALIKE


def test_brush_erase_undo_redo_and_reload(visit, photo):
    page = visit()
    plain = picture(page)
    brush(page, "Leave unpainted")
    masked = picture(page)
    assert difference(middle(masked), middle(photo)) < ALIKE and difference(middle(plain), middle(photo)) > UNLIKE
    assert difference(masked[:80], plain[:80]) == 0
    expect(page.locator("#tint")).to_have_css("opacity", "0")
    x, y = (round(length / 2) for length in page.locator("#outline").evaluate("c => [c.width, c.height]"))
    alphas = f"c => [...c.getContext('2d').getImageData({x}, {y}, 1, 60).data].filter((_, n) => n % 4 == 3)"
    assert 33 < np.argmax(page.locator("#outline").evaluate(alphas)) < 39  # the brush's radius
    brush(page, "Eraser")
    assert difference(picture(page), plain) == 0
    page.keyboard.press("Control+z")
    page.reload()
    assert difference(picture(page), masked) == 0
    page.keyboard.press("Control+Shift+z")
    assert difference(picture(page), plain) == 0


def test_redo_and_another_painting_change_their_spot_alone(visit):
    page = visit()
    versions = [picture(page)]
    for tool in ("Redo this spot", "Redo this spot", "Another painting"):
        if tool == "Another painting":
            page.get_by_role("button", name=tool).click()
            page.get_by_label("Painting of the brush").select_option("morisot-sand")
        brush(page, tool)
        now = picture(page)
        assert min(difference(middle(now), middle(earlier)) for earlier in versions) > ALIKE
        assert difference(now[:70], versions[0][:70]) == 0
        versions.append(now)
    blueness = [(middle(each)[..., 2] - middle(each)[..., 0]).mean() for each in versions]
    assert blueness[-1] < min(blueness[:-1]) - 20


def test_the_painting_comes_to_the_stage_to_be_brushed(visit, studio):
    page = visit()
    plain = picture(page)
    brush(page, "Never use this")
    painting = np.asarray(Image.open(SAMPLES / "starry_night.jpg").resize((320, 240))).astype(int)
    assert difference(picture(page), painting) < ALIKE
    page.get_by_role("button", name="Back to your picture").click()
    assert difference(picture(page), plain) > ALIKE
    assert [(mark["on"], mark["brush"]) for mark in saved(studio)["marks"]] == [("starry-night", "never")]


def test_comparing_with_the_photo_and_a_kept_version(visit, photo):
    page, left, right = visit(), np.s_[:, :150], np.s_[:, 170:]
    first = picture(page)
    page.get_by_role("button", name="Keep this").click()
    page.get_by_role("button", name="Reading").click()
    second = picture(page)
    assert difference(first, second) > UNLIKE
    for name, other in ("Photo", photo), ("Kept version", first):
        page.get_by_role("button", name=name, exact=True).click()
        both = picture(page)
        assert difference(both[left], other[left]) < ALIKE and difference(both[right], second[right]) == 0
    page.get_by_role("button", name="Go back to kept").click()
    assert difference(picture(page)[right], first[right]) == 0


def test_100_percent_shows_the_prints_own_pixels_and_outlasts_a_reload(visit, studio):
    page = visit()
    page.get_by_label("Unit").select_option("in")
    expect(page.get_by_label("dpi")).to_be_visible()
    page.get_by_label("Long side").fill("20")
    page.keyboard.press("Enter")
    expect(page.locator("#pixels")).to_have_text("6000 \N{MULTIPLICATION SIGN} 4500 pixels")
    page.get_by_role("button", name="100%").click()
    shown = seen(page)[..., :3]
    height, width, _ = shown.shape
    view = saved(studio)["page"]["view"]
    window = [round(6000 * view["y"] - height / 2), round(6000 * view["x"] - width / 2), height, width]
    expected = studio.draw("result", studio.work, 6000, window).pixels
    assert difference(shown, expected) < min(3, difference(shown[:, 1:], expected[:, :-1]))
    page.reload()
    assert difference(seen(page)[..., :3], shown) < 1


def test_export_cancel_and_recipe(visit, studio):
    page = visit()
    page.get_by_role("button", name="Export").click()
    page.get_by_label("Format").select_option("png")
    with page.expect_download() as download:
        page.get_by_role("button", name="Paint and download").click()
    assert download.value.suggested_filename == "hills-painted.png"
    assert difference(np.asarray(Image.open(download.value.path())), studio.draw("result", studio.work, 320).pixels) < 3
    page.get_by_text("Make it again").click()
    expect(page.locator("#command code")).to_contain_text("gpustyle stylize photo.jpg starry-night --config")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the recipe").click()
    assert zipfile.ZipFile(download.value.path()).read("photo.jpg") == studio.photo.read_bytes()

    page.get_by_label("Long side").fill("30000")
    with page.expect_request(lambda request: request.url.endswith("export") and request.method == "PUT") as order:
        page.get_by_role("button", name="Paint and download").click()
    assert order.value.post_data_json["work"]["settings"] == [["size", 30000]]
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Exporting").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#export-outcome")).to_have_text("Cancelled.")
    assert studio.ask("GET", "export").json == {}


def test_the_keyboard_alone_can_brush_zoom_and_pan(visit, photo):
    page = visit()
    for key in ["U", *["ArrowLeft"] * 4]:
        page.keyboard.press(key)
    page.keyboard.down("Space")
    for _ in range(8):
        page.keyboard.press("ArrowRight")
    page.keyboard.up("Space")
    assert difference(middle(picture(page)), middle(photo)) < ALIKE
    for key in "v++":
        page.keyboard.press(key)
    page.wait_for_timeout(500)
    before = seen(page)
    page.keyboard.press("ArrowRight")
    page.wait_for_timeout(500)
    assert difference(seen(page)[:, :-80], before[:, 80:]) < 1 < difference(seen(page), before)


def test_on_a_tablet_all_fits_and_one_finger_brushes_while_two_zoom(visit, studio, photo):
    page = visit(768, 1024, has_touch=True, is_mobile=True)
    for control in page.locator("header button, #tools button, aside :is(button, input)").filter(visible=True).all():
        box = control.bounding_box()
        assert box["height"] >= 36 and box["x"] + box["width"] <= 768 and box["y"] + box["height"] <= 1024
    page.get_by_role("button", name="Leave unpainted").tap()
    screen, (x, y) = page.context.new_cdp_session(page), centre(page)

    def touch(*moments):
        for number, offsets in enumerate([*moments, []]):
            kind = "touchStart" if number == 0 else "touchMove" if offsets else "touchEnd"
            points = [{"x": x + offset, "y": y, "id": finger} for finger, offset in enumerate(offsets)]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    touch([-90], [0], [90])
    assert difference(middle(picture(page)), middle(photo)) < ALIKE
    zoom = page.locator("#zoom").inner_text()
    touch([-40, 40], [-60, 60], [-90, 90])
    settle(page)
    assert int(page.locator("#zoom").inner_text()[:-1]) > 1.5 * int(zoom[:-1]) and len(saved(studio)["marks"]) == 1
    for button, shown in ("Never use this", "painting"), ("Back to your picture", "result"):
        page.get_by_role("button", name=button).tap()
        expect(page.locator("#stage")).to_have_attribute("data-shows", shown)
