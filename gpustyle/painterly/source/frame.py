"""Find the picture inside a scan's frame, mat or border.

Each side is searched for long straight edges. An edge bounds the picture if it runs from corner to corner and what
lies outside it is no sky or table top: it recurs on another side, or is thin, or is blank. All of it is done on the
host and in one thread, on a small square copy with levels of 0..255.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gpustyle.ops.window import Window

SIDE = 256  # of the copy
RUNS = 32  # along a side. Averaging over a run calms brushwork and carving, but not a straight edge.
MIDDLE = slice(RUNS // 3 + 1, RUNS - RUNS // 3 - 1)  # the runs that cross the picture whatever the frame
DEEPEST = 96  # rows searched from each side
TILT = 8  # rows that an edge may climb from its middle to its end: 3.5 degrees
NEAR = 10  # rows over which the usual step is measured
FAINTEST = 6  # step that counts as an edge
COVERAGE = 0.7  # of an edge that must show, since paint can match its frame in places
EVENNESS = 0.8  # of a moulding's length that must have one colour
THIN = 10  # rows of a liner, a shadow or raw canvas
SHADE = 1.6  # how much brighter one side of a frame may be than another
PAPER = 150  # the level of the darkest sheet
LIKENESS = 14  # levels between colours that are the same


class Edge(NamedTuple):
    side: int  # top, left, bottom, right
    depth: int  # at the middle of the side
    rows: np.ndarray  # [RUNS]: its depth at each run, negative where it has left the scan
    shows: np.ndarray  # bool [RUNS]
    outside: np.ndarray  # [3, RUNS]: the colours just beyond it
    colour: np.ndarray  # [3, 1]: their mean in the middle
    is_plain: bool  # all is one flat colour from here outward

    @property
    def is_blank(self) -> bool:
        """Plain grey, black or white."""
        return self.is_plain and bool(np.ptp(self.colour) < LIKENESS)


def find_picture(image: Tensor) -> Window:  # RGB [3, H, W]
    """The largest upright part of a scan that is inside its frames. With no frame, that is all of it."""
    bands = _bands(image)
    edges = [edge for side, band in enumerate(bands) for edge in _straight_edges(side, band)]
    edges = [edge for edge in edges if not _is_paper(edge, bands[edge.side])]
    while len(kept := [edge for edge in edges if _bounds_picture(edge, edges)]) < len(edges):
        edges = kept
    height, width = image.shape[1:]
    top, left, bottom, right = (
        min(-(-_inset(side, edges) * length // SIDE), (length - 1) // 2)
        for side, length in enumerate((height, width) * 2)
    )
    return Window(top, left, height - top - bottom, width - left - right)


def _bands(image: Tensor) -> list[np.ndarray]:  # [3, rows, RUNS] for each side, outermost row first
    samples = torch.arange(1, 4 * SIDE, 2, device=image.device)  # two to a pixel of the copy, each way
    rows, columns = (samples * length // (4 * SIDE) for length in image.shape[1:])
    small = np.stack([plane.index_select(0, rows).cpu().numpy().take(columns.tolist(), 1) for plane in image])
    small = (small[:, ::2] + small[:, 1::2]) * (255 / 4)
    small = small[:, :, ::2] + small[:, :, 1::2]
    run = SIDE // RUNS
    across, down = (
        np.mean([view[:, :, offset::run] for offset in range(run)], 0) for view in (small, small.transpose(0, 2, 1))
    )
    return [band[:, : DEEPEST + TILT + 1] for band in (across, down, across[:, ::-1], down[:, ::-1])]


def _steps(band: np.ndarray) -> np.ndarray:  # [3, rows, RUNS] -> bool [rows, RUNS]
    """Where the colour changes far more than it does on the calmer side."""
    padded = np.pad(band, ((0, 0), (1, 1), (0, 0)), "edge")
    step = np.abs(padded[:, 2:] - padded[:, :-2]).max(0)
    total = np.pad(step, ((NEAR + 2, NEAR + 2), (0, 0)), constant_values=step.mean()).cumsum(0)
    usual = (total[NEAR:] - total[:-NEAR]) / NEAR
    calmer = np.minimum(usual[: len(step)], usual[NEAR + 3 : NEAR + 3 + len(step)])
    is_step = step > np.maximum(2.5 * calmer, FAINTEST)
    is_step[1:] |= is_step[:-1].copy()  # an edge may waver
    return is_step


def _straight_edges(side: int, band: np.ndarray) -> list[Edge]:
    runs = np.arange(RUNS)
    tilts = np.array(sorted(range(-TILT, TILT + 1), key=abs))  # a tie goes to the most level
    climbs = np.rint(tilts[:, None] * np.linspace(-1, 1, RUNS)).astype(int)
    rows = np.arange(DEEPEST)[:, None, None] + climbs  # [depths, tilts, RUNS]
    hues = 300 * band / (band.sum(0) + 60)  # carving changes a moulding's light but not its hue
    steps = np.pad(_steps(band) | _steps(hues), ((TILT, 0), (0, 0)))
    shows = steps.take((rows + TILT) * RUNS + runs)
    # An edge reaches from the middle, each way, as far as it shows more often than not.
    votes = 2 * shows.astype(np.int8) - 1
    lengths = votes[..., RUNS // 2 :].cumsum(2).max(2) + votes[..., RUNS // 2 - 1 :: -1].cumsum(2).max(2)
    best, longest = lengths.argmax(1), np.pad(lengths.max(1), 2)
    change = np.abs(np.diff(band, axis=1)).sum(0)
    edges = []
    for depth, tilt in enumerate(best):
        length = longest[depth + 2]
        if length < RUNS // 4 or length < longest[depth : depth + 2].max() or length <= longest[depth + 3]:
            continue
        # A step shows on several rows. The edge is where the colour changes most.
        nearby = rows[max(depth - 4, 0) : depth + 1, np.abs(tilts - tilts[tilt]) <= 3].reshape(-1, RUNS)
        along = nearby[(change[nearby.clip(0), runs] * shows[depth, tilt]).sum(1).argmax()]
        outside = band[:, (along - [[1], [2]]).clip(0), runs].mean(1)
        beyond = band[:, : max(along[MIDDLE].min() - 2, 1), MIDDLE]
        is_plain = np.abs(beyond - beyond.mean((1, 2), keepdims=True)).mean() < LIKENESS / 4
        colour = outside[:, MIDDLE].mean(1, keepdims=True)
        edges.append(Edge(side, depth, along, shows[depth, tilt], outside, colour, bool(is_plain)))
    return edges


def _is_paper(edge: Edge, band: np.ndarray) -> bool:
    """A light margin around shades of its own colour is the sheet of a drawing, however straight the hatching ends."""
    inside = band[:, edge.depth :, MIDDLE].reshape(3, -1)
    return edge.is_plain and edge.colour.mean() > PAPER and bool(_alike(inside, edge.colour, 8).all())


def _span(side: int, edges: list[Edge]) -> slice:
    """The runs of a side that lie between the innermost edges of its neighbours."""
    first, last = (
        -(-max((edge.depth for edge in edges if edge.side == other), default=0) * RUNS // SIDE)
        for other in (1 - side % 2, 3 - side % 2)
    )
    return slice(first, RUNS - last)


def _bounds_picture(edge: Edge, edges: list[Edge]) -> bool:
    span = _span(edge.side, edges)
    if edge.shows[span].sum() < COVERAGE * (edge.rows[span] >= 0).sum():
        return False
    outer = max((other.depth for other in edges if other.side == edge.side and other.depth < edge.depth), default=0)
    if edge.is_blank or edge.depth - outer <= THIN:
        return True
    if _alike(edge.outside[:, span], edge.colour, SHADE).mean() < EVENNESS:
        return False
    others = [other for other in edges if other.side != edge.side]
    if edge.is_plain and any(other.is_plain and _alike(edge.colour, other.colour, 1) for other in others):
        return True
    # Only the outermost band may be missing on a side.
    return len({other.side for other in others if _alike(edge.colour, other.colour, SHADE)}) >= (3 if outer else 2)


def _alike(colours: np.ndarray, colour: np.ndarray, shade: float) -> np.ndarray:  # [3, n], [3, 1] -> bool [n]
    gain = ((colour.sum() + 1) / (colours.sum(0) + 1)).clip(1 / shade, shade)
    return np.abs(gain * colours - colour).max(0) < LIKENESS


def _inset(side: int, edges: list[Edge]) -> int:
    span = _span(side, edges)
    return max((int(edge.rows[span].max()) + 2 for edge in edges if edge.side == side), default=0)
