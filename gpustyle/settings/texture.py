"""The settings of texture synthesis. The one-letter flags and their defaults are Paget's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from gpustyle.errors import GpustyleError
from gpustyle.settings.common import CommonSettings
from gpustyle.settings.definition import LISTED, ImageSetting, check_values, overlay, setting, settings_of

LONGEST_SIDE = 65536
METHODS = ("pyramid", "strong")


@dataclass(frozen=True, kw_only=True)
class TextureSettings(CommonSettings):
    task = "synthesize"

    method: Literal["pyramid", "strong"] = setting(
        "pyramid", "pyramid is a K-nearest search on a Gaussian pyramid; strong is Paget's strong Markov random field."
    )
    width: int | None = setting(
        None, "Columns of the output. By default, twice the sample's.", within=(1, LONGEST_SIDE), short="x"
    )
    height: int | None = setting(
        None, "Rows of the output. By default, twice the sample's.", within=(1, LONGEST_SIDE), short="y"
    )
    cyclic: bool = setting(False, "Make an output that tiles.", short="c")
    sample_mask: ImageSetting = setting(None, "The sample's size. Its black pixels are never used.", short="m")
    fill: ImageSetting = setting(None, "The sample's size. Regrow its white region, and keep the rest of the sample.")

    mix: bool = setting(False, "Grow one texture from all the samples, which may differ in size.", method="pyramid")
    maps: ImageSetting = setting(
        None,
        "Normal, height or other maps of the sample. Cuts suit them all, and each is written as OUT_NAME.",
        columns=(LISTED,),
        method="pyramid",
    )
    even_light: float | None = setting(
        None,
        "How much of the sample's broad shading to divide out. By default, all if it looks like uneven light.",
        within=(0, 1),
        method="pyramid",
    )
    patch_size: float = setting(
        0.35,
        "The side of the copied patches, as a share of the sample's. Larger keeps bigger shapes; smaller repeats less.",
        within=(0.05, 0.6),
        method="pyramid",
    )
    feather: int = setting(
        8,
        "Pixels on each side over which a seam fades. With 0, every pixel is an exact copy, and cuts are hard.",
        within=(0, 16),
        method="pyramid",
    )
    nearest: int = setting(
        8,
        "The K of the K-nearest search: matches kept for each patch.",
        within=(1, 64),
        method="pyramid",
        advanced=True,
    )

    grey_levels: int = setting(
        256,
        "Levels per channel for matching. The output keeps all colours.",
        within=(2, 256),
        short="l",
        method="strong",
    )
    order: int = setting(
        1, "Neighbours are the pixels with dy^2 + dx^2 <= order.", within=(1, 8), short="n", method="strong"
    )
    square: bool = setting(False, "Neighbours fill a square of side 2 * order + 1.", short="s", method="strong")
    tree_max: int = setting(6, "The most grid levels.", within=(1, 15), short="t", method="strong")
    iterations: int = setting(1, "Sweeps per level.", within=(1, 100), short="i", method="strong")
    window: float = setting(
        0.0,
        "Parzen smoothing: the colour box reaches the N^(4/7) * window / 100 nearest of N pixels.",
        within=(0, 100),
        short="w",
        method="strong",
    )
    candidates: int = setting(
        2, "How many of the proposed positions are scored.", within=(1, 9), method="strong", advanced=True
    )
    box_members: int = setting(
        16,
        "The most pixels of one colour box that pairs are counted over.",
        within=(1, 1024),
        method="strong",
        advanced=True,
    )

    @classmethod
    def resolve(cls, **values: Any) -> Self:
        """Check `values`. A table such as `strong={...}` applies if its method is chosen, and beats plain values."""
        tables = {method: _checked_table(method, values.pop(method, {})) for method in METHODS}
        values = overlay(check_values(cls, values) | tables, {}, cls)
        _check_method(values, values.get("method", cls.method))
        return cls(**values)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fill is not None and (self.width or self.height):
            raise GpustyleError("fill keeps the size of the sample, so it takes no width or height")
        if self.fill is not None and (self.mix or self.even_light):
            raise GpustyleError("fill keeps the rest of its one sample as it is, so it takes no mix or even_light")

    @property
    def light_strength(self) -> float | None:
        """How far to even the light, or None to judge by the sample."""
        keeps_colours = self.method == "strong" or self.fill is not None or not self.feather
        return 0 if self.even_light is None and keeps_colours else self.even_light

    def output_size(self, sample_height: int, sample_width: int) -> tuple[int, int]:
        if self.fill is not None:
            return sample_height, sample_width
        return self.height or 2 * sample_height, self.width or 2 * sample_width

    def record(self) -> dict[str, Any]:
        record, declared = super().record(), settings_of(TextureSettings)
        record["settings"] = {
            name: value for name, value in record["settings"].items() if declared[name].method in (None, self.method)
        }
        return record


@dataclass(frozen=True, kw_only=True)
class ReplaySettings(CommonSettings):
    task = "replay"

    map_checksum: int = setting(0, "Which source map was applied. Only the record holds this; nobody sets it.")


def settings_for_seeds(values: Mapping[str, Any], seeds: Iterable[int] | None) -> list[TextureSettings]:
    if seeds is None:
        return [TextureSettings.resolve(**values)]
    if "seed" in values:
        raise GpustyleError("give seed or seeds, not both")
    if not isinstance(seeds, Iterable) or not (seeds := list(seeds)):
        raise GpustyleError(f"seeds must be a list of one or more whole numbers, not {seeds!r}")
    return [TextureSettings.resolve(**values, seed=seed) for seed in seeds]


def _checked_table(method: str, table: Any) -> dict[str, Any]:
    if not isinstance(table, Mapping) or "method" in table:
        raise GpustyleError(f"{method} must be a table of settings for that method, not {table!r}")
    values = check_values(TextureSettings, table)
    _check_method(values, method)
    return values


def _check_method(values: Mapping[str, Any], method: str) -> None:
    for name in values:
        declared = settings_of(TextureSettings)[name]
        if declared.method not in (None, method):
            flag = f" (-{declared.short})" if declared.short else ""
            raise GpustyleError(f"{name}{flag} belongs to method {declared.method}, but the method here is {method}")
