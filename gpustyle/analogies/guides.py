"""The guides as a few channels whose squared differences are the weighted costs."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from gpustyle.images.picture import Picture, Size
from gpustyle.ops.chunks import chunks
from gpustyle.ops.exact import product, snapped
from gpustyle.ops.sampling import Pyramid
from gpustyle.ops.window import Window

MOST_CHANNELS = 8
NEGLIGIBLE = 1e-5  # the variance of a component that is left out
MOST_VARIANCE = 0.105  # of a photo. Flat, pure colours have more, and would outshout the paint along their outlines
HELD_PIXELS = 2_500_000  # finer levels of the targets are read by window


def size_at(size: Size, level: int) -> Size:
    return -(-size[0] >> level), -(-size[1] >> level)


class Guides:
    """Their principal components, so that a grey picture or two alike guides cost no more than one channel."""

    def __init__(self, guides: Sequence[tuple[Picture, Picture, float]], device: torch.device) -> None:
        sources, self._targets, weights = zip(*guides, strict=True)
        self.size, self._device = (self._targets[0].height, self._targets[0].width), device
        self._has_alpha = [source.has_alpha or target.has_alpha for source, target, _ in guides]
        values = self._read(sources, None, None)
        channels = [3 + alpha for alpha in self._has_alpha]
        contrasts = (
            float(each[:, ::4, ::4].cpu().double().var((1, 2), correction=0).mean()) for each in values.split(channels)
        )
        scales = [
            math.sqrt(weight / count) * MOST_VARIANCE / max(round(variance, 4), MOST_VARIANCE)
            for weight, count, variance in zip(weights, channels, contrasts, strict=True)
            for _ in range(count)
        ]
        scale = values.new_tensor(scales)[:, None]

        self._first_held = next(n for n in range(32) if math.prod(size_at(self.size, n)) <= HELD_PIXELS)
        held = self._read(self._targets, size_at(self.size, self._first_held), None)
        sample = torch.cat([each.flatten(1)[:, :: each[0].numel() // 20_000 + 1] for each in (values, held)], 1)
        sample = (sample * scale).cpu().double()
        variances, axes = torch.linalg.eigh(sample.cov())
        count = min(max(int((variances > NEGLIGIBLE).sum()), 1), MOST_CHANNELS)
        self._mixing = snapped(axes.flip(1)[:, :count].T.float(), 12).to(device) * scale.T
        self._mean = snapped(sample.mean(1).float(), 12).to(device)[:, None] / scale.clamp(min=1e-9)
        self.of_example, self._held = self._mixed(values), Pyramid(self._mixed(held))

    def of_target(self, level: int, rows: Tensor, columns: Tensor) -> Tensor:  # [h], [w], on the host -> [G, h, w]
        """The lines run on, and may wrap round."""
        strips = [[self._piece(level, down, across) for across in _runs(columns)] for down in _runs(rows)]
        return torch.cat([torch.cat(strip, 2) for strip in strips], 1)

    def _piece(self, level: int, rows: Tensor, columns: Tensor) -> Tensor:
        (top, bottom), (left, right) = (lines[[0, -1]].tolist() for lines in (rows, columns))
        window = Window(top, left, bottom + 1 - top, right + 1 - left)
        if level >= self._first_held:
            piece = window.crop(self._held.octave(level - self._first_held))
        else:
            piece = self._mixed(self._read(self._targets, size_at(self.size, level), window))
        return piece.index_select(1, (rows - top).to(self._device)).gather(
            2, (columns - left).to(self._device).expand(len(piece), len(rows), -1)
        )

    def _read(self, pictures: Sequence[Picture], size: Size | None, window: Window | None) -> Tensor:  # -> [C, h, w]
        images = []
        for picture, has_alpha in zip(pictures, self._has_alpha, strict=True):
            images.append(image := picture.read(self._device, size, window))
            images += [torch.ones_like(image[:1])] * (has_alpha and not picture.has_alpha)
        return torch.cat(images)

    def _mixed(self, values: Tensor) -> Tensor:
        flat = values.flatten(1)
        mixed = flat.new_empty(len(self._mixing), flat.shape[1])
        for part in chunks(flat.shape[1], 4 * len(flat), flat.device):
            mixed[:, part] = product(self._mixing, flat[:, part] - self._mean)
        return mixed.unflatten(1, values.shape[1:])


def _runs(lines: Tensor) -> Sequence[Tensor]:
    return lines.tensor_split((lines.diff() < 0).nonzero()[:, 0] + 1)
