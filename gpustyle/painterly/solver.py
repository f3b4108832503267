"""One photo to paint: what belongs to the whole picture, and the plan for any tile of it."""

import dataclasses
import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

import torch
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images.picture import Picture
from gpustyle.ops.sampling import Pyramid, constant
from gpustyle.ops.window import Window
from gpustyle.painterly.history import History
from gpustyle.painterly.levels import overview_octave
from gpustyle.painterly.method import method_for
from gpustyle.painterly.parts import identity
from gpustyle.painterly.plan import Plan
from gpustyle.painterly.render.glaze import glaze
from gpustyle.painterly.scribbles import follow
from gpustyle.painterly.solve.candidates import Searches
from gpustyle.painterly.solve.lattice import Blocks
from gpustyle.painterly.solve.loop import Observer, Solution, solve
from gpustyle.painterly.solve.touches import Toucher
from gpustyle.painterly.source.prepare import Source
from gpustyle.painterly.stages import Stages, key_for
from gpustyle.painterly.strokes import Candidates, Strokes
from gpustyle.painterly.target.close_up import close_ups
from gpustyle.painterly.target.palette import Palette
from gpustyle.painterly.target.photo import Photo
from gpustyle.painterly.target.prepare import Target, prepare_target
from gpustyle.painterly.tiling import Tiling
from gpustyle.progress import Stopwatch
from gpustyle.settings.painterly import PainterlySettings

SURVEY_WINDOWS, SURVEY_SIDE = 5, 192  # a tiled photo is surveyed through this many windows a side, of this size
MOST_COST = 1e4

CostFunction = Callable[[Candidates], Tensor]  # -> [K, N]


@dataclasses.dataclass(frozen=True, eq=False)
class _Mask:
    pixels: Tensor  # [H, W], on a window of the canvas


Held = TypeVar("Held", Photo, _Mask)


class Solver:
    def __init__(
        self,
        photo: Picture,
        source: Source,
        settings: PainterlySettings,
        cost: CostFunction | None,
        timed: Stopwatch,
        history: History | None = None,
    ) -> None:
        """The images among the `settings` are opened."""
        self.photo, self.source, self.settings, self.timed = photo, source, settings, timed
        self.device, self.tiling = source.atlas.device, Tiling(photo, settings)
        self._cost, self._history = cost, None if self.tiling.tile else history
        self._palette: Palette | None = None
        self._searches: Searches = {}
        if self.tiling.tile:
            self._survey()

    def plan(self, tile: Window, observer: Observer, stages: Stages | None = None) -> Plan:
        """Solve one tile and its halo. Whatever `stages` holds for the same inputs and settings is used again."""
        with self.photo.held() if self.tiling.touches[1:] else nullcontext():
            return self._plan(tile, observer, stages or Stages())

    def _plan(self, tile: Window, observer: Observer, stages: Stages) -> Plan:
        source, settings = self.source, self.settings
        target = self._target(self.tiling.with_halo(tile), tile, stages)

        def solved() -> Solution:
            extra = functools.partial(self._extra_cost, target.window) if self._cost else None
            return solve(source, target, settings, self.timed, observer, self._searches, extra, self._history)

        def glazed() -> Tensor:
            with self.timed("glaze"):
                return glaze(solution.canvas, source.atlas, settings)

        def touched() -> tuple[Strokes, ...]:
            if not (self.tiling.touches and source.touch_bank):
                return ()
            with self.timed("touches"):
                photo, toucher = stages.latest("photo"), Toucher(source, target, picture, settings)
                key = photo, self.tiling.touches, settings.look.small_face
                views = stages.get("close_ups", key, lambda: close_ups(self.photo, photo, self.tiling, settings.look))
                luma = Pyramid(photo.colours.image[:1])
                return tuple(
                    toucher.strokes(level, view, luma) for level, view in zip(self.tiling.touches, views, strict=True)
                )

        # A function may answer differently each time.
        solution = stages.get("solve", (target, key_for("solve", settings), self._cost and object()), solved)
        picture = stages.get("glaze", (solution, key_for("glaze", settings)), glazed)
        touches = stages.get("touches", (solution, key_for("glaze", settings), self.tiling.touches), touched)
        plan = Plan((*solution.strokes, *touches), target, source.atlas, settings, self.tiling.output)
        return plan.knowing(solution.canvas, picture)

    def joined_plan(self) -> Plan:
        """Of a tiled picture: each tile's own strokes, on one canvas."""
        by_level: dict[int, list[Strokes]] = {number: [] for number in self.source.banks}
        whole = self.tiling.whole
        for tile in self.tiling.tiles:
            plan = self.plan(tile, Observer())
            for strokes in plan.strokes:
                centres = strokes.centres + _origin(plan.target.window, self.device)
                x, y = centres[0].clamp(0, whole.width - 1), centres[1].clamp(0, whole.height - 1)
                is_own = (tile.left <= x) & (x < tile.right) & (tile.top <= y) & (y < tile.bottom)
                by_level[strokes.level.number].append(dataclasses.replace(strokes, centres=centres)[is_own])
        joined = tuple(Strokes.joined(parts) for parts in by_level.values() if parts)
        return Plan(joined, self._target(whole, whole, Stages()), self.source.atlas, self.settings, self.tiling.output)

    def _target(self, window: Window, tile: Window, stages: Stages) -> Target:
        source, settings, octave, history = self.source, self.settings, overview_octave(self.settings), self._history
        size = self.tiling.size_at(2 if self.tiling.touches else 1)
        where = self.device, size, None if window == self.tiling.whole else window

        def read(stage: str, picture: Picture, reader: Callable[..., Tensor], hold: Callable[[Tensor], Held]) -> Held:
            """The outcome that the stage has, if it is of the same file or has the same pixels."""
            key = picture.stamp, where, window, octave, history and history.token
            if picture.stamp is not None:
                return stages.get(stage, key, lambda: hold(reader(*where)))
            pixels = reader(*where)
            if not (stages.has(stage, key) and torch.equal(pixels, stages.latest(stage).pixels)):
                stages.forget(stage)
            return stages.get(stage, key, lambda: hold(pixels))

        def prepared() -> Target:
            with self.timed("target"):
                key = source, photo, key_for("palette", settings)
                palette = self._palette or stages.get("palette", key, lambda: self._fit_palette(photo))
                scribbles = source.scribbles and follow(source.scribbles, guides, self.photo, photo.overview)
                return prepare_target(photo, tile, mask.pixels if mask else None, palette, source, settings, scribbles)

        with self.timed("read"):
            height, given = self.tiling.canvas[0], settings.detail_mask
            photo = read(
                "photo", self.photo, self.photo.read, lambda pixels: Photo(pixels, window, height, octave, history)
            )
            mask = read("detail_mask", given, given.read_mask, _Mask) if given else None
        guides = [(target, weight) for _, target, weight in settings.guide or ()]
        key = (
            source,
            photo,
            mask,
            [(identity(target), weight) for target, weight in guides],
            key_for("target", settings),
        )
        return stages.get("target", key, prepared)

    def _fit_palette(self, photo: Photo) -> Palette | None:
        is_needed = method_for(self.settings).underpaints or self.settings.palette
        return Palette(photo.swatches, self.source.atlas.manner.swatches, self.settings.look) if is_needed else None

    def _extra_cost(self, window: Window, blocks: Blocks, placements: Tensor) -> Tensor:
        assert self._cost
        centres, shape = blocks.centres + _origin(window, self.device), placements.shape[2:]
        cost = self._cost(Candidates(blocks.level, self.source.atlas.scans, centres, placements, self.tiling.canvas))
        if not isinstance(cost, Tensor) or cost.shape != shape:
            found = tuple(cost.shape) if isinstance(cost, Tensor) else type(cost).__name__
            raise GpustyleError(f"cost must return a tensor of shape [K, N], here {tuple(shape)}, not {found}")
        # Infinities would cancel in the messages.
        return cost.to(placements).nan_to_num(MOST_COST).clamp(-MOST_COST, MOST_COST)

    def _survey(self) -> None:
        """Fit the palette and the searches once for all tiles, on a mosaic of windows from all over the photo."""
        size = self.tiling.canvas
        height, width = (min(SURVEY_SIDE, side) for side in size)
        tops, lefts = (
            [room * (2 * step + 1) // (2 * SURVEY_WINDOWS) for step in range(SURVEY_WINDOWS)]
            for room in (size[0] - height, size[1] - width)
        )
        with self.timed("read"):
            rows = [[self.photo.read(self.device, size, Window(y, x, height, width)) for x in lefts] for y in tops]
            mosaic = torch.cat([torch.cat(row, 2) for row in rows], 1)
        whole = Window(0, 0, *mosaic.shape[1:])
        photo = Photo(mosaic, whole, whole.height, overview_octave(self.settings))
        self._palette = self._fit_palette(photo)
        target = prepare_target(photo, whole, None, self._palette, self.source, self.settings)
        self._searches = solve(self.source, target, self.settings, self.timed, Observer()).searches


def _origin(window: Window, device: torch.device) -> Tensor:  # [2, 1]
    return constant((window.left, window.top), 2, device)
