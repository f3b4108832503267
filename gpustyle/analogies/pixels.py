"""The last pass, pixel by pixel. Blocks decide 2 x 2 pixels at once, and an outline or a filter can be finer."""

import torch
from torch import Tensor

from gpustyle.analogies.example import Example, rows_of, steps_across
from gpustyle.analogies.filters import Filter
from gpustyle.ops.chunks import chunks
from gpustyle.ops.nearest import FullSearch, spaced

TOLERANCE, FILTER_TOLERANCE = 0.01, 0.00002  # the squared error that a pixel may keep
GAIN = 0.4  # the share of its error that a better source must be under
BANK = 2048
STEPS = 127  # in the length of the longest value, so that a channel takes a byte


class PixelPass:
    """A pixel that is wrong takes a neighbour's patch or source, or failing those the bank's nearest pixel.

    It is judged by its guides. If the example is a plain filter of those, then by the colour that it should have.
    """

    def __init__(self, example: Example) -> None:
        self._example, self._filter = example, Filter(example)
        self.is_filter = self._filter.fits
        self._table = example.paint if self.is_filter else example.table[:, example.colours :]
        self._tolerance, self._bank = FILTER_TOLERANCE if self.is_filter else TOLERANCE, spaced(example.bank, BANK)
        self._longest = float(self._table[self._bank].norm(dim=1).max()) + 1e-6
        self._search = FullSearch(self._table[self._bank] / self._longest, 1, exact=False)

    def __call__(self, places: Tensor | None, guides: Tensor) -> Tensor:  # [H, W], [G, H, W] -> [H, W]
        assert places is not None
        example, device, flat = self._example, places.device, places.view(-1)
        wanted = self._filter(guides) if self.is_filter else guides.flatten(1).T.contiguous()
        own = self._errors(flat, wanted).view_as(places)
        own[[0, -1]] = own[:, [0, -1]] = 0  # the halo's rim, which has no neighbours
        wrong, result = (own.view(-1) > self._tolerance).nonzero()[:, 0], flat.clone()
        here, there = (steps_across(pitch, -1, 3, device) for pitch in (places.shape[1], example.pitch))
        nearest = self._nearest(wanted[wrong]) if len(wrong) else wrong
        for part in chunks(len(wrong), 32 * example.table.shape[1], device):
            pixels = wrong[part]
            around, asked = rows_of(flat, pixels[:, None] + here), wanted[pixels]
            offers = around - there, around, flat[pixels, None] + there, nearest[part]
            candidates = example.inside(torch.cat(offers, 1))
            errors = self._errors(candidates, asked[:, None])
            errors[:, -1] += self._tolerance  # it has nothing to do with the paint around
            error, best = errors.min(1, keepdim=True)
            is_better = error[:, 0] < GAIN * own.view(-1)[pixels]
            result[pixels] = torch.where(is_better, candidates.gather(1, best)[:, 0], flat[pixels])
        return result.view_as(places)

    def _nearest(self, asked: Tensor) -> Tensor:  # [n, C] -> [n, 1]
        """Pixels that ask for nearly the same share one search."""
        steps = asked.div(self._longest).clamp_(-1, 1).add_(1).mul_(STEPS).round_().long()
        shifts = 8 * torch.arange(steps.shape[1], device=steps.device)
        kinds, kind = (steps << shifts).sum(1).unique(return_inverse=True)
        found = self._search(((kinds[:, None] >> shifts) & 255) / STEPS - 1)
        return rows_of(rows_of(self._bank, found), kind)

    def _errors(self, sources: Tensor, asked: Tensor) -> Tensor:
        return rows_of(self._table, sources).sub_(asked).square_().sum(-1)
