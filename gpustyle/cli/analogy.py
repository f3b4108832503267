"""The `analogy` command."""

import argparse
import time
from pathlib import Path

from gpustyle.cli.flags import add_config, add_settings, given_settings
from gpustyle.cli.startup import load_torch
from gpustyle.cli.terminal import progress_bar, say
from gpustyle.settings.analogy import AnalogySettings
from gpustyle.settings.file import read_settings


def add_commands(commands: argparse._SubParsersAction) -> None:
    summary = "Make a picture that is to some target guides as an example is to their sources."
    usage = "%(prog)s EXAMPLE --guide SOURCE TARGET [WEIGHT] [--guide ...] -o OUT [settings]"
    parser = commands.add_parser("analogy", help=summary, description=summary, usage=usage)
    parser.add_argument("example", type=Path, metavar="EXAMPLE", help="Every pixel of the output comes from it.")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="Its suffix sets the format.")
    parser.add_argument("--save-map", type=Path, metavar="FILE", help="Store where each pixel came from.")
    add_config(parser)
    add_settings(parser, AnalogySettings)
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    started, values = time.perf_counter(), given_settings(arguments, AnalogySettings)
    if arguments.config:
        values = read_settings(arguments.config, AnalogySettings, values)
    settings = AnalogySettings.resolve(**values)

    load_torch()
    from gpustyle.analogies.api import Analogy
    from gpustyle.devices import describe_device
    from gpustyle.images.destination import check_destination, check_distinct, check_writable

    analogy = Analogy(arguments.example, settings)
    inputs = [arguments.example, arguments.config, *(path for _, path in settings.images())]
    output = check_destination(arguments.output, inputs, analogy.size)
    if arguments.save_map:
        check_distinct([output, check_writable(arguments.save_map, inputs)])
    with progress_bar() as bar:
        result = analogy(bar)
        if arguments.save_map:
            result.save_map(arguments.save_map)
        result.save(output, bar)
    seconds = time.perf_counter() - started
    say(f"{output}: {result.width} x {result.height}, made on {describe_device(analogy.device)} in {seconds:.1f} s")
