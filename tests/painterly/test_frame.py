"""Finding the picture inside a frame, and leaving alone one that has none."""

import math
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import gpustyle
from gpustyle.images.picture import open_picture
from gpustyle.ops.window import Window
from gpustyle.painterly.source.frame import find_picture

BLACK, WHITE, CREAM, GREY = (0.02, 0.02, 0.02), (1, 1, 1), (0.93, 0.89, 0.78), (0.5, 0.5, 0.5)
GOLD, WALL, SKY = (0.72, 0.55, 0.2), (0.5, 0.15, 0.17), (0.5, 0.7, 0.9)


def grain(height, width, size):  # [1, height, width], in about -1..1
    coarse = torch.rand(1, 1, height // size + 2, width // size + 2, generator=torch.Generator().manual_seed(size))
    return 2 * F.interpolate(coarse, (height, width), mode="bicubic")[0] - 1


def flat(colour, height=300, width=400):
    return torch.tensor(colour)[:, None, None] + 0.01 * grain(height, width, 2)


def surround(scan, colour, widths, carving=0.0, shading=0.0):  # [4, H, W], whose last channel marks the painting
    top, left, bottom, right = widths if isinstance(widths, tuple) else (widths,) * 4
    height, width = scan.shape[1] + top + bottom, scan.shape[2] + left + right
    light = 1 + carving * grain(height, width, 5) + shading * torch.linspace(1, -1, height)[:, None]
    framed = torch.cat([(flat(colour, height, width) * light).clamp(0, 1), torch.zeros(1, height, width)])
    Window(top, left, *scan.shape[1:]).crop(framed).copy_(scan)
    return framed


def gilt(scan):
    for width, carving, gain in ((6, 0, 0.8), (30, 0.7, 1), (5, 0, 0.4), (20, 0.5, 1.1)):
        scan = surround(scan, [gain * level for level in GOLD], width, carving, 0.15)
    return scan


def warped(scan, degrees=0.0, waver=0.0):
    height, width = scan.shape[1:]
    y, x = torch.meshgrid(*(torch.arange(side) + 0.5 - side / 2 for side in (height, width)), indexing="ij")
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y = cos * x - sin * y + waver * torch.sin(y / 19), sin * x + cos * y + waver * torch.sin(x / 23)
    grid = torch.stack([2 * x / width, 2 * y / height], -1)
    return F.grid_sample(scan[None], grid[None], padding_mode="border", align_corners=False)[0]


FRAMES = {
    "thin": lambda scan: surround(scan, BLACK, 5),
    "a third of each side": lambda scan: surround(scan, WHITE, (scan.shape[1], scan.shape[2]) * 2),
    "unequal": lambda scan: surround(scan, CREAM, (20, 70, 110, 35)),
    "one side": lambda scan: surround(scan, WHITE, (0, 0, 90, 0)),
    "letterbox": lambda scan: surround(scan, BLACK, (60, 0, 60, 0)),
    "scanner bed": lambda scan: surround(scan, GREY, (0, 0, 80, 130)),
    "mat in a frame": lambda scan: surround(surround(scan, CREAM, (50, 50, 70, 50)), BLACK, 18),
    "gilt": gilt,
    "carved to the sight edge": lambda scan: surround(scan, GOLD, 55, 0.6),
    "on a wall": lambda scan: surround(gilt(scan), WALL, (40, 120, 70, 60), shading=0.2),
    "askew": lambda scan: warped(surround(gilt(scan), WHITE, 40), degrees=2),
    "uneven": lambda scan: warped(surround(scan, WHITE, 40), waver=2),
}


@pytest.fixture(scope="module")
def canvas():
    scan = open_picture(Path(gpustyle.__file__).parent / "samples/starry_night.jpg", "painting")
    return scan.read(torch.device("cpu"), (340, 440))[:, 20:-20, 20:-20]  # the scan has a border of its own


def marked(canvas):
    return torch.cat([canvas, torch.ones_like(canvas[:1])])


def landscape(canvas, sky):
    return torch.cat([flat(sky, 90), canvas[:, 90:]], 1)


def assert_finds_painting(scan):
    found = find_picture(scan[:3])
    assert found.grow(-3).crop(scan[3]).min() > 0.5
    assert found.crop(scan[3]).sum() > 0.82 * scan[3].sum()


@pytest.mark.parametrize("frame", FRAMES)
def test_a_frame_is_left_out(canvas, frame, device):
    assert_finds_painting(FRAMES[frame](marked(canvas)).to(device))


def test_a_horizon_inside_a_frame_is_kept(canvas):
    assert_finds_painting(gilt(marked(landscape(canvas, SKY))))


def test_a_painting_with_no_frame_is_whole(canvas):
    y, x = torch.meshgrid(torch.linspace(-1, 1, 300), torch.linspace(-1, 1, 400), indexing="ij")
    pictures = {
        "brushwork": canvas,
        "flat sky": landscape(canvas, SKY),
        "sky over sand": torch.cat([flat(SKY, 90), canvas[:, 90:220], flat(GOLD, 80)], 1),
        "dark backdrop": torch.where(x**2 + y**2 < 0.4, canvas, flat(BLACK)),
        "bare paper": torch.where(x**2 + y**2 + 0.2 * grain(300, 400, 20) < 0.5, canvas, flat(CREAM)),
        "one colour": torch.full((3, 300, 400), 0.3),
    }
    for name, picture in pictures.items():
        assert find_picture(picture) == Window(0, 0, 300, 400), name


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (5, 900), (40, 40)])
def test_something_is_left_of_any_scan(size):
    found = find_picture(grain(*size, 1).expand(3, -1, -1).clamp(0, 1))
    assert found.height > 0 and found.width > 0 and found.intersect(Window(0, 0, *size)) == found


def test_a_mask_lets_the_frame_in_only_by_favouring_it(canvas, photo):
    scan = surround(marked(canvas), WALL, 70)

    def share_from_frame(mask):
        _, (x, y) = gpustyle.stylize(photo, scan[:3], preset="fast", painting_mask=mask, device="cpu").plan.sources()
        return float(1 - scan[3, y.long(), x.long()].mean())

    dab = torch.ones_like(scan[:1])
    dab[:, 200:210, 200:210] = 0
    assert share_from_frame(dab) == 0
    assert share_from_frame(1 - scan[3:]) > 0.99
