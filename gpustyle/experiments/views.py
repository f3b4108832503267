"""The small views of pictures that scores and previews are made from."""

import torch
from torch import Tensor

from gpustyle.experiments.scores import VIEW
from gpustyle.images.picture import Picture, Size
from gpustyle.ops.window import Window


def fit(size: Size, longest: int) -> Size:
    """`size`, reduced if it must be so that no side is over `longest`."""
    scale = min(longest / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def whole_view(picture: Picture, device: torch.device, size: Size | None = None) -> Tensor:  # -> [3, h, w]
    size = size or fit((picture.height, picture.width), VIEW)
    return _on_white(picture.read(device, size))


def centre_view(picture: Picture, device: torch.device, size: Size | None = None) -> Tensor:  # -> [3, h, w]
    """The middle of the picture at `size`, pixel for pixel."""
    height, width = size = size or (picture.height, picture.width)
    rows, columns = min(height, VIEW), min(width, VIEW)
    return _on_white(picture.read(device, size, Window((height - rows) // 2, (width - columns) // 2, rows, columns)))


def _on_white(image: Tensor) -> Tensor:  # [3 or 4, h, w] -> [3, h, w]
    return image if len(image) == 3 else 1 + (image[:3] - 1) * image[3]
