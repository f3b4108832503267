"""K-nearest search by squared Euclidean distance, exact or grouped. Both are matrix products.

Points are at most about 1 long. They are rounded to whole numbers first, so that every distance is summed exactly.
"""

import functools
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.chunks import chunks

# NumPy sorts short rows ten times faster than torch does on a CPU.
SORTS_WITH_NUMPY = {"cpu": True, "cuda": False, "mps": False}

_EXACT_STEPS = 2048  # in a length of 1: the squared distances then fill a float32's 24 bits
_MOST_FOLD = 16  # approximate selection keeps the best of this many, whose number takes 4 of those bits
_STEPS = _EXACT_STEPS // 4
_SURVIVORS = 4  # approximate selection ranks this many times more entries than it returns
_PAGE = 32  # queries of one group that share a matrix product
_FIT_SAMPLE = 8192
_QUERIES_PER_GROUP = 2
_FAR = 2.0**30


class FullSearch:
    """Searches the whole bank. Unless `exact`, a few runners-up may be passed over."""

    def __init__(
        self,
        bank: Tensor,  # [M, D]
        count: int,
        penalty: Tensor | None = None,  # [M], added to each entry's distance
        exact: bool = True,
    ) -> None:
        self._count, self._steps = min(count, len(bank)), _EXACT_STEPS if exact else _STEPS
        self._fold = 1 if exact else _fold_for(len(bank), self._count)
        self._columns = _folded(_as_columns(bank, penalty, self._steps), self._fold)

    def penalise(self, uses: Tensor, each: float) -> None:  # [M], whole numbers
        self._columns[-1, : len(uses)].add_(uses, alpha=round(each * self._steps**2) * self._fold)

    def __call__(self, queries: Tensor) -> Tensor:  # [Q, D] -> [Q, min(count, M)], nearest first
        return _nearest(_as_rows(queries, self._steps), self._columns, self._count, self._fold)


@dataclass(frozen=True)
class GroupedSearch:
    """Approximate search: queries fall into groups, and each group searches only its own shortlist of the bank."""

    centres: Tensor  # [D + 1, G]
    shortlists: Tensor  # [G, L], indices into the bank
    entries: Tensor  # [G, D + 1, L]
    count: int

    @classmethod
    def fit(
        cls,
        queries: Tensor,  # [Q, D], typical of those to come
        bank: Tensor,  # [M, D]
        count: int,
        penalty: Tensor | None = None,  # [M]
        groups: int = 256,
        shortlist: int = 512,
    ) -> "GroupedSearch":
        sample = spaced(queries, _FIT_SAMPLE)
        centres = _cluster(sample, min(groups, -(-len(sample) // _QUERIES_PER_GROUP)))
        columns, length = _as_columns(bank, penalty), min(shortlist, len(bank))
        fold, count = _fold_for(len(bank), length), min(count, length)
        shortlists = _nearest(_as_rows(centres), _folded(columns, fold), length, fold)
        entries = columns.T.index_select(0, shortlists.flatten()).unflatten(0, shortlists.shape).mT.contiguous()
        return cls(_as_columns(centres), shortlists, _folded(entries, _fold_for(length, count)), count)

    def __call__(self, queries: Tensor, may_wait: bool = False) -> Tensor:  # [Q, D] -> [Q, count], nearest first
        """With `may_wait`, the host asks the device how much work there is, instead of doing the most there can be."""
        groups, length = self.shortlists.shape
        rows, fold = _as_rows(queries), _fold_for(length, self.count)
        group = _closest(rows, self.centres)
        slot, page_group = _paginate(group, groups, may_wait)
        pages = rows.new_zeros(len(page_group) * _PAGE, rows.shape[1]).index_copy_(0, slot, rows)
        pages = pages.view(len(page_group), _PAGE, -1)
        survivors = [
            _survivors(pages[part] @ self.entries.index_select(0, page_group[part]), fold)
            for part in chunks(len(pages), 2 * _PAGE * length, queries.device)
        ]
        ranks = smallest(_joined(survivors).flatten(0, 1).index_select(0, slot), self.count, fold)
        return self.shortlists.take(ranks.add_(group[:, None], alpha=length))


def smallest(scores: Tensor, count: int, fold: int = 1) -> Tensor:  # whole numbers [..., M] -> [..., count]
    """The indices of the lowest scores, lowest first. Ties go to the lowest index, on every device.

    Scores that survived a `fold` end in their row of it, and the indices are then those from before it.
    """
    width = scores.shape[-1]
    keys = _range(width, scores.device).add(scores.long(), alpha=width)
    if SORTS_WITH_NUMPY[keys.device.type]:
        if width > 128 or count == 1:
            keys.numpy().partition(count - 1)
            keys = keys[..., :count]
        keys.numpy().sort()
    elif keys.is_mps:  # its topk cuts int64 down to 32 bits
        keys = keys.gather(-1, scores.argsort(stable=True)[..., :count])
    else:
        keys = keys.topk(count, largest=False).values
    return keys[..., :count] % (fold * width)


def spaced(points: Tensor, count: int) -> Tensor:
    count = min(count, len(points))
    return points if count == len(points) else points[_spacing(count, len(points), points.device)]


@functools.lru_cache(64)
def _spacing(count: int, length: int, device: torch.device) -> Tensor:
    return _range(count, device) * length // count


def _as_rows(points: Tensor, steps: int = _STEPS) -> Tensor:  # [Q, D] -> [Q, D + 1]
    """So that rows @ columns is the squared distance, less the row's own squared length."""
    return F.pad((points * steps).round_(), (0, 1), value=1)


def _as_columns(points: Tensor, penalty: Tensor | None = None, steps: int = _STEPS) -> Tensor:  # [M, D] -> [D + 1, M]
    points = (points * steps).round_()
    lengths = points.square().sum(1)
    if penalty is not None:
        lengths.add_(penalty, alpha=steps**2).round_()
    return torch.cat([-2 * points, lengths[:, None]], 1).T


def _fold_for(length: int, count: int) -> int:
    return min(1 << max((length // (_SURVIVORS * count)).bit_length() - 1, 0), _MOST_FOLD)


def _folded(columns: Tensor, fold: int) -> Tensor:  # [..., D + 1, M] -> M rounded up to a multiple of `fold`
    """Cut the columns into `fold` runs. Each distance then ends in its run's number, as `amin` is faster than `min`."""
    if fold == 1:
        return columns
    length = columns.shape[-1]
    columns = F.pad(columns * fold, (0, -length % fold))
    columns[..., -1, :] += _run_numbers(length, fold, columns.device)
    return columns


@functools.lru_cache(64)
def _run_numbers(length: int, fold: int, device: torch.device) -> Tensor:
    index = torch.arange(length + -length % fold)
    return torch.where(index < length, index // (len(index) // fold), _FAR).to(device)


def _survivors(distances: Tensor, fold: int) -> Tensor:  # [..., M] -> [..., M / fold]
    return distances.unflatten(-1, (fold, -1)).amin(-2) if fold > 1 else distances


def _nearest(rows: Tensor, columns: Tensor, count: int, fold: int) -> Tensor:  # -> [Q, count]
    parts = chunks(len(rows), columns.shape[1], rows.device)
    return _joined([smallest(_survivors(rows[part] @ columns, fold), count, fold) for part in parts])


def _closest(rows: Tensor, columns: Tensor) -> Tensor:  # -> [Q]
    if columns.shape[1] <= 128:  # too few to be worth the launches of a fold
        return (rows @ columns).argmin(1)
    return _nearest(rows, _folded(columns, _MOST_FOLD), 1, _MOST_FOLD)[:, 0]


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


@functools.lru_cache(64)
def _range(count: int, device: torch.device) -> Tensor:
    return torch.arange(count, device=device)


def _cluster(points: Tensor, count: int, rounds: int = 2) -> Tensor:  # [Q, D] -> [count, D]
    """K-means. A row ends in 1, so the rows' sums end in their number."""
    rows = _as_rows(points)
    sums = seeds = spaced(rows, count)
    for remaining in reversed(range(rounds + 1)):
        centres = sums[:, :-1] / (sums[:, -1:] * _STEPS)
        if remaining:  # each seed stays in its group, so that none is empty
            sums = seeds.index_add(0, _closest(rows, _as_columns(centres)), rows)
    return centres


def _paginate(group: Tensor, groups: int, may_wait: bool) -> tuple[Tensor, Tensor]:
    """Lay queries out in pages that each hold one group: every query's slot [Q], and every page's group."""
    device = group.device
    ordered, order = group.sort(stable=True)
    bounds = torch.searchsorted(ordered, _range(groups + 1, device))
    pages = (bounds.diff() + (_PAGE - 1)) // _PAGE
    ends = pages.cumsum(0)
    slots = torch.arange(len(group), device=device) - bounds[:-1].sub(ends - pages, alpha=_PAGE)[ordered]
    every_page = torch.arange(int(ends[-1]) if may_wait else len(group) // _PAGE + groups, device=device)
    page_group = torch.searchsorted(ends, every_page, right=True).clamp_max_(groups - 1)
    return torch.empty_like(slots).index_copy_(0, order, slots), page_group
