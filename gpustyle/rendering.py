"""Rendering a picture window by window, in pieces that fit the memory budget."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from gpustyle.errors import memory_shortage
from gpustyle.images.encode import quantise
from gpustyle.memory import with_retry
from gpustyle.ops.modes import plain_torch
from gpustyle.ops.threads import tensor_thread
from gpustyle.ops.window import Window

CELL = 128  # windows are made of whole cells
# A CPU is fastest when a window stays in its cache; a GPU, when there are few launches.
WINDOW_PIXELS = {"cpu": 2**19, "cuda": 2**24, "mps": 2**22}
_QUANTISE_BYTES_PER_VALUE = 12

Pixels = TypeVar("Pixels")
MapWindows = Callable[[Callable[[Window], np.ndarray], Sequence[Window]], Iterator[tuple[Window, np.ndarray]]]


class Rendering(Protocol):
    """A solved picture, any window of which can be drawn on its own. It can be pickled."""

    @property
    def height(self) -> int: ...

    @property
    def width(self) -> int: ...

    @property
    def channels(self) -> int:
        """1 grey, 2 grey and alpha, 3 RGB, 4 RGB and alpha."""

    @property
    def device(self) -> torch.device: ...

    @property
    def bytes_per_pixel(self) -> float:
        """The peak scratch memory of one `render`, for each pixel of its window."""

    @property
    def tile(self) -> int | None:
        """If set, windows are exactly the squares of this fixed partition."""

    def render(self, window: Window) -> Tensor:  # -> [channels, h, w], in 0..1
        """A pure function of the window."""


def plan_windows(rendering: Rendering, spare_bytes: int) -> list[Window]:
    """Windows that cover the picture, row by row. Each takes at most half of `spare_bytes`, down to one cell."""
    whole = Window(0, 0, rendering.height, rendering.width)
    if rendering.tile:
        return whole.split(rendering.tile, rendering.tile)
    bytes_per_pixel = rendering.bytes_per_pixel + _QUANTISE_BYTES_PER_VALUE * rendering.channels
    cells = max(int(min(spare_bytes / 2 / bytes_per_pixel, WINDOW_PIXELS[rendering.device.type])) // CELL**2, 1)
    rows = min(math.isqrt(cells), math.ceil(rendering.height / CELL))
    columns = min(cells // rows, math.ceil(rendering.width / CELL))
    return whole.split(cells // columns * CELL, columns * CELL)


def render_pixels(rendering: Rendering, bit_depth: int, window: Window) -> np.ndarray:  # -> [h, w, C]
    with plain_torch():
        return quantise(rendering.render(window), bit_depth)


def render_windows(
    rendering: Rendering, render: Callable[[Window], Pixels], windows: Sequence[Window], spare_bytes: int
) -> Iterator[tuple[Window, Pixels]]:
    """In any order. A CPU is faster on several tiles at once than on one with all its cores, if they fit."""
    if not rendering.tile:
        yield from render_shrinking(render, windows)
        return
    cores = torch.get_num_threads() if rendering.device.type == "cpu" else 1
    lanes = min(cores, len(windows), int(spare_bytes / rendering.bytes_per_pixel / rendering.tile**2))
    retried = functools.partial(_retried, render)
    if lanes < 2:
        yield from map(retried, windows)
        return
    with ExitStack() as stack:
        idle = [stack.enter_context(tensor_thread(cores // lanes)) for _ in range(lanes)]
        busy: dict[Future[tuple[Window, Pixels]], ThreadPoolExecutor] = {}
        waiting = list(reversed(windows))
        while waiting or busy:
            while waiting and idle:
                lane = idle.pop()
                busy[lane.submit(retried, waiting.pop())] = lane
            finished = next(as_completed(busy))
            idle.append(busy.pop(finished))
            yield finished.result()


def _retried(render: Callable[[Window], Pixels], window: Window) -> tuple[Window, Pixels]:
    with plain_torch():
        return window, with_retry(functools.partial(render, window))


def render_shrinking(render: Callable[[Window], Pixels], windows: Sequence[Window]) -> Iterator[tuple[Window, Pixels]]:
    """Render in order. When the device runs out of memory, carry on with smaller windows."""
    waiting = list(reversed(windows))
    while waiting:
        window = waiting.pop()
        longest = max(window.height, window.width)
        try:
            pixels = render(window) if longest > CELL else with_retry(functools.partial(render, window))
        except Exception as error:
            if not memory_shortage(error):
                raise
            side = math.ceil(longest / 2 / CELL) * CELL
            waiting = [piece for large in (*waiting, window) for piece in reversed(large.split(side, side))]
            continue
        yield window, pixels
