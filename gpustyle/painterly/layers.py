"""Which blocks each level paints, when small blocks go over large ones."""

import torch
from torch import Tensor

from gpustyle.ops.sampling import Pyramid, blur, resize
from gpustyle.painterly.brushes import octaves_skipped
from gpustyle.painterly.canvas import Canvas
from gpustyle.painterly.lattice import Blocks, Lattice, Level
from gpustyle.painterly.quadtree import Edges
from gpustyle.painterly.subject import Subject
from gpustyle.settings.painterly import PainterlySettings

DETAIL_OCTAVES = 2.4  # from `detail` 0 to 1, the tolerance halves this many times
# What an error counts for: in chroma; where the photo is flat; and far from its edges.
IN_CHROMA, WHERE_FLAT, FAR_FROM_EDGES = 0.3, 0.2, 0.85
USUAL_BUSTLE, USUAL_CONTRAST = 0.03, 0.17


class Layers:
    """A painter's rule: cover everything, then go back with smaller brushes wherever the likeness is still poor."""

    def __init__(self, subject: Subject, edges: Edges, settings: PainterlySettings) -> None:
        self._target, self._edges, self._settings = subject.target, edges, settings
        self._lattice = Lattice.over(subject.window, subject.tile, settings, edges.map.device)
        wish = torch.exp2(DETAIL_OCTAVES * (subject.detail.image - 0.5))
        self._care = Pyramid(torch.cat([wish, _plainness(subject, settings)]), subject.target.extent)

    def blocks(self, level: Level, canvas: Canvas) -> Blocks:
        blocks = self._lattice.all_blocks(level)
        if canvas.is_bare:
            return blocks
        wish, plainness = self._care.at(blocks.centres).T
        far = self._edges.distance.at(blocks.centres)[:, 0] > self._settings.split_distance * level.stride
        error = self._error(blocks, canvas) * plainness * torch.where(far, FAR_FROM_EDGES, 1)
        # However busy the photo, most of the broader strokes stay.
        last_place = error.sort(descending=True).values[int(level.brush.coverage * (len(error) - 1))]
        return blocks.where(error * wish > last_place.clamp(min=level.brush.tolerance))

    def _error(self, blocks: Blocks, canvas: Canvas) -> Tensor:  # [N]
        """The canvas is judged as if squinting, so that strokes finer than this brush do not count."""
        squint = max(blocks.level.stride / 4, 2)
        photo = self._target.octave_for(squint)
        squares = (photo - canvas.pyramid.octave_for(squint)).square_()
        moments = torch.cat([squares[:1].add_(squares[1:].sum(0), alpha=IN_CHROMA), photo.square().sum(0)[None], photo])
        moments = Pyramid(moments, self._target.extent).at(blocks.centres, blocks.level.stride)
        error = moments[:, 0].sqrt()
        contrast = (moments[:, 1] - moments[:, 2:].square().sum(1)).clamp_(min=0).sqrt_()
        return torch.minimum(error, 1.5 * contrast + WHERE_FLAT * error)


def _plainness(subject: Subject, settings: PainterlySettings) -> Tensor:  # [1, h, w]
    """How plainly an error shows: more against calm surroundings, and more in a faint picture."""
    luma = Pyramid(subject.target.octave(1 - octaves_skipped(settings))[:1])
    bustle = blur(Pyramid(luma.band(0, 2).abs_()).octave(4), 2)
    calm = (USUAL_BUSTLE / (bustle + 1e-4)).pow(0.35).clamp(max=1.4)
    faint = (USUAL_CONTRAST / (luma.octave(3).std(correction=0) + 0.01)).clamp(1, 1.6)
    return resize(calm * faint, subject.detail.image.shape[1:])
