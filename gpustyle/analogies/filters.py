"""Telling when the example is a plain filter of its guides, such as a blur or a tone curve, and applying it."""

import torch
from torch import Tensor

from gpustyle.analogies.example import Example, rows_of, steps_across
from gpustyle.ops.chunks import chunks
from gpustyle.ops.exact import product, snapped
from gpustyle.ops.nearest import spaced

SIDE, CHANNELS = 7, 3  # of the guides around a pixel
SAMPLES = 3000
UNEXPLAINED = 0.2  # the most of the example's variance, and of that of its finest detail


class Filter:
    """Linear in the guides around a pixel, and cubic in the pixel's own."""

    def __init__(self, example: Example) -> None:
        guides = example.table[:, example.colours :]
        bank = spaced(example.bank, SAMPLES)
        places = bank, bank + 1, bank + example.pitch
        # Each place comes with two neighbours. Fine detail is most of what brushwork is, and little of its variance.
        terms = torch.stack([_terms(guides, each, example.pitch) for each in places]).cpu().double()
        paint = torch.stack([rows_of(example.paint, each) for each in places]).cpu().double()
        terms, paint = (
            torch.stack([each[0], 2 * (each[1] - each[0]), 2 * (each[2] - each[0])]) for each in (terms, paint)
        )
        flat = terms.flatten(0, 1)
        ridge = 1e-6 * len(flat) * torch.eye(flat.shape[1])
        weights = torch.linalg.solve(flat.T @ flat + ridge, flat.T @ paint.flatten(0, 1))
        left, variance = (terms @ weights - paint).square().mean(1).sum(1), paint.var(1, correction=0).sum(1)
        self.fits = len(flat) > 20 * flat.shape[1] and bool((left < UNEXPLAINED * variance).all())
        self._weights = snapped(weights.float(), 12).to(guides.device)

    def __call__(self, guides: Tensor) -> Tensor:  # [G, H, W] -> [H * W, C], which is wrong near the borders
        table, pitch = guides.flatten(1).T.contiguous(), guides.shape[2]
        reach = SIDE // 2 * (pitch + 1)
        pixels = torch.arange(len(table), device=table.device).clamp_(reach, len(table) - 1 - reach)
        parts = chunks(len(pixels), 4 * len(self._weights), table.device)
        return torch.cat([product(_terms(table, pixels[part], pitch), self._weights) for part in parts])


def _terms(table: Tensor, places: Tensor, pitch: int) -> Tensor:  # [M, G], [n] -> [n, T]
    own = rows_of(table, places)
    around = rows_of(table, places[:, None] + steps_across(pitch, -(SIDE // 2), SIDE, table.device))[..., :CHANNELS]
    strongest = own[:, :CHANNELS]
    squares = (strongest[:, None] * strongest[..., None]).flatten(1)
    cubes = (squares[:, None] * strongest[..., None]).flatten(1)
    return torch.cat([around.flatten(1), own[:, CHANNELS:], squares, cubes, torch.ones_like(own[:, :1])], 1)
