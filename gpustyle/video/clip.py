"""A clip that has been read through once, and whose frames can now be had in any order."""

import bisect
import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from gpustyle.images.array_pixels import ArrayPixels
from gpustyle.images.header import Header
from gpustyle.images.picture import Picture
from gpustyle.video.cuts import CutFinder
from gpustyle.video.read.reader import LazyFrame, Reader
from gpustyle.video.threads import read_ahead
from gpustyle.video.transparency import filled

REVERSING_BYTES = 128_000_000  # to go backwards, so many frames at a time are decoded forwards and held


class Clip:
    """Frames are upright, with square pixels."""

    def __init__(self, reader: Reader, progress: Callable[[float], None]) -> None:
        """Decodes every frame, to find the cuts and any damage."""
        finder = CutFinder()

        def see(thumbnail: np.ndarray, done: float) -> None:
            finder.add(thumbnail)
            progress(done)

        self.reader, self.name, self.survey = reader, reader.name, reader.survey(see)
        self.size, self.has_alpha = self.survey.size, self.survey.has_alpha
        self.rate = len(self) / float((self.survey.times[-1] - self.survey.times[0]) * self.survey.tick)
        self.shots = list(itertools.starmap(range, itertools.pairwise([0, *finder.finish(), len(self)])))
        # Where the last read stopped, since the next often starts there. A deque is safe among threads.
        self._idle: deque[tuple[int, Iterator[LazyFrame]]] = deque(maxlen=1)

    def __len__(self) -> int:
        return len(self.survey.times) - 1

    def frames(self, numbers: range) -> Iterator[np.ndarray]:  # -> [H, W, 3], uint8 sRGB
        """What is transparent takes the colours near it."""
        return read_ahead(map(filled, self.pixels(numbers)))

    def pixels(self, numbers: range) -> Iterator[np.ndarray]:  # -> [H, W, 3], or [H, W, 4] if the clip has alpha
        if numbers and not (0 <= numbers[0] < len(self) and 0 <= numbers[-1] < len(self)):
            raise IndexError(f"{numbers} is not within the {len(self)} frames of {self.name}")
        return self._forwards(numbers) if numbers.step > 0 else self._backwards(numbers)

    def picture(self, number: int) -> Picture:
        """One frame, under the clip's name."""
        (pixels,) = self.pixels(range(number, number + 1))
        return self.picture_of(pixels)

    def picture_of(self, pixels: np.ndarray) -> Picture:  # uint8 [H, W, 3 or 4]
        height, width, channels = pixels.shape
        held = ArrayPixels(torch.from_numpy(pixels.copy()), Header(height, width, channels, bit_depth=8))
        return Picture(held, self.name, raw=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": deque(maxlen=1)}

    def _forwards(self, numbers: range) -> Iterator[np.ndarray]:
        entries = self.survey.entries
        position, decoder = 0, self.reader.decode(0, self.survey)
        with suppress(IndexError):
            position, decoder = self._idle.pop()
        for number in numbers:
            entry = entries[bisect.bisect_right(entries, number) - 1]
            if not entry <= position <= number:
                position, decoder = entry, self.reader.decode(entry, self.survey)
            frame = next(itertools.islice(decoder, number - position, None))
            position, pixels = number + 1, frame()
            if number == numbers[-1]:
                self._idle.append((position, decoder))
            yield pixels

    def _backwards(self, numbers: range) -> Iterator[np.ndarray]:
        count = max(REVERSING_BYTES // (math.prod(self.size) * (3 + self.has_alpha)), 2)
        for start in range(0, len(numbers), count):
            held = list(self._forwards(numbers[start : start + count][::-1]))
            while held:
                yield held.pop()
