"""The settings that painting and texture synthesis share."""

import operator
import re
from dataclasses import dataclass
from typing import Any, ClassVar

from gpustyle.errors import GpustyleError
from gpustyle.settings.definition import images_in, setting, settings_of
from gpustyle.version import __version__

RECORD_FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class CommonSettings:
    task: ClassVar[str]

    seed: int = setting(0, "Chooses among equally good pictures.", within=(0, 2**31 - 1))
    device: str = setting("auto", "auto, cpu, cuda, cuda:N or mps. auto is CUDA when present.", decides_picture=False)
    memory: str | None = setting(
        None, "The most memory to use, such as 2GB. By default, most of what is free.", decides_picture=False
    )

    def __post_init__(self) -> None:
        if self.memory is not None:
            parse_memory(self.memory)

    @property
    def memory_bytes(self) -> int | None:
        return None if self.memory is None else parse_memory(self.memory)

    def value_of(self, name: str) -> Any:
        return operator.attrgetter(name)(self)

    def images(self) -> list[tuple[str, Any]]:
        """Each mask and guide, with the name of its setting."""
        owner: type = type(self)
        return images_in({name: self.value_of(name) for name in settings_of(owner)}, owner)

    def record(self) -> dict[str, Any]:
        """What an output says of how it was made. Masks are listed by their setting's name, so no path leaks."""
        owner: type = type(self)
        given = [
            (declared, value)
            for declared in settings_of(owner).values()
            if declared.decides_picture
            and (value := self.value_of(declared.name)) is not None
            and not (declared.is_grouped and value == declared.default)
        ]
        return {
            "format": RECORD_FORMAT,
            "version": __version__,
            "task": self.task,
            "settings": {declared.name: value for declared, value in given if not declared.is_image},
            "masks": [declared.name for declared, _ in given if declared.is_image],
        }


def parse_memory(text: str) -> int:
    """Bytes in a size such as 2GB, 1.5 GiB or 900M."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([mgt])(i?)b?", text.strip().lower())
    if not match:
        raise GpustyleError(f"memory must be a size such as 2GB or 1500MB, not {text!r}")
    number, prefix, binary = match.groups()
    return round(float(number) * (1024 if binary else 1000) ** ("mgt".index(prefix) + 2))
