"""The last, thin coat: it gives the canvas the photo's colours and broad tones, and leaves the strokes alone."""

import torch
from torch import Tensor

from gpustyle.ops.sampling import Pyramid, blur, resize
from gpustyle.painterly.brushes import octaves_skipped
from gpustyle.painterly.subject import Subject
from gpustyle.settings.painterly import PainterlySettings

STRENGTHS = {4: 0.9, 3: 0.85, 2: 0.5, 1: 0.1}  # by octave; strokes live in the last two
BROADEST = 0.7  # the strength above those octaves
RESTRAINT = 0.2  # more leaves more of the strokes where the photo is faint


def glaze(canvas: Pyramid, subject: Subject, settings: PainterlySettings) -> Tensor:  # -> YCbCr [3, H, W]
    if settings.match == "pattern":
        return torch.cat([canvas.image, subject.colours[1:]])
    target, skipped = subject.target, octaves_skipped(settings)
    missing, photo = (
        Pyramid(target.octave(1 - skipped) - canvas.octave(1 - skipped)),
        Pyramid(target.octave(1 - skipped)[:1]),
    )
    coat = BROADEST * missing.octave(max(STRENGTHS))
    for octave, strength in STRENGTHS.items():
        band = missing.band(octave - 1)
        # As in a Wiener filter: correct only where the photo has shapes to set against the strokes.
        shapes, strokes = blur(torch.cat([photo.band(octave - 1), band[:1]]).square_(), 3)
        restraint = RESTRAINT * torch.exp2(4 * (0.5 - resize(subject.detail.image, band.shape[1:])))
        coat = resize(coat, band.shape[1:]).addcmul_(band, strength * shapes / (shapes + restraint * strokes + 1e-6))
    return resize(coat, target.extent).add_(canvas.image).add_(subject.colours).sub_(target.image)
