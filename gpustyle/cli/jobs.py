"""From a `stylize` command line to its pictures, each checked before any is painted."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpustyle.cli.failures import Failures
from gpustyle.cli.output_folder import OutputFolder, output_suffix
from gpustyle.cli.roles import Roles
from gpustyle.compositing import output_bit_depth
from gpustyle.errors import GpustyleError
from gpustyle.images.destination import check_destination
from gpustyle.images.formats import format_of
from gpustyle.images.picture import Picture, Size, open_picture
from gpustyle.painterly.api import Painter
from gpustyle.painterly.tiling import Tiling

# What one picture leaves in memory for the next, measured with room to spare. The advised budget must do for all.
LEFT_BYTES = 200_000_000


@dataclasses.dataclass(frozen=True)
class Options:
    """What the command line asks for, besides files and settings."""

    shared_inputs: Sequence[Path]  # the paintings, masks and config
    seeds: Sequence[int]
    format: str | None
    explain: Path | None
    skip_existing: bool


@dataclasses.dataclass(frozen=True)
class Job:
    """One output."""

    photo: Path
    settings: dict[str, Any]  # over the painter's own
    output: Path
    size: Size
    reading_bytes: int
    encoder_bytes: int
    figures: Path | None  # the folder for --explain
    replaces: bool


def plan_jobs(roles: Roles, painter: Painter, options: Options, failures: Failures) -> tuple[list[Job], int]:
    """The outputs to make, and how many are skipped because they exist."""
    variations = {f"_{seed}": {"seed": seed} for seed in options.seeds} if options.seeds else {"": {}}
    pictures, outputs = _photos_and_outputs(roles, list(variations), options, failures)
    jobs, skipped, left_bytes = [], 0, LEFT_BYTES * (len(pictures) * len(variations) > 1)
    for photo, picture in pictures.items():
        size = Tiling(picture, painter.settings).output
        bit_depth = output_bit_depth(painter.settings.bit_depth, picture, painter.settings.mask)
        inputs = [photo, *options.shared_inputs]
        with failures.of(photo):
            for settings, output in zip(variations.values(), outputs[photo], strict=True):
                exists = check_destination(output, inputs, size).exists()
                if exists and options.skip_existing:
                    skipped += 1
                    continue
                encoder_bytes = format_of(output).encoder_bytes(*size, 3 + picture.has_alpha, bit_depth)
                painter.check(picture, encoder_bytes + left_bytes)
                figures = _figures_folder(options.explain, output, roles.is_folder or bool(options.seeds))
                if figures:
                    _check_figures(figures, output, painter.settings.levels, inputs)
                jobs.append(Job(photo, settings, output, size, picture.reading_bytes, encoder_bytes, figures, exists))
    # Outputs of one size share the painting at that scale.
    return sorted(jobs, key=lambda job: math.prod(job.size)), skipped


def _photos_and_outputs(
    roles: Roles, endings: Sequence[str], options: Options, failures: Failures
) -> tuple[dict[Path, Picture], dict[Path, list[Path]]]:
    """Each photo that can be opened, and its output for each ending."""
    if not roles.is_folder:
        (photo,), output = roles.photos, roles.output
        return {photo: open_picture(photo, "photo")}, {photo: [output.with_stem(output.stem + end) for end in endings]}
    folder, pictures = OutputFolder(roles.output, options.shared_inputs), {}
    for photo in folder.photos_among(roles.photos):
        with failures.of(photo):
            pictures[photo] = open_picture(photo, "photo")
    if pictures:
        folder.make()
    suffixes = {
        photo: f".{options.format}" if options.format else output_suffix(photo, picture.has_alpha)
        for photo, picture in pictures.items()
    }
    return pictures, folder.outputs(suffixes, endings)


def _figures_folder(explain: Path | None, output: Path, is_one_of_many: bool) -> Path | None:
    return explain / f"{output.stem}_{output.suffix[1:]}" if explain and is_one_of_many else explain


def _check_figures(folder: Path, output: Path, levels: int, inputs: Sequence[Path]) -> None:
    from gpustyle.painterly.explain import figure_paths

    if output.resolve() in map(Path.resolve, figure_paths(folder, levels, inputs).values()):
        raise GpustyleError(f"cannot write {output}: --explain writes a figure of that name")
