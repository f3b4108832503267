"""An experiment file, checked and expanded into its runs."""

import itertools
import math
import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpustyle.bundled import PAINTINGS, painting_name, painting_path
from gpustyle.errors import GpustyleError
from gpustyle.experiments.run import Input, Run
from gpustyle.images.paths import matching_files, user_path
from gpustyle.near_miss import near_miss
from gpustyle.settings.analogy import AnalogySettings
from gpustyle.settings.definition import Setting, check_names, images_in, overlay, settings_of
from gpustyle.settings.file import (
    EXPERIMENT_KEYS,
    INPUT_KEYS,
    as_table,
    check_table,
    errors_in,
    locate,
    read_toml,
)
from gpustyle.settings.painterly import PainterlySettings
from gpustyle.settings.texture import METHODS, TextureSettings

MOST_RUNS = 10_000

_TASKS = {
    "stylize": (PainterlySettings, ("photos", "paintings")),
    "synthesize": (TextureSettings, ("samples",)),
    "analogy": (AnalogySettings, ("examples",)),
}
_OPTIONS = (
    Setting("", name="image_format", default="png", kind=str, choices=("png", "jpg")),
    Setting("", name="learned_score", default=False, kind=bool),
)


@dataclass(frozen=True)
class Experiment:
    path: Path  # of the config
    task: str
    axes: dict[str, list[Any]]  # the inputs, the variants, then each swept setting
    runs: list[Run]  # in the order of the axes


@dataclass(frozen=True)
class _Choice:
    """One step along an axis."""

    label: Any
    inputs: tuple[Input, ...] = ()
    values: Mapping[str, Any] | None = None


def read_experiment(
    path: Path, flags: Mapping[str, Any] | None = None, is_output: Callable[[Path], bool] = lambda path: False
) -> Experiment:
    """Check the whole file and list its runs. `flags` beat its settings, and no glob matches what `is_output`."""
    folder, flags = path.absolute().parent, dict(flags or {})
    with errors_in(path):
        document = read_toml(path)
        owner, input_keys = _task_of(document)
        options = {each.name: each.check(document.get(each.name, each.default)) for each in _OPTIONS}
        table = as_table(document.get("settings", {}), "settings")
        with errors_in("[settings]"):
            shared = check_table(table, owner, folder)

        axes = {key.removesuffix("s"): _input_axis(key, document.get(key), folder, is_output) for key in input_keys}
        if overlay(shared, {}, owner).get("mix") and not any(isinstance(each, list) for each in document["samples"]):
            axes["sample"] = _input_axis("samples", [_listed(document["samples"])], folder, is_output)
        if "variants" in document:
            axes["variant"] = _variant_axis(document["variants"], owner, folder)
        sweep = as_table(document.get("sweep", {}), "sweep")
        with errors_in("[sweep]"):
            check_names(sweep, settings_of(owner))
            axes |= {name: _sweep_axis(name, values, owner, folder) for name, values in sweep.items()}
        _check_set_once(axes, flags)

        if (count := math.prod(map(len, axes.values()))) > MOST_RUNS:
            sizes = " x ".join(f"{len(choices)} {axis}" for axis, choices in axes.items())
            raise GpustyleError(f"{sizes} is {count:,} runs, and the limit is {MOST_RUNS:,}; split the experiment")
        runs = [
            _run(dict(zip(axes, choices, strict=True)), shared, flags, owner, options)
            for choices in itertools.product(*axes.values())
        ]
    labels = {axis: [choice.label for choice in choices] for axis, choices in axes.items()}
    return Experiment(path.absolute(), owner.task, labels, runs)


def _task_of(document: Mapping[str, Any]) -> tuple[Any, tuple[str, ...]]:
    task = document.get("task")
    if not isinstance(task, str) or task not in _TASKS:
        if task is None:  # perhaps it is misspelt
            check_names(filter(None, [near_miss("task", document)]), ["task"], "key")
        raise GpustyleError(
            'task must be "stylize", "synthesize" or "analogy"' + ("" if task is None else f", not {task!r}")
        )
    owner, input_keys = _TASKS[task]
    for key in document:
        if key in settings_of(owner):
            raise GpustyleError(f"{key} is a setting; put it under [settings] or [sweep]")
        if key in METHODS and owner is TextureSettings:
            raise GpustyleError(f"in an experiment, the table of a method is written [settings.{key}], not [{key}]")
        if key in INPUT_KEYS and key not in input_keys:
            raise GpustyleError(f"task {task} takes {' and '.join(input_keys)}, not {key}")
    check_names(document, EXPERIMENT_KEYS, "key")
    return owner, input_keys


def _listed(entries: Any) -> Any:
    return [entries] if isinstance(entries, str) else entries


def _input_axis(key: str, entries: Any, folder: Path, is_output: Callable[[Path], bool]) -> list[_Choice]:
    names: dict[Path, str] = {}

    def matches(entry: Any) -> list[Path]:
        if not isinstance(entry, str):
            raise GpustyleError(f"{key} must hold paths or globs in quotes, not {entry!r}")
        with errors_in(key):
            paths = (_painting_matches if key == "paintings" else _matches)(entry, folder, is_output)
        names.update({path: _name(path, entry, folder) for path in paths})
        return paths

    entries = _listed(entries)
    if not entries or not isinstance(entries, list):
        raise GpustyleError(f'{key} must be a list of paths or globs, such as ["{key}/*.jpg"]')
    groups: list[tuple[Path, ...]] = []
    for entry in entries:
        if (
            key in ("paintings", "samples") and isinstance(entry, list) and entry
        ):  # several paintings as one style, or a mix
            groups.append(tuple(dict.fromkeys(path for each in entry for path in matches(each))))
        else:
            groups += [(path,) for path in matches(entry)]
    groups = list(dict.fromkeys(groups))
    labels, inputs = _labels(names), {path: Input(key.removesuffix("s"), path, name) for path, name in names.items()}
    return [_Choice(" + ".join(labels[path] for path in group), tuple(inputs[p] for p in group)) for group in groups]


def _matches(pattern: str, folder: Path, is_output: Callable[[Path], bool]) -> list[Path]:
    literal = locate(pattern, folder)
    if literal.is_dir():
        raise GpustyleError(f"{pattern!r} is a folder; for the files in it, write {pattern.rstrip('/') + '/*'!r}")
    if literal.is_file():  # before the glob, since a name may hold [ or ?
        return [literal]
    if paths := [path for path in matching_files(pattern, folder) if not is_output(path)]:
        return paths
    raise GpustyleError(f"{pattern!r} matches no file (paths start from {folder})")


def _painting_matches(entry: str, folder: Path, is_output: Callable[[Path], bool]) -> list[Path]:
    try:
        return _matches(entry, folder, is_output)
    except GpustyleError:
        path = painting_path(entry, folder)  # which suggests a name for a near miss
        if entry not in PAINTINGS:
            raise
        return [path]


def _name(path: Path, entry: str, folder: Path) -> str:
    """What to call a file that `entry` found. Results get shared, so an absolute entry's folders stay out."""
    if entry in PAINTINGS:
        return entry
    return path.name if user_path(entry.replace("\\", "/")).anchor else Path(os.path.relpath(path, folder)).as_posix()


def _labels(names: Mapping[Any, str]) -> dict[Any, str]:
    """Each file's name, with its folder where two share one. If they are still alike, they are numbered."""
    short = {path: Path(name).name for path, name in names.items()}
    if len(set(short.values())) == len(names):
        return short
    labels, seen = {}, Counter[str]()
    for path, name in names.items():
        seen[name] += 1
        labels[path] = name if seen[name] == 1 else f"{name} #{seen[name]}"
    return labels


def _variant_axis(variants: Any, owner: type, folder: Path) -> list[_Choice]:
    if not variants or not isinstance(variants, dict) or not all(isinstance(each, dict) for each in variants.values()):
        raise GpustyleError("variants must hold one table of settings for each variant, written [variants.NAME]")
    choices = []
    for name, table in variants.items():
        with errors_in(f"[variants.{name}]"):
            values = as_table(table, name)
            check_names(values, settings_of(owner))
            choices.append(_Choice(name, values=check_table(values, owner, folder)))
    return choices


def _sweep_axis(name: str, entries: Any, owner: type, folder: Path) -> list[_Choice]:
    if not entries or not isinstance(entries, list):
        raise GpustyleError(f"{name} must be a list of the values to try, not {entries!r}")
    values = {check_table({name: entry}, owner, folder)[name]: entry for entry in entries}
    labels: Mapping[Any, Any] = {value: int(value) for value in values if isinstance(value, float) and not value % 1}
    if (declared := settings_of(owner)[name]).columns:
        labels = _labels({value: " + ".join(map(painting_name, declared.images(value))) or "none" for value in values})
    elif declared.is_image:
        labels = _labels({path: _name(path, entry, folder) for path, entry in values.items()})
    return [_Choice(labels.get(value, value), values={name: value}) for value in values]


def _check_set_once(axes: Mapping[str, list[_Choice]], flags: Mapping[str, Any]) -> None:
    for variant in axes.get("variant", []):
        if both := axes.keys() & (variant.values or {}).keys():
            raise GpustyleError(f"{min(both)} is in both [sweep] and [variants.{variant.label}]; keep one")
    if both := axes.keys() & flags.keys():
        raise GpustyleError(f"{min(both)} is swept, so --{min(both)} cannot set it")


def _run(
    choices: Mapping[str, _Choice],
    shared: Mapping[str, Any],
    flags: Mapping[str, Any],
    owner: Any,
    options: Mapping[str, Any],
) -> Run:
    varied = {name: value for choice in choices.values() for name, value in (choice.values or {}).items()}
    values = overlay(shared, {**varied, **flags}, owner)
    masks = sorted(images_in(values, owner), key=lambda found: found[0])
    for name, path in masks:
        if not path.is_file():
            raise GpustyleError(f"{name}: there is no file {path}")
    pictures = [each for choice in choices.values() for each in choice.inputs]
    if sum(each.role == "sample" for each in pictures) > 1:
        values["mix"] = True
    return Run(
        position={axis: choice.label for axis, choice in choices.items()},
        inputs=(*pictures, *(Input(role, path, painting_name(path)) for role, path in masks)),
        values=values,
        varied=varied,
        settings=owner.resolve(**values),
        **options,
    )
