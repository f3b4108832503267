"""What painting a photo returns."""

import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from gpustyle.compositing import Composite
from gpustyle.memory import Budget, with_retry
from gpustyle.ops.modes import plain_torch
from gpustyle.painterly.footprint import JOINED_PLAN_BYTES_PER_PIXEL
from gpustyle.painterly.method import method_for
from gpustyle.painterly.painted import Painted
from gpustyle.painterly.plan import Plan
from gpustyle.painterly.render.surface import ENOUGH, scanned_density
from gpustyle.result import Result

LARGEST_USUAL_SCAN = 4000  # pixels long


class PainterlyResult(Result):
    rendering: Composite[Painted]

    @functools.cached_property
    def plan(self) -> Plan:
        """The strokes. A picture that is solved in tiles is solved again for this, and held whole."""
        painted = self.rendering.paint
        if painted.plan:
            return painted.plan
        needed = JOINED_PLAN_BYTES_PER_PIXEL * self.height * self.width
        Budget(self.settings.memory_bytes, self.device).require(0, needed)
        return with_retry(plain_torch()(painted.solver.joined_plan))

    @property
    def ideal_scan_side(self) -> int | None:
        """If the scan had to be enlarged much, the long side of a better one that a museum might publish."""
        painted = self.rendering.paint
        if not method_for(painted.solver.settings).has_surface:
            return None
        atlas = painted.solver.source.atlas
        enlargement = painted.solver.tiling.zoom / max(map(scanned_density, atlas.paintings, atlas.places))
        side = max(max(painting.height, painting.width) for painting in atlas.paintings)
        ideal = min(math.ceil(side * enlargement / ENOUGH / 100) * 100, LARGEST_USUAL_SCAN)
        return ideal if enlargement > 2 * ENOUGH and ideal > 1.5 * side else None

    def explain(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Solve again, and write the paper's figures: edges, distance, blocks, each level's canvas, and energy."""
        from gpustyle.painterly.explain import explain

        with plain_torch():
            return with_retry(lambda: explain(self.rendering.paint.solver, Path(folder), self.input_paths))

    # A [1, C, H, W] tensor is both one photo and the last batch of a loader, so its result also acts as a list of one.

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Self]:
        yield self

    def __getitem__(self, index: int) -> Self:
        return [self][index]
