"""`analogy`: the checks before it, and the picture after it."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from gpustyle.analogies.guides import HELD_PIXELS, MOST_CHANNELS, Guides
from gpustyle.analogies.levels import HALO, TILE
from gpustyle.analogies.solve import solve
from gpustyle.devices import choose_device
from gpustyle.errors import GpustyleError
from gpustyle.images.picture import ImageLike, Picture, Size, open_picture
from gpustyle.images.source_map import NO_SLOPE
from gpustyle.memory import Budget, with_retry
from gpustyle.ops.chunks import BATCH_ELEMENTS
from gpustyle.ops.modes import plain_torch
from gpustyle.progress import Progress, Stopwatch, no_progress
from gpustyle.settings.analogy import AnalogySettings
from gpustyle.texture.grid import Domain
from gpustyle.texture.layout import Layout
from gpustyle.texture.positions import LONGEST_SAMPLE_SIDE
from gpustyle.texture.result import Texture
from gpustyle.texture.sheet import Sheet, check_aligned

SMALLEST_SIDE, FEATHER = 4, 3
# Bytes, measured on a CPU with room to spare.
CODE, PER_OUTPUT_PIXEL, PER_PIXEL_OF_A_GUIDE, PER_VALUE_BATCHED = 100e6, 6, 26, 24
PER_EXAMPLE_PIXEL, PER_TILE_PIXEL, PER_LABEL_PAIR, PER_CHANNEL = 70, 170, 2.2, 14


def analogy(
    example: ImageLike, guides: Sequence[Sequence[Any]] | None = None, progress: Progress = no_progress, **settings: Any
) -> Texture:
    """A picture that is to the targets as `example` is to the sources. A guide is (source, target[, weight])."""
    if guides is not None and settings.get("guide") is not None:
        raise GpustyleError("give guides or guide, not both")
    return Analogy(example, AnalogySettings.resolve(**settings | ({} if guides is None else {"guide": guides})))(
        progress
    )


class Analogy:
    """Making one opens and checks the pictures, and calling it does the work."""

    def __init__(self, example: ImageLike, settings: AnalogySettings) -> None:
        self._example, self._settings = open_picture(example, "example"), settings
        self._guides = [
            (open_picture(source, "guide source"), open_picture(target, "guide target"), weight)
            for source, target, weight in settings.guide
        ]
        first = self._guides[0][1]
        self.size: Size = first.height, first.width
        self.device = choose_device(settings.device)
        for source, target, _ in self._guides:
            check_aligned(source, (self._example.height, self._example.width), self._example.name)
            check_aligned(target, self.size, first.name)
        if (
            not SMALLEST_SIDE
            <= min(sides := (self._example.height, self._example.width))
            <= max(sides)
            <= LONGEST_SAMPLE_SIDE
        ):
            raise GpustyleError(
                f"{self._example.name} is {sides[1]} x {sides[0]}; "
                f"each side must be from {SMALLEST_SIDE} to {LONGEST_SAMPLE_SIDE}"
            )
        self._require_memory()

    @plain_torch()
    def __call__(self, progress: Progress = no_progress) -> Texture:
        settings, timed = self._settings, Stopwatch()
        progress("solving", 0.0)
        with timed("read"):
            image, guides = self._example.read(self.device), Guides(self._guides, self.device)
        with timed("solve"):
            sources, is_filter = with_retry(lambda: solve(image, guides, settings, progress))
        progress("solving", 1.0)
        layout = Layout(Domain(*self.size, settings.cyclic), sources)
        if (feather := settings.feather or (1 if is_filter else FEATHER)) > 1:
            usable = torch.ones_like(image[0], dtype=torch.bool)
            layout = Layout(layout.domain, sources, feather=feather, slope=NO_SLOPE, usable=usable)
        shown = image[2:] if self._example.is_grey else image
        return Texture(Sheet([self._example]), shown, layout, settings, timed)

    def _require_memory(self) -> None:
        count, example, output = len(self._guides), self._example.height * self._example.width, math.prod(self.size)
        channels, labels = 4 + min(4 * count, MOST_CHANNELS), 6 + self._settings.candidates
        tile = math.prod(min(side, TILE) + 2 * HALO for side in self.size)
        reading = (example + min(output, HELD_PIXELS)) * count * PER_PIXEL_OF_A_GUIDE
        solving: float = example * (PER_EXAMPLE_PIXEL + PER_CHANNEL * channels) + output * PER_OUTPUT_PIXEL
        solving += tile * (PER_TILE_PIXEL + PER_LABEL_PAIR * labels**2 + PER_CHANNEL * channels)
        batch = PER_VALUE_BATCHED * min(BATCH_ELEMENTS[self.device.type], 64 * tile)
        targets: list[Picture] = [target for _, target, _ in self._guides]
        opened = sum(target.reading_bytes for target in targets) if output > HELD_PIXELS else 0
        host = CODE + max(opened, self._example.reading_bytes, *(target.reading_bytes for target in targets))
        Budget(self._settings.memory_bytes, self.device).require(
            math.ceil(host), math.ceil(max(reading, solving) + batch)
        )
