"""Which blocks each level paints, when small blocks go over large ones."""

import math

import torch
from torch import Tensor

from gpustyle.ops.nearest import smallest
from gpustyle.ops.sampling import Pyramid, blur, resize
from gpustyle.painterly.levels import Level
from gpustyle.painterly.render.canvas import Canvas
from gpustyle.painterly.solve.lattice import Blocks, Lattice
from gpustyle.painterly.target.prepare import Target
from gpustyle.settings.look import StrokeLook
from gpustyle.settings.painterly import PainterlySettings

RANK_STEPS = 2**20  # to which errors are ranked


class Layers:
    """A painter's rule: cover everything, then go back with smaller brushes wherever the likeness is still poor."""

    def __init__(self, target: Target, settings: PainterlySettings, bareness: float) -> None:
        self._flat_error = max(settings.look.flat_error, bareness)  # on bare paper, every stray mark shows
        self._target, self._settings, self._lattice = target, settings, Lattice.over(target, settings)
        detail = target.detail.image - 0.5
        faces = torch.cat(target.people[:2]) if target.people else detail.new_zeros(2, 1, 1)
        maps = [detail, _visibility(target, settings.look), resize(faces, detail.shape[1:])]
        self._importance = Pyramid(torch.cat(maps), target.paint.extent)

    def blocks(self, level: Level, canvas: Canvas) -> Blocks:
        """Their number follows from the settings alone, so the host never waits for it."""
        blocks = self._lattice.all_blocks(level)
        if canvas.is_bare:
            return blocks
        detail, visibility, features, face_width = self._importance.at(blocks.centres)
        wish = detail.mul_(level.brush.detail_octaves * math.log(2)).exp_()
        error = self._error(blocks, canvas).mul_(visibility).mul_(blocks.is_used)
        cells = min(math.prod(side // level.stride + 2 for side in canvas.paint.extent), len(blocks))
        # However busy the photo, most of the broader strokes stay, unless more detail is wished for.
        last_place = error[smallest(error * -RANK_STEPS, max(round(level.brush.coverage * cells), 1))[-1:]]
        urgency = error.mul_(wish).sub_(last_place.clamp_(min=level.brush.tolerance))
        # A face is painted all over with the brush that suits its size, and its features with the finer ones.
        suits = face_width.div_(-level.stride * self._settings.look.strokes_per_face).add_(1).clamp_(-1, 0.1)
        urgency.addcmul_(
            features.mul_(blocks.is_used),
            suits.mul_(2).clamp_(min=self._settings.look.face_urgency * level.brush.tolerance),
        )
        worst = smallest(urgency * -RANK_STEPS, max(round(share_covered(level, self._settings) * cells), 1))
        worst = worst.sort().values  # row by row, which a CPU's cache likes
        return blocks.take(worst, urgency[worst] > 0)

    def _error(self, blocks: Blocks, canvas: Canvas) -> Tensor:  # [N]
        """The canvas is judged as if squinting, so that strokes finer than this brush do not count."""
        look, squint = self._settings.look, blocks.level.stride / 4
        photo = self._target.paint.octave_for(squint)
        squares = (photo - canvas.paint.octave_for(squint)).square_()
        error = squares[:1].add_(squares[1:].sum(0), alpha=look.chroma_error)
        moments = Pyramid(torch.cat([error, photo.square().sum(0, keepdim=True), photo]), canvas.paint.extent)
        found = moments.at(blocks.centres, blocks.level.stride)
        found[1].sub_(found[2:].square_().sum(0))
        error, contrast = found[:2].clamp_(min=0).sqrt_()
        return torch.minimum(error, contrast.mul_(1.5).add_(error, alpha=self._flat_error))


def share_covered(level: Level, settings: PainterlySettings) -> float:
    """The most of the canvas that a level can repaint."""
    wish = 2 ** (level.brush.detail_octaves * (settings.most_detail - 0.5))
    return min(level.brush.coverage * max(wish, 1) ** 2, 1)


def _visibility(target: Target, look: StrokeLook) -> Tensor:  # [1, h, w]
    """How plainly an error shows: more against calm surroundings, and more in a faint picture."""
    luma = Pyramid(target.overview.image[:1])
    clutter = blur(Pyramid(luma.band(0, 2).abs_()).octave(4), 2)
    calm = (look.usual_clutter / clutter.add_(1e-4)).pow_(0.35).clamp_(max=1.4)
    faint = (look.usual_contrast / target.overview.octave(3)[0].std(correction=0).add_(0.01)).clamp_(1, 1.6)
    return resize(calm.mul_(faint), target.detail.image.shape[1:])
