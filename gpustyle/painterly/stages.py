"""Keeping the outcome of each stage, so that a changed setting redoes only the stages that it touches."""

import threading
from collections.abc import Callable, Collection, Hashable
from typing import Any, TypeVar

from gpustyle.painterly.method import method_for
from gpustyle.settings.definition import settings_of
from gpustyle.settings.look import FinishLook, SurfaceLook, TargetLook
from gpustyle.settings.painterly import PainterlySettings

Outcome = TypeVar("Outcome")

# Each stage, and those whose outcomes hold on to its own.
_IN_ORDER = "palette", "target", "solve", "glaze", "touches", "drawing"
DEPENDENTS = {
    "source": ("surface", *_IN_ORDER),
    "surface": (),
    "photo": ("close_ups", *_IN_ORDER),
    "close_ups": (),
    "detail_mask": _IN_ORDER[1:],
    **{stage: _IN_ORDER[number + 1 :] for number, stage in enumerate(_IN_ORDER)},
}
_OF_THE_PHOTO = "photo", "close_ups", "detail_mask"
_BEFORE_THE_SEED = *_OF_THE_PHOTO, "source", "surface", "palette", "target"
_AFTER_THE_SOLVE = (
    "palette",
    "size",
    "dpi",
    "bit_depth",
    "memory",
    "most_zoom",
    *FinishLook.names(),
    *SurfaceLook.names(),
)


def key_for(stage: str, settings: PainterlySettings) -> tuple[Any, ...]:
    """The values of the settings that this stage reads. Any that is not named here is the solve's."""
    palette = (*TargetLook.names(), *["palette"] * (not method_for(settings).underpaints))
    every = [name for name, declared in settings_of(PainterlySettings).items() if not declared.is_image]
    solve = [name for name in every if name not in _AFTER_THE_SOLVE]
    names = {
        "palette": palette,
        "target": (*palette, "detail"),
        "solve": solve,
        "glaze": ("palette", *FinishLook.names()),
        "surface": SurfaceLook.names(),
    }
    return tuple(map(settings.value_of, names[stage]))


class Stages:
    """The latest outcome of each stage. A key names the outcomes before it, so none can be taken for another's."""

    def __init__(self, trunk: "Stages | None" = None, shared: tuple[str, ...] = ()) -> None:
        self._latest: dict[str, tuple[Any, Any]] = {}
        self._branches: dict[Hashable, Stages] = {}
        self._trunk, self._shared = trunk, shared
        self.lock = threading.RLock()  # for a whole call, so that threads do not evict each other's outcomes

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Stages, ()  # a copy starts empty

    def branch(self, painting: Hashable | None, attempt: int) -> "Stages":
        """Those of another painting, or of another attempt with it. They share with these what they can."""
        if painting is not None:
            return self._branch(painting, _OF_THE_PHOTO).branch(None, attempt)
        return self._branch(attempt, _BEFORE_THE_SEED) if attempt else self

    def prune(self, paintings: Collection[Hashable], attempts: int) -> None:
        """Drop every other branch."""
        self._branches = {
            key: kept for key, kept in self._branches.items() if key in paintings or key in range(attempts + 1)
        }
        for kept in self._branches.values():
            kept.prune((), attempts)

    def latest(self, stage: str) -> Any:
        return self._owner(stage)._latest.get(stage, (None, None))[1]

    def has(self, stage: str, key: Any) -> bool:
        latest = self._owner(stage)._latest
        return stage in latest and latest[stage][0] == key

    def forget(self, stage: str) -> None:
        for name in (stage, *DEPENDENTS[stage]):
            self._owner(name)._latest.pop(name, None)

    def get(self, stage: str, key: Any, make: Callable[[], Outcome]) -> Outcome:
        if self.has(stage, key):
            return self.latest(stage)
        self.forget(stage)  # first, so that the old and the new are not held at once
        outcome = make()
        self._owner(stage)._latest[stage] = key, outcome
        return outcome

    def _branch(self, key: Hashable, shared: tuple[str, ...]) -> "Stages":
        return self._branches.setdefault(key, Stages(self, shared))

    def _owner(self, stage: str) -> "Stages":
        return self._trunk._owner(stage) if self._trunk and stage in self._shared else self
