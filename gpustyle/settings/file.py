"""Settings from a file: TOML, or the record in an earlier output."""

import functools
import mimetypes
import tomllib
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpustyle.bundled import painting_path
from gpustyle.errors import GpustyleError
from gpustyle.images.paths import user_path
from gpustyle.settings.common import RECORD_FORMAT, CommonSettings
from gpustyle.settings.definition import (
    PAINTING,
    check_names,
    check_values,
    methods_of,
    overlay,
    settings_of,
    ungrouped,
)

CONFIG_FORMAT = 1
INPUT_KEYS = ("photos", "paintings", "samples", "examples")
EXPERIMENT_KEYS = ("format", "task", *INPUT_KEYS, "settings", "sweep", "variants", "image_format", "learned_score")


def read_settings(path: Path, owner: type[CommonSettings], flags: Mapping[str, Any]) -> dict[str, Any]:
    """The values for `owner.resolve` that `--config path` asks for, with the flags laid over them."""
    path = Path(path)
    if (mimetypes.guess_type(path.name)[0] or "").startswith("image/"):
        return _from_output(path, owner, flags)
    with errors_in(path):
        document = read_toml(path)
        _check_task(document.get("task", owner.task), owner)
        loose = {key: value for key, value in document.items() if key not in EXPERIMENT_KEYS}
        table = as_table(document.get("settings", {}), "settings")
        check_names(loose, [*_names_in(owner), *EXPERIMENT_KEYS])
        if twice := sorted(loose.keys() & table.keys()):
            raise GpustyleError(f"{twice[0]} is given both in [settings] and above it")
        values = check_table({**loose, **table}, owner, path.parent)
    if "sweep" in document or "variants" in document:
        warnings.warn(f"{path}: only its settings are used; `gpustyle run` runs its sweep", stacklevel=2)
    return overlay(values, flags, owner)


@contextmanager
def errors_in(place: object) -> Iterator[None]:
    """Put `place` before the message of an error."""
    try:
        yield
    except GpustyleError as error:
        raise GpustyleError(f"{place}: {error}") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise GpustyleError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise GpustyleError("is not UTF-8 text; save it with that encoding") from None
    except tomllib.TOMLDecodeError as error:
        hint = "; write paths with / or in 'single quotes'" if "\\" in str(error) or "hex" in str(error) else ""
        raise GpustyleError(f"is not valid TOML: {error}{hint}") from None
    if (version := document.get("format", CONFIG_FORMAT)) != CONFIG_FORMAT:
        raise GpustyleError(f"format must be {CONFIG_FORMAT} for this version of gpustyle, not {version!r}")
    return as_table(document, "the file")


def as_table(value: Any, key: str) -> dict[str, Any]:
    """A TOML table whose keys may be spelt as flags are: stroke-size is stroke_size."""
    if not isinstance(value, dict):
        raise GpustyleError(f"{key} must be a table, written [{key}], not {value!r}")
    value = ungrouped(value)
    table = {name.replace("-", "_"): item for name, item in value.items()}
    if len(table) < len(value):
        twice = next(name for name in value if "-" in name and name.replace("-", "_") in value)
        raise GpustyleError(f"{twice} is given twice, once with _")
    return table


def locate(text: str, folder: Path) -> Path:
    """The place that a config in `folder` means, whichever system it was written on."""
    return folder.absolute() / user_path(text.replace("\\", "/"))


def check_table(table: Mapping[str, Any], owner: Any, folder: Path) -> dict[str, Any]:
    """Check each setting, those in the table of a method too, and turn the names of masks into paths."""
    check_names(table, _names_in(owner))
    checked: dict[str, Any] = {}
    for name, value in table.items():
        if name in methods_of(owner):
            inner = as_table(value, name)
            with errors_in(f"[{name}]"):
                check_names(inner, settings_of(owner).keys() - {"method"})
                checked[name] = check_table(inner, owner, folder)
                owner.resolve(method=name, **checked[name])
        else:
            declared = settings_of(owner)[name]
            checked[name] = declared.with_images(declared.check(value), functools.partial(_image_path, name, folder))
    return checked


def _image_path(name: str, folder: Path, column: str, text: Any) -> Path:
    if not isinstance(text, str):
        raise GpustyleError(f"{name} must be the path of an image, not {text!r}")
    return locate(str(painting_path(text, folder)) if column == PAINTING else text, folder)


def _names_in(owner: type) -> list[str]:
    return [*settings_of(owner), *methods_of(owner)]


def _check_task(task: Any, owner: type[CommonSettings]) -> None:
    if task != owner.task:
        raise GpustyleError(f"its task is {task!r}, not {owner.task!r}")


def _from_output(path: Path, owner: Any, flags: Mapping[str, Any]) -> dict[str, Any]:
    from gpustyle.images.record import read_record

    record = read_record(path)
    with errors_in(path):
        if record is None:
            raise GpustyleError("holds no settings; only the pictures that gpustyle writes do")
        if record.get("format") != RECORD_FORMAT:
            raise GpustyleError(f"its settings are from gpustyle {record.get('version')}; upgrade to read them")
        _check_task(record["task"], owner)
        if missing := [name for name in record["masks"] if flags.get(name) is None]:
            names = " and ".join("--" + name.replace("_", "-") for name in missing)
            raise GpustyleError(f"was made with {names}, and an output does not keep its masks; give {names} again")
        # The look's constants belong to one version.
        retired = [name for name in record["settings"] if name.startswith("look.") and name not in settings_of(owner)]
        values = check_values(owner, {name: value for name, value in record["settings"].items() if name not in retired})
    if retired:
        warnings.warn(f"{path}: this version's look has no {', '.join(retired)}", stacklevel=3)

    # A record also holds what its preset or method filled in. Under another one, only the user's choices carry over.
    basis = {name: values[name] for name in ("preset", "method") if name in values}
    if any(flags.get(name, value) != value for name, value in basis.items()):
        filled_in = owner.resolve(**basis)
        values = {name: value for name, value in values.items() if value != filled_in.value_of(name)}
    method = flags.get("method", basis.get("method"))
    values = {name: value for name, value in values.items() if settings_of(owner)[name].method in (None, method)}
    return {**values, **flags}
