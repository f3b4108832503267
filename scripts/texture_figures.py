"""Make the pictures of docs/textures.md from the bundled samples."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import gpustyle

ROOT = Path(__file__).parent.parent
SAMPLES = [ROOT / "configs/images" / f"{name}.png" for name in ("brick", "grass", "gravel")]
GAP = 8


def save_rows(rows: list[list[Image.Image]], name: str) -> None:
    heights = [max(picture.height for picture in row) + GAP for row in rows]
    width = max(sum(picture.width + GAP for picture in row) for row in rows)
    sheet = Image.new("RGB", (width - GAP, sum(heights) - GAP), "white")
    for i, row in enumerate(rows):
        for j, picture in enumerate(row):
            sheet.paste(picture, (sum(before.width + GAP for before in row[:j]), sum(heights[:i])))
    sheet.save(ROOT / "docs/images" / f"texture_{name}.jpg", quality=80)


def methods() -> None:
    pyramid = gpustyle.synthesize([*SAMPLES], width=384, height=160)
    strong = gpustyle.synthesize([*SAMPLES], width=384, height=160, method="strong", order=2, square=True, iterations=2)
    rows = zip(SAMPLES, pyramid, strong, strict=True)
    save_rows([[Image.open(path), first.to_pil(), second.to_pil()] for path, first, second in rows], "methods")


def tile_and_fill() -> None:
    photo = Image.open(ROOT / "gpustyle/samples/mountains.jpg").crop((850, 704, 1106, 960))
    hole, marked = Image.new("1", photo.size), photo.copy()
    for picture in (hole, marked):
        ImageDraw.Draw(picture).ellipse((108, 134, 204, 230), "white")
    tile = gpustyle.synthesize(photo, sample_mask=ImageOps.invert(hole), cyclic=True, width=192, height=256)
    pair = Image.new("RGB", (384, 256))
    for left in (0, 192):
        pair.paste(tile.to_pil(), (left, 0))
    save_rows([[photo, marked, gpustyle.synthesize(photo, fill=hole).to_pil(), pair]], "fill_and_tile")


def light() -> None:
    gravel = np.asarray(Image.open(SAMPLES[2]).convert("L"))
    lit = Image.fromarray((gravel * np.linspace(1.1, 0.45, gravel.shape[1])).clip(0, 255).astype(np.uint8))
    textures = [gpustyle.synthesize(lit, width=384, height=256, even_light=strength) for strength in (0, None)]
    save_rows([[lit, *(texture.to_pil() for texture in textures)]], "light")


def material() -> None:
    gravel = Image.open(SAMPLES[2]).convert("L")
    down, across = np.gradient(np.asarray(gravel.filter(ImageFilter.GaussianBlur(1.5))) / 24)
    vectors = np.dstack([-across, down, np.ones_like(down)])
    normals = Image.fromarray((127.5 * vectors / np.linalg.norm(vectors, axis=2, keepdims=True) + 128).astype(np.uint8))
    texture = gpustyle.synthesize(gravel, maps=[normals], width=320, height=256)
    save_rows([[gravel, normals, texture.to_pil(), texture.maps[0].to_pil()]], "material")


def mix() -> None:
    grass = ImageOps.colorize(Image.open(SAMPLES[1]).convert("L"), "#081404", "#b4dc6e")
    gravel = Image.open(SAMPLES[2])
    save_rows([[grass, gravel, gpustyle.synthesize([grass, gravel], mix=True, width=640, height=256).to_pil()]], "mix")


if __name__ == "__main__":
    methods()
    tile_and_fill()
    light()
    material()
    mix()
