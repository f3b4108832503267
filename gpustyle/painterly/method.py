"""The paper's method and the default look, as two bundles of choices. Nothing else asks which one is in use."""

from dataclasses import dataclass

from gpustyle.painterly.levels import Level, levels_of
from gpustyle.painterly.matching import Matching, PatternMatching, ToneMatching
from gpustyle.settings.painterly import PainterlySettings


@dataclass(frozen=True)
class Method:
    levels: tuple[Level, ...]
    matching: type[Matching]
    channels: int  # of YCbCr that are pasted; the photo keeps the rest
    avoids_flaws: bool  # frames, signatures, motifs and dull places
    underpaints: bool  # strokes are fitted to the photo as a painter would lay it in, and then glazed
    has_surface: bool  # an enlargement gains the scan's fine detail


def method_for(settings: PainterlySettings) -> Method:
    if settings.match == "pattern":
        levels = levels_of(settings, has_brushes=False)
        return Method(levels, PatternMatching, channels=1, avoids_flaws=False, underpaints=False, has_surface=False)
    levels = levels_of(settings, has_brushes=True)
    return Method(levels, ToneMatching, channels=3, avoids_flaws=True, underpaints=True, has_surface=True)
