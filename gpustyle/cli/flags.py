"""Flags derived from the settings, and the way back from flags to values."""

import argparse
import functools
from collections.abc import Container
from pathlib import Path
from typing import Any, NoReturn

from gpustyle.errors import GpustyleError
from gpustyle.near_miss import near_miss
from gpustyle.settings.definition import FRAME, LISTED, WEIGHT, Setting, settings_of


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise GpustyleError(f"{message} (see {self.prog} --help)")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> tuple[Any, list[str]]:
        """Each command refuses what it does not know, so that the message can draw on its own flags."""
        arguments, unknown = super().parse_known_args(args, namespace)
        if unknown:
            meant = unknown[0].startswith("-") and near_miss(unknown[0].partition("=")[0], self._option_string_actions)
            self.error(f"unknown argument {unknown[0]}" + (f"; did you mean {meant}?" if meant else ""))
        return arguments, []


class _Row(argparse.Action):
    """Adds a row of files, and perhaps a weight or a frame's number, to a setting that may be repeated."""

    def __call__(self, parser: Any, namespace: Any, words: Any, option_string: str | None = None) -> None:
        row: list[Any] = [Path(word) for word in words]
        if self.nargs == "+" and len(row) == 3:
            row[2] = _number(float, words[2])
        if self.metavar and self.metavar[0] == FRAME:
            row[0] = _number(int, words[0])
        setattr(namespace, self.dest, [*getattr(namespace, self.dest, []), row])


def add_settings(parser: argparse.ArgumentParser, owner: type, omit: Container[str] = ()) -> None:
    """One flag for each setting of `owner`. A flag that is not given stays out of the parsed arguments."""
    everyday, advanced = (parser.add_argument_group(title) for title in ("settings", "advanced settings"))
    for declared in settings_of(owner).values():
        if declared.name in omit:
            continue
        names = [f"-{declared.short}"] * bool(declared.short) + ["--" + declared.name.replace("_", "-")]
        (advanced if declared.advanced else everyday).add_argument(
            *names, dest=declared.name, default=argparse.SUPPRESS, help=_help(declared), **_parsing(declared)
        )


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="Take settings from a TOML file or an earlier output. Flags win."
    )


def given_settings(arguments: argparse.Namespace, owner: type) -> dict[str, Any]:
    return {name: value for name, value in vars(arguments).items() if name in settings_of(owner)}


def _parsing(declared: Setting) -> dict[str, Any]:
    if declared.kind is bool:
        return {"action": argparse.BooleanOptionalAction}
    if declared.columns == (LISTED,):
        return {"action": "extend", "nargs": "+", "type": Path, "metavar": LISTED}
    if declared.columns:
        count = "+" if WEIGHT in declared.columns else len(declared.columns)
        metavar = (" ".join(declared.columns[:-1]), WEIGHT) if count == "+" else declared.columns
        return {"action": _Row, "nargs": count, "metavar": metavar}
    if declared.is_image:
        return {"type": Path, "metavar": "IMAGE"}

    if declared.kind is tuple:
        return _parsing(declared.item) | {"nargs": len(declared.default)}

    parse = functools.partial(_number, declared.kind)
    if declared.takes_length:
        return {"type": parse, "metavar": "LENGTH"}
    choices = "|".join(map(str, declared.choices))
    return {"type": parse, "metavar": choices or {int: "N", float: "X", str: "TEXT"}[declared.kind]}


def _number(kind: type, text: str) -> Any:
    try:
        return kind(text)
    except ValueError:
        return text  # the setting's own check then says what it takes


def _help(declared: Setting) -> str:
    if declared.is_grouped:
        return argparse.SUPPRESS
    facts = [f"{declared.method} method only"] if declared.method else []
    if declared.within:
        facts.append("{:.10g} to {:.10g}".format(*declared.within))
    if declared.default is not None:
        facts.append(f"default {str(declared.default).lower()}")
    return (declared.help + (f" ({', '.join(facts)})" if facts else "")).replace("%", "%%")
