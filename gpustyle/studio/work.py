"""All that decides a picture, as the page sends it, and the controls that the page offers."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from gpustyle.images.picture import Size
from gpustyle.settings.definition import check_names, check_values, settings_of
from gpustyle.settings.painterly import PainterlySettings
from gpustyle.studio.library import Library, fitted
from gpustyle.studio.marks import Mark, masks_of

_DECLARED = settings_of(PainterlySettings)
# Every everyday number that has a range and a place to start gets a slider.
SLIDERS = [
    name
    for name, declared in _DECLARED.items()
    if declared.kind is float and declared.default is not None and not (declared.advanced or declared.is_grouped)
]
CONTROLS = [*SLIDERS, "seed", "size", "dpi"]  # none of them is a path


def describe_controls() -> dict[str, Any]:
    facts = "help", "within", "default"
    return {
        name: {"is_slider": name in SLIDERS} | {fact: getattr(_DECLARED[name], fact) for fact in facts}
        for name in CONTROLS
    }


class Work(Struct, frozen=True):
    photo: str  # ids in the library
    painting: str
    settings: tuple[tuple[str, int | float | str | None], ...] = ()
    marks: tuple[Mark, ...] = ()

    def values(self) -> dict[str, Any]:
        """What the controls are set to."""
        check_names(dict(self.settings), CONTROLS, "control")
        values = check_values(PainterlySettings, dict(self.settings))
        return {name: value for name, value in values.items() if value is not None}

    def masks(self, library: Library, painting_for: Callable[[str], Any]) -> dict[str, Any]:
        """What the marks are, as settings. `painting_for` gives a region's painting from its id."""
        masks = masks_of(self.marks, library[self.photo], library[self.painting])
        if "region" in masks:
            masks["region"] = [(mask, painting_for(key)) for mask, key in masks["region"]]
        return masks

    def print_size(self, library: Library) -> Size:
        size, long_side = library[self.photo].size, PainterlySettings.resolve(**self.values()).long_side
        return fitted(size, long_side) if long_side else size
