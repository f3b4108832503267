"""The paper's figures for one photo."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from gpustyle.images import write_image, write_text
from gpustyle.images.destination import check_writable
from gpustyle.ops.belief import Network
from gpustyle.ops.colour import to_rgb
from gpustyle.ops.window import Window
from gpustyle.painterly.render.canvas import Canvas
from gpustyle.painterly.solve.lattice import Blocks
from gpustyle.painterly.solve.loop import Observer
from gpustyle.painterly.solve.subdivision import Edges
from gpustyle.painterly.solver import Solver

MOST_TILES = 5  # a side; of a larger picture, the figures show the middle
LEVEL_COLOURS = [(0, 114, 178), (0, 158, 115), (230, 159, 0), (213, 94, 0), (204, 121, 167), (86, 180, 233), (0, 0, 0)]

Energies = dict[tuple[int, int], list[float]]  # by level and round, for each iteration


def figure_paths(folder: Path, levels: int, inputs: Iterable[Path | None]) -> dict[str, Path]:
    """Where each figure goes, once it is known that it can."""
    names = ["edges.png", "distance.png", "blocks.png", *(f"level_{level}.png" for level in range(levels))]
    inputs = list(inputs)
    return {name: check_writable(folder / name, inputs) for name in (*names, "energy.png", "energy.csv")}


def explain(solver: Solver, folder: Path, inputs: Iterable[Path | None]) -> list[Path]:
    paths = figure_paths(folder, solver.settings.levels, inputs)
    tiling, shown = solver.tiling, solver.tiling.whole
    if tiling.tile:
        top, left = (max(side // tiling.tile - MOST_TILES, 0) // 2 * tiling.tile for side in tiling.canvas)
        shown = Window(top, left, MOST_TILES * tiling.tile, MOST_TILES * tiling.tile).intersect(shown)

    figures: dict[str, Tensor] = {}
    energies: Energies = {}
    for tile in (tile for tile in tiling.tiles if tile.intersect(shown) == tile):
        window = tiling.with_halo(tile)
        trace = _Trace(solver.photo.read(solver.device, tiling.canvas, window)[:3].cpu())
        edges = Edges(solver.plan(tile, trace).target, solver.settings)
        trace.figures |= {
            "edges.png": edges.map[None].float().cpu(),
            "distance.png": edges.distance.image.cpu() / edges.limit,
        }
        for name, image in trace.figures.items():
            figure = figures.setdefault(name, torch.zeros(len(image), shown.height, shown.width, dtype=torch.uint8))
            tile.relative_to(shown).crop(figure).copy_(tile.relative_to(window).crop(image).clamp(0, 1) * 255 + 0.5)
        for key, values in trace.energies.items():
            energies[key] = [sum(pair) for pair in itertools.zip_longest(energies.get(key, []), values, fillvalue=0)]

    for name, figure in figures.items():
        write_image(figure / 255, paths[name])
    write_image(_chart(energies), paths["energy.png"])
    rows = (
        f"{key[0]},{key[1]},{step},{value:.6g}" for key in sorted(energies) for step, value in enumerate(energies[key])
    )
    write_text("\n".join(["level,round,iteration,energy", *rows, ""]), paths["energy.csv"])
    return [path for path in paths.values() if path.exists()]


class _Trace(Observer):
    def __init__(self, photo: Tensor) -> None:  # [3, H, W]
        self._photo = photo
        self.figures = {"blocks.png": photo.clone()}
        self.energies: Energies = {}

    def beliefs(self, blocks: Blocks, candidates: Tensor, network: Network) -> Callable[[Tensor], None]:
        level = blocks.level.number
        values = self.energies[level, sum(key[0] == level for key in self.energies)] = []
        return lambda labels: values.append(float(network.costs(labels)[blocks.is_used].sum()))

    def level(self, blocks: Blocks, canvas: Canvas) -> None:
        paint = canvas.paint.image.cpu()
        paint = to_rgb(paint) if len(paint) == 3 else paint
        self.figures[f"level_{blocks.level.number}.png"] = torch.where(canvas.owner.cpu() > 0, paint, 1)

        # Each block is shown by its own cell, without the overlap.
        level, (height, width) = blocks.level, self._photo.shape[1:]
        start = (blocks.centres[:, blocks.is_used].T.cpu() - level.stride / 2).floor().long()
        along = torch.arange(level.stride + 1)
        across = torch.tensor([0, level.stride]).repeat_interleave(len(along))
        outline = torch.stack([along.repeat(2), across], 1)
        x, y = (start[:, None] + torch.cat([outline, outline.flip(1)])).flatten(0, 1).T
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        self.figures["blocks.png"][:, y[inside], x[inside]] = torch.tensor(LEVEL_COLOURS[level.number])[:, None] / 255


def _chart(energies: Energies) -> Tensor:  # [3, H, W]
    """One panel for each level, with its rounds one after another."""
    by_level: dict[int, list[float]] = defaultdict(list)
    for (level, _), values in sorted(energies.items()):
        by_level[level] += values
    chart = Image.new("RGB", (300 * len(by_level), 260), "white")
    draw = ImageDraw.Draw(chart)
    for panel, (level, values) in enumerate(by_level.items()):
        left, low, high = 300 * panel + 70, min(values), max(values)
        draw.rectangle((left, 30, left + 210, 220), outline="grey")
        draw.text((left + 105, 15), f"Energy at level {level}", "black", anchor="mm", font_size=14)
        draw.text((left + 105, 238), f"iteration, 0 to {len(values) - 1}", "black", anchor="mm", font_size=12)
        for value, y in (high, 35), (low, 215):
            draw.text((left - 5, y), f"{value:.4g}", "black", anchor="rm", font_size=12)
        points = [
            (left + 5 + 200 * step / max(len(values) - 1, 1), 215 - 180 * (value - low) / (high - low or 1))
            for step, value in enumerate(values)
        ]
        draw.line(points, LEVEL_COLOURS[level], 2)
        for point in points:
            draw.circle(point, 2, LEVEL_COLOURS[level])
    return torch.from_numpy(np.array(chart)).permute(2, 0, 1) / 255
