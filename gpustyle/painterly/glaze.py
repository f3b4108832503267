"""The last, thin coat: it moves the canvas towards the photo's broad tones and colours, and leaves strokes alone."""

import torch
from torch import Tensor

from gpustyle.ops.sampling import Pyramid, blur, resize
from gpustyle.painterly.subject import Subject
from gpustyle.settings.painterly import PainterlySettings
from gpustyle.painterly.tune import X


def glaze(canvas: Tensor, subject: Subject, settings: PainterlySettings) -> Tensor:
    if settings.match == "pattern":
        return torch.cat([canvas, subject.colours[1:]])
    photo = subject.target
    missing = Pyramid(photo.image - canvas)
    top = len(X.glaze) - 1
    coat = missing.octave(top) * X.glaze[top]
    for number in range(top - 1, 0, -1):
        size = missing.octave(number).shape[1:]
        band = missing.octave(number) - resize(missing.octave(number + 1), size)
        structure = photo.octave(number)[:1] - resize(photo.octave(number + 1)[:1], size)
        energy = blur(structure.square(), 3)
        noise = blur(band[:1].square(), 3)
        coat = resize(coat, size) + band * (X.glaze[number] * energy / (energy + X.busy * noise + 1e-6))
    out = canvas + resize(coat, canvas.shape[1:]) + (subject.colours - photo.image)
    out[:1] += X.sharp * (canvas[:1] - blur(canvas[:1]))
    return out
