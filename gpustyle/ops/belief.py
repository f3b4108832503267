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
    is_even: Tensor  # bool [N]: true on the black squares of a chessboard

    def energy(self, labels: Tensor) -> Tensor:  # [N] -> []
        nodes = torch.arange(len(labels), device=labels.device)
        axes = torch.arange(2, device=labels.device)[:, None]
        return self.unary[labels, nodes].sum() + self.pairwise[axes, labels, labels[self.neighbours[:2]], nodes].sum()


def propagate_beliefs(
    field: Field, iterations: int, damping: float, watch: Callable[[Tensor], None] | None = None
) -> Tensor:  # [N]
    """Each node's label, which starts at 0. All nodes update at once; `watch` sees the labels before and after each."""
    count, nodes = field.unary.shape
    device = field.unary.device
    after, before = field.neighbours[:, None].expand(4, count, nodes).chunk(2)
    has_before = field.neighbours[2:, None] != torch.arange(nodes, device=device)  # [2, 1, N]

    def decode(beliefs: Tensor) -> Tensor:
        """Neighbours with like beliefs would make the same choice, so half choose first and the rest answer them."""
        labels = beliefs.min(0).indices
        theirs, own = labels[field.neighbours[:2]][:, None, None], labels.expand(2, 1, 1, nodes)
        ahead = field.pairwise.gather(2, theirs.expand(2, count, 1, nodes))[:, :, 0]
        behind = field.pairwise.gather(1, own.expand(2, 1, count, nodes))[:, 0].gather(2, before)
        return torch.where(
            field.is_even, labels, ahead.addcmul_(behind, has_before).sum(0).add_(field.unary).min(0).indices
        )

    # Both messages of an edge are kept at its left or upper node: [sent | received, axis, K, N].
    messages, update = field.unary.new_zeros(2, 2, 2, count, nodes)
    sent, received = messages
    beliefs, labels = field.unary, torch.zeros_like(field.neighbours[0])
    for remaining in reversed(range(iterations)):
        if watch:
            watch(labels)
        own, theirs = beliefs[None, :, None], beliefs.expand(2, -1, -1).gather(2, after)[:, None]
        if beliefs is not field.unary:  # at first there are no messages to leave out
            own, theirs = own - received[:, :, None], theirs.sub_(sent[:, None])
        for part in chunks(nodes, 4 * count * count, device):
            torch.amin(field.pairwise[..., part] + own[..., part], 1, out=update[0, ..., part])
            torch.amin(field.pairwise[..., part] + theirs[..., part], 2, out=update[1, ..., part])
        messages.lerp_(update.sub_(update.amin(2, keepdim=True)), 1 - damping)
        beliefs = torch.addcmul(received, sent.gather(2, before), has_before).sum(0).add_(field.unary)
        if watch or not remaining:
            labels = decode(beliefs)
    if watch:
        watch(labels)
    return labels
