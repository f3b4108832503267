"""From each block's chosen patch to a stroke."""

import torch
from torch import Tensor

from gpustyle.ops.sampling import constant
from gpustyle.painterly.matching import Matching
from gpustyle.painterly.solve.queries import Queries
from gpustyle.painterly.source.atlas import Atlas
from gpustyle.painterly.source.bank import read_patches
from gpustyle.painterly.strokes import Strokes
from gpustyle.settings.look import StrokeLook


def fit_strokes(
    queries: Queries,
    chosen: Tensor,
    costs: Tensor,
    atlas: Atlas,
    matching: Matching,
    skin: Tensor | None,
    look: StrokeLook,
) -> Strokes:
    """`chosen` is [3, 2, N], and `costs` and `skin` are [N]."""
    blocks, level = queries.blocks, queries.blocks.level
    patches = read_patches(atlas.paint, chosen, level)
    gains, offsets, _ = matching.correct(patches, queries.paint)
    if offsets is None:
        offsets = gains.new_zeros(gains.shape)
    if level.brush.shading:
        error = queries.paint.addcmul(gains, patches, value=-1)
        error -= error.mean(1, keepdim=True)
        offsets = offsets.addcmul(error, constant(matching.weights, 3, error.device), value=level.brush.shading)
    if skin is not None:
        # Skin is too even to show its strokes, unless each is mixed a little differently.
        strays = ((blocks.keys >> constant((2, 10, 18), 2, skin.device, torch.int64)) & 63).sub(31.5)
        strays *= queries.paint[0].mean(0).add_(0.35).mul_(skin)  # and less where it is dark
        offsets = offsets.addcmul(strays[:, None], constant(look.skin_jitter, 3, skin.device), value=1 / 31.5)
    return Strokes(
        level=level,
        scans=atlas.scans,
        centres=blocks.centres,
        placements=chosen,
        gains=gains[:, 0],
        offsets=offsets,
        costs=costs.mul_(blocks.is_used),
        across=blocks.centres.new_zeros(blocks.centres.shape) if queries.axes is None else queries.axes[0],
        keys=blocks.keys,
        is_used=blocks.is_used,
    )
