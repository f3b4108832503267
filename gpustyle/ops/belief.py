"""Min-sum belief propagation on any subset of a four-connected grid: costs in, labels out."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.ops.chunks import chunks


@dataclass(frozen=True)
class Field:
    """N nodes with K labels each. The node axis is last, which makes a sweep ten times faster on a CPU."""

    unary: Tensor  # [K, N]
    pairwise: Tensor  # [2, K, K, N]: own label by that of the neighbour to the right, and below; 0 with no neighbour
    neighbours: Tensor  # [4, N]: the node to the right, below, left and above; the node itself where there is none

    def energy(self, labels: Tensor) -> Tensor:  # [N] -> []
        nodes = torch.arange(len(labels), device=labels.device)
        axes = torch.arange(2, device=labels.device)[:, None]
        return self.unary[labels, nodes].sum() + self.pairwise[axes, labels, labels[self.neighbours[:2]], nodes].sum()


def propagate_beliefs(
    field: Field, iterations: int, damping: float, watch: Callable[[Tensor], None] | None = None
) -> Tensor:  # [N]
    """Each node's best label. All nodes update at once; `watch` sees the labels at the start and after each update."""
    labels, nodes = field.unary.shape
    device = field.unary.device
    after, before = field.neighbours[:, None].expand(4, labels, nodes).chunk(2)
    has_before = (field.neighbours[2:, None] != torch.arange(nodes, device=device)).float()

    # Both messages of an edge are kept at its left or upper node: [sent | received, axis, K, N].
    messages, update = field.unary.new_zeros(2, 2, 2, labels, nodes)
    sent, received = messages
    beliefs = field.unary
    for _ in range(iterations):
        if watch:
            watch(beliefs.min(0).indices)
        own = (beliefs - received)[:, :, None]
        theirs = (beliefs.expand(2, -1, -1).gather(2, after) - sent)[:, None]
        for part in chunks(nodes, 4 * labels * labels, device):
            update[0, ..., part] = (field.pairwise[..., part] + own[..., part]).amin(1)
            update[1, ..., part] = (field.pairwise[..., part] + theirs[..., part]).amin(2)
        messages.lerp_(update.sub_(update.amin(2, keepdim=True)), 1 - damping)
        beliefs = torch.addcmul(received, sent.gather(2, before), has_before).sum(0).add_(field.unary)
    best = beliefs.min(0).indices
    if watch:
        watch(best)
    return best
