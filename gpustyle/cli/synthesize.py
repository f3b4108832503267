"""The `synthesize` and `replay` commands."""

import argparse
import itertools
import time
from pathlib import Path
from typing import Any

from gpustyle.cli.flags import add_config, add_settings, given_settings
from gpustyle.cli.startup import load_torch
from gpustyle.cli.terminal import progress_bar, say
from gpustyle.settings.common import CommonSettings
from gpustyle.settings.file import read_settings
from gpustyle.settings.texture import TextureSettings, settings_for_seeds


def add_commands(commands: argparse._SubParsersAction) -> None:
    summary = "Grow a texture of any size from a sample."
    synthesize = commands.add_parser(
        "synthesize", help=summary, description=summary, usage="%(prog)s SAMPLE [SAMPLE ...] -o OUT [settings]"
    )
    synthesize.add_argument(
        "samples", type=Path, nargs="+", metavar="SAMPLE", help="Unless mixed, several add their names to OUT."
    )
    synthesize.add_argument("--seeds", type=int, nargs="+", metavar="N", help="One texture each, named OUT_N.")
    synthesize.add_argument("--save-map", type=Path, metavar="FILE", help="Store where each pixel came from.")
    add_config(synthesize)
    add_settings(synthesize, TextureSettings)
    synthesize.set_defaults(run=_synthesize)

    summary = "Rearrange normal, height or roughness maps as their sample was."
    replay = commands.add_parser(
        "replay", help=summary, description=summary, usage="%(prog)s MAP IMAGE [IMAGE ...] -o OUT"
    )
    replay.add_argument("map", type=Path, metavar="MAP", help="From synthesize --save-map.")
    replay.add_argument(
        "images", type=Path, nargs="+", metavar="IMAGE", help="The size of the sample. Several add their names to OUT."
    )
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
    from gpustyle.images.destination import check_destination, check_distinct, check_writable, with_ending
    from gpustyle.texture.result import map_paths
    from gpustyle.texture.synthesis import Request, Synthesis

    first = by_seed[0]
    synthesis = Synthesis(first)
    sheets = synthesis.open_samples(samples)
    requests = [Request(sheet, each) for sheet in sheets for each in by_seed]
    inputs = [*samples, *(each.path for each in synthesis.maps), first.sample_mask, first.fill, config]
    names = [f"_{path.stem}" for path in samples] if len(sheets) > 1 else [""]
    kinds = [sheet.pictures[0] for sheet in synthesis.map_sheets(sheets[0])]
    pictures, source_maps = [], []
    for (name, settings), request in zip(itertools.product(names, by_seed), requests, strict=True):
        ending, size = name + f"_{settings.seed}" * (seeds is not None), synthesis.output_size(request.sample)
        path = with_ending(output, ending)
        pictures.append([check_destination(each, inputs, size) for each in (path, *map_paths(path, kinds))])
        source_maps += [check_writable(with_ending(save_map, ending), inputs)] if save_map else []
    check_distinct([*itertools.chain(*pictures), *source_maps])

    with progress_bar() as bar:
        for index, texture in synthesis.grow_all(requests, bar):
            if save_map:
                texture.save_map(source_maps[index])
            texture.save_maps(texture.save(pictures[index][0], bar), bar)
    what = _summary([*itertools.chain(*pictures)], texture.width, texture.height)
    say(f"{what}, grown on {describe_device(synthesis.device)} in {time.perf_counter() - started:.1f} s")


def _summary(paths: list[Path], width: int, height: int) -> str:
    return f"{paths[0]}: {width} x {height}" if len(paths) == 1 else f"{len(paths)} textures in {paths[0].parent}"


def _synthesize(arguments: argparse.Namespace) -> None:
    values = given_settings(arguments, TextureSettings)
    if arguments.config:
        values = read_settings(arguments.config, TextureSettings, values)
        if arguments.seeds and "seed" not in arguments:
            values.pop("seed", None)  # a flag beats the config
    write_textures(arguments.samples, arguments.output, values, arguments.seeds, arguments.save_map, arguments.config)


def _replay(arguments: argparse.Namespace) -> None:
    load_torch()
    from gpustyle.images.destination import check_destination, check_distinct
    from gpustyle.texture.api import replay
    from gpustyle.texture.result import map_paths

    images, inputs = arguments.images, [arguments.map, *arguments.images]
    if len(images) == 1:
        check_destination(arguments.output, inputs)
    textures = replay(arguments.map, list(images), **given_settings(arguments, CommonSettings))
    height, width = textures[0].height, textures[0].width
    names = map_paths(arguments.output, [each.inputs[0] for each in textures]) if textures[1:] else [arguments.output]
    paths = [check_destination(name, inputs, (height, width)) for name in names]
    check_distinct(paths)
    with progress_bar() as bar:
        for texture, path in zip(textures, paths, strict=True):
            texture.save(path, bar)
    say(_summary(paths, width, height))
