"""The commands that open docs/painting.md, and the print in docs/large-images.md."""

import re
import shlex
from pathlib import Path

from PIL import Image

from gpustyle.bundled import SAMPLES
from gpustyle.cli.main import main
from gpustyle.settings.painterly import PainterlySettings

DOCS = Path(__file__).parents[2] / "docs"


def test_the_recipes_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("holiday").mkdir()
    for name in "face.jpg", "photo.jpg", "holiday/one.jpg", "holiday/two.jpg", "scan.jpg":
        with Image.open(SAMPLES / ("starry_night.jpg" if name == "scan.jpg" else "mountains.jpg")) as picture:
            picture.reduce(8).save(name)
    Image.linear_gradient("L").resize((160, 120)).save("background.png")
    recipes = (DOCS / "painting.md").read_text(encoding="utf-8").split("\n## ")[1]
    for line in re.findall(r"^gpustyle (.*)", recipes, re.MULTILINE):
        main([*shlex.split(line, comments=True), "--preset=fast", "--resolution=96", "--patches=200", "--dpi=30"])
    for name in "portrait_0.jpg", "portrait_2.jpg", "painted/one.jpg", "painted/two.jpg", "backdrop.png":
        assert Path(name).exists()
    with Image.open("print.tif") as printed:
        assert printed.width / printed.info["dpi"][0] == 36


def test_the_large_print_is_what_its_comment_says():
    page = (DOCS / "large-images.md").read_text(encoding="utf-8")
    size, pixels, dpi = re.search(r"--size (\S+) .*# ([\d,]+) pixels, tagged (\d+) dpi", page).groups()
    settings = PainterlySettings.resolve(size=size)
    assert (f"{settings.long_side:,}", settings.print_dpi) == (pixels, int(dpi))
