"""The `synthesize` and `replay` commands."""

import argparse
import itertools
import os
import time
from pathlib import Path
from typing import Any

from gpustyle.cli.flags import add_config, add_settings, given_settings
from gpustyle.cli.startup import load_torch
from gpustyle.cli.terminal import progress_bar, say
from gpustyle.errors import GpustyleError
from gpustyle.settings.common import CommonSettings
from gpustyle.settings.file import read_settings
from gpustyle.settings.texture import TextureSettings, settings_for_seeds


def add_commands(commands: argparse._SubParsersAction) -> None:
    summary = "Grow a texture of any size from a sample."
    synthesize = commands.add_parser(
        "synthesize", help=summary, description=summary, usage="%(prog)s SAMPLE [SAMPLE ...] -o OUT [settings]"
    )
    synthesize.add_argument("samples", type=Path, nargs="+", metavar="SAMPLE", help="Several add their names to OUT.")
    synthesize.add_argument("--seeds", type=int, nargs="+", metavar="N", help="One texture each, named OUT_N.")
    synthesize.add_argument("--save-map", type=Path, metavar="FILE", help="Store where each pixel came from.")
    add_config(synthesize)
    add_settings(synthesize, TextureSettings)
    synthesize.set_defaults(run=_synthesize)

    summary = "Rearrange a normal, height or roughness map as its sample was."
    replay = commands.add_parser("replay", help=summary, description=summary, usage="%(prog)s MAP IMAGE -o OUT")
    replay.add_argument("map", type=Path, metavar="MAP", help="From synthesize --save-map.")
    replay.add_argument("image", type=Path, metavar="IMAGE", help="The size of the sample.")
    add_settings(replay, CommonSettings, omit={"seed"})
    replay.set_defaults(run=_replay)

    for parser in (synthesize, replay):
        parser.add_argument(
            "-o", "--output", type=Path, required=True, metavar="OUT", help="Its suffix sets the format."
        )


def write_textures(
    samples: list[Path],
    output: Path,
    values: dict[str, Any],
    seeds: list[int] | None = None,
    save_map: Path | None = None,
    config: Path | None = None,
) -> None:
    """Check every destination, then grow and save one texture for each sample and seed."""
    started = time.perf_counter()
    by_seed = settings_for_seeds(values, seeds)

    load_torch()
    from gpustyle.devices import describe_device
    from gpustyle.images.destination import check_destination, check_writable
    from gpustyle.texture.synthesis import Request, Synthesis

    synthesis = Synthesis(by_seed[0])
    requests = [Request(picture, each) for picture in map(synthesis.open_sample, samples) for each in by_seed]
    inputs = [*samples, by_seed[0].sample_mask, by_seed[0].fill, config]
    destinations, taken = [], set()
    for (name, settings), request in zip(itertools.product(samples, by_seed), requests, strict=True):
        ending = f"_{name.stem}" * (len(samples) > 1) + f"_{settings.seed}" * (seeds is not None)
        paths = [check_destination(_with_ending(output, ending), inputs, synthesis.output_size(request.sample))]
        paths += [check_writable(_with_ending(save_map, ending), inputs)] if save_map else []
        for path in paths:
            if (real := os.path.realpath(path).casefold()) in taken:  # some drives ignore case
                raise GpustyleError(f"cannot write {path}: two of this command's outputs would have that name")
            taken.add(real)
        destinations.append(paths)

    with progress_bar() as bar:
        for index, texture in synthesis.grow_all(requests, bar):
            picture_path, *map_path = destinations[index]
            texture.save(picture_path, bar)
            if map_path:
                texture.save_map(*map_path)
    what = f"{picture_path}: {texture.width} x {texture.height}" if len(destinations) == 1 else ""
    what = what or f"{len(destinations)} textures in {picture_path.parent}"
    say(f"{what}, grown on {describe_device(synthesis.device)} in {time.perf_counter() - started:.1f} s")


def _with_ending(path: Path, ending: str) -> Path:
    return path.parent / (path.stem + ending + path.suffix)


def _synthesize(arguments: argparse.Namespace) -> None:
    values = given_settings(arguments, TextureSettings)
    if arguments.config:
        values = read_settings(arguments.config, TextureSettings, values)
        if arguments.seeds and "seed" not in arguments:
            values.pop("seed", None)  # a flag beats the config
    write_textures(arguments.samples, arguments.output, values, arguments.seeds, arguments.save_map, arguments.config)


def _replay(arguments: argparse.Namespace) -> None:
    load_torch()
    from gpustyle.images.destination import check_destination
    from gpustyle.texture.api import replay

    check_destination(arguments.output, [arguments.map, arguments.image])
    texture = replay(arguments.map, arguments.image, **given_settings(arguments, CommonSettings))
    with progress_bar() as bar:
        texture.save(arguments.output, bar)
    say(f"{arguments.output}: {texture.width} x {texture.height}")
