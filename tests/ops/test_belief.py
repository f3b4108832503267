import itertools

import pytest
import torch

from gpustyle.ops.belief import Field, propagate_beliefs

SHAPES = {
    "one": ["#"],
    "row": ["######"],
    "column": ["#"] * 6,
    "tree": ["###", "#.#", "#.#"],
    "cross": [".#.", "###", ".#.", ".#."],
    "forest": ["##.#", "...#", "#.##"],
}


def random_field(rows, labels, seed, device):
    cells = [(y, x) for y, row in enumerate(rows) for x, mark in enumerate(row) if mark == "#"]
    number = {cell: n for n, cell in enumerate(cells)}
    steps = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    neighbours = torch.tensor([[number.get((y + dy, x + dx), number[y, x]) for y, x in cells] for dy, dx in steps])
    generator = torch.Generator().manual_seed(seed)
    pairwise = 2 * torch.rand(2, labels, labels, len(cells), generator=generator)
    pairwise *= (neighbours[:2] != torch.arange(len(cells)))[:, None, None]
    is_even = torch.tensor([(y + x) % 2 == 0 for y, x in cells])
    unary = torch.rand(labels, len(cells), generator=generator)
    return Field(*(tensor.to(device) for tensor in (unary, pairwise, neighbours, is_even)))


def energy_by_loop(field):
    unary, pairwise, neighbours = field.unary.tolist(), field.pairwise.tolist(), field.neighbours.tolist()
    return lambda labels: sum(
        unary[label][node] + sum(pairwise[axis][label][labels[neighbours[axis][node]]][node] for axis in (0, 1))
        for node, label in enumerate(labels)
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("iterations", "damping"), [(8, 0.0), (40, 0.5)])
@pytest.mark.parametrize("shape", SHAPES)
def test_it_is_exact_on_chains_and_trees(device, shape, iterations, damping, seed):
    field = random_field(SHAPES[shape], 3, seed, device)
    energy = energy_by_loop(field)
    best = min(itertools.product(range(3), repeat=field.unary.shape[1]), key=energy)
    labels = propagate_beliefs(field, iterations, damping)
    assert tuple(labels.tolist()) == best
    assert float(field.energy(labels)) == pytest.approx(energy(best), rel=1e-5)


def test_neighbours_with_like_beliefs_choose_differently(device):
    grid = random_field(["#####"] * 5, 4, 0, device)
    repeats = torch.eye(4, device=device)[None, :, :, None] * (grid.pairwise > 0)
    field = Field(torch.zeros_like(grid.unary), repeats, grid.neighbours, grid.is_even)
    assert field.energy(propagate_beliefs(field, 8, 0.5)) == 0


def test_watching_sees_every_iteration_and_changes_nothing(device):
    field, seen = random_field(["####"] * 4, 5, 0, device), []
    labels = propagate_beliefs(field, 6, 0.5, seen.append)
    assert len(seen) == 7 and not seen[0].any() and torch.equal(seen[-1], labels)
    assert torch.equal(labels, propagate_beliefs(field, 6, 0.5))
