"""`gpustyle run`: an experiment from a config file."""

import argparse
import shlex
import sys
from pathlib import Path

from gpustyle.cli.cluster_flags import add_cluster_flags
from gpustyle.cli.startup import load_torch
from gpustyle.cli.terminal import list_lines, progress_bar, say
from gpustyle.settings.common import CommonSettings
from gpustyle.settings.definition import settings_of

_PLACEMENT = ("device", "memory")
_MOST_ERRORS_SHOWN = 10


def add_commands(commands: argparse._SubParsersAction) -> None:
    summary = "Run every combination in a config file, and write pictures, scores and a report."
    parser = commands.add_parser("run", help=summary, description=f"{summary} Run it again to resume.")
    parser.add_argument("config", type=Path, metavar="CONFIG.toml")
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="By default, out/CONFIG.")
    parser.add_argument("--dry-run", action="store_true", help="Check the file and list its runs; write nothing.")
    parser.add_argument("--remake", metavar="KEY", help="Print one run's own command and run it. -o is its picture.")
    for name in _PLACEMENT:
        parser.add_argument(f"--{name}", help=settings_of(CommonSettings)[name].help)
    add_cluster_flags(parser)
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    from gpustyle.cli.main import main
    from gpustyle.cluster import check_cluster
    from gpustyle.experiments.command import remaking_arguments
    from gpustyle.experiments.config import read_experiment
    from gpustyle.experiments.folder import Folder
    from gpustyle.experiments.runner import run_experiment

    check_cluster(arguments.workers, arguments.scheduler)
    flags = {name: value for name in _PLACEMENT if (value := getattr(arguments, name)) is not None}
    CommonSettings(**flags)  # so that a bad flag is not blamed on the file
    folder = Folder(arguments.output or Path("out", arguments.config.stem))
    experiment = read_experiment(arguments.config, flags, folder.holds)
    if arguments.remake:
        words = remaking_arguments(experiment, arguments.remake, arguments.output)
        list_lines([shlex.join(["gpustyle", *words])])
        if not arguments.dry_run:
            main(words)
        return
    if arguments.dry_run:
        list_lines(experiment.runs)
        say(f"{_runs(len(experiment.runs))}, into {folder.root}")
        return

    load_torch()
    with progress_bar() as progress:
        records, reused = run_experiment(experiment, folder, arguments.workers, arguments.scheduler, progress)
    unfinished = [record for record in records if record["status"] != "done"]
    errors = dict.fromkeys(record.get("error", "a run left no record in the folder") for record in unfinished)
    for error in list(errors)[:_MOST_ERRORS_SHOWN]:
        say(f"gpustyle: {error}")
    devices = " and ".join(sorted({record["device"] for record in records if "device" in record}))
    counts = {"new": len(records) - reused - len(unfinished), "already finished": reused, "failed": len(unfinished)}
    tally = ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)
    say(f"{_runs(len(records))}{devices and ' on ' + devices}: {tally}. Open {folder.report}")
    if unfinished:
        sys.exit(1)


def _runs(count: int) -> str:
    return f"{count:,} run{'s' * (count != 1)}"
