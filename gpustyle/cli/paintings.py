"""The `paintings` command."""

import argparse

from gpustyle import bundled
from gpustyle.cli.terminal import list_lines


def add_commands(commands: argparse._SubParsersAction) -> None:
    summary = "List the built-in paintings. A name serves wherever a painting's path does."
    commands.add_parser("paintings", help=summary, description=summary).set_defaults(run=_run)


def _run(_: argparse.Namespace) -> None:
    rows = [("NAME", "TITLE", "PAINTER", "SUITS")]
    for each in bundled.PAINTINGS.values():
        rows.append((each.name + " (default)" * (each == bundled.DEFAULT), each.title, each.painter, each.suits))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    list_lines("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
