"""K-nearest search by squared Euclidean distance, exact or grouped. Both are matrix products."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.ops.chunks import chunks

_PAGE = 32  # queries of one group that share a matrix product
_FIT_SAMPLE = 8192
_QUERIES_PER_GROUP = 8
_SURVIVORS = 4  # approximate selection ranks this many times more entries than it returns
_FAR = 1e30


def nearest(
    queries: Tensor,  # [Q, D]
    bank: Tensor,  # [M, D]
    count: int,
    penalty: Tensor | None = None,  # [M], not negative, added to each entry's distance
    exact: bool = True,
) -> Tensor:  # [Q, min(count, M)], nearest first
    """Search the whole bank. Ties go to the lowest index. Unless `exact`, a few runners-up may be passed over."""
    count = min(count, len(bank))
    return _search(_as_rows(queries), _as_columns(bank, penalty), count, 1 if exact else _fold_for(len(bank), count))


@dataclass(frozen=True)
class GroupedSearch:
    """Approximate search: queries fall into groups, and each group searches only its own shortlist of the bank."""

    centres: Tensor  # [D + 2, G]
    shortlists: Tensor  # [G, L] indices into the bank
    entries: Tensor  # [G, D + 2, L]

    @classmethod
    def fit(
        cls,
        queries: Tensor,  # [Q, D], typical of those to come
        bank: Tensor,  # [M, D]
        penalty: Tensor | None = None,  # [M]
        groups: int = 256,
        shortlist: int = 512,
    ) -> "GroupedSearch":
        sample = _spaced(queries, _FIT_SAMPLE)
        centres = _cluster(sample, min(groups, -(-len(sample) // _QUERIES_PER_GROUP)))
        columns = _as_columns(bank, penalty)
        length = min(shortlist, len(bank))
        shortlists = _search(_as_rows(centres), columns, length, _fold_for(len(bank), length))
        return cls(_as_columns(centres), shortlists, columns.T[shortlists].mT.contiguous())

    def __call__(self, queries: Tensor, count: int) -> Tensor:  # [Q, D] -> [Q, min(count, L)], nearest first
        groups, length = self.shortlists.shape
        count = min(count, length)
        rows = _as_rows(queries)
        group = _closest(rows, self.centres)
        slot, page_group = _paginate(group, groups)
        pages = rows.new_zeros(len(page_group) * _PAGE, rows.shape[1]).index_copy_(0, slot, rows)
        pages = pages.view(len(page_group), _PAGE, -1)
        fold = _fold_for(length, count)
        ranks = [
            _least(pages[part] @ self.entries.index_select(0, page_group[part]), count, fold)
            for part in chunks(len(pages), _PAGE * length, queries.device)
        ]
        return self.shortlists.flatten()[torch.cat(ranks).flatten(0, 1)[slot] + group[:, None] * length]


def _as_rows(points: Tensor) -> Tensor:  # [Q, D] -> [Q, D + 2], so that rows @ columns is the squared distance
    return torch.cat([points, points.square().sum(1, keepdim=True), torch.ones_like(points[:, :1])], 1)


def _as_columns(points: Tensor, penalty: Tensor | None = None) -> Tensor:  # [M, D] -> [D + 2, M]
    norms = points.square().sum(1) if penalty is None else points.square().sum(1) + penalty
    return torch.cat([-2 * points.T, torch.ones_like(norms)[None], norms[None]])


def _search(rows: Tensor, columns: Tensor, count: int, fold: int) -> Tensor:
    if spare := -columns.shape[1] % fold:
        filler = _as_columns(columns.new_zeros(spare, len(columns) - 2), columns.new_full((spare,), _FAR))
        columns = torch.cat([columns, filler], 1)
    parts = chunks(len(rows), columns.shape[1], rows.device)
    return torch.cat([_least(rows[part] @ columns, count, fold) for part in parts])


def _closest(rows: Tensor, columns: Tensor) -> Tensor:  # -> [Q]
    parts = chunks(len(rows), columns.shape[1], rows.device)
    return torch.cat([_tagged_minimum(rows[part] @ columns, -1)[1] for part in parts])


def _fold_for(length: int, count: int) -> int:
    return 1 << max((length // (_SURVIVORS * count)).bit_length() - 1, 0)


def _least(distances: Tensor, count: int, fold: int) -> Tensor:  # [..., M] -> [..., count]
    """Indices of the smallest distances. With `fold` > 1, only the best of each `fold` entries may be among them."""
    width = distances.shape[-1] // fold
    index = torch.arange(width, device=distances.device)
    if fold > 1:
        distances, row = _tagged_minimum(distances[..., : fold * width].unflatten(-1, (fold, width)), -2)
        index = torch.add(index, row, alpha=width)
    # Floats that are not negative sort as their bits do, and the index below those bits settles ties.
    keys = torch.add(index, distances.abs().view(torch.int32), alpha=2**32)
    return keys.topk(count, largest=False).values & (2**32 - 1)


def _tagged_minimum(distances: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """Like `min`, and overwrites its input. The index rides in each float's last bits, as `amin` is far faster."""
    size = distances.shape[dim]
    tag_bits = (1 << (size - 1).bit_length()) - 1
    tags = torch.arange(size, dtype=torch.int32, device=distances.device).view(size, *[1] * (-dim - 1))
    least = distances.view(torch.int32).bitwise_and_(0x7FFFFFFF & ~tag_bits).bitwise_or_(tags).amin(dim)
    return least.view(torch.float32), (least & tag_bits).long()


def _spaced(points: Tensor, count: int) -> Tensor:
    count = min(count, len(points))
    return points[torch.arange(count, device=points.device) * len(points) // count]


def _cluster(points: Tensor, count: int, rounds: int = 2) -> Tensor:  # [Q, D] -> [count, D]
    """K-means. Sums are in fixed point, since a GPU adds floats in no set order."""
    centres, rows = _spaced(points, count), _as_rows(points)
    unit = points.abs().amax().clamp_min(1e-12) / 2**16
    counted = torch.cat([points / unit, torch.ones_like(points[:, :1])], 1).int()
    for _ in range(rounds):
        group = _closest(rows, _as_columns(centres))
        sums = counted.new_zeros(count, counted.shape[1]).index_add_(0, group, counted)
        centres = torch.where(sums[:, -1:] > 0, sums[:, :-1] / sums[:, -1:] * unit, centres)
    return centres


def _paginate(group: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    """Lay queries out in pages that each hold one group: every query's slot [Q], and every page's group."""
    device = group.device
    ordered, order = group.sort(stable=True)
    bounds = torch.searchsorted(ordered, torch.arange(groups + 1, device=device))
    pages = (bounds.diff() + _PAGE - 1) // _PAGE
    ends = pages.cumsum(0)
    slots = torch.arange(len(group), device=device) + ((ends - pages) * _PAGE - bounds[:-1])[ordered]
    # An upper bound on the pages saves asking the device for their number.
    every_page = torch.arange(len(group) // _PAGE + groups, device=device)
    page_group = torch.searchsorted(ends, every_page, right=True).clamp_max(groups - 1)
    return torch.empty_like(slots).index_copy_(0, order, slots), page_group
