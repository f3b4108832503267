"""A zip of the inputs, config and masks, and the command that makes an export's bytes from them."""

import shlex
import zipfile
from typing import IO, Any

import tomli_w
from PIL import Image

from gpustyle.studio.export import Order
from gpustyle.studio.library import Entry, Library

CONFIG, CONFIG_FORMAT = "settings.toml", 1


def command_for(order: Order, library: Library, device_type: str) -> str:
    """It names the device, since each kind rounds in its own way."""
    photo, painting = _name_of(library[order.work.photo], "photo"), _name_of(library[order.work.painting], "painting")
    flags = ["--config", CONFIG, "--device", device_type, "-o", order.file_name]
    return shlex.join(["gpustyle", "stylize", photo, painting, *flags])


def write_recipe(file: IO[bytes], order: Order, library: Library, device_type: str) -> None:
    work = order.work
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:

        def stored(value: Any, stem: str) -> Any:
            """What the config says for a value, once its pictures are in the archive."""
            if isinstance(value, list | tuple):
                return [stored(item, f"{stem}-{number}") for number, item in enumerate(value, 1)]
            if isinstance(value, Image.Image):
                with archive.open(f"{stem}.png", "w") as member:
                    value.save(member, "PNG")
                return f"{stem}.png"
            if not value.is_built_in:
                archive.write(value.path, _name_of(value, stem))
            return _name_of(value, stem)

        stored(library[work.photo], "photo")
        stored(library[work.painting], "painting")
        masks = {name: stored(value, name) for name, value in work.masks(library, lambda key: library[key]).items()}
        archive.writestr(CONFIG, tomli_w.dumps({"format": CONFIG_FORMAT, **work.values(), **masks}))
        archive.writestr("command.txt", command_for(order, library, device_type) + "\n")


def _name_of(entry: Entry, stem: str) -> str:
    """A user's own names are left out, so that the command is the same in every shell."""
    return entry.id if entry.is_built_in else stem + entry.path.suffix
