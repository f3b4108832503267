import itertools

import pytest
import torch

from gpustyle.ops.belief import Graph, Network, propagate_beliefs

SHAPES = {
    "one": ["#"],
    "row": ["######"],
    "column": ["#"] * 6,
    "tree": ["###", "#.#", "#.#"],
    "cross": [".#.", "###", ".#.", ".#."],
    "forest": ["##.#", "...#", "#.##"],
}


def random_network(rows, labels, seed, device):
    """And its energy, by a plain loop."""
    cells = [(y, x) for y, row in enumerate(rows) for x, mark in enumerate(row) if mark == "#"]
    number = {cell: n for n, cell in enumerate(cells)}
    steps = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    neighbours = torch.tensor([[number.get((y + dy, x + dx), number[y, x]) for y, x in cells] for dy, dx in steps])
    graph = Graph.of(neighbours.to(device), torch.tensor([(y + x) % 2 == 0 for y, x in cells], device=device))
    generator = torch.Generator().manual_seed(seed)
    unary = torch.rand(labels, len(cells), generator=generator)
    tables = {
        (number[y, x], number[y + dy, x + dx]): 2 * torch.rand(labels, labels, generator=generator)
        for y, x in cells
        for dy, dx in steps
        if (y + x) % 2 == 0 and (y + dy, x + dx) in number
    }
    pairwise = torch.stack([tables.get(tuple(ends), torch.zeros(labels, labels)) for ends in graph.ends.T.tolist()], 2)
    own, shared = unary.tolist(), {ends: table.tolist() for ends, table in tables.items()}

    def energy(chosen):
        between = sum(table[chosen[even]][chosen[odd]] for (even, odd), table in shared.items())
        return between + sum(own[label][node] for node, label in enumerate(chosen))

    return Network(graph, unary.to(device), pairwise.to(device)), energy


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("iterations", "damping"), [(8, 0.0), (40, 0.5)])
@pytest.mark.parametrize("shape", SHAPES)
def test_it_is_exact_on_chains_and_trees(device, shape, iterations, damping, seed):
    network, energy = random_network(SHAPES[shape], 3, seed, device)
    best = min(itertools.product(range(3), repeat=network.unary.shape[1]), key=energy)
    labels = propagate_beliefs(network, iterations, damping)
    assert tuple(labels.tolist()) == best
    assert float(network.costs(labels).sum()) == pytest.approx(energy(best), rel=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_loops_change_nothing(device, shape):
    network, _ = random_network(SHAPES[shape], 4, 0, device)
    lean = Network(network.graph.without_loops(), network.unary, network.pairwise[..., network.graph.is_link])
    labels = propagate_beliefs(network, 5, 0.3)
    assert torch.equal(labels, propagate_beliefs(lean, 5, 0.3))
    torch.testing.assert_close(network.costs(labels), lean.costs(labels))


def test_neighbours_with_like_beliefs_choose_differently(device):
    grid, _ = random_network(["#####"] * 5, 4, 0, device)
    repeats = torch.eye(4, device=device)[:, :, None] * grid.graph.is_link
    network = Network(grid.graph, torch.zeros_like(grid.unary), repeats)
    assert network.costs(propagate_beliefs(network, 8, 0.5)).sum() == 0


def test_watching_sees_every_iteration_and_changes_nothing(device):
    (network, _), seen = random_network(["####"] * 4, 5, 0, device), []
    labels = propagate_beliefs(network, 6, 0.5, seen.append)
    assert len(seen) == 7 and not seen[0].any() and torch.equal(seen[-1], labels)
    assert torch.equal(labels, propagate_beliefs(network, 6, 0.5))
