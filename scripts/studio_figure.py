"""Take the screenshot of docs/studio.md, from the bundled photo and paintings. Needs chromium on the PATH."""

import shutil
import sys
from pathlib import Path

from benchmarks.studio import running
from playwright.sync_api import expect, sync_playwright

FIGURE = Path(__file__).parents[1] / "docs/images/studio.jpg"


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("the screenshot needs chromium on the PATH")
    expect.set_options(timeout=120_000)
    with running("--device", "cpu") as (address, _), sync_playwright() as playwright:
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[rules])
        tab = browser.new_page(viewport={"width": 1280, "height": 860})
        tab.goto(address)
        tab.get_by_role("button", name="Photo", exact=True).click()
        line = tab.get_by_label("Line between")
        line.wait_for()
        for _ in range(4):
            line.press("ArrowLeft")
        line.blur()
        expect(tab.locator("#paintings .stale")).to_have_count(0)
        expect(tab.locator("#stage")).to_have_attribute("aria-busy", "false")
        tab.screenshot(path=FIGURE, quality=85)


if __name__ == "__main__":
    main()
