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
    return setting(default, help, within=(0, 100))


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
    smooth_ratio: float = weight(2.2, "unless it has this many times the contrast of the smoothest fifth.")
    speckle_quantile: float = share(0.75, "Grain stronger than this share of the painting is speckle.")
    spot_ratio: float = weight(2.5, "A spot with this many times the edge energy of its surroundings is a motif.")
    bold_quantile: float = share(0.75, "Shapes bolder than this share of the painting are motifs.")
    hue_weight: float = share(0.55, "Weight of the mean chroma in a match.")
    chroma_weight: float = share(0.35, "Weight of all other chroma. It is low, so that colour may be broken.")
    paper_weight: float = weight(1.5, "Further weight of the mean luma in a drawing: darkened paper is a smudge.")
    points: tuple[int, ...] = setting((4, 4, 5, 5, 6), "Points a side at which blocks are compared.", within=(1, 16))
    growth: PerBrush = share((0.12, 0.12, 0.25, 0.25, 0.25), "How far paint may run beyond its block, in strides.")
    reduction: PerBrush = setting(
        (1.0, 1.0, 1.1, 1.4, 1.1), "How much smaller a brush makes its strokes.", within=(1, 4)
    )
    tone_weight: PerBrush = share((0.13, 0.2, 0.4, 0.6, 0.6), "Weight of the mean luma in a match.")
    height_weight: float = weight(0.085, "Weight of height in the frame, as a guide.")
    intrusion_weight: float = weight(0.012, "Weight of flecks and bold shapes in the painting, as a guide.")
    scribble_weight: tuple[float, ...] = share((0.05, 0.6), "Weight of a scribble on the painting, and on the photo.")
    guide_weight: PerBrush = weight((1.0, 0.9, 0.6, 0.0, 0.0), "Weight of all guides.")
    boldness: PerBrush = share(
        (0.64, 0.64, 0.58, 0.0, 0.0), "The share of a patch's own contrast that is free of cost."
    )
    motif_cost: PerBrush = weight((1.4, 1.4, 0.8, 0.0, 0.0), "Cost of eyes, windows and other things in the painting.")
    dullness_cost: PerBrush = weight((13.0, 13.0, 11.0, 5.0, 2.0), "Cost of places with little brushwork.")


@dataclass(frozen=True, kw_only=True)
class TargetLook(Constants):
    tone_match: float = share(0.35, "How far tones go from a plain stretch to the painting's histogram.")
    tone_match_on_paper: float = share(0.9, "The same for a drawing.")
    most_stretch: float = setting(2.0, "The most by which that stretch widens tones or colours.", within=(1, 8))
    cast: float = share(0.7, "The share of the painting's tint that the photo takes before swatches are paired.")
    luma_match: float = weight(1.2, "Weight of luma in that pairing, against chroma,")
    height_match: float = weight(0.2, "of height in the frame,")
    clutter_match: float = weight(0.045, "and of clutter.")
    softness: float = scale(0.05, "The distance over which the painting's swatches are mixed.")
    balance: float = share(0.95, "0 gives each swatch the painting's nearest; 1 uses all of the painting's equally.")
    region_colour: float = scale(0.045, "Places that differ less than this in colour move together,")
    region_height: float = scale(0.35, "if they are within this share of the picture's height.")
    mixing: float = scale(0.025, "The distance over which the painting's colours may be mixed.")
    purity: float = share(0.6, "How far a colour is drawn to those mixtures.")
    revival: float = setting(
        1.6, "The most by which a colour that mixing has greyed is made vivid again.", within=(1, 4)
    )
    luma_pull: float = share(0.55, "How far luma goes on from the tone curve to the paired swatches'.")
    own_shapes: tuple[float, ...] = share(
        (0.75, 0.75, 0.65, 0.4), "The photo's own share in each octave, finest first."
    )
    contrast_match: tuple[float, ...] = share((0.6, 0.7, 0.8, 0.8), "How far each takes the painting's contrast.")
    emphasis: tuple[float, ...] = weight((1.0, 1.2, 1.2, 1.05), "A further gain for each.")
    halo_contrast: float = scale(
        0.2, "Beside a stronger edge than this, nothing is made lighter than its surroundings."
    )
    simplicity: float = weight(1.05, "How far shapes are smoothed along their lines, in pixels of the overview.")
    firm_shapes: float = share(0.7, "How far their soft edges become steps.")
    face_accents: float = weight(0.35, "Further contrast for a face's features.")
    face_tones: float = scale(11.0, "The flat tones from black to white in which a face is modelled.")
    skin_modelling: float = share(0.06, "The most by which the palette may move the skin's lights and shadows.")
    paper_tone: float = share(0.015, "In a drawing, the darkest tone that is left as bare paper,")
    paper_marks: float = weight(1.05, "the gain of darker marks,")
    paper_lines: float = weight(0.4, "and how much darker the dark side of an edge is drawn.")
    skin_spread: float = scale(0.1, "How far the skin near a face may differ from its cheeks, in chroma over luma,")
    skin_shade: float = scale(0.8, "and in luma, as a ratio.")
    skin_tint: float = share(0.028, "The most by which the palette may move a complexion.")
    skin_smoothness: float = weight(25.0, "How strongly skin avoids the painting's flecks and bold shapes.")
    calm_smoothness: float = weight(18.0, "How strongly calm places do,")
    calm_clutter: float = scale(0.14, "which are those with less clutter than this, for their luma.")
    hair_likeness: float = share(0.7, "How far hair keeps its colour.")
    face_simplicity: float = share(0.016, "How far a face is smoothed along its lines, in its widths.")
    small_face: float = scale(30.0, "The width of a small face.")
    crispness: float = share(0.6, "How much of the photo's finest detail the strokes are fitted to.")
    face_crispness: float = share(0.9, "How much of the photo's finest detail a face keeps.")
    outline: float = weight(0.45, "How much darker the dark side of an edge is drawn.")
    least_emphasis: float = share(0.75, "The least gain of any octave, unless in a drawing.")
    most_emphasis: float = weight(2.2, "The most gain in all.")


@dataclass(frozen=True, kw_only=True)
class StrokeLook(Constants):
    coverage: PerBrush = share((1.0, 0.6, 0.42, 0.18, 0.055), "The most of the canvas repainted at the usual detail.")
    tolerance: PerBrush = share((0.0, 0.085, 0.105, 0.12, 0.018), "The error in the canvas that calls for a brush.")
    detail_octaves: PerBrush = setting(
        (0.0, 0.7, 1.0, 1.6, 2.0), "From detail 0 to 1, that error halves this many times.", within=(0, 8)
    )
    strokes_per_face: float = scale(13.0, "A face is painted over with every brush that has fewer strides across it.")
    face_urgency: float = weight(0.1, "The share of the tolerance that a face's features give up.")
    chroma_error: float = weight(0.8, "What an error in chroma counts for.")
    flat_error: float = share(0.2, "What an error counts for where the photo is flat.")
    usual_clutter: float = scale(0.03, "Errors count for more in surroundings with less fine contrast than this,")
    usual_contrast: float = scale(0.17, "and in a picture with less overall contrast than this.")
    surroundings: float = share(0.5, "What each wider ring of the photo counts for in a stroke's direction.")
    faint_lines: float = scale(0.01, "The strength of lines whose direction is half certain.")
    wave_pull: float = share(0.006, "Where the photo is flat, strokes run in waves: their strength,")
    wave_swing: float = weight(0.7, "their swing about the painting's usual direction, if it has no order,")
    wave_length: float = scale(100.0, "and their length.")
    retention: PerBrush = share(
        (0.0, 0.45, 0.45, 0.4, 0.3), "The share of the strokes beneath that a brush tries to keep."
    )
    jitter: PerBrush = weight((0.7, 0.4, 0.3, 0.0, 0.0), "Noise in a block's query, so that flat areas vary.")
    reuse_cost: PerBrush = share((0.004, 0.0012, 0.0, 0.0, 0.0), "What each use of a place adds to its distance.")
    reuse_radius: float = weight(1.2, "The size of such a place, in strides.")
    extra_rounds: tuple[int, ...] = setting((1, 0, -1, -1, -1), "Further rounds of continuations.", within=(-8, 8))
    crossing_cost: float = weight(0.08, "Cost, for each point, of strokes that cross the photo's lines.")
    continuity: float = weight(70.0, "Reward for one patch running across two blocks, in the patches' variance.")
    correction: tuple[float, ...] = share(
        (0.72, 0.45, 0.45), "How far a patch's mean Y, Cb and Cr move to the photo's."
    )
    most_stray: tuple[float, ...] = share((0.04, 0.024, 0.024), "The most by which they may then still differ.")
    correction_cost: float = weight(0.45, "Cost of needing that move.")
    contrast: PerBrush = setting((1.0, 1.0, 1.5, 2.0, 1.2), "The most gain that a patch's luma may get.", within=(1, 8))
    shade: float = share(0.45, "The share of its darkening by which paint loses contrast too.")
    vividness: float = scale(1.1, "The gain of a patch's chroma, which mixing and enlarging dull.")
    hue_shift: float = scale(0.075, "A patch moved this far in chroma loses half of that gain.")
    shading: PerBrush = share((0.4, 0.4, 0.4, 0.3, 0.7), "How far a patch's light and shade are pulled to the photo's.")
    skin_jitter: tuple[float, ...] = share((0.07, 0.022, 0.026), "How far strokes on skin stray in Y, Cb and Cr.")
    slimness: PerBrush = setting((1.0, 1.0, 1.5, 1.5, 1.5), "A stroke's length over its width.", within=(1, 4))
    raggedness: float = share(0.17, "The height of each ripple in a stroke's outline.")
    relief: float = share(0.12, "How much lighter paint tends to lie on top.")
    misfit: tuple[float, ...] = weight((2.0, 2.0), "How readily paint unlike the photo gives way, in luma and chroma.")
    misfit_slack: float = share(0.05, "A difference that does not count.")
    full_body: float = scale(0.05, "The step between neighbouring points of thick paint. Less is a wash.")
    firmness: PerBrush = share((0.15, 0.2, 0.4, 1.0, 1.0), "The least share of hardness that a wash keeps.")


@dataclass(frozen=True, kw_only=True)
class FinishLook(Constants):
    glaze_luma: tuple[float, ...] = share((0.0, 0.14, 0.41, 0.36), "The glaze's strength by octave, finest first.")
    glaze_chroma: tuple[float, ...] = share((0.0, 0.15, 0.4, 0.4), "The same for chroma.")
    glaze_broadest: float = share(0.25, "Its strength above those octaves.")
    glaze_restraint: float = weight(0.22, "More leaves more of the strokes where the photo is faint.")
    glaze_range: float = setting(5.0, "From detail 0 to 1, that restraint falls by this factor.", within=(1, 1000))
    glaze_detail: float = weight(0.25, "How fast the glaze comes to full strength as detail rises above a half.")
    varnish_range: tuple[float, ...] = setting(
        (0.9, 1.7), "The least and most gain that brings an octave to the painting's strength.", within=(0, 4)
    )
    face_glaze: float = share(0.38, "The glaze's strength on a face's features,")
    feature_size: float = weight(26.0, "which are shapes of at least one in this many of its width.")
    skin_glaze: tuple[float, ...] = share((0.0, 0.0, 0.0, 0.4), "Its least strength on skin, by octave.")
    skin_chroma: tuple[float, ...] = share((0.0, 0.1, 0.35, 0.8), "The same for chroma.")
    face_softening: float = share(0.2, "The share of the brushwork that is smoothed away on a small face.")
    skin_relief: float = share(0.15, "The most contrast of a stroke on skin. More would be a scar.")
    skin_calm: float = share(0.25, "The share of the strokes' own hues that skin loses.")
    touch_likeness: float = share(0.5, "How far a touch takes the target's colour, and not that of the paint beneath.")
    touch_contrast: float = weight(1.0, "The gain of the photo's fine shapes in it.")
    touch_surroundings: float = weight(
        1.15, "Those shapes call for a touch by how far they exceed this many times the usual."
    )
    touch_company: float = weight(1.7, "They count for no more than this many times those next to them.")
    face_touches: float = weight(2.5, "On a face they count for this much.")
    crowd_likeness: float = share(0.85, "How far a face that is too small for the canvas keeps its own colours.")
    touch_softening: float = share(0.5, "The share of its own brushwork that a touch loses on a small face.")
    touch_firmness: float = weight(6.0, "The steepness of a touch's outline.")
    most_gain: float = weight(1.2, "The most gain of the scan's fine detail.")
    fray: float = share(0.07, "How far joins stray from their smooth outlines.")
    ridge_lead: float = weight(6.0, "How far a ridge of paint runs on over a join.")
    firm_contrast: float = scale(0.008, "Joins are firmer by one for each step of this much fine contrast,")
    wash_firmness: float = weight(0.3, "from that of a smooth wash,")
    join_sharpness: float = weight(0.45, "up to this for each pixel of the scan.")


@dataclass(frozen=True, kw_only=True)
class SurfaceLook(Constants):
    restoration: float = weight(0.8, "Makes up for the blur of reading a scan between its pixels.")
    creep: float = weight(0.6, "In a scan that is too small, how far the sides of an edge creep up to it,")
    bristles: float = share(0.035, "the strength of the bristles' marks,")
    thick_paint: float = scale(0.06, "and the contrast of paint that shows them fully.")


@dataclass(frozen=True, kw_only=True)
class Look(PaintingLook, TargetLook, StrokeLook, FinishLook, SurfaceLook):
    pass
