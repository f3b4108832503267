"""All that a solve needs of the paintings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from gpustyle.errors import GpustyleError
from gpustyle.images.picture import Picture
from gpustyle.ops.sampling import Pyramid
from gpustyle.painterly.levels import overview_octave
from gpustyle.painterly.method import method_for
from gpustyle.painterly.scribbles import Scribbles, on_painting
from gpustyle.painterly.source.atlas import Atlas
from gpustyle.painterly.source.bank import Bank, stock_bank
from gpustyle.painterly.source.brushwork import Brushwork, Direction
from gpustyle.painterly.source.manner import laid_out
from gpustyle.settings.painterly import PainterlySettings

TOUCH_PATCHES = 2048


@dataclass(frozen=True, eq=False)
class Source:
    atlas: Atlas
    guides: Pyramid | None  # channels over the atlas that are matched to the target's guides, and never pasted
    scribbles: Scribbles | None  # on the first painting
    banks: dict[int, Bank]  # by level, from coarse to fine
    touch_bank: Bank | None
    direction: Direction | None  # if patches turn


def prepare_source(paintings: Sequence[Picture], settings: PainterlySettings, device: torch.device) -> Source:
    """The images among the `settings` are opened."""
    mask = settings.painting_mask
    method = method_for(settings)
    atlas, brushwork = Atlas(paintings, mask, settings, method, device), None
    if method.avoids_flaws or settings.turn:
        overview = atlas.paint.from_octave(overview_octave(settings))
        brushwork = Brushwork(atlas.paint, overview, atlas.usable, settings.look)

    guides, scribbles = atlas.manner.guides if method.underpaints else None, None
    if guides and settings.guide:
        first = Pyramid(atlas.places[0].crop(atlas.paint.image)).from_octave(overview_octave(settings))
        scribbles = on_painting([row[0] for row in settings.guide], paintings[0], first)
        own = laid_out(scribbles.places * settings.look.scribble_weight[0], atlas.places[0], guides.image.shape[1:])
        guides = Pyramid(torch.cat([guides.image, own]), guides.extent)

    # Where a mask leaves little room, strokes are not reduced, and painting starts at a finer level.
    banks: dict[int, Bank] = {}
    bareness = atlas.manner.swatches.bareness
    for level in reversed(method.levels):
        matching = method.matching(level, settings, bareness)
        ways = level, replace(level, brush=level.brush._replace(reduction=1))
        stocked = (stock_bank(way, settings.patches, atlas, guides, brushwork, matching) for way in ways)
        if not (bank := next(filter(None, stocked), None)):
            break
        banks = {level.number: bank} | banks
    if not banks:
        cause = "its transparency" if mask is None else "painting_mask"
        raise GpustyleError(f"{paintings[0].name}: {cause} leaves no area large enough to paint with")
    touch_bank = None
    for level in method.touches[:1]:
        touch_bank = stock_bank(
            level, TOUCH_PATCHES, atlas, None, brushwork, method.matching(level, settings, bareness)
        )
    return Source(
        atlas, guides, scribbles, banks, touch_bank, brushwork.direction if brushwork and settings.turn else None
    )
