"""The picture so far, and the merge of one level's strokes into it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.ops.chunks import chunks
from gpustyle.ops.sampling import Pyramid, moved, resize
from gpustyle.painterly.strokes import Strokes, misfit

_ONE = 2**23  # sums are in fixed point, since a GPU adds floats in no set order
_OWNER_BITS = 20
_CLAIM_STEPS = 128  # claims from -8 to 8 fill the 11 bits above the owner's


class Canvas:
    def __init__(self, target: Pyramid) -> None:
        self._target = self.pyramid = target  # until it is painted over, the canvas shows the photo
        image = target.image
        self.owner = torch.zeros(target.extent, dtype=torch.int32, device=image.device)  # the top stroke; 0 is none
        # For each owner: its centre, the placement that takes points of the canvas to the atlas, and its luma's gain.
        self.centres, self.transforms, self.gains = image.new_zeros(1, 2), image.new_zeros(1, 3, 2), image.new_zeros(1)

    @property
    def is_bare(self) -> bool:
        return len(self.gains) == 1

    def merge(self, strokes: Strokes, claims: Tensor | None, atlas: Pyramid, hardness: float) -> None:
        """Mix the strokes over each pixel, and the paint already there, by a soft-max of `claims` [N, size²].

        With no claims, that is their mean.
        """
        count, size = len(strokes.blocks), strokes.blocks.level.painted_size
        channels, height, width = self.pyramid.image.shape
        device = self.owner.device
        bare = self.owner.flatten() == 0
        if claims is None:
            claims, standing = torch.zeros(count, size * size, device=device), torch.zeros_like(bare, dtype=torch.float)
        else:
            unlike = misfit(self.pyramid.octave(1), self._target.octave(1), 0)
            standing = -resize(unlike[None], (height, width)).flatten()
        claims, standing = claims.clamp(-6, 7), standing.clamp_(min=-6).masked_fill_(bare, -7.9)
        pixels, area = self._pixel_indices(strokes), height * width

        # The strongest claim on each pixel and whose it is, in one integer. Ties go to the first stroke.
        numbers = torch.arange(count, 0, -1, dtype=torch.int32, device=device)
        ranks = _rank(claims).bitwise_or_(numbers[:, None])
        best = F.pad(_rank(standing), (0, size * size)).scatter_reduce_(0, pixels.flatten(), ranks.flatten(), "amax")
        strongest = (best >> _OWNER_BITS).float().div_(_CLAIM_STEPS).sub_(8)

        def weigh(claims: Tensor, strongest: Tensor) -> Tensor:
            return claims.sub_(strongest).mul_(hardness).clamp_(min=-20).exp_().mul_(_ONE)

        sums = torch.zeros(channels + 1, len(best), dtype=torch.int32, device=device)
        for part in chunks(count, 3 * size * size, device):
            where = pixels[part].flatten()
            weights = weigh(claims[part], strongest.index_select(0, where).view(-1, size * size))
            terms = torch.cat([strokes[part].paint(atlas, size).transpose(0, 1) * weights, weights[None]])
            sums.scatter_add_(1, where.expand(channels + 1, -1), terms.int().flatten(1))
        kept = weigh(standing, strongest[:area]).masked_fill_(bare, 1e-3)
        mixed = sums[:-1, :area].float().addcmul_(self.pyramid.image.flatten(1), kept).div_(kept.add_(sums[-1, :area]))
        self.pyramid = Pyramid(mixed.view(channels, height, width))

        winner = (best[:area] & (2**_OWNER_BITS - 1)).view(height, width)
        self.owner = torch.where(winner > 0, len(self.gains) + count - winner, self.owner)
        self.centres = torch.cat([self.centres, strokes.blocks.centres])
        self.transforms = torch.cat([self.transforms, moved(strokes.placements, -strokes.blocks.centres)])
        self.gains = torch.cat([self.gains, strokes.gains[:, 0, 0]])

    def carried_on(self, centres: Tensor) -> Tensor:  # [N, 2] -> [N, 3, 2]
        """The patch that already lies at each point, centred there."""
        height, width = self.owner.shape
        x, y = centres.long().unbind(1)
        return moved(self.transforms[self.owner[y.clamp(0, height - 1), x.clamp(0, width - 1)]], centres)

    def _pixel_indices(self, strokes: Strokes) -> Tensor:  # [N, size²]
        """Pixels outside go to size² spare slots after the last. A GPU's threads would queue for a single one."""
        level, (height, width) = strokes.blocks.level, self.owner.shape
        steps = torch.arange(-level.growth, level.size + level.growth, device=self.owner.device)
        x, y = (strokes.blocks.corners[..., None] + steps).unbind(1)
        outside = height * width + len(steps) ** 2
        spare = torch.arange(height * width, outside, device=steps.device)
        rows, columns = (at.masked_fill(at != at.clamp(0, side - 1), outside) for at, side in ((y, height), (x, width)))
        return torch.add(columns[:, None], rows[:, :, None], alpha=width).flatten(1).clamp_(max=spare)


def _rank(claims: Tensor) -> Tensor:
    return (claims + 8).mul_(_CLAIM_STEPS).int().bitwise_left_shift_(_OWNER_BITS)
