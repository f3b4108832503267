"""All that decides a picture, as the page sends it, and the controls that the page offers."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from gpustyle import GpustyleError, describe_settings
from gpustyle.studio.library import Library
from gpustyle.studio.marks import Mark, masks_of

DECLARED = describe_settings("stylize")
# Every everyday number that has a range and a place to start gets a slider.
SLIDERS = [
    name
    for name, declared in DECLARED.items()
    if declared.kind is float and declared.default is not None and not (declared.advanced or declared.is_grouped)
]
CONTROLS = [*SLIDERS, "seed", "size", "dpi"]  # none of them is a path


def describe_controls() -> dict[str, Any]:
    return {name: _described(name) for name in CONTROLS}


def _described(name: str) -> dict[str, Any]:
    declared = DECLARED[name]
    return {"is_slider": name in SLIDERS, "help": declared.help, "within": declared.within, "default": declared.default}


class Work(Struct, frozen=True):
    photo: str  # ids in the library
    painting: str
    settings: tuple[tuple[str, int | float | str | None], ...] = ()
    marks: tuple[Mark, ...] = ()

    def values(self) -> dict[str, Any]:
        """What the controls are set to."""
        for name, _ in self.settings:
            if name not in CONTROLS:
                raise GpustyleError(f"the studio has no control {name!r}")
        return {name: DECLARED[name].check(value) for name, value in self.settings if value is not None}

    def masks(self, library: Library, painting_for: Callable[[str], Any]) -> dict[str, Any]:
        """What the marks are, as settings. `painting_for` gives a region's painting from its id."""
        masks = masks_of(self.marks, library[self.photo], library[self.painting])
        if "region" in masks:
            masks["region"] = [(mask, painting_for(key)) for mask, key in masks["region"]]
        return masks
