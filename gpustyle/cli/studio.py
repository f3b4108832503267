"""The `studio` command."""

import argparse
import signal
from pathlib import Path

from gpustyle.bundled import DEFAULT, SAMPLES, painting_path
from gpustyle.cli.flags import add_settings, given_settings
from gpustyle.cli.startup import load_torch
from gpustyle.cli.terminal import list_lines, say
from gpustyle.settings.definition import settings_of
from gpustyle.settings.painterly import PainterlySettings


def add_commands(commands: argparse._SubParsersAction) -> None:
    summary = "Choose, tune, retouch and export in the browser."
    parser = commands.add_parser("studio", help=summary, description=summary)
    about = "By default, the bundled photo. Others can be dropped on the page."
    parser.add_argument("photo", nargs="?", type=Path, default=SAMPLES / "mountains.jpg", metavar="PHOTO", help=about)
    about = f"A file, or a name from `gpustyle paintings`. By default, {DEFAULT.name}."
    parser.add_argument("painting", nargs="?", default=DEFAULT.path, metavar="PAINTING", help=about)
    parser.add_argument("--port", type=int, default=0, metavar="N", help="On 127.0.0.1. By default, any that is free.")
    parser.add_argument("--no-browser", action="store_true", help="Only print the address.")
    on_the_page = [name for name, declared in settings_of(PainterlySettings).items() if declared.decides_picture]
    add_settings(parser, PainterlySettings, omit=on_the_page)
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    machine, painting = given_settings(arguments, PainterlySettings), painting_path(arguments.painting)
    PainterlySettings.resolve(**machine)
    load_torch()
    from gpustyle.studio.server import listening

    # A kill or a closed terminal ends it as Ctrl-C does, so that the uploads are removed.
    for ending in signal.Signals:
        if ending.name in ("SIGTERM", "SIGHUP") and signal.getsignal(ending) is not signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)
    with listening(arguments.photo, painting, arguments.port, machine) as server:
        list_lines([server.address])
        say("The studio is at that address. Ctrl-C closes it, and removes whatever you have not downloaded.")
        if not arguments.no_browser:
            server.open_browser()
        server.run()
