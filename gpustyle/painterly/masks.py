"""Opening a mask, and checking it against the picture that it belongs to."""

from gpustyle.errors import GpustyleError
from gpustyle.images.picture import Picture, open_picture
from gpustyle.settings.painterly import PainterlySettings


def open_masks(picture: Picture, settings: PainterlySettings, *names: str) -> dict[str, Picture]:
    """Those of the named masks that are set. Each may have any size, but must have the picture's shape."""
    masks = {name: open_picture(source, name) for name in names if (source := getattr(settings, name)) is not None}
    for mask in masks.values():
        scale = max(mask.width, mask.height) / max(picture.width, picture.height)
        slack = 1 + max(scale, 0.01 * min(mask.width, mask.height))
        if max(abs(mask.width - picture.width * scale), abs(mask.height - picture.height * scale)) > slack:
            raise GpustyleError(
                f"{mask.name} is {mask.width} x {mask.height}, which is not the shape of "
                f"{picture.name}, {picture.width} x {picture.height}"
            )
    return masks
