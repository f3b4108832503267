"""One level's patches, which its blocks choose among."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.ops.orientation import axes_across
from gpustyle.ops.sampling import Pyramid, coordinates, look_up, resize, upright
from gpustyle.painterly.levels import Level
from gpustyle.painterly.matching import BROAD_COMPONENTS, Matching, describe_guides, rims_of
from gpustyle.painterly.source.atlas import Atlas
from gpustyle.painterly.source.brushwork import Brushwork


@dataclass(frozen=True)
class Bank:
    placements: Tensor  # [3, 2, M]
    descriptors: Tensor  # [M, D]
    penalties: Tensor  # [M], added to every distance
    variation: float  # the usual contrast among a patch's points
    clear: Tensor  # bool [H, W]: where in the atlas a patch may be centred
    traits: Pyramid | None  # of a patch centred anywhere: the cost of its flaws at each point, and its doubled gradient
    rims: Tensor | None  # [4 * M, S], of upright patterns: on any block they differ only by its intensity

    @functools.cached_property
    def rim_squares(self) -> Tensor:  # [4 * M]
        assert self.rims is not None
        return self.rims.square().sum(1)

    def is_clear(self, centres: Tensor) -> Tensor:  # [2, ...] -> bool [...]
        """Points outside are taken to the border, where no patch has room."""
        return look_up(self.clear, centres)


def stock_bank(
    level: Level,
    most: int,
    atlas: Atlas,
    guides: Pyramid | None,
    brushwork: Brushwork | None,
    matching: Matching,
) -> Bank | None:
    """About the `most` patches that lie on a grid, or None if there is no room for any."""
    clear = atlas.clearance(level.reach)
    step = max(math.ceil(math.sqrt(int(atlas.usable.count_nonzero()) / most)), level.size // level.points // 2, 1)
    rows, columns = (max((side - level.size) // step + 1, 0) for side in clear.shape)
    centres = coordinates(rows, columns, atlas.device).flatten(1) * step + level.size / 2
    kept = clear[centres[1].long(), centres[0].long()].nonzero()[:, 0]
    if not len(kept):
        return None
    placements, traits = upright(centres[:, kept]), _traits(level, brushwork) if brushwork else None
    if level.turns and brushwork:
        # Each patch is turned so that its strokes run down it, and every other one so that they run up.
        placements[:2] = level.brush.reduction * axes_across(brushwork.flow.at(placements[2], level.flow_width))
        placements[:2, :, 1::2] *= -1

    def patches_of(image: Pyramid) -> Iterator[Tensor]:
        for part in chunks(len(kept), 8 * level.points**2, atlas.device):
            yield read_patches(image, placements[..., part], level)

    described, rims = [], []
    for patches in patches_of(atlas.paint):
        described.append(matching.describe(patches))
        if level.has_fixed_rims:
            rim = patches.new_empty(4, patches.shape[2], 1, level.shared_points, level.points)
            rims_of(patches.div_(patches.square().sum(1).sqrt_()), level, rim.movedim(1, -1))
            rims.append(rim.flatten(2))
    descriptors = torch.cat([components for components, _ in described])
    penalties = torch.cat([torch.zeros_like(found[:, 0]) if rest is None else rest for found, rest in described])
    variation = float(descriptors[:, 1 : matching.components].norm(dim=1).median())
    if level.brush.boldness:
        # The nearest patch is otherwise always among the flattest.
        own = descriptors[:, 1:].square().sum(1) - descriptors[:, matching.components :: BROAD_COMPONENTS].square().sum(
            1
        )
        penalties.sub_(own, alpha=level.brush.boldness)
    if guides and level.brush.guide_weight:
        guided = torch.cat([describe_guides(patches, level.points) for patches in patches_of(guides)])
        descriptors = torch.cat([descriptors, guided * level.brush.guide_weight], 1)
    if traits:
        penalties += traits.at(placements[2])[0]
    return Bank(
        placements, descriptors, penalties, variation, clear, traits, torch.cat(rims, 1).flatten(0, 1) if rims else None
    )


def read_patches(image: Pyramid, placements: Tensor, level: Level) -> Tensor:  # [3, 2, ...] -> [C, P, ...]
    if level.is_aligned and image.image.shape[1:] == image.extent:
        return image.squares(placements[2], level.size)
    return image.patches(placements, level.size, level.points)


def _traits(level: Level, brushwork: Brushwork) -> Pyramid:
    motifs, dullness = brushwork.flaws.octave_for(level.stride)
    cost = level.brush.motif_cost * motifs + level.brush.dullness_cost * dullness
    flow = resize(brushwork.flow.octave_for(level.flow_width), cost.shape)
    return Pyramid(torch.cat([cost[None], flow]), brushwork.flow.extent)
