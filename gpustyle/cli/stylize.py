"""The `stylize` and `demo` commands: their flags, and the settings that these come to."""

import argparse
import time
from pathlib import Path
from typing import Any

from gpustyle.bundled import DEFAULT, SAMPLES, with_built_ins
from gpustyle.cli.cluster_flags import add_cluster_flags
from gpustyle.cli.flags import add_config, add_settings, given_settings
from gpustyle.cli.roles import read_roles
from gpustyle.cli.startup import load_torch
from gpustyle.cli.terminal import progress_bar, say
from gpustyle.errors import GpustyleError
from gpustyle.images.paths import user_path
from gpustyle.settings.definition import check_values, images_in, settings_of
from gpustyle.settings.file import read_settings
from gpustyle.settings.painterly import PainterlySettings

_USAGE = """%(prog)s PHOTO [PAINTING ...] -o OUT [settings]
       %(prog)s PHOTO [PHOTO ...] --painting PAINTING -o FOLDER/ [settings]"""


def add_commands(commands: argparse._SubParsersAction) -> None:
    summary = "Repaint a photo, or many, with the brushwork of a painting."
    stylize = commands.add_parser("stylize", help=summary, description=summary, usage=_USAGE)
    _add_files(stylize)

    summary = "Paint the bundled photo with The Starry Night."
    demo = commands.add_parser("demo", help=summary, description=summary, usage="%(prog)s [-o OUT] [settings]")
    demo.add_argument("-o", "--output", default="demo.png", metavar="OUT", help="By default, demo.png.")
    demo.set_defaults(photo=str(SAMPLES / "mountains.jpg"), others=[], paintings=[str(SAMPLES / "starry_night.jpg")])
    demo.set_defaults(format=None, skip_existing=False)

    for parser in (stylize, demo):
        parser.add_argument("--seeds", type=int, nargs="+", metavar="N", help="One variation each, named NAME_N.")
        parser.add_argument("--explain", type=Path, metavar="FOLDER", help="Also write figures of each step here.")
        add_config(parser)
        add_settings(parser, PainterlySettings)
        add_cluster_flags(parser)
        parser.set_defaults(run=_run)


def _add_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photo", metavar="PHOTO", help="With --painting, any number of files, or folders of them.")
    about = f"A file, or a name from `gpustyle paintings`. Several act as one style. By default, {DEFAULT.name}."
    # With nargs="*", a file given after a flag would be refused.
    parser.add_argument("others", nargs="+", default=[], metavar="PAINTING", help=about).required = False
    about = "A file, whose suffix sets the format. With --painting it may be a folder, where photos keep their names."
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help=about)
    about = "Paint with this, and take every other file as a photo. Repeat it for several paintings as one style."
    parser.add_argument("--painting", dest="paintings", action="append", default=[], metavar="PAINTING", help=about)
    about = "The format of the outputs in a folder. By default each photo's own, and JPEG for HEIC."
    parser.add_argument("--format", choices=("jpg", "png", "tif", "webp", "avif"), help=about)
    parser.add_argument("--skip-existing", action="store_true", help="Paint only the outputs that are missing.")


def _run(arguments: argparse.Namespace) -> None:
    started = time.perf_counter()
    values, seeds = _values(arguments), _seeds(arguments)
    masks = [path for _, path in images_in(values, PainterlySettings)]
    roles = read_roles([arguments.photo, *arguments.others], arguments.paintings, arguments.output)
    if arguments.format and not roles.is_folder:
        raise GpustyleError(f"--format is for a folder; the suffix of {roles.output} sets its format")
    if roles.doubt:
        say(f"gpustyle: note: {roles.doubt}")

    load_torch()
    from gpustyle.cli.batch import Batch
    from gpustyle.cli.failures import Failures
    from gpustyle.cli.jobs import Options, plan_jobs
    from gpustyle.cli.summary import say_how_far, say_summary
    from gpustyle.cluster import window_mapper
    from gpustyle.painterly.api import Painter
    from gpustyle.painterly.masks import opened_images

    values = opened_images(values)  # once, for all photos
    painter = Painter(roles.paintings, **values)
    shared_inputs = [user_path(path) for path in (*roles.paintings, *masks, arguments.config) if path]
    options = Options(shared_inputs, seeds, arguments.format, arguments.explain, arguments.skip_existing)
    failures = Failures(carry_on=roles.is_folder)
    jobs, skipped = plan_jobs(roles, painter, options, failures)
    failures.report()

    cluster = window_mapper(arguments.workers, arguments.scheduler, painter.settings.device)
    with cluster as map_windows, progress_bar() as bar:
        batch = Batch(painter, jobs, failures, bar, map_windows)
        try:
            batch.paint()
        except KeyboardInterrupt:
            say_how_far(batch.written, jobs)
            raise
    if batch.ideal_scan_side:
        say(f"gpustyle: note: at this size, a scan of the painting {batch.ideal_scan_side} px long would be crisper")
    say_summary(roles, batch.written, skipped, list(failures.photos), painter.device, time.perf_counter() - started)
    if failures.photos:
        raise SystemExit(1)


def _values(arguments: argparse.Namespace) -> dict[str, Any]:
    """The settings that were given, checked before torch is loaded."""
    values = given_settings(arguments, PainterlySettings)
    if arguments.config:
        values = read_settings(arguments.config, PainterlySettings, values)
    PainterlySettings.resolve(**values)
    return with_built_ins(check_values(PainterlySettings, values))


def _seeds(arguments: argparse.Namespace) -> list[int]:
    if arguments.seeds and "seed" in arguments:
        raise GpustyleError("give --seed or --seeds, not both")
    return [settings_of(PainterlySettings)["seed"].check(seed) for seed in dict.fromkeys(arguments.seeds or [])]
