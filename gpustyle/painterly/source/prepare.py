"""All that a solve needs of the paintings."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from gpustyle.errors import GpustyleError
from gpustyle.images.picture import Picture
from gpustyle.ops.sampling import Pyramid
from gpustyle.painterly.levels import overview_octave
from gpustyle.painterly.method import method_for
from gpustyle.painterly.source.atlas import Atlas
from gpustyle.painterly.source.bank import Bank, stock_bank
from gpustyle.painterly.source.brushwork import Brushwork
from gpustyle.settings.painterly import PainterlySettings


@dataclass(frozen=True, eq=False)
class Source:
    atlas: Atlas
    guides: Pyramid | None  # channels over the atlas that are matched to the target's guides, and never pasted
    banks: dict[int, Bank]  # by level, from coarse to fine
    stroke_contrast: float


def prepare_source(
    paintings: Sequence[Picture],
    mask: Picture | None,
    settings: PainterlySettings,
    device: torch.device,
    guides: Pyramid | None = None,
) -> Source:
    method = method_for(settings)
    atlas, brushwork = Atlas(paintings, mask, settings, method, device), None
    if method.avoids_flaws or settings.turn:
        overview = atlas.paint.from_octave(overview_octave(settings))
        brushwork = Brushwork(atlas.paint, overview, atlas.usable, settings.look)

    # Where a mask leaves no room for the largest patches, painting starts at a finer level.
    banks: dict[int, Bank] = {}
    levels = method.levels[::-1]
    for level, clear in zip(levels, atlas.clearances([level.reach for level in levels]), strict=True):
        matching = method.matching(level, settings, atlas.swatches.bareness)
        if not (bank := stock_bank(level, settings.patches, atlas, guides, clear, brushwork, matching)):
            break
        banks = {level.number: bank} | banks
    if not banks:
        cause = "its transparency" if mask is None else "painting_mask"
        raise GpustyleError(f"{paintings[0].name}: {cause} leaves no area large enough to paint with")
    return Source(atlas, guides, banks, brushwork.usual_contrast if brushwork else 0)
