"""The paper's method and the default look, as two bundles of choices. Nothing else asks which one is in use."""

from dataclasses import dataclass

from gpustyle.painterly.levels import Level, levels_of, touch_levels
from gpustyle.painterly.matching import Matching, PatternMatching, ToneMatching
from gpustyle.settings.painterly import PainterlySettings


@dataclass(frozen=True)
class Method:
    levels: tuple[Level, ...]
    touches: tuple[Level, ...]  # levels that are finer than the canvas
    matching: type[Matching]
    channels: int  # of YCbCr that are pasted; the photo keeps the rest
    avoids_flaws: bool  # frames, signatures, motifs and dull places
    underpaints: bool  # strokes are fitted to the photo as a painter would lay it in, and then glazed
    has_surface: bool  # strokes are drawn from the scan, at the scale of the output


def method_for(settings: PainterlySettings) -> Method:
    if settings.match == "pattern":
        levels = levels_of(settings, has_brushes=False)
        return Method(levels, (), PatternMatching, channels=1, avoids_flaws=False, underpaints=False, has_surface=False)
    levels = levels_of(settings, has_brushes=True)
    scales = bool(settings.resolution)  # or else the canvas is the output
    touches = touch_levels(settings) if scales and settings.turn else ()
    return Method(levels, touches, ToneMatching, channels=3, avoids_flaws=True, underpaints=True, has_surface=scales)
