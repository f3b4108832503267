"""Remake the pictures of docs/analogies.md, and the painted layout of docs/textures.md."""

from pathlib import Path

import torch
from gallery import row
from PIL import Image, ImageDraw
from torch import Tensor
from torchvision.transforms.functional import to_pil_image, to_tensor

import gpustyle
from gpustyle.bundled import SAMPLES
from gpustyle.images.picture import open_picture
from gpustyle.ops.orientation import gradient
from gpustyle.ops.sampling import blur, constant, coordinates

ROOT, CPU = Path(__file__).parents[1], torch.device("cpu")
Outline = list[tuple[int, int]]


def main() -> None:
    for name, (source, example, target), weight in (
        ("numbers", numbers(), 1),
        ("sphere", sphere(), 2),
        ("filter", sketch(), 1),
    ):
        result = gpustyle.analogy(example, [(source, target, weight)], device="cpu").image
        save(name, {"source": source, "example": example, "target": target, "output": result})
    source, example, target = layout()
    tile = gpustyle.analogy(example, [(source, target)], device="cpu", cyclic=True).image
    save("layout", {"source": source, "example": example, "target": target, "output, tiled": tile.repeat(1, 2, 2)})


def save(name: str, images: dict[str, Tensor]) -> None:
    figure = row([to_pil_image(image.clamp(0, 1)).convert("RGB") for image in images.values()], list(images))
    figure.save(ROOT / "docs/images" / f"analogy_{name}.jpg", quality=78, optimize=True)


def numbers() -> tuple[Tensor, Tensor, Tensor]:
    def regions(rock: Outline, grass: Outline) -> Tensor:
        labels = Image.new("RGB", (400, 300), "blue")
        for outline, colour in (rock, "grey"), (grass, "green"):
            ImageDraw.Draw(labels).polygon([*outline, (400, 300), (0, 300)], colour)
        return to_tensor(labels.resize((640, 480), Image.Resampling.BILINEAR))

    skyline = [
        (0, 56),
        (28, 62),
        (70, 92),
        (112, 122),
        (135, 138),
        (168, 112),
        (178, 78),
        (205, 66),
        (238, 70),
        (262, 88),
    ]
    source = regions(
        [*skyline, (290, 92), (318, 76), (352, 72), (400, 62)], [(0, 122), (150, 158), (260, 190), (400, 200)]
    )
    peak = [(0, 170), (60, 140), (120, 95), (170, 50), (215, 42), (260, 90), (330, 125), (400, 165)]
    target = regions(peak, [(0, 205), (140, 215), (260, 235), (400, 245)])
    return source, open_picture(SAMPLES / "mountains.jpg", "photo").read(CPU, (480, 640)), target


def sphere() -> tuple[Tensor, Tensor, Tensor]:
    def lit(*balls: tuple[int, int, int]) -> Tensor:  # x, y and radius
        x, y = coordinates(480, 480, CPU)
        height = torch.stack([(r**2 - (x - cx) ** 2 - (y - cy) ** 2).clamp(min=0).sqrt() for cx, cy, r in balls]).amax(
            0
        )
        dx, dy = (slope / 2 for slope in gradient(blur(height[None], 3)))
        light = ((0.5 * dx + 0.55 * dy + 0.67) / (dx**2 + dy**2 + 1).sqrt()).clamp(0, 1)
        return torch.where(
            height > 0, light * torch.tensor([1, 0.6, 0.2])[:, None, None], constant((0.2, 0.3, 0.5), 3, CPU)
        )

    source = lit((240, 240, 170))
    painted = gpustyle.stylize(source, "starry-night", palette=0.4, stroke_size=1.3, device="cpu").image
    return source, painted, lit((230, 340, 115), (240, 185, 85), (250, 80, 52), (385, 400, 55), (85, 410, 45))


def sketch() -> tuple[Tensor, Tensor, Tensor]:
    before, photo = (
        open_picture(ROOT / f"configs/images/{name}.jpg", "photo").read_luma(CPU) for name in ("astronaut", "cat")
    )
    lines = ((before - blur(before, 4)) * 3.5 + 0.3 + 0.65 * before).clamp(0, 1)
    return before, torch.lerp(constant((0.2, 0.1, 0.05), 3, CPU), constant((0.98, 0.94, 0.82), 3, CPU), lines), photo


def layout() -> tuple[Tensor, Tensor, Tensor]:
    grass, gravel = (
        open_picture(ROOT / f"configs/images/{name}.png", "sample").read(CPU, (256, 256))
        for name in ("grass", "gravel")
    )
    source = (coordinates(256, 512, CPU)[:1] >= 256) * 0.8
    example = torch.cat([grass * constant((0.6, 0.9, 0.4), 3, CPU), gravel * constant((1.2, 1.1, 0.95), 3, CPU)], 2)
    x, y = coordinates(384, 384, CPU) * (2 * torch.pi / 384)
    return source, example.clamp(0, 1), (torch.cos(y + 0.9 * torch.sin(x)) < -0.5)[None] * 0.8


if __name__ == "__main__":
    main()
