from pathlib import Path

import numpy as np
import pytest
import torch
from benchmarks.traffic import traffic_as_on_cuda
from PIL import Image, ImageOps

from gpustyle.ops.faces import MOST_FACES, find_faces

ROOT = Path(__file__).parents[2]
FACE = 179, 59, 271, 178  # the astronaut's left, top, right and bottom; model-labelled


@pytest.fixture(scope="module")
def astronaut():
    return Image.open(ROOT / "configs/images/astronaut.jpg").convert("RGB").resize((512, 512))


def tensor(picture):
    return torch.from_numpy(np.array(picture.convert("RGB"))).permute(2, 0, 1) / 255


def boxes_in(picture, device):
    faces = find_faces(tensor(picture).to(device))
    assert faces.shape == (5, MOST_FACES) and faces.device.type == device.type
    faces = faces.cpu().numpy()
    assert (faces[2:4, faces[4] == 0] == 1).all()
    return [(x - w / 2, y - h / 2, x + w / 2, y + h / 2) for x, y, w, h, confidence in faces.T if confidence > 0]


def overlap(one, other):
    one, other = np.reshape(one, (2, 2)), np.reshape(other, (2, 2))
    shared = (np.minimum(one[1], other[1]) - np.maximum(one[0], other[0])).clip(0).prod()
    return shared / (np.diff(one, axis=0).prod() + np.diff(other, axis=0).prod() - shared)


def group(astronaut, side, columns, rows):
    """The head and shoulders in a grid, and the box of each face."""
    tile = astronaut.crop((115, 20, 335, 240)).resize((side, side), Image.Resampling.LANCZOS)
    face = (np.array(FACE) - (115, 20, 115, 20)) * side / 220
    faces = [face + side * np.array([x, y, x, y]) for x in range(columns) for y in range(rows)]
    return Image.fromarray(np.tile(tile, (rows, columns, 1))), faces


@pytest.mark.parametrize("side", [160, 440, 880])
@pytest.mark.parametrize("change", [Image.Image.copy, ImageOps.grayscale, lambda p: p.point(lambda v: v // 4)])
def test_a_face_is_found_once_in_colour_in_grey_and_in_the_dark(astronaut, side, change, device):
    (box,) = boxes_in(change(astronaut.resize((side, side))), device)
    assert overlap(box, np.array(FACE) * side / 512) > 0.7


@pytest.mark.parametrize("degrees", [-30, -15, 15, 30])
def test_a_tilted_face_is_found(astronaut, degrees, device):
    (box,) = boxes_in(astronaut.rotate(degrees, Image.Resampling.BICUBIC, center=(225, 118)), device)
    assert overlap(box, FACE) > 0.6


@pytest.mark.parametrize("scale", [3, 7])
@pytest.mark.parametrize("crop", [(170, 50, 280, 185), (140, 55, 310, 185)])
def test_a_face_that_fills_the_frame_is_found(astronaut, crop, scale, device):
    (box,) = boxes_in(ImageOps.scale(astronaut.crop(crop), scale), device)
    assert overlap(box, (np.array(FACE) - crop[:2] * 2) * scale) > 0.7


@pytest.mark.parametrize(("side", "columns", "rows"), [(56, 9, 6), (110, 7, 9), (80, 30, 1), (80, 1, 30)])
def test_each_face_of_a_group_is_found_once(astronaut, side, columns, rows, device):
    picture, faces = group(astronaut, side, columns, rows)
    boxes = boxes_in(picture, device)
    assert len(boxes) == len(faces)
    assert all(max(overlap(box, face) for box in boxes) > 0.6 for face in faces)


def test_a_crowd_fills_every_column(astronaut, device):
    assert len(boxes_in(group(astronaut, 72, 12, 12)[0], device)) == MOST_FACES


@pytest.mark.parametrize("side", [440, 880])
def test_other_pictures_have_no_faces(side, device):
    names = "coffee.jpg", "dandelions.jpg", "rocket.jpg", "brick.png", "grass.png", "gravel.png"
    for path in [*(ROOT / "configs/images" / name for name in names), ROOT / "gpustyle/samples/mountains.jpg"]:
        picture = Image.open(path)
        assert not boxes_in(ImageOps.scale(picture, side / (picture.width * picture.height) ** 0.5), device), path


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (1, 5000), (5000, 1), (33, 20000)])
def test_any_shape_is_taken(size, device):
    assert not boxes_in(Image.new("RGB", size, "tan"), device)


@pytest.mark.parametrize(("side", "columns", "rows"), [(60, 1, 1), (70, 7, 5), (150, 7, 5)])
def test_threads_do_not_change_the_result(astronaut, side, columns, rows):
    rgb = tensor(group(astronaut, side, columns, rows)[0])
    expected = find_faces(rgb)
    try:
        for threads in 2, 3, 7:
            torch.set_num_threads(threads)
            assert torch.equal(find_faces(rgb), expected)
    finally:
        torch.set_num_threads(1)


def test_it_launches_little_and_never_waits(astronaut):
    assert find_faces(torch.empty(3, 700, 1100, device="meta")).shape == (5, MOST_FACES)
    rgb = tensor(astronaut.resize((880, 880)))
    find_faces(rgb)
    with traffic_as_on_cuda() as traffic:
        find_faces(rgb)
    assert traffic.launches.total() < 200
    assert traffic.waits.total() == 0
