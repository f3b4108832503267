"""The strong model against brute force. Pictures cannot show that it is there: voting alone looks the same."""

import math

import numpy as np
import pytest
import torch

from gpustyle.texture import parzen
from gpustyle.texture.grid import neighbourhood
from gpustyle.texture.parzen import LOG_UNIT, AutoModel, half_widths, neighbour_count, pack_colours
from gpustyle.texture.positions import UNKNOWN, position

HEIGHT, WIDTH = 9, 11
OFFSETS = neighbourhood(2, square=True)


class BruteForce:
    def __init__(self, levels, h, seed=0):
        rng = np.random.default_rng(seed)
        self.y, self.levels, self.h = rng.integers(levels, size=(HEIGHT, WIDTH, 3)), levels, h
        self.usable = rng.random((HEIGHT, WIDTH)) > 0.15
        self.pixels = [tuple(p) for p in np.argwhere(self.usable)]

    def box(self, p):
        return {q for q in self.pixels if np.abs(self.y[q] - self.y[p]).max() <= self.h}

    def pairs(self, a, b, d):
        second = self.box(b)
        return sum((y + d[0], x + d[1]) in second for y, x in self.box(a))

    def score(self, a, neighbours):
        total = math.log(len(self.box(a)))
        for d, b in zip(OFFSETS, neighbours, strict=True):
            if b is not None and (count := self.pairs(a, b, d)):
                total += max(0, math.log(16 * len(self.pixels) * count / (len(self.box(a)) * len(self.box(b)))))
        return total

    def colours(self, device):
        return pack_colours(
            torch.tensor((self.y + 0.5) / self.levels).float().permute(2, 0, 1)[None].to(device), self.levels
        )

    def model(self, device, members=HEIGHT * WIDTH):
        offsets, h = (torch.tensor(value, dtype=torch.int32, device=device) for value in (OFFSETS, [self.h]))
        return AutoModel(self.colours(device), torch.tensor(self.usable, device=device), 0, offsets, 2, h, members)

    def sites(self, count=6):
        rng = np.random.default_rng(1)
        return [[self.pixels[i] for i in rng.integers(len(self.pixels), size=n)] for n in (count, count * len(OFFSETS))]


def positions(pixels, rows, device):
    packed = [UNKNOWN if p is None else int(position(*torch.tensor(p))) for p in pixels]
    return torch.tensor(packed, dtype=torch.int32, device=device).view(rows, -1)


def first_texture(count, device):
    return torch.zeros(count, dtype=torch.int32, device=device)


@pytest.mark.parametrize(("levels", "h"), [(2, 0), (3, 0), (6, 1), (16, 5), (256, 90), (256, 255)])
def test_counts_and_scores_are_exact_with_the_cap_lifted(device, levels, h):
    oracle = BruteForce(levels, h)
    model, (candidates, flat) = oracle.model(device), oracle.sites()
    flat[::7] = [None] * len(flat[::7])
    neighbours = [flat[i : i + len(OFFSETS)] for i in range(0, len(flat), len(OFFSETS))]
    arguments = first_texture(6, device), positions(candidates, 6, device), positions(flat, 6, device)

    counts, sizes = model.pairs(*arguments)
    scores = model.score(*arguments) / LOG_UNIT
    for i, (a, around) in enumerate(zip(candidates, neighbours, strict=True)):
        assert sizes[i, 0] == len(oracle.box(a))
        for j, (d, b) in enumerate(zip(OFFSETS, around, strict=True)):
            assert b is None or counts[i, 0, j] == oracle.pairs(a, b, d)
        assert scores[i, 0].item() == pytest.approx(oracle.score(a, around), abs=0.03)


def test_a_pair_counts_the_same_from_either_end(device):
    oracle = BruteForce(6, 1)
    model, (a, b) = oracle.model(device), (oracle.pixels[3], oracle.pixels[40])
    forward, backward = (
        model.pairs(first_texture(1, device), positions([p], 1, device), positions([q] * len(OFFSETS), 1, device))[0][
            0, 0
        ]
        for p, q in ((a, b), (b, a))
    )
    assert forward.any()
    assert forward.tolist() == [backward[OFFSETS.index((-dy, -dx))] for dy, dx in OFFSETS]


def test_capped_boxes_hold_true_members_and_estimate_their_size(device):
    oracle = BruteForce(4, 1)
    model = oracle.model(device, members=8)
    boxes = model.boxes.at(first_texture(1, device), positions(oracle.pixels, 1, device))[0]
    errors = []
    for pixel, box in zip(oracle.pixels, boxes, strict=True):
        members = [oracle.pixels[i] for i in model.members[box].tolist() if i < len(oracle.pixels)]
        assert len(set(members)) == len(members) > 0
        assert set(members) <= oracle.box(pixel)
        errors.append(abs(math.log(model.sizes[box] / len(oracle.box(pixel)))))
    assert np.median(errors) < 0.2


def test_window_gives_pagets_k():
    assert [neighbour_count(128 * 128, window) for window in (0, 1, 2, 5, 10, 20, 100)] == [0, 2, 5, 12, 25, 51, 256]


def test_half_width_is_the_mean_distance_to_the_k_nearest_colours(device):
    oracle = BruteForce(256, 0)
    colours = oracle.y[oracle.usable]
    ordered = np.sort(np.abs(colours[:, None] - colours).max(2), 1)[:, 1:]
    found = half_widths(oracle.colours(device), torch.tensor(oracle.usable, device=device), [0, 1, 5, 30])
    assert [int(h) for h in found] == [0, *(int(ordered[:, :k].mean()) for k in (1, 5, 30))]


def test_a_large_level_is_counted_on_a_bounded_share(device, monkeypatch):
    monkeypatch.setattr(parzen, "MOST_COUNTED", 20)
    oracle = BruteForce(256, 0)
    model, (candidates, neighbours) = oracle.model(device, members=4), oracle.sites()
    scores = model.score(first_texture(6, device), positions(candidates, 6, device), positions(neighbours, 6, device))
    assert len(model.windows) == 21
    assert (scores >= 0).all()  # even for colours that the share missed
