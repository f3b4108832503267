"""Checking a mask against the picture that it belongs to."""

from gpustyle.errors import GpustyleError
from gpustyle.images.picture import Picture


def check_fits(mask: Picture, picture: Picture) -> None:
    """A mask may have any size, but the picture's shape: otherwise it was drawn for something else."""
    scale = max(mask.width, mask.height) / max(picture.width, picture.height)
    slack = 1 + max(scale, 0.01 * min(mask.width, mask.height))
    if max(abs(mask.width - picture.width * scale), abs(mask.height - picture.height * scale)) > slack:
        raise GpustyleError(
            f"{mask.name} is {mask.width} x {mask.height}, which is not the shape of "
            f"{picture.name}, {picture.width} x {picture.height}"
        )
