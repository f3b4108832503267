"""What one solve paints: a window of the photo at the scale of the solve."""

from dataclasses import dataclass

from torch import Tensor

from gpustyle.ops.sampling import Pyramid
from gpustyle.ops.window import Window


@dataclass(frozen=True)
class Subject:
    window: Window
    target: Pyramid  # what patches are matched to, in the atlas's channels
    colours: Tensor  # [3, H, W], the YCbCr that the finished picture should have
    detail: Tensor  # [H, W], the `detail` setting at each pixel
