"""K-nearest search by squared Euclidean distance, exact or grouped. Both are matrix products."""

import functools
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.chunks import chunks

_PAGE = 32  # queries of one group that share a matrix product
_FIT_SAMPLE = 8192
_QUERIES_PER_GROUP = 2
_SURVIVORS = 4  # approximate selection ranks this many times more entries than it returns
_FAR = 1e30


class FullSearch:
    """Searches the whole bank. Ties go to the lowest index. Unless `exact`, a few runners-up may be passed over."""

    def __init__(
        self,
        bank: Tensor,  # [M, D]
        count: int,
        penalty: Tensor | None = None,  # [M], not negative, added to each entry's distance
        exact: bool = True,
    ) -> None:
        self._count = min(count, len(bank))
        self._fold = 1 if exact else _fold_for(len(bank), self._count)
        self.columns = _as_columns(bank, penalty)  # [D + 2, M and up to a fold more]
        if spare := -len(bank) % self._fold:
            self.columns = F.pad(self.columns, (0, spare))
            self.columns[-1, -spare:].fill_(_FAR)

    def penalise(self, uses: Tensor, each: float) -> None:  # [M]
        self.columns[-1, : len(uses)].add_(uses, alpha=each)

    def __call__(self, queries: Tensor) -> Tensor:  # [Q, D] -> [Q, min(count, M)], nearest first
        rows, parts = _as_rows(queries), chunks(len(queries), self.columns.shape[1], queries.device)
        return _joined([_least(rows[part] @ self.columns, self._count, self._fold) for part in parts])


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
        sample = spaced(queries, _FIT_SAMPLE)
        centres = _cluster(sample, min(groups, -(-len(sample) // _QUERIES_PER_GROUP)))
        search = FullSearch(bank, shortlist, penalty, exact=False)
        shortlists = search(centres)
        return cls(_as_columns(centres), shortlists, search.columns.T[shortlists].mT.contiguous())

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
        return self.shortlists[group[:, None], _joined(ranks).flatten(0, 1)[slot]]


def _as_rows(points: Tensor) -> Tensor:  # [Q, D] -> [Q, D + 2], so that rows @ columns is the squared distance
    return torch.cat([points, points.square().sum(1, keepdim=True), torch.ones_like(points[:, :1])], 1)


def _as_columns(points: Tensor, penalty: Tensor | None = None) -> Tensor:  # [M, D] -> [D + 2, M]
    norms = points.square().sum(1) if penalty is None else points.square().sum(1) + penalty
    return torch.cat([-2 * points.T, torch.ones_like(norms)[None], norms[None]])


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


@functools.lru_cache(64)
def _range(count: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.arange(count, dtype=dtype, device=device)


def _closest(rows: Tensor, columns: Tensor) -> Tensor:  # -> [Q]
    parts = chunks(len(rows), columns.shape[1], rows.device)
    return _joined([_tagged_minimum(rows[part] @ columns, -1)[1] for part in parts])


def _fold_for(length: int, count: int) -> int:
    return 1 << max((length // (_SURVIVORS * count)).bit_length() - 1, 0)


def _least(distances: Tensor, count: int, fold: int) -> Tensor:  # [..., M] -> [..., count]
    """Indices of the smallest distances. With `fold` > 1, only the best of each `fold` entries may be among them."""
    width = distances.shape[-1] // fold
    index = _range(width, torch.int64, distances.device)
    if fold > 1:
        distances, row = _tagged_minimum(distances[..., : fold * width].unflatten(-1, (fold, width)), -2)
        index = torch.add(index, row, alpha=width)
    else:
        distances.abs_()
    if distances.is_mps:  # its topk cuts int64 down to 32 bits
        return index.expand_as(distances).gather(-1, distances.argsort(stable=True)[..., :count])
    # Floats that are not negative sort as their bits do, and the index below those bits settles ties.
    keys = torch.add(index, distances.view(torch.int32), alpha=2**32)
    return keys.topk(count, largest=False).values & (2**32 - 1)


def _tagged_minimum(distances: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """Like `min`, and overwrites its input. The index rides in each float's last bits, as `amin` is far faster."""
    size = distances.shape[dim]
    tag_bits = (1 << (size - 1).bit_length()) - 1
    tags = _range(size, torch.int32, distances.device).view(size, *[1] * (-dim - 1))
    least = distances.view(torch.int32).bitwise_and_(0x7FFFFFFF & ~tag_bits).bitwise_or_(tags).amin(dim)
    return least.view(torch.float32), least & tag_bits


def spaced(points: Tensor, count: int) -> Tensor:
    count = min(count, len(points))
    return points if count == len(points) else points[_range(count, torch.int64, points.device) * len(points) // count]


def _cluster(points: Tensor, count: int, rounds: int = 2) -> Tensor:  # [Q, D] -> [count, D]
    """K-means. Sums are in fixed point, since a GPU adds floats in no set order."""
    centres, rows = spaced(points, count), _as_rows(points)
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
    bounds = torch.searchsorted(ordered, _range(groups + 1, group.dtype, device))
    pages = (bounds.diff() + _PAGE - 1) // _PAGE
    ends = pages.cumsum(0)
    slots = torch.arange(len(group), device=device) + ((ends - pages) * _PAGE - bounds[:-1])[ordered]
    # An upper bound on the pages saves asking the device for their number.
    every_page = torch.arange(len(group) // _PAGE + groups, device=device)
    page_group = torch.searchsorted(ends, every_page, right=True).clamp_max(groups - 1)
    return torch.empty_like(slots).index_copy_(0, order, slots), page_group
