"""How a setting is declared, and how a value is checked against its declaration."""

import dataclasses
import functools
import numbers
import sys
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from gpustyle.errors import GpustyleError
from gpustyle.near_miss import near_miss
from gpustyle.settings.length import inches_in

# A path, PIL image, array or tensor. The reader checks it; naming those types here would load torch.
ImageSetting = Any
WEIGHT, FRAME = NUMBERS = "WEIGHT", "FRAME"  # the columns that are not images
PAINTING = "PAINTING"  # the column that may be a built-in name
LISTED = "IMAGE"  # the one column of a list whose items may all follow one flag
MOST_ROWS = 32
_MOST_NAMES_LISTED = 12


@dataclasses.dataclass(frozen=True)
class Setting:
    help: str
    within: tuple[float, float] | None = None
    short: str | None = None  # a one-letter flag
    advanced: bool = False  # listed under its own heading in the help
    decides_picture: bool = True  # false for where and how the work runs
    method: str | None = None  # the only texture method that takes it
    takes_length: bool = False  # a number of pixels that may also be a length on paper
    columns: tuple[str, ...] = ()  # of a setting that may be repeated: what each of its rows holds
    # The rest come from the dataclass field.
    name: str = ""
    default: Any = None
    kind: type = object  # bool, int, float or str, or a tuple of numbers; object for an image
    choices: tuple[Any, ...] = ()

    @property
    def is_image(self) -> bool:
        return self.kind is object

    @property
    def is_grouped(self) -> bool:
        """Whether it is one of a group, such as `look.relief`. The help leaves those out."""
        return "." in self.name

    @property
    def item(self) -> "Setting":
        """The declaration of each number in a tuple."""
        return dataclasses.replace(self, kind=type(self.default[0]))

    @property
    def expected(self) -> str:
        """The values that the setting takes, in words."""
        if self.choices:
            return "one of " + ", ".join(map(str, self.choices))
        if self.columns:
            return f"a list of {'images' if len(self.columns) == 1 else 'rows of ' + self.row_usage}"
        if self.kind is tuple:
            return f"a list of {len(self.default)} values, each {self.item.expected}"
        noun = {bool: "true or false", int: "a whole number", float: "a number", str: "text", object: "an image"}
        words = noun[self.kind] + (" from {:.10g} to {:.10g}".format(*self.within) if self.within else "")
        return words + ", or a length such as 36in or 90cm" * self.takes_length

    def check(self, value: Any) -> Any:
        """Return `value` as the setting's own type, or say what is expected."""
        if self.columns and value is not None:
            return self._rows(value) or None
        if self.is_image or (value is None and self.default is None):
            return value
        if self.takes_length and isinstance(value, str) and inches_in(value):
            return value.strip()
        if self.kind is tuple and isinstance(value, list | tuple) and len(value) == len(self.default):
            return tuple(map(self.item.check, value))
        if "torch" in sys.modules and isinstance(value, sys.modules["torch"].device):  # importing it would be slow
            value = str(value)
        accepted = {int: numbers.Integral, float: numbers.Real}.get(self.kind, self.kind)
        if (
            not isinstance(value, accepted)
            or self.kind is tuple
            or isinstance(value, bool) != (self.kind is bool)
            or (self.choices and value not in self.choices)
            or (self.within and not self.within[0] <= typing.cast(float, value) <= self.within[1])
        ):
            raise GpustyleError(f"{self.name} must be {self.expected}, not {value!r}")
        return self.kind(value)

    @property
    def row_usage(self) -> str:
        return " ".join(f"[{name}]" if name == WEIGHT else name for name in self.columns)

    def images(self, value: Any) -> list[Any]:
        if not self.is_image or value is None:
            return []
        if not self.columns:
            return [value]
        return [item for row in value for name, item in zip(self.columns, row, strict=True) if name not in NUMBERS]

    def with_images(self, value: Any, change: Callable[[str, Any], Any]) -> Any:
        """A checked `value` with each image in it changed. `change` is told its column, or else the setting's name."""
        if not self.is_image or value is None:
            return value
        if not self.columns:
            return change(self.name, value)
        return tuple(
            tuple(item if name in NUMBERS else change(name, item) for name, item in zip(self.columns, row, strict=True))
            for row in value
        )

    def _rows(self, value: Any) -> tuple[tuple[Any, ...], ...]:
        """One row need not be in a list, nor one image in a row."""
        rows = value if isinstance(value, list | tuple) else [value]
        if len(self.columns) > 1 and rows and not any(isinstance(row, list | tuple) for row in rows):
            rows = [rows]
        checked = []
        for given in rows:
            row = list(given) if isinstance(given, list | tuple) else [given]
            if self.columns[-1] == WEIGHT and len(row) == len(self.columns) - 1:
                row.append(1.0)
            if len(row) != len(self.columns):
                raise GpustyleError(
                    f"each {self.name} is {self.row_usage}, not {len(row)} value{'s' * (len(row) != 1)}"
                )
            if self.columns[-1] == WEIGHT:
                row[-1] = Setting("", within=(0, 100), name=f"a {self.name}'s weight", kind=float, default=1).check(
                    row[-1]
                )
            if self.columns[0] == FRAME:
                row[0] = Setting("", name=f"a {self.name}'s frame", kind=int, default=0).check(row[0])
            checked.append(tuple(row))
        if len(checked) > MOST_ROWS and FRAME not in self.columns:
            raise GpustyleError(f"{self.name} may be given up to {MOST_ROWS} times, not {len(checked)}")
        return tuple(checked)


def setting(default: Any, help: str, **details: Any) -> Any:
    """Declare a field of a settings dataclass. `details` are those of `Setting`."""
    return dataclasses.field(default=default, metadata={"setting": Setting(help, **details)})


@functools.cache
def settings_of(owner: type) -> dict[str, Setting]:
    """The declarations of a settings dataclass, by name. Those of a dataclass inside it are named `group.name`."""
    declared = {}
    for field in dataclasses.fields(owner):
        if dataclasses.is_dataclass(field.default):
            group: type = type(field.default)
            for inner in settings_of(group).values():
                name = f"{field.name}.{inner.name}"
                declared[name] = dataclasses.replace(inner, name=name)
            continue
        options = typing.get_args(field.type)
        stated = options[0] if type(None) in options else field.type
        choices = typing.get_args(stated) if typing.get_origin(stated) is Literal else ()
        kind = type(choices[0]) if choices else typing.get_origin(stated) or stated
        declared[field.name] = dataclasses.replace(
            field.metadata["setting"],
            name=field.name,
            default=field.default,
            kind=object if kind is ImageSetting else kind,
            choices=choices,
        )
    return declared


def images_in(values: Mapping[str, Any], owner: type) -> list[tuple[str, Any]]:
    """Each image among the checked `values`, with the name of its setting."""
    return [(name, image) for name, value in values.items() for image in settings_of(owner)[name].images(value)]


def ungrouped(values: Mapping[str, Any]) -> dict[str, Any]:
    """`{"look": {"relief": 1}}` as `{"look.relief": 1}`."""
    if not isinstance(group := values.get("look"), Mapping):
        return dict(values)
    rest = {name: value for name, value in values.items() if name != "look"}
    return {f"look.{name}": value for name, value in group.items()} | rest


def methods_of(owner: type) -> tuple[str, ...]:
    """The methods that `owner` chooses among. Each may have a table of settings under its name."""
    declared = settings_of(owner)
    return declared["method"].choices if "method" in declared else ()


def overlay(values: Mapping[str, Any], winners: Mapping[str, Any], owner: type) -> dict[str, Any]:
    """One flat table: `winners` over the table of the chosen method, over the rest of `values`."""
    shared = {name: value for name, value in values.items() if name not in methods_of(owner)}
    method = {**shared, **winners}.get("method", getattr(owner, "method", ""))
    return {**shared, **values.get(method, {}), **winners}


def check_names(given: Iterable[str], known: Iterable[str], noun: str = "setting") -> None:
    """Refuse the first unknown name, and suggest a known one if it is a near miss."""
    known = list(known)
    for name in given:
        if name in known:
            continue
        if meant := near_miss(str(name), known):
            raise GpustyleError(f"unknown {noun} {name!r}; did you mean {meant!r}?")
        where = f"the {noun}s are {', '.join(known)}" if len(known) <= _MOST_NAMES_LISTED else "see docs/settings.md"
        raise GpustyleError(f"unknown {noun} {name!r}; {where}")


def check_values(owner: type, values: Mapping[str, Any]) -> dict[str, Any]:
    declared, values = settings_of(owner), ungrouped(values)
    check_names(values, declared)
    return {name: declared[name].check(value) for name, value in values.items()}
