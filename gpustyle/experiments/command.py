"""The command that remakes a run, byte for byte, from the folder of its config."""

import functools
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gpustyle.bundled import PAINTINGS
from gpustyle.errors import GpustyleError
from gpustyle.experiments.config import Experiment
from gpustyle.experiments.folder import Record
from gpustyle.experiments.run import Run, with_hashes
from gpustyle.settings.definition import Setting

REMADE = "remade"  # the folder that a command writes to


def shared_command(experiment: Experiment, run: Run, record: Record) -> str:
    """For a report, of a run from `with_hashes`. Where a recorded name does not lead to its file, the config does."""
    device = run.settings.device
    if device == "auto" and "device" in record:  # each kind of device rounds in its own way
        device = record["device"].split()[0].partition(":")[0]
    config = experiment.path
    if all(_leads_to(each.name, each.path, config.parent) for each in run.inputs):
        names = {each.path: each.name for each in run.inputs}
        return shlex.join(["gpustyle", *_arguments(run, names.__getitem__, f"{REMADE}/{run.image_name}", device)])
    flags = [] if "device" in run.varied or device == "auto" else ["--device", device]
    return shlex.join(["gpustyle", "run", _plain(config.name), "--remake", run.key, *flags])


def remaking_arguments(experiment: Experiment, key: str, output: Path | None) -> list[str]:
    """Those of `gpustyle`, with each file's whole path."""
    for run in with_hashes(experiment.runs):
        if run.key == key:
            return _arguments(run, str, str(output or Path(REMADE, run.image_name)), run.settings.device)
    raise GpustyleError(
        f"{experiment.path.name} has no run {key}: its inputs, its settings or gpustyle's version have changed"
    )


def _arguments(run: Run, name_of: Callable[[Path], str], output: str, device: str) -> list[str]:
    pictures = [_plain(name_of(each.path)) for each in run.inputs if each.role not in run.declared]
    values = run.values | ({} if device == "auto" else {"device": device})
    flags = [word for name, value in values.items() for word in _flag(run.declared[name], value, name_of)]
    return [run.settings.task, *pictures, *flags, "-o", _plain(output)]


def _flag(declared: Setting, value: Any, name_of: Callable[[Path], str]) -> Iterator[str]:
    """A list follows one flag, and each row of a list of lists gets a flag of its own."""
    name = declared.name.replace("_", "-")
    if declared.kind is bool:
        yield f"--{name}" if value else f"--no-{name}"
        return
    items = value if isinstance(value, list | tuple) else [value]
    is_repeated = all(isinstance(item, list | tuple) for item in items)
    for row in items if is_repeated else [items]:
        yield f"--{name}"
        yield from (_plain(name_of(item)) if isinstance(item, Path) else str(item) for item in row)


@functools.lru_cache(4096)  # many runs share each file
def _leads_to(name: str, path: Path, folder: Path) -> bool:
    is_built_in = name in PAINTINGS and PAINTINGS[name].path == path
    return is_built_in or (name.isprintable() and (folder / name).resolve() == path.resolve())


def _plain(path: str) -> str:
    """So that it is not taken for a flag."""
    return f"./{path}" if path.startswith("-") else path
