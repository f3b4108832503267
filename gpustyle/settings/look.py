"""The constants of the default look, grouped by the first stage that reads them. They were found by looking.

Lengths are in pixels of the canvas. A list of five has one value for each brush, from the broadest to the finest.
"""

from dataclasses import dataclass, fields
from typing import Any

from gpustyle.settings.definition import setting

PerBrush = tuple[float, ...]


def share(default: Any, help: str) -> Any:
    return setting(default, help, within=(0, 1))


def weight(default: Any, help: str) -> Any:
    return setting(default, help, within=(0, 50))


def scale(default: Any, help: str) -> Any:
    """A value that is divided by."""
    return setting(default, help, within=(0.001, 1000))


@dataclass(frozen=True, kw_only=True)
class Constants:
    @classmethod
    def names(cls) -> tuple[str, ...]:
        """As settings."""
        return tuple(f"look.{field.name}" for field in fields(cls))


@dataclass(frozen=True, kw_only=True)
class PaintingLook(Constants):
    magnification: float = setting(1.5, "How much wider than a canvas of its shape a painting is made.", within=(1, 4))
    small_scan: float = scale(520.0, "A scan of fewer pixels than a square of this side is not magnified.")
    frame: float = setting(0.025, "The share of the short side that may show a frame.", within=(0, 0.2))
    signature: tuple[float, ...] = setting(
        (0.09, 0.2), "Height and width of the unused lower corners.", within=(0, 0.4)
    )
    dull_quantile: float = share(0.65, "Brushwork fainter than this share of the painting is dull,")
    smooth_ratio: float = weight(1.5, "unless it has this many times the contrast of the smoothest fifth.")
    speckle_quantile: float = share(0.75, "Grain stronger than this share of the painting is speckle.")
    spot_ratio: float = weight(2.5, "A spot with this many times the edge energy of its surroundings is a motif.")
    bold_quantile: float = share(0.75, "Shapes bolder than this share of the painting are motifs.")
    hue_weight: float = share(0.8, "Weight of the mean chroma in a match.")
    chroma_weight: float = share(0.35, "Weight of all other chroma. It is low, so that colour may be broken.")
    paper_weight: float = weight(1.5, "Further weight of the mean luma in a drawing: darkened paper is a smudge.")
    points: tuple[int, ...] = setting((3, 3, 3, 4, 6), "Points a side at which blocks are compared.", within=(1, 16))
    growth: PerBrush = share((0.0, 0.0, 0.25, 0.25, 0.25), "How far paint may run beyond its block, in strides.")
    tone_weight: PerBrush = share((0.18, 0.25, 0.5, 0.6, 0.6), "Weight of the mean luma in a match.")
    motif_cost: PerBrush = weight((5.0, 5.0, 3.0, 0.0, 0.0), "Cost of eyes, windows and other things in the painting.")
    dullness_cost: PerBrush = weight((16.0, 20.0, 22.0, 18.0, 10.0), "Cost of places with little brushwork.")


@dataclass(frozen=True, kw_only=True)
class TargetLook(Constants):
    tone_match: float = share(0.3, "How far tones go from a plain stretch to the painting's histogram.")
    tone_match_on_paper: float = share(0.8, "The same for a drawing.")
    cast: float = share(0.5, "The share of the painting's tint that the photo takes before colours are paired.")
    softness: float = scale(0.002, "The squared distance over which the painting's colours are mixed.")
    balance: float = share(0.8, "0 gives each colour the painting's nearest; 1 uses all of the painting's equally.")
    luma_pull: float = share(0.3, "How far luma goes on from the tone curve to that of those colours.")
    most_exposure: float = weight(2.0, "The most by which brightening may raise local contrast.")
    local_contrast: float = share(0.7, "The share of the contrast lost in recolouring that is put back.")
    emphasis: tuple[float, ...] = weight(
        (0.7, 0.7, 0.6, 0.3), "The most gain for faint shapes, by octave, finest first."
    )
    faint: tuple[float, ...] = share((0.025, 0.04), "Bounds on the contrast below which a shape is faint.")
    outline: float = weight(1.5, "In a drawing, how much darker the dark side of an edge is made.")
    skin_hue: float = weight(0.95, "The hue of skin, in radians from -Cb towards Cr.")
    skin_spread: float = scale(0.22, "How far that hue varies.")
    skin_detail: float = share(0.6, "Further detail on skin.")
    skin_area: float = share(0.05, "A picture with more skin than this is a close-up, and gets less help.")


@dataclass(frozen=True, kw_only=True)
class StrokeLook(Constants):
    coverage: PerBrush = share((1.0, 0.7, 0.45, 0.25, 0.065), "The most of the canvas repainted at the usual detail.")
    tolerance: PerBrush = share((0.0, 0.072, 0.1, 0.11, 0.105), "The error in the canvas that calls for a brush.")
    detail_octaves: float = setting(2.4, "From detail 0 to 1, the tolerance halves this many times.", within=(0, 8))
    chroma_error: float = share(0.3, "What an error in chroma counts for.")
    flat_error: float = share(0.2, "What an error counts for where the photo is flat.")
    usual_clutter: float = scale(0.03, "Errors count for more in surroundings with less fine contrast than this,")
    usual_contrast: float = scale(0.17, "and in a picture with less overall contrast than this.")
    surroundings: float = share(0.5, "What each wider ring of the photo counts for in a stroke's direction.")
    faint_lines: float = scale(0.01, "The strength of lines whose direction is half certain.")
    wave_pull: float = share(0.002, "Where the photo is flat, strokes run in waves: their strength,")
    wave_swing: float = weight(1.1, "their swing about the horizontal, in radians,")
    wave_length: float = scale(200.0, "and their length.")
    retention: PerBrush = share(
        (0.0, 0.4, 0.4, 0.4, 0.3), "The share of the strokes beneath that a brush tries to keep."
    )
    jitter: PerBrush = weight((0.8, 0.5, 0.3, 0.0, 0.0), "Noise in a block's query, so that flat areas vary.")
    reuse_cost: PerBrush = share((8e-4, 3e-4, 0.0, 0.0, 0.0), "What each use of a place adds to its distance.")
    reuse_radius: float = weight(1.2, "The size of such a place, in strides.")
    extra_rounds: tuple[int, ...] = setting((1, 0, 0, -1, -1), "Further rounds of continuations.", within=(-8, 8))
    crossing_cost: float = weight(0.15, "Cost, for each point, of strokes that cross the photo's lines.")
    continuity: float = weight(15.0, "Reward for one patch running across two blocks, in the patches' variance.")
    correction: tuple[float, ...] = share(
        (0.88, 0.65, 0.65), "How far a patch's mean Y, Cb and Cr move to the photo's."
    )
    correction_cost: float = weight(0.7, "Cost of needing that move.")
    contrast: PerBrush = setting((1.0, 1.2, 1.5, 2.0, 2.5), "The most gain that a patch's luma may get.", within=(1, 8))
    shade: float = share(0.45, "The share of its darkening by which paint loses contrast too.")
    vividness: float = weight(1.15, "The gain of a patch's chroma, which mixing and enlarging dull.")
    hue_shift: float = scale(0.075, "A patch moved this far in chroma loses half of that gain.")
    shading: PerBrush = share((0.7, 0.6, 0.5, 0.3, 0.0), "How far a patch's light and shade are pulled to the photo's.")
    slimness: PerBrush = setting((1.0, 1.0, 1.5, 1.5, 1.5), "A stroke's length over its width.", within=(1, 4))
    raggedness: float = share(0.13, "The height of each ripple in a stroke's outline.")
    relief: float = share(0.12, "How much lighter paint tends to lie on top.")
    misfit: tuple[float, ...] = weight((2.0, 1.0), "How readily paint unlike the photo gives way, in luma and chroma.")
    misfit_slack: float = share(0.05, "A difference that does not count.")
    full_body: float = scale(0.05, "The step between neighbouring points of thick paint. Less is a wash.")
    firmness: PerBrush = share((0.15, 0.2, 0.4, 1.0, 1.0), "The least share of hardness that a wash keeps.")


@dataclass(frozen=True, kw_only=True)
class FinishLook(Constants):
    foreign_hue: float = scale(0.135, "A shift of chroma this large gives way to the palette half as readily.")
    glaze_luma: tuple[float, ...] = share((0.1, 0.42, 0.95, 1.0), "The glaze's strength by octave, finest first.")
    glaze_chroma: tuple[float, ...] = share((0.0, 0.1, 0.38, 0.7), "The same for chroma.")
    glaze_broadest: float = share(0.7, "Its strength above those octaves.")
    glaze_restraint: float = weight(0.22, "More leaves more of the strokes where the photo is faint.")
    edge_steepness: float = weight(4.0, "An enlarged edge gains a step this steep,")
    edge_step: float = weight(1.2, "and this high,")
    edge_ramp: float = share(0.8, "and loses this share of its own slope.")
    most_gain: float = weight(1.3, "The most gain of the scan's fine detail.")
    dryness: float = weight(0.3, "How far the grain breaks up an edge.")
    grain: float = scale(1.3, "The strength of the grain, in proportion to the local contrast,")
    least_grain: float = share(0.014, "and everywhere.")
    fray: float = setting(0.55, "How far joins stray from the canvas's pixel grid.", within=(0, 4))


@dataclass(frozen=True, kw_only=True)
class Look(PaintingLook, TargetLook, StrokeLook, FinishLook):
    pass
