"""Strokes finer than the canvas, for the small things that matter: eyes, lettering, rigging."""

import functools
import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.nearest import FullSearch, smallest
from gpustyle.ops.noise import random_bits, stream
from gpustyle.ops.orientation import axes_across, gradient
from gpustyle.ops.sampling import Pyramid, blur, constant, coordinates, resize, upright
from gpustyle.ops.window import Window
from gpustyle.painterly.levels import Level
from gpustyle.painterly.matching import ToneMatching
from gpustyle.painterly.solve.candidates import placements_of
from gpustyle.painterly.solve.layers import RANK_STEPS, share_covered
from gpustyle.painterly.source.bank import read_patches
from gpustyle.painterly.source.prepare import Source
from gpustyle.painterly.strokes import Strokes
from gpustyle.painterly.target.close_up import CloseUp
from gpustyle.painterly.target.prepare import Target
from gpustyle.settings.painterly import PainterlySettings

TILE = 2304  # pixels of a level; each tile has its own capacity
CROWD_URGENCY = 0.3  # more than any other shape has


class Toucher:
    """Touches are far apart and hardly meet, so each takes its nearest patch, with no network."""

    def __init__(self, source: Source, target: Target, glazed: Tensor, settings: PainterlySettings) -> None:
        assert source.touch_bank and target.people
        self._atlas, self._bank, self._target, self._settings = source.atlas, source.touch_bank, target, settings
        look, extent = settings.look, target.paint.extent
        self._ground = Pyramid(torch.lerp(glazed, target.coloured(settings.palette), look.touch_likeness))
        self._search = FullSearch(self._bank.descriptors, 1, self._bank.penalties, exact=False)
        features = resize(target.people.smallness, target.detail.image.shape[1:])
        self._importance = Pyramid(torch.cat([target.detail.image - 0.5, features]), extent)
        # The photo's fine shapes gain or lose contrast as its broad ones did.
        painted, own = (image[0].std(1, correction=0).mean() for image in (glazed, target.own_colours))
        self._contrast = (painted / (own + 0.01)).clamp_(0.4, 1.3).mul_(look.touch_contrast)

    def strokes(self, level: Level, close_up: CloseUp, on_canvas: Pyramid) -> Strokes:
        """`on_canvas` is the photo's luma at the canvas's scale."""
        return Strokes.joined(
            [self._fitted(level, close_up, on_canvas, *found) for found in self._places(level, close_up)]
        )

    def _places(self, level: Level, close_up: CloseUp) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Where the photo's finest shapes stand out from those around: centres [2, N], keys and whether used, [N]."""
        luma = close_up.colours.image[:1]
        look, (height, width), device = self._settings.look, self._ground.extent, luma.device
        scale = constant((level.stride * width / luma.shape[2], level.stride * height / luma.shape[1]), 2, device)
        for tile in Window(0, 0, *luma.shape[1:]).split(TILE, TILE):
            band = Pyramid(tile.crop(luma)).band(0)
            contrast = F.avg_pool2d(band.square_(), level.stride, ceil_mode=True).sqrt_()
            contrast.clamp_(max=blur(contrast, 2).mul_(look.touch_company))  # a lone speck would be a crumb
            around = resize(blur(Pyramid(contrast).octave(2), 4), contrast.shape[1:])
            keys, centres = _cells(tile, level.stride, stream(self._settings.seed, level.number), device)
            centres = centres * scale
            detail, features = self._importance.at(centres)
            wish = detail.mul_(level.brush.detail_octaves * math.log(2)).exp_()
            own = contrast.flatten().mul(wish.mul_(self._contrast))
            urgency = own.sub(around.flatten().mul_(self._contrast), alpha=look.touch_surroundings).sub_(
                level.brush.tolerance
            )
            urgency.lerp_(own.mul_(look.face_touches).sub_(level.brush.tolerance), features)
            urgency.add_(close_up.crowd.at(centres)[0], alpha=CROWD_URGENCY)
            count = max(round(share_covered(level, self._settings) * len(keys)), 1)
            worst = smallest(urgency * -RANK_STEPS, count).sort().values
            yield centres[:, worst], keys[worst], urgency[worst] > 0

    def _fitted(
        self, level: Level, close_up: CloseUp, on_canvas: Pyramid, centres: Tensor, keys: Tensor, is_used: Tensor
    ) -> Strokes:
        matching = ToneMatching(level, self._settings, self._atlas.manner.swatches.bareness)

        look, on_face = self._settings.look, close_up.crowd.at(centres)[0]
        likeness = on_face * look.crowd_likeness

        def wanted(placements: Tensor) -> Tensor:  # -> [3, P, N]
            images = self._ground, close_up.colours, on_canvas
            ground, own, broad = (each.patches(placements, level.size / level.zoom, level.points) for each in images)
            ground[:1].addcmul_(own[:1] - broad, self._contrast)
            return ground.lerp_(own, likeness)

        blocks = wanted(upright(centres))
        dx, dy = (slope.flatten(1) for slope in gradient(blocks[0].T.unflatten(1, (level.points, level.points))))
        axes = axes_across(torch.stack([dx * dx - dy * dy, 2 * dx * dy]).sum(2))
        descriptors, _ = matching.describe(wanted(torch.cat([axes, centres[None]])))
        chosen = placements_of(self._search(descriptors).T, axes * (2 / level.zoom), self._bank)[:, :, 0]
        patches = read_patches(self._atlas.paint, chosen, level)
        gains, offsets, _ = matching.correct(patches, blocks)
        assert offsets is not None
        # On a small face the paint's own marks would pass for features.
        kept = 1 - look.touch_softening * self._importance.at(centres)[1].clamp_(min=on_face)
        shading = 1 - (1 - level.brush.shading) * kept
        offsets = offsets.addcmul(gains * (1 - kept), patches.mean(1, keepdim=True))
        offsets = torch.lerp(offsets, blocks.addcmul_(gains.mul_(kept), patches, value=-1), shading)
        return Strokes(
            level,
            self._atlas.scans,
            centres,
            chosen,
            gains[:, 0],
            offsets,
            torch.zeros_like(centres[0]),
            axes[0],
            keys,
            is_used,
        )


@functools.lru_cache(4)
def _cells(tile: Window, stride: int, seed: int, device: torch.device) -> tuple[Tensor, Tensor]:  # -> [N], [2, N]
    """Each cell's key, and its centre in strides, a little off the grid."""
    x, y = cells = (
        coordinates(-(-tile.height // stride), -(-tile.width // stride), device)
        .flatten(1)
        .add_(constant((tile.left // stride, tile.top // stride), 2, device, torch.int64))
    )
    keys = random_bits(seed, x.add(y, alpha=100_003))
    strays = (keys >> constant((0, 8), 2, device, torch.int64)) & 255
    return keys, (strays / 512).add_(cells).add_(0.25)
