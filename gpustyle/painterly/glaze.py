"""The last, thin coat: it gives the canvas the photo's colours and broad tones, and leaves the strokes alone."""

import torch
from torch import Tensor

from gpustyle.ops.sampling import Pyramid, blur, resize
from gpustyle.painterly.brushes import octaves_skipped
from gpustyle.painterly.subject import Subject
from gpustyle.settings.painterly import PainterlySettings

# For luma and chroma, by octave. Strokes and dabs of colour live in the last two.
STRENGTHS = {4: (1.0, 0.7), 3: (0.95, 0.38), 2: (0.42, 0.1), 1: (0.1, 0.0)}
BROADEST = 0.7  # the strength above those octaves
RESTRAINT = 0.22  # more leaves more of the strokes where the photo is faint


def glaze(canvas: Pyramid, subject: Subject, settings: PainterlySettings) -> Tensor:  # -> YCbCr [3, H, W]
    if settings.match == "pattern":
        return torch.cat([canvas.image, subject.colours[1:]])
    target, finest = subject.target, 1 - octaves_skipped(settings)
    missing, photo = Pyramid(target.octave(finest) - canvas.octave(finest)), Pyramid(target.octave(finest)[:1])
    restraint = RESTRAINT * torch.exp2(2 - 4 * subject.detail.image)
    coat = BROADEST * missing.octave(max(STRENGTHS))
    for octave, (luma, chroma) in STRENGTHS.items():
        band = missing.band(octave - 1)
        # As in a Wiener filter: correct only where the photo has shapes to set against the strokes.
        shapes, strokes = blur(torch.cat([photo.band(octave - 1), band[:1]]).square_(), 3)
        band *= shapes / (shapes + 1e-6).addcmul(resize(restraint, band.shape[1:]), strokes)
        coat = resize(coat, band.shape[1:])
        coat[:1].add_(band[:1], alpha=luma)
        coat[1:].add_(band[1:], alpha=chroma)
    paint = resize(coat, target.extent).add_(canvas.image).sub_(target.image)
    return torch.addcmul(subject.colours, paint, resize(1 - subject.calm, target.extent))
