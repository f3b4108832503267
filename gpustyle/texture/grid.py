"""The output as a grid of sites, and the sweep that both methods run over it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.texture.positions import ROW, UNKNOWN, position, take

BAND_SITES = 2**22  # a sweep lists the sites of one band of rows at a time, which bounds its memory

Offsets = Sequence[tuple[int, int]]  # (dy, dx)


@dataclass(frozen=True)
class Domain:
    """The part of the plane, or the torus, that a texture covers."""

    height: int
    width: int
    cyclic: bool = False
    hole: Tensor | None = None  # bool [H, W]: if given, every other pixel is its own source

    def shape(self, level: int) -> tuple[int, int]:
        return -(-self.height >> level), -(-self.width >> level)


class Sites(NamedTuple):
    texture: Tensor  # int32 [S]
    place: Tensor  # int32 [S]: which site of its texture, for random numbers
    around: Tensor  # int32 [S, 1 + D]: the source of each site, then those of its neighbours
    moves: Tensor  # int32 [1 + D]: the way to each of those, as a step in the sample

    @property
    def proposals(self) -> Tensor:  # [S, 1 + D]
        """Ashikhmin's candidates: for each neighbour, the source that would continue it."""
        return self.around - self.moves


def neighbourhood(order: int, square: bool) -> Offsets:
    """The offsets of a site's neighbours, nearest first."""
    span = range(-order, order + 1)
    offsets = [(dy, dx) for dy in span for dx in span if (dy or dx) and (square or dy * dy + dx * dx <= order)]
    return sorted(offsets, key=lambda offset: offset[0] ** 2 + offset[1] ** 2)


def with_centre(neighbours: Offsets, device: torch.device) -> Tensor:  # -> int32 [1 + D, 2]
    return torch.tensor([(0, 0), *neighbours], dtype=torch.int32, device=device)


def slides(device: torch.device) -> Tensor:  # -> int32 [9]
    """No move, and then the moves by one pixel."""
    return position(*with_centre(neighbourhood(1, square=True), device).T)


def sweep_bytes(sites: int) -> int:
    """What a sweep over this many sites holds to list them."""
    return 80 * min(sites, BAND_SITES)


class Grid:
    """Sites 2^level pixels apart, each holding the position in the sample that it copies."""

    def __init__(self, domain: Domain, level: int, margin: int, count: int, device: torch.device) -> None:
        self.domain, self.level, self.margin, self.device = domain, level, margin, device
        self.height, self.width = domain.shape(level)
        # The margin puts every neighbour one addition away. It stays unknown, unless the domain is a torus.
        shape = (count, self.height + 2 * margin, self.width + 2 * margin)
        self.padded = torch.full(shape, UNKNOWN, dtype=torch.int32, device=device)
        self.sources = self.shifted(0, 0)  # [B, h, w]
        self.free: Tensor | None = None  # bool [h, w]: the sites that may change, if not all
        if domain.cyclic:
            self._wraps = self._wrap(self.height, domain.height), self._wrap(self.width, domain.width)

    def shifted(self, dy: int, dx: int) -> Tensor:  # -> [B, h, w], a view
        """The source of each site's neighbour at this offset."""
        return self.padded.narrow(1, self.margin + dy, self.height).narrow(2, self.margin + dx, self.width)

    def points(self, count: int) -> Tensor:  # -> positions [P]
        """Spread over the pixels of a site, up to `count` along each side."""
        side = 1 << self.level
        line = range(side // count // 2, side, max(side // count, 1))
        return torch.tensor([y * ROW + x for y in line for x in line], dtype=torch.int32, device=self.device)

    def finer(self, inherit: bool) -> "Grid":
        """The next level. A site keeps its source; the three new ones beside it continue it, or are unknown."""
        child = Grid(self.domain, self.level - 1, self.margin, len(self.padded), self.device)
        for dy, dx in [(0, 0), (0, 1), (1, 0), (1, 1)] if inherit else [(0, 0)]:
            children = child.sources[:, dy::2, dx::2]
            parents = self.sources[:, : children.shape[1], : children.shape[2]]
            torch.add(parents, (dy * ROW + dx) << child.level, out=children)
        return child

    def pin(self, free: Tensor) -> None:  # bool [h, w]
        """Make every other site its own source, for good."""
        rows, columns = (torch.arange(n, dtype=torch.int32, device=self.device) << self.level for n in free.shape)
        self.sources.copy_(torch.where(free, self.sources, position(rows[:, None], columns)))
        self.free = free

    def close_torus(self) -> None:
        """Bring the margin up to date."""
        if self.domain.cyclic:
            (rows, from_rows, down), (columns, from_columns, across) = self._wraps
            self.padded[:, rows] = self.padded[:, from_rows] + down[:, None] * ROW
            self.padded[:, :, columns] = self.padded[:, :, from_columns] + across

    def sweep(
        self,
        choose: Callable[[Sites], Tensor],
        offsets: Tensor,  # int32 [1 + D, 2], from `with_centre`
        period: int,
        elements_each: int,  # how much memory `choose` works through for one site
        seams_within: int | None = None,
    ) -> None:
        """Give each free site, or each one near a seam, the source that `choose` returns, phase by phase.

        Sites of one phase are `period` apart and change together. If no offset is that long, none of them sees
        another, and the result equals that of visiting them one by one.
        """
        self.close_torus()
        for indices, pieces in self.visits(offsets, period, elements_each, seams_within):
            self.padded.view(-1).scatter_(0, indices, torch.cat([choose(sites) for sites in pieces]))
            self.close_torus()

    def visits(
        self, offsets: Tensor, period: int, elements_each: int, seams_within: int | None
    ) -> Iterator[tuple[Tensor, Iterator[Sites]]]:
        """The phases of a sweep: the indices of their sites in `padded`, and those sites piece by piece."""
        _, height, width = self.padded.shape
        steps, moves = offsets[:, 0] * width + offsets[:, 1], position(*(offsets << self.level).T)

        def pieces(sites: Tensor) -> Iterator[Sites]:
            texture = sites // (height * width) if len(self.padded) > 1 else torch.zeros_like(sites)
            place = sites.sub(texture, alpha=height * width)
            for part in chunks(len(sites), elements_each, self.device):
                yield Sites(texture[part], place[part], take(self.padded.view(-1), sites[part, None] + steps), moves)

        band = max(BAND_SITES // self.width, 1)
        for top in range(0, self.height, band):
            for sites in self.phases(slice(top, min(top + band, self.height)), period, seams_within):
                yield sites.long(), pieces(sites)

    def phases(self, rows: slice, period: int, seams_within: int | None) -> list[Tensor]:  # -> int32 [S] each
        """The sites to visit, as indices into `padded`, by phase. Only here does a sweep wait for a GPU."""
        _, height, width = self.padded.shape
        if seams_within is None:
            active = torch.ones_like(self.sources[:, rows], dtype=torch.bool)
        else:
            active = self._near_seams(rows, seams_within)
        if self.free is not None:
            active &= self.free[rows]
        texture, row, column = active.nonzero().int().T
        row += rows.start
        sites = (texture * height + row + self.margin) * width + column + self.margin
        if not len(sites) or period == 1:
            return [sites] if len(sites) else []
        phase = take(self._colours(self.height, period), row) * (2 * period)
        phase, order = (phase + take(self._colours(self.width, period), column)).sort(stable=True)
        ends = torch.searchsorted(phase, torch.arange(4 * period**2, device=self.device).int(), right=True)
        return [part for part in take(sites, order).tensor_split(ends.unique_consecutive().tolist()) if len(part)]

    def _colours(self, length: int, period: int) -> Tensor:  # -> int32 [length]
        """Lines of one colour are at least `period` apart. On a torus, the leftover lines need colours of their own."""
        whole = length - length % period if self.domain.cyclic else length
        lines = torch.arange(length, dtype=torch.int32, device=self.device)
        return lines % period + (lines >= whole).int() * period

    def _near_seams(self, rows: slice, distance: int) -> Tensor:  # -> bool [B, rows, w]
        """The sites that do not continue the one `distance` away in each of the four directions."""
        count, start = rows.stop - rows.start, self.margin - distance
        band = self.padded.narrow(1, start + rows.start, count + 2 * distance)
        tall = band.narrow(2, self.margin, self.width)
        wide = band[:, distance:-distance].narrow(2, start, self.width + 2 * distance)
        down = tall[:, distance:] != tall[:, :-distance] + (distance * ROW << self.level)
        across = wide[:, :, distance:] != wide[:, :, :-distance] + (distance << self.level)
        if not self.domain.cyclic:  # the border is no seam
            across[:, :, :distance] = across[:, :, -distance:] = False
            down[:, : max(distance - rows.start, 0)] = down[:, self.height - rows.start :] = False
        return down[:, distance:] | down[:, :-distance] | across[:, :, distance:] | across[:, :, :-distance]

    def _wrap(self, sites: int, pixels: int) -> tuple[Tensor, Tensor, Tensor]:
        """For one axis: the margin's lines, the lines that they repeat, and how many pixels further on they lie."""
        lines = torch.tensor([*range(-self.margin, 0), *range(sites, sites + self.margin)], device=self.device)
        overshoot = (sites << self.level) - pixels
        return lines + self.margin, lines % sites + self.margin, (lines // sites * overshoot).int()
