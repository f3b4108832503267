"""The settings of `stylize`, and its presets."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from gpustyle.errors import GpustyleError
from gpustyle.settings.common import CommonSettings
from gpustyle.settings.definition import PAINTING, WEIGHT, ImageSetting, check_values, setting
from gpustyle.settings.length import PRINT_DPI, inches_in
from gpustyle.settings.look import Look, PaintingLook

LARGEST_BLOCK = 256
LONGEST_SIDE = 100_000


def advanced(default: Any, help: str, within: tuple[float, float] | None = None) -> Any:
    return setting(default, help, within=within, advanced=True)


@dataclass(frozen=True, kw_only=True)
class PainterlySettings(CommonSettings):
    task: ClassVar[str] = "stylize"

    preset: Literal["default", "fast", "paper"] = setting(
        "default", "Values for all other settings. fast is for previews; paper is the published method."
    )
    stroke_size: float = setting(1.0, "Size of the strokes, relative to the canvas.", within=(0.25, 4))
    detail: float = setting(0.5, "0 is loose, 1 is faithful to the photo.", within=(0, 1))
    palette: float = setting(1.0, "0 keeps the photo's colours, 1 takes the painting's.", within=(0, 1))
    size: int | str | None = setting(
        None,
        "The output's long side, in pixels or as 36in or 90cm. By default, the photo's.",
        within=(1, LONGEST_SIDE),
        takes_length=True,
    )
    dpi: float | None = setting(
        None, "Pixels per inch in print. By default the photo's, or 300 if the size is a length.", within=(1, 10_000)
    )
    mask: ImageSetting = setting(None, "Where to paint. Black comes back untouched, and grey blends.")
    detail_mask: ImageSetting = setting(None, "Where to work more finely, in white.")
    painting_mask: ImageSetting = setting(None, "Where to take paint from. Black is never used.")
    guide: ImageSetting = setting(
        None,
        "Scribbles on the painting and on the photo. Places of one colour take their paint from each other.",
        columns=("SOURCE", "TARGET", WEIGHT),
    )
    region: ImageSetting = setting(None, "Paint the white part from another painting.", columns=("MASK", PAINTING))
    redo: ImageSetting = setting(None, "Give the white part other strokes, and change nothing else.", columns=("MASK",))
    bit_depth: Literal[8, 16] | None = setting(
        None, "Bits per channel in a PNG or TIFF output. By default 8, or with a mask the photo's."
    )

    resolution: int = advanced(
        440, "Solve on as many pixels as a square of this side has. 0 solves on the output's own pixels.", (0, 2048)
    )
    block_size: int = advanced(32, "Side of the largest blocks, in pixels of the solve.", (2, LARGEST_BLOCK))
    overlap: int = advanced(0, "Pixels that neighbouring blocks share at every level.", (0, 32))
    spread: float = advanced(0.25, "Further reach of a block on each side, in strides.", (0, 0.5))
    wander: float = advanced(0.6, "How far blocks drift from a straight grid, in strides.", (0, 0.8))
    levels: int = advanced(4, "Block sizes. Each has half the stride of the last. 1 gives uniform blocks.", (1, 7))
    touches: int = advanced(3, "The most levels of strokes finer than the solve, where there is room.", (0, 3))
    most_zoom: float = advanced(
        64.0, "Strokes are drawn at up to this many times the solve's size, then enlarged.", (1, 64)
    )
    layers: bool = advanced(True, "Paint small blocks over large ones, rather than in place of them.")
    edge_sigma: float = advanced(1.0, "Blur before Canny's edge detector, in pixels. Layers use no edges.", (0.3, 8))
    edge_low: float = advanced(0.15, "Canny's lower threshold, on the Sobel magnitude of 0..1 luminance.", (0.001, 4))
    edge_high: float = advanced(0.35, "Canny's upper threshold.", (0.001, 4))
    split_distance: float = advanced(0.5, "A block splits if on average this near to an edge, in strides.", (0, 4))
    match: Literal["tone", "pattern"] = advanced(
        "tone", "tone compares and pastes colour. pattern does so with luminance of unit length."
    )
    turn: bool = advanced(True, "Rotate patches so that strokes follow the photo's forms.")
    patches: int = advanced(12_000, "The most patches taken from the paintings for each level.", (16, 1_000_000))
    candidates: int = advanced(8, "Nearest patches that each block chooses among.", (1, 32))
    search: Literal["grouped", "exact"] = advanced("grouped", "How the nearest patches are found.")
    dimensions: int = advanced(21, "Cosine components of luminance that grouped search compares.", (1, 256))
    groups: int = advanced(128, "The most groups of similar blocks in grouped search.", (1, 2048))
    shortlist: int = advanced(256, "Patches that each group searches.", (32, 4096))
    continuations: int = advanced(1, "Rounds in which blocks are offered their neighbours' patches.", (0, 8))
    repeat_cost: float = advanced(0.02, "Cost 1: the price of two neighbours with the same pattern.", (0, 1000))
    seam_cost: float = advanced(2.0, "Weight of cost 2: neighbours that differ where they overlap.", (0, 1000))
    canvas_cost: float = advanced(0.3, "Weight of cost 3: differing from coarser levels' paint at the rim.", (0, 1000))
    fit_cost: float = advanced(1.0, "Weight of differing from the photo.", (0, 1000))
    iterations: int = advanced(3, "Iterations of belief propagation. 0 takes each block's nearest patch.", (0, 100))
    damping: float = advanced(0.2, "The share of each message that an update keeps.", (0, 0.99))
    hardness: float = advanced(40.0, "0 averages overlapping blocks. More gives hard, irregular joins.", (0, 100))

    look: Look = Look()

    @classmethod
    def resolve(cls, **values: Any) -> Self:
        """Check `values`, and lay them over their preset."""
        values = check_values(cls, values)
        look = {name.removeprefix("look."): values.pop(name) for name in list(values) if name.startswith("look.")}
        return cls(**PRESETS[values.get("preset", cls.preset)] | values, look=Look(**look))

    def __post_init__(self) -> None:
        super().__post_init__()
        halvings = 2 ** (self.levels - 1)
        if self.stride % halvings or self.stride < max(2 * halvings, self.overlap * halvings):
            least = max(2, self.overlap) * halvings + self.overlap
            if least > LARGEST_BLOCK:
                raise GpustyleError(
                    f"levels = {self.levels} and overlap = {self.overlap} need a block_size of {least}, "
                    f"and the most is {LARGEST_BLOCK}; lower one of them"
                )
            raise GpustyleError(
                f"with levels = {self.levels} and overlap = {self.overlap}, block_size must be one of "
                f"{least}, {least + halvings}, {least + 2 * halvings} and so on, not {self.block_size}"
            )
        if self.edge_low > self.edge_high:
            raise GpustyleError(f"edge_low ({self.edge_low}) must not exceed edge_high ({self.edge_high})")
        for name in ("guide", "region", "redo"):
            if getattr(self, name) and not (self.resolution and self.match == "tone"):
                raise GpustyleError(f"{name} needs the default look; it cannot be used with preset paper")
        if 0 < self.resolution < 64:
            raise GpustyleError(f"resolution must be 0, or from 64 to 2048, not {self.resolution}")
        if self.long_side is not None and not 1 <= self.long_side <= LONGEST_SIDE:
            raise GpustyleError(
                f"size {self.size} at {self.print_dpi:g} dpi is {self.long_side} pixels, "
                f"and must be from 1 to {LONGEST_SIDE}; change size or dpi"
            )

    @property
    def print_dpi(self) -> float | None:
        """None leaves the photo's."""
        return self.dpi or (PRINT_DPI if isinstance(self.size, str) else None)

    @property
    def long_side(self) -> int | None:
        """`size` in pixels."""
        if isinstance(self.size, str):
            return round((inches_in(self.size) or 0) * (self.dpi or PRINT_DPI))
        return self.size

    @property
    def stride(self) -> int:
        """Of the largest blocks."""
        return self.block_size - self.overlap

    @property
    def most_detail(self) -> float:
        """Where a detail mask is white."""
        return self.detail if self.detail_mask is None else 1 + self.detail / 2

    def record(self) -> dict[str, Any]:
        """Its settings name only the constants that were changed, so that a later version's look is its own."""
        return super().record() | {"look": dataclasses.asdict(self.look)}

    def painting_key(self) -> tuple[Any, ...]:
        """Equal for settings that prepare a painting alike, given the same painting mask."""
        return tuple(map(self.value_of, PAINTING_SETTINGS))


PAINTING_SETTINGS = (
    *("device", "stroke_size", "resolution", "block_size", "overlap", "spread", "levels", "touches"),
    *("match", "turn", "patches", "search", "dimensions"),
    *PaintingLook.names(),
)

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": {
        "resolution": 300,
        "block_size": 24,
        "levels": 3,
        "touches": 0,
        "most_zoom": 1.6,
        "patches": 3000,
        "candidates": 4,
        "continuations": 0,
        "iterations": 2,
        "groups": 48,
        "shortlist": 192,
    },
    "paper": {
        "palette": 0.0,
        "resolution": 0,
        "block_size": 26,
        "overlap": 2,
        "spread": 0.0,
        "wander": 0.0,
        "levels": 4,
        "layers": False,
        "match": "pattern",
        "turn": False,
        "patches": 60_000,
        "candidates": 15,
        "dimensions": 30,
        "groups": 512,
        "shortlist": 1024,
        "continuations": 0,
        "repeat_cost": 1.0,
        "seam_cost": 1.0,
        "canvas_cost": 1.0,
        "fit_cost": 0.0,
        "iterations": 8,
        "damping": 0.5,
        "hardness": 0.0,
    },
}
