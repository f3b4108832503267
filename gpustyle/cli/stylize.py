"""The `stylize` and `demo` commands."""

import argparse
import time
from pathlib import Path

from gpustyle.bundled import DEFAULT, SAMPLES, painting_name, painting_path
from gpustyle.cli.cluster_flags import add_cluster_flags
from gpustyle.cli.flags import add_config, add_settings, given_settings
from gpustyle.cli.startup import load_torch
from gpustyle.cli.terminal import progress_bar, say
from gpustyle.errors import GpustyleError
from gpustyle.settings.file import read_settings
from gpustyle.settings.painterly import PainterlySettings


def add_commands(commands: argparse._SubParsersAction) -> None:
    summary = "Repaint a photo with the brushwork of a painting."
    stylize = commands.add_parser(
        "stylize", help=summary, description=summary, usage="%(prog)s PHOTO [PAINTING ...] -o OUT [settings]"
    )
    stylize.add_argument("photo", type=Path, metavar="PHOTO")
    about = f"A file, or a name from `gpustyle paintings`. Several act as one style. By default, {DEFAULT.name}."
    # With nargs="*", a painting given after a flag would be refused.
    stylize.add_argument(
        "paintings", nargs="+", default=[DEFAULT.path], metavar="PAINTING", help=about
    ).required = False
    stylize.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="Its suffix sets the format.")

    summary = "Paint the bundled photo with The Starry Night."
    demo = commands.add_parser("demo", help=summary, description=summary, usage="%(prog)s [-o OUT] [settings]")
    demo.add_argument(
        "-o", "--output", type=Path, default=Path("demo.png"), metavar="OUT", help="By default, demo.png."
    )
    demo.set_defaults(photo=SAMPLES / "mountains.jpg", paintings=[SAMPLES / "starry_night.jpg"])

    for parser in (stylize, demo):
        parser.add_argument("--explain", type=Path, metavar="FOLDER", help="Also write figures of each step here.")
        add_config(parser)
        add_settings(parser, PainterlySettings)
        add_cluster_flags(parser)
        parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    started = time.perf_counter()
    values = given_settings(arguments, PainterlySettings)
    if arguments.config:
        values = read_settings(arguments.config, PainterlySettings, values)
    settings = PainterlySettings.resolve(**values)
    paintings = [painting_path(each) for each in arguments.paintings]

    load_torch()
    from gpustyle.cluster import window_mapper
    from gpustyle.compositing import output_bit_depth
    from gpustyle.devices import describe_device
    from gpustyle.images.destination import check_destination
    from gpustyle.images.formats import format_of
    from gpustyle.images.picture import open_picture
    from gpustyle.painterly.api import Painter
    from gpustyle.painterly.tiling import Tiling

    photo, painter = open_picture(arguments.photo, "photo"), Painter(paintings, **values)
    masks = [settings.mask, settings.detail_mask, settings.painting_mask]
    inputs = [arguments.photo, *paintings, *masks, arguments.config]
    height, width = Tiling(photo, settings).output
    output = check_destination(arguments.output, inputs, (height, width))
    bit_depth = output_bit_depth(settings.bit_depth, photo, settings.mask)
    painter.check(photo, format_of(output).encoder_bytes(height, width, 3 + photo.has_alpha, bit_depth))
    if arguments.explain:
        from gpustyle.painterly.explain import figure_paths

        if output.resolve() in map(Path.resolve, figure_paths(arguments.explain, settings.levels, inputs).values()):
            raise GpustyleError(f"cannot write {output}: --explain writes a figure of that name")

    with window_mapper(arguments.workers, arguments.scheduler, settings.device) as map_windows, progress_bar() as bar:
        result = painter(photo, bar)
        result.save(output, bar, map_windows)
        if arguments.explain:
            result.explain(arguments.explain)
    seconds = time.perf_counter() - started
    if result.ideal_scan_side:
        say(f"gpustyle: note: at this size, a scan of the painting {result.ideal_scan_side} px long would be crisper")
    style, device = " + ".join(map(painting_name, paintings)), describe_device(result.device)
    say(f"{output}: {width} x {height}, painted on {device} in {seconds:.1f} s, from {style}")
