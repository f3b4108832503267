"""Min-sum belief propagation on any subset of a four-connected grid: costs in, labels out.

Such a grid is a chessboard, and each edge joins an even node to an odd one. The two colours take turns to send, which
carries news as far as when all send at once, for half the work.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.ops.sampling import constant


@dataclass(frozen=True)
class Graph:
    """N nodes and their E edges. Some may be loops, which cost nothing and keep the shapes fixed."""

    neighbours: Tensor  # [4, N]: the node to the right, below, left and above; the node itself where there is none
    is_even: Tensor  # bool [N]
    sides: Tensor  # [2, E]: where each edge meets its even and its odd node, as an index into [4, N]

    @classmethod
    def of(cls, neighbours: Tensor, is_even: Tensor) -> "Graph":
        """With an edge or a loop to the right of each node, and another below it."""
        count = len(is_even)
        own = torch.arange(2 * count, device=is_even.device).view(2, count)
        both = torch.stack([own, torch.where(neighbours[:2] == own[0], own, own[:, :1] + 2 * count + neighbours[:2])])
        return cls(neighbours, is_even, torch.where(is_even, both, both.flip(0)).flatten(1))

    @classmethod
    def on_grid(
        cls, shape: Sequence[int], cells: Tensor, is_used: Tensor
    ) -> "Graph":  # [2, N]: column and row; bool [N]
        (rows, columns), (x, y), device = shape, cells, cells.device
        own, pitch = torch.arange(len(x), device=device), columns + 2  # a ring of empty cells surrounds the grid
        place = x.add(y, alpha=pitch).add_(pitch + 1)
        occupant = own.new_full(((rows + 2) * pitch,), -1).scatter_(0, place, torch.where(is_used, own, -1))
        found = occupant.take(place + constant((1, pitch, -1, -pitch), 2, device, torch.int64))
        return cls.of(torch.where((found >= 0) & is_used, found, own), (x + y) % 2 == 0)

    def without_loops(self) -> "Graph":
        """The host waits to learn how many edges are left."""
        return Graph(self.neighbours, self.is_even, self.sides[:, self.is_link])

    @functools.cached_property
    def ends(self) -> Tensor:  # [2, E]: each edge's even and odd node
        return self.sides % len(self.is_even)

    @functools.cached_property
    def is_link(self) -> Tensor:  # bool [E], false for the loops
        return self.sides[0] != self.sides[1]


@dataclass(frozen=True)
class Network:
    """A Markov network whose nodes have K labels each."""

    graph: Graph
    unary: Tensor  # [K, N]
    pairwise: Tensor  # [K, K, E]: the even node's label by the odd one's; 0 on loops

    def costs(self, labels: Tensor) -> Tensor:  # [N] -> [N], which add up to the energy
        """Each node's own cost. An even node also bears those of its edges."""
        even, odd = labels[self.graph.ends]
        shared = self.pairwise.flatten(0, 1).gather(0, odd.add(even, alpha=len(self.unary))[None])[0]
        by_side = shared.new_zeros(4 * len(labels)).scatter_(0, self.graph.sides[0], shared)
        return by_side.view(4, -1).sum(0).add_(self.unary.gather(0, labels[None])[0])


def propagate_beliefs(
    network: Network, iterations: int, damping: float, watch: Callable[[Tensor], None] | None = None
) -> Tensor:  # [N]
    """Each node's label, which starts at 0. `watch` sees the labels before and after each iteration."""
    graph, unary, pairwise = network.graph, network.unary, network.pairwise
    (count, nodes), edges = unary.shape, pairwise.shape[2]
    ends, sides = (index[:, None].expand(2, count, edges) for index in (graph.ends, graph.sides))
    inbox = unary.new_zeros(count, 4 * nodes)

    def gathered(messages: Tensor, colour: int) -> Tensor:  # [K, E] -> the beliefs of that colour's nodes, [K, N]
        return inbox.scatter_(1, sides[colour], messages).view(count, 4, nodes).sum(1).add_(unary)

    def decode(beliefs: Tensor, colour: int) -> Tensor:
        """Neighbours with like beliefs would make the same choice, so one colour chooses and the other answers it."""
        labels = beliefs.min(0).indices
        chosen = labels[graph.ends[colour]].expand(1, count, edges)
        answers = gathered(pairwise.transpose(0, colour).gather(0, chosen)[0], 1 - colour).min(0).indices
        return torch.where(graph.is_even, answers, labels) if colour else torch.where(graph.is_even, labels, answers)

    messages: dict[int, Tensor] = {}  # [K, E], by the colour that sent them
    beliefs, labels = unary, graph.neighbours.new_zeros(nodes)
    for iteration in range(iterations):
        if watch:
            watch(labels)
        sender = (iterations - iteration) % 2  # the odd nodes send last
        offered, update = beliefs.gather(1, ends[sender]), unary.new_empty(count, edges)
        if messages:
            offered -= messages[1 - sender]
        for part in chunks(edges, 4 * count * count, unary.device):
            torch.amin(pairwise[..., part] + offered[:, part].unsqueeze(1 - sender), sender, out=update[:, part])
        if sender in messages:
            update.sub_(update.amin(0)).lerp_(messages[sender], damping)
        messages[sender] = update
        beliefs = gathered(update, 1 - sender)
        if watch or iteration == iterations - 1:
            labels = decode(beliefs, 1 - sender)
    if watch:
        watch(labels)
    return labels
