"""The pictures that come with the package, and the names of the built-in paintings."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from gpustyle.errors import GpustyleError
from gpustyle.images.paths import user_path
from gpustyle.near_miss import near_miss

SAMPLES = Path(__file__).parent / "samples"


class BuiltIn(NamedTuple):
    name: str
    title: str
    painter: str
    suits: str

    @property
    def path(self) -> Path:
        return SAMPLES / f"{self.name.replace('-', '_')}.jpg"


PAINTINGS = {
    each.name: each
    for each in (
        BuiltIn("starry-night", "The Starry Night", "Vincent van Gogh", "skies, water and dusk"),
        BuiltIn("morisot-garden", "The Garden at Bougival", "Berthe Morisot", "gardens, woods and fields"),
        BuiltIn("morisot-villa", "Villa with Orange Trees, Nice", "Berthe Morisot", "towns and sunny landscapes"),
        BuiltIn("morisot-reading", "Reading", "Berthe Morisot", "bright rooms and people"),
        BuiltIn("morisot-sand", "Playing in the Sand", "Berthe Morisot", "children, beaches and pale scenes"),
        BuiltIn("morisot-portrait", "Self-Portrait", "Berthe Morisot", "portraits and animals"),
    )
}
DEFAULT = PAINTINGS["starry-night"]


def painting_path(given: str | os.PathLike[str], folder: Path = Path()) -> Path:
    """The file of a built-in painting's name, and any other path as it is. A file in `folder` beats a name."""
    text = os.fspath(given)
    local = folder / user_path(text)
    if os.path.lexists(local) and not local.is_dir():
        return Path(text)
    if text in PAINTINGS:
        return PAINTINGS[text].path
    if Path(text).name == text and (nearest := _nearest_name(Path(text).stem)):
        raise GpustyleError(
            f"cannot read painting {text}: no such file; did you mean the built-in {nearest}? (see gpustyle paintings)"
        )
    return Path(text)


def with_built_ins(values: dict[str, Any]) -> dict[str, Any]:
    """Checked settings, in which each region's painting is a path and not a built-in name."""
    regions = [
        (mask, painting_path(painting) if isinstance(painting, str | os.PathLike) else painting)
        for mask, painting in values.get("region") or ()
    ]
    return values | {"region": tuple(regions)} if regions else values


def painting_name(path: Path) -> str:
    """What a user calls this painting."""
    return next((each.name for each in PAINTINGS.values() if each.path == path), path.name)


def is_bundled(path: Path) -> bool:  # of a file that exists
    return any(path.samefile(each) for each in SAMPLES.iterdir())


def pack_path(path: Path) -> Path:
    """For another host, whose package may be installed elsewhere. `unpack_path` reads it there."""
    return Path(path.name) if path.parent == SAMPLES else path.absolute()


def unpack_path(path: Path) -> Path:
    return SAMPLES / path  # which leaves an absolute path as it is


def _nearest_name(word: str) -> str | None:
    word = word.lower()
    having_it = [name for name in PAINTINGS if word in name.split("-")]
    return having_it[0] if having_it else near_miss(word, PAINTINGS)
