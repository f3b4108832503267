"""The small views of pictures that scores and previews are made from."""

from typing import NamedTuple

import torch
from torch import Tensor

from gpustyle.experiments.scores import VIEW
from gpustyle.images.picture import Picture, Size
from gpustyle.ops.sampling import resize
from gpustyle.ops.window import Window


class Views(NamedTuple):
    whole: Tensor  # [3, h, w], reduced to fit VIEW
    centre: Tensor  # [3, h, w], the middle, pixel for pixel

    @classmethod
    def of_picture(cls, picture: Picture, device: torch.device, size: Size | None = None) -> "Views":
        """Of the picture at `size`, which is never held whole."""
        # The centre first: reading a window leaves a file decoded for the reads after it.
        size = size or (picture.height, picture.width)
        centre = centre_view(picture, device, size)
        return cls(whole_view(picture, device, fit(size, VIEW)), centre)

    @classmethod
    def of_image(cls, image: Tensor) -> "Views":  # [1 to 4, H, W]
        """Several times faster, for an image that is at hand."""
        image, size = on_white(image), (image.shape[1], image.shape[2])
        whole = resize(image, fit(size, VIEW), "bicubic").clamp(0, 1)
        return cls(whole, _middle(size).crop(image))


def fit(size: Size, longest: int) -> Size:
    """`size`, reduced if it must be so that no side is over `longest`."""
    scale = min(longest / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def whole_view(picture: Picture, device: torch.device, size: Size | None = None) -> Tensor:  # -> [3, h, w]
    size = size or fit((picture.height, picture.width), VIEW)
    return on_white(picture.read(device, size))


def centre_view(picture: Picture, device: torch.device, size: Size | None = None, side: int = VIEW) -> Tensor:
    """[3, h, w]: the middle of the picture at `size`, pixel for pixel."""
    size = size or (picture.height, picture.width)
    return on_white(picture.read(device, size, _middle(size, side)))


def wrap_view(picture: Picture, device: torch.device) -> Tensor:  # -> [3, h, w]
    """The picture's four corners, meeting in the middle as they do when it is tiled."""
    rows, columns = min(picture.height, VIEW) // 2 or 1, min(picture.width, VIEW) // 2 or 1
    corners = [
        [picture.read(device, window=Window(top, left, rows, columns)) for left in (picture.width - columns, 0)]
        for top in (picture.height - rows, 0)
    ]
    return on_white(torch.cat([torch.cat(pair, dim=2) for pair in corners], dim=1))


def tiled_view(image: Tensor, size: Size) -> Tensor:  # [3, H, W] -> [3, *size]
    """Copies of the image side by side. Four meet in the middle, so that joins show however large it is."""
    rows, columns = (torch.arange(side, device=image.device) - side // 2 for side in size)
    return image[:, rows % image.shape[1]][:, :, columns % image.shape[2]]


def _middle(size: Size, side: int = VIEW) -> Window:
    rows, columns = min(size[0], side), min(size[1], side)
    return Window((size[0] - rows) // 2, (size[1] - columns) // 2, rows, columns)


def on_white(image: Tensor) -> Tensor:  # [1 to 4, h, w] -> [3, h, w]
    return (image if len(image) % 2 else 1 + (image[:-1] - 1) * image[-1]).expand(3, -1, -1)
