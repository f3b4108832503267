"""What the example's paint is like from place to place, whoever takes it."""

import torch
from torch import Tensor

from gpustyle.ops.exact import product, snapped
from gpustyle.ops.nearest import spaced
from gpustyle.ops.sampling import blur

OUTLINE = 0.0005  # the fine contrast of guides at which a place counts half as an outline
STRONGEST = 3  # of the guides, whose products enter a fit
SAMPLES = 8000


def contrast_of(image: Tensor) -> Tensor:  # [C, H, W] -> [1, H, W]
    """The squared strength of the finest shapes."""
    return blur((image - blur(image, 2)).square_().sum(0, keepdim=True), 2)


def spill_of(chroma: Tensor, guides: Tensor) -> Tensor:  # [2, H, W], [G, H, W] -> [1, H, W]
    """How far paint has run over an outline: the squared error there of the hue that the guides lead one to expect."""
    outlines = blur(contrast_of(guides), 4)
    outlines /= outlines + OUTLINE
    strongest = guides[:STRONGEST]
    terms = torch.cat([guides, (strongest[:, None] * strongest).flatten(0, 1), torch.ones_like(outlines)]).flatten(1)
    weight, wanted, given = (
        spaced(each.flatten(1).T, SAMPLES).cpu().double() for each in (outlines + 0.02, chroma, terms)
    )
    fit = torch.linalg.solve(given.T @ (given * weight) + 1e-4 * torch.eye(len(terms)), given.T @ (wanted * weight))
    error = product(snapped(fit.T.float(), 12).to(terms.device), terms).view_as(chroma).sub_(chroma)
    return blur(blur(error, 2).square_().sum(0, keepdim=True), 4).mul_(outlines)
