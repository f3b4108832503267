"""Opening masks and guides, and checking each against the picture that it belongs to."""

from typing import Any

from gpustyle.errors import GpustyleError
from gpustyle.images.picture import Picture, open_picture
from gpustyle.settings.definition import settings_of
from gpustyle.settings.painterly import PainterlySettings


def opened_images(values: dict[str, Any]) -> dict[str, Any]:
    """Checked settings, with a `Picture` for each image."""

    def opened(name: str, value: Any) -> Any:
        def role(column: str) -> str:
            return name if column == name else f"{name} {column.lower()}"

        return settings_of(PainterlySettings)[name].with_images(
            value, lambda column, image: open_picture(image, role(column))
        )

    return {name: opened(name, value) for name, value in values.items()}


def check_shapes(photo: Picture, painting: Picture, settings: PainterlySettings) -> None:
    """Of opened settings. Each mask may have any size, but must have the shape of its picture."""
    guides, parts = settings.guide or (), (*(settings.region or ()), *(settings.redo or ()))
    on_photo = settings.mask, settings.detail_mask, *(row[1] for row in guides), *(row[0] for row in parts)
    for picture, masks in (photo, on_photo), (painting, (settings.painting_mask, *(row[0] for row in guides))):
        for mask in filter(None, masks):
            check_shape(mask, picture)


def check_shape(mask: Picture, picture: Picture) -> None:
    scale = max(mask.width, mask.height) / max(picture.width, picture.height)
    slack = 1 + max(scale, 0.01 * min(mask.width, mask.height))
    if max(abs(mask.width - picture.width * scale), abs(mask.height - picture.height * scale)) > slack:
        raise GpustyleError(
            f"{mask.name} is {mask.width} x {mask.height}, which is not the shape of "
            f"{picture.name}, {picture.width} x {picture.height}"
        )
